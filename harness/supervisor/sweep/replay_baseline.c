/* Runs the baseline's cases before any other. Only a case's id is taken from the baseline: the
 * target is the one that the user named, whatever "origin" the finding has. */
#include "cases/case_id.h"
#include "harness/diagnose/finding.h"
#include "harness/supervisor/sweep/job.h"
#include "reports/baseline.h"

#include <strings.h>

enum { FLAKY_TRIES = 200, FLAKY_SECONDS = 5 };

sd_status sd_job_read_case(const sd_job *job, const cJSON *json, sd_case *c, sd_error *err) {
    const sd_contract *contract = &job->target->contract;
    const char *id = sd_json_text(json, "id", "");
    if (strncmp(id, contract->op->name, strlen(contract->op->name)) != 0)
        return sd_fail(err, SD_BAD_INPUT, "it has no case of this op");
    SD_TRY(sd_case_parse(id, contract->op, c, err));
    if (sd_contract_takes_dtypes(contract, c) && sd_contract_admits(contract, c)) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "the target no longer accepts its case");
}

static bool concerns(const sd_job *job, const cJSON *finding) {
    const sd_contract *contract = &job->target->contract;
    return sd_standing_of(finding) != SD_FIXED &&
           strcmp(sd_json_text(finding, "target", ""), contract->name) == 0 &&
           strcmp(sd_json_text(finding, "backend", ""), job->device->backend) == 0 &&
           strcasecmp(sd_json_text(finding, "op", ""), contract->op->name) == 0;
}

/* One pass proves little if the fault comes and goes, or writes beyond the usual margins. */
static void try_hard(sd_executor *executor, const sd_case *c, bool flaky, sd_verdict *verdict) {
    const double until = sd_now() + FLAKY_SECONDS;
    int tries = flaky ? FLAKY_TRIES : 1;
    do sd_execute_alone(executor, c, verdict, NULL);
    while (verdict->outcome == SD_PASS && --tries > 0 && sd_now() < until);
    sd_retry_wider(executor, c, SD_WIDEST_MARGIN, verdict, NULL);
}

/* An earlier release may have had no name for this cause, or one id for several such faults. */
static void pass_on_id(const cJSON *finding, sd_fault *fault) {
    const char *operand = sd_subject_name(fault->smallest.op, fault->operand);
    const bool has_same_name =
        !strcmp(sd_json_text(finding, "cause", ""), sd_fault_cause_name(fault)) &&
        !strcmp(sd_json_text(finding, "operand", ""), operand ? operand : "");
    const bool is_renamed =
        sd_causes[fault->cause]->refines_older_causes || fault->safe.count || fault->is_traced_race;
    if (has_same_name ? !fault->is_named_in_baseline : is_renamed && !fault->kept_id.text[0])
        sd_copy_text(fault->kept_id.text, sizeof fault->kept_id.text,
                     sd_json_text(finding, "id", ""));
    fault->is_named_in_baseline |= has_same_name;
}

/* What the report is to say of it, unless a fault with its id is found. */
static cJSON *replay_finding(sd_job *job, const cJSON *finding) {
    const cJSON *after = sd_json_get(finding, "after");
    sd_case c, before;
    sd_error err;
    sd_verdict verdict;
    if (sd_job_read_case(job, sd_json_get(finding, "case"), &c, &err) != SD_OK ||
        (after && sd_job_read_case(job, after, &before, &err) != SD_OK))
        return sd_finding_unseen(finding, SD_NOT_RUN, err.text);
    if (sd_json_get(finding, "access")) c.watch = sd_job_watch(job);
    const bool claims = sd_job_claims_memory(job, c.scale);
    if (claims) pthread_mutex_lock(job->memory_lock);
    if (after)
        sd_execute_afresh(&job->executor, &before, &c, &verdict, NULL);
    else
        try_hard(&job->executor, &c, cJSON_IsTrue(sd_json_get(finding, "flaky")), &verdict);
    const bool fails = verdict.outcome == SD_FAIL;
    sd_fault *fault = fails && after ? sd_job_explain(job, &before, &c, &verdict, false) : NULL;
    if (fails && !fault) fault = sd_job_explain(job, NULL, &c, &verdict, false);
    if (fault) pass_on_id(finding, fault);
    if (claims) {
        sd_lanes_release_memory(job->lanes, 1);
        pthread_mutex_unlock(job->memory_lock);
    }
    if (verdict.outcome == SD_PASS && c.watch && (!verdict.was_watched || verdict.note[0]))
        return sd_finding_unseen(finding, SD_NOT_RUN,
                                 verdict.was_watched ? "some accesses of its case could not be seen"
                                                     : "its case was not watched");
    if (verdict.outcome == SD_PASS) return sd_finding_unseen(finding, SD_FIXED, NULL);
    if (verdict.outcome == SD_SKIPPED) return sd_finding_unseen(finding, SD_NOT_RUN, verdict.note);
    cJSON *unseen = sd_finding_unseen(finding, SD_NOT_RUN,
                                      "its case fails for another cause, which hides this one");
    if (verdict.symptom == SD_WRONG_VALUE)
        cJSON_AddNumberToObject(unseen, "baseline_case_error", verdict.relative_error);
    return unseen;
}

void sd_job_replay_baseline(sd_job *job) {
    if (!job->unseen) job->unseen = cJSON_CreateArray();
    int room = SD_MOST_FAULTS; /* no run wrote more; the report lists any others as not run */
    SD_JSON_EACH(finding, sd_json_get(job->baseline, "findings"))
        if (concerns(job, finding) && room-- > 0)
            cJSON_AddItemToArray(job->unseen, replay_finding(job, finding));
    job->at.replayed_baseline = true;
}
