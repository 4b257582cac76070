/* Turns what the jobs counted and found into the report. */
#include "harness/diagnose/finding.h"
#include "harness/sweep/sweep.h"
#include "ops/own.h"
#include "reports/report.h"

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
    return json;
}

static void add_job_rows(cJSON *report, const sd_job *job) {
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT; dtype++) {
        for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++) {
            const sd_tally *tally = &job->tally[dtype][scale];
            if (!tally->passed && !tally->failed && !tally->skipped) continue;
            cJSON *row = sd_json_append_object(sd_json_get(report, "coverage"));
            sd_json_set_text(row, "target", job->target->contract.name);
            sd_json_set_text(row, "backend", job->device->backend);
            sd_json_set_int(row, "device", job->device->index);
            sd_json_set_text(row, "op", job->target->contract.op->name);
            sd_json_set_text(row, "dtype", sd_dtypes[dtype].name);
            sd_json_set_text(row, "scale", sd_scale_names[scale]);
            sd_json_set_int(row, "passed", tally->passed);
            sd_json_set_int(row, "failed", tally->failed);
            sd_json_set(row, "skipped",
                        tally->skipped ? cJSON_Duplicate(tally->skipped, true)
                                       : cJSON_CreateObject());
            cJSON *layouts = cJSON_AddObjectToObject(row, "layouts");
            for (sd_feature f = 0; f < SD_FEATURE_COUNT; f++)
                if (tally->layouts[f])
                    sd_json_set_int(layouts, sd_feature_names[f], tally->layouts[f]);
            sd_json_set_int(row, "elements_checked", tally->checked);
            if (tally->worst_ratio > 0)
                cJSON_AddNumberToObject(row, "worst_ratio",
                                        ceil(tally->worst_ratio * 1000.0) / 1000);
        }
    }
}

static void add_target(cJSON *targets, const sd_target *target, const char *not_run) {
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
}

static void describe_run(const sd_sweep *sweep, const char *command, cJSON *run) {
    char *seed = sd_format("%" PRIu64, sweep->options.seed);
    sd_json_set_text(run, "command", command);
    sd_json_set_text(run, "preset", sweep->options.nightly ? "nightly" : "quick");
    sd_json_set_text(run, "seed", seed);
    free(seed);
    cJSON_AddBoolToObject(run, "complete", sweep->complete);
    cJSON *devices = cJSON_AddArrayToObject(run, "devices"),
          *targets = cJSON_AddArrayToObject(run, "targets");
    for (const sd_device_info *device = sweep->devices.item;
         device < sweep->devices.item + sweep->devices.count; device++) {
        bool used = false;
        for (int i = 0; i < sweep->job_count; i++) used |= sweep->job[i].device == device;
        if (used) cJSON_AddItemToArray(devices, sd_device_json(device));
    }
    for (int i = 0; i < sweep->job_count; i++)
        if (i == 0 || sweep->job[i].target != sweep->job[i - 1].target)
            add_target(targets, sweep->job[i].target, NULL);
    for (int i = 0; i < sweep->stranded.count; i++)
        add_target(targets, sweep->stranded.item[i],
                   sd_why_stranded(&sweep->devices, sweep->stranded.item[i]));
}

cJSON *sd_sweep_report(const sd_sweep *sweep, const char *command) {
    cJSON *report = sd_report_new();
    describe_run(sweep, command, sd_json_get(report, "run"));
    for (const sd_job *job = sweep->job; job < sweep->job + sweep->job_count; job++) {
        add_job_rows(report, job);
        for (int i = 0; i < job->faults.count; i++) {
            sd_fault fault = job->faults.item[i];
            fault.count = SD_MAX(fault.count, 1); /* it was met while shrinking another's case */
            sd_report_add_finding(report, sd_finding_json(&fault, job->target, job->device));
        }
    }
    sd_report_total(report, sweep->seconds);
    return report;
}
