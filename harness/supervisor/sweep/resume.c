/* Puts the jobs back where the journal last saw them. */
#include "harness/supervisor/sweep/sweep.h"
#include "reports/merge.h"

#include <string.h>

#define LONGEST_RUN 1e9 /* seconds */

static sd_status check_journal(const sd_sweep *sweep, const cJSON *journal, sd_error *err) {
    const cJSON *jobs = sd_json_get(journal, "jobs"),
                *held = sd_json_get(sd_json_get(sd_json_get(journal, "run"), "shards"), "held");
    cJSON *own = sd_sweep_journal(sweep);
    /* What an earlier release counted and found stands, though its next cases would have been
     * others. */
    const char *version = sd_json_text(sd_json_get(journal, "run"), "version", SD_VERSION);
    if (strverscmp(version, SD_VERSION) < 0)
        sd_json_set_text(sd_json_get(own, "run"), "version", version);
    const sd_status status = sd_report_check_same_run(journal, own, err);
    cJSON_Delete(own);
    if (status != SD_OK) return sd_fail_at(err, status, "the journal is not of this run");
    if (sd_json_as_int(cJSON_GetArrayItem(held, 0)) != sweep->options.shard)
        return sd_fail(err, SD_BAD_INPUT, "the journal is of another shard");
    if (!cJSON_IsArray(jobs) || cJSON_GetArraySize(jobs) != sweep->job_count)
        return sd_fail(err, SD_BAD_INPUT, "jobs: expected a list of %d", sweep->job_count);
    return SD_OK;
}

static sd_status restore(sd_sweep *sweep, const cJSON *journal, sd_error *err) {
    SD_TRY(check_journal(sweep, journal, err));
    const cJSON *record = sd_json_get(journal, "jobs")->child,
                *summary = sd_json_get(journal, "summary"),
                *seconds = sd_json_get(summary, "seconds");
    for (int i = 0; record; i++, record = record->next) {
        if (cJSON_IsNull(record)) continue;
        if (sd_job_restore(&sweep->job[i], record, err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "jobs[%d]", i);
        sweep->records[i] = cJSON_Duplicate(record, true);
    }
    sweep->progress.cases = SD_MIN(SD_MAX(sd_json_int(summary, "cases"), 0), INT64_C(1) << 50);
    if (seconds) sweep->seconds = SD_MIN(SD_MAX(seconds->valuedouble, 0), LONGEST_RUN);
    sweep->started -= sweep->seconds;
    const char *date = sd_json_text(sd_json_get(journal, "run"), "started", NULL);
    if (date) sd_copy_text(sweep->date.text, sizeof sweep->date.text, date);
    return SD_OK;
}

sd_status sd_sweep_resume(sd_sweep *sweep, sd_error *err) {
    cJSON *journal = NULL;
    sd_status status = sd_report_load(sweep->options.journal, &journal, err);
    if (status == SD_OK && (status = restore(sweep, journal, err)) != SD_OK)
        sd_error_prefix(err, "%s", sweep->options.journal);
    cJSON_Delete(journal);
    if (status == SD_OK) return SD_OK;
    return sd_fail(err, status, "--resume: %s\nWithout --resume the run starts afresh.", err->text);
}
