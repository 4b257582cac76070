/* Turns what the jobs counted and found into the report. */
#include "harness/supervisor/sweep/sweep.h"
#include "ops/custom/own.h"
#include "reports/baseline.h"
#include "reports/index.h"
#include "reports/merge.h"
#include "reports/scope.h"

#include <inttypes.h>
#include <stdlib.h>

cJSON *sd_device_json(const sd_device_info *device) {
    cJSON *json = cJSON_CreateObject();
    sd_json_set_text(json, "backend", device->backend);
    sd_json_set_int(json, "index", device->index);
    sd_json_set_text(json, "name", device->name);
    sd_json_set_text(json, "driver", device->driver);
    sd_json_set_text(json, "kind", device->is_cpu ? "cpu" : "gpu");
    sd_json_set_int(json, "memory", device->memory);
    if (!device->has_tracer && device->tracer_note[0])
        sd_json_set_text(json, "no_tracer", device->tracer_note);
    if (device->flushes_f32) cJSON_AddTrueToObject(json, "ftz");
    return json;
}

static cJSON *add_target(cJSON *targets, const sd_target *target, const char *not_run) {
    cJSON *json = sd_json_append_object(targets);
    char *hash = sd_format("%016" PRIx64, target->source_hash);
    sd_json_set_text(json, "name", target->contract.name);
    sd_json_set_text(json, "op", target->contract.op->name);
    sd_json_set_text(json, "origin", target->origin);
    sd_json_set_text(json, "source_hash", hash);
    sd_json_set(json, "numerics", sd_numerics_json(&target->contract.numerics));
    if (sd_op_lacks_reference(target->contract.op))
        sd_json_set_text(json, "note", "its op has no reference, so only consistency was checked");
    if (not_run) sd_json_set_text(json, "not_run", not_run);
    free(hash);
    return json;
}

static const char *why_few_cases(const sd_job *job) {
    if (sd_target_is_unsupported(job->target)) return NULL;
    if (job->exactly > 0 && job->at.made >= job->exactly)
        return job->exactly == 1 ? "--cases asked for no more" : NULL;
    if (job->progress->deadline > 0 && sd_now() > job->progress->deadline)
        return "--time was spent";
    const int64_t most = job->exactly ? 0 : sd_json_int(job->target->inferred, "most_cases");
    if (most && job->at.made >= most) return "its reference is costly; --cases gives more";
    return "the op, \"requires\" and the filters turned away the rest";
}

static void describe_job(cJSON *target, const sd_job *job, bool is_over) {
    enum { FEW_CASES = 8 };
    cJSON *dtypes = cJSON_AddArrayToObject(target, "dtypes");
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT; dtype++)
        if (job->generator.dtypes & SD_BIT(dtype))
            cJSON_AddItemToArray(dtypes, cJSON_CreateString(sd_dtypes[dtype].name));
    for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++)
        if (sd_job_has_failed_enough(job, scale)) {
            sd_json_set_text(target, "warning",
                             "a scale was left after its first failing cases; "
                             "with --time it goes on");
            return;
        }
    const int made = (int)SD_MIN(job->at.made, FEW_CASES);
    if (is_over && made > 0 && made < FEW_CASES && why_few_cases(job))
        sd_json_take_text(
            target, "warning",
            sd_format("only %d case%s, since %s", made, made == 1 ? "" : "s", why_few_cases(job)));
}

static void describe_run(const sd_sweep *sweep, cJSON *report) {
    cJSON *run = sd_json_get(report, "run");
    char *seed = sd_format("%" PRIu64, sweep->options.seed);
    sd_json_set_text(run, "command", sweep->options.command);
    sd_json_set_text(run, "started", sweep->date.text);
    sd_json_set_text(run, "preset", sweep->options.nightly ? "nightly" : "quick");
    sd_json_set_text(run, "seed", seed);
    free(seed);
    cJSON_AddBoolToObject(run, "complete", sweep->complete);
    sd_json_set(run, "plan", cJSON_Duplicate(sweep->plan, true));
    if (sweep->targets.left_out)
        sd_json_set(run, "left_out", cJSON_Duplicate(sweep->targets.left_out, true));
    if (sweep->options.shards) {
        cJSON *shards = cJSON_AddObjectToObject(run, "shards");
        sd_json_set_int(shards, "count", sweep->options.shards);
        sd_json_set_list(shards, "held", &(int64_t){sweep->options.shard}, 1);
    }
    cJSON *devices = cJSON_AddArrayToObject(run, "devices"),
          *targets = cJSON_AddArrayToObject(run, "targets");
    for (const sd_device_info *device = sweep->devices.item;
         device < sweep->devices.item + sweep->devices.count; device++) {
        bool used = false;
        for (int i = 0; i < sweep->job_count; i++) used |= sweep->job[i].device == device;
        if (used) cJSON_AddItemToArray(devices, sd_device_json(device));
    }
    for (int i = 0; i < sweep->job_count; i++) {
        const sd_target *target = sweep->job[i].target;
        if (i > 0 && target == sweep->job[i - 1].target) continue;
        cJSON *json = add_target(targets, target, NULL);
        describe_job(json, &sweep->job[i], sweep->complete);
        if (target->inferred) sd_describe_inferred(report, json, target);
        const bool is_given_up = sd_sweep_has_given_up(sweep, &sweep->job[i]);
        if (is_given_up) sd_json_set_text(json, "not_run", sweep->job[i].executor.error.text);
        if (is_given_up || sweep->collection.is_table)
            cJSON_AddBoolToObject(json, "at_fault", is_given_up);
    }
    SD_JSON_EACH(member, sweep->collection.not_run)
        cJSON_AddItemToArray(targets, cJSON_Duplicate(member, true));
    for (int i = 0; i < sweep->stranded.count; i++)
        add_target(targets, sweep->stranded.item[i],
                   sd_why_stranded(&sweep->devices, sweep->stranded.item[i]));
}

static void add_record(cJSON *report, const cJSON *record) {
    cJSON *part = cJSON_Duplicate(record, true), *findings = sd_json_get(part, "findings");
    sd_index seen = sd_index_of(findings, sd_by_id);
    SD_JSON_EACH(unseen, sd_json_get(record, "unseen")) {
        cJSON *same = *sd_index_slot(&seen, unseen);
        if (!same) cJSON_AddItemToArray(findings, cJSON_Duplicate(unseen, true));
        const cJSON *error = sd_json_get(unseen, "baseline_case_error");
        if (same && error) sd_json_set(same, error->string, cJSON_Duplicate(error, false));
        if (same && sd_standing_of(unseen) == SD_FIXED) sd_finding_set_apart(same, unseen);
    }
    sd_report_append(report, part);
    sd_index_free(&seen);
    cJSON_Delete(part);
}

static cJSON *finish(const sd_sweep *sweep, cJSON *report) {
    describe_run(sweep, report);
    sd_report_fold(report);
    sd_report_set_scopes(report);
    for (cJSON *finding = sd_json_get(report, "findings")->child; finding; finding = finding->next)
        if (sd_was_seen(finding)) sd_json_set_text(finding, "first_seen", sweep->date.text);
    if (sweep->options.baseline) sd_report_apply_baseline(report, sweep->options.baseline);
    sd_report_total(report, sweep->seconds);
    sd_report_mend_text(report);
    return report;
}

cJSON *sd_sweep_report(const sd_sweep *sweep) {
    cJSON *report = sd_report_new();
    for (int i = 0; i < sweep->job_count; i++) {
        cJSON *record = sd_job_record(&sweep->job[i]);
        add_record(report, record);
        cJSON_Delete(record);
    }
    return finish(sweep, report);
}

cJSON *sd_sweep_journal(const sd_sweep *sweep) {
    cJSON *journal = sd_report_new(), *jobs = cJSON_AddArrayToObject(journal, "jobs");
    for (int i = 0; i < sweep->job_count; i++) {
        const cJSON *record = sweep->records[i];
        add_record(journal, record);
        cJSON_AddItemToArray(jobs, record ? cJSON_Duplicate(record, true) : cJSON_CreateNull());
    }
    return finish(sweep, journal);
}
