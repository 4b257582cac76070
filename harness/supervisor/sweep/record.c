/* A job as JSON, and back: the report and the journal are both made of these records. */
#include "harness/diagnose/finding.h"
#include "harness/supervisor/sweep/job.h"
#include "reports/assurance.h"
#include "reports/merge.h"
#include "reports/worse.h"

#include <stdlib.h>
#include <string.h>

/* Up to two digits, so that it never promises too much. */
static double rounded_up(double x) {
    const double unit = pow(10, floor(log10(x)) - 1);
    char *text = sd_format("%.2g", ceil(x / unit) * unit);
    const double rounded = strtod(text, NULL);
    free(text);
    return rounded;
}

static void add_sensitivity(cJSON *row, const sd_op *op, const sd_tally *tally) {
    cJSON *own = cJSON_CreateObject(),
          *outputs = cJSON_AddObjectToObject(own, "sensitivity_by_output");
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++)
        sd_json_set(outputs, op->operand[o].name,
                    tally->sensitivity[o] > 0
                        ? cJSON_CreateNumber(rounded_up(tally->sensitivity[o]))
                        : cJSON_CreateNull());
    sd_add_sensitivity(row, own);
    cJSON_Delete(own);
}

static void add_job_rows(cJSON *record, const sd_job *job) {
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT; dtype++) {
        for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++) {
            const sd_tally *tally = &job->tally[dtype][scale];
            if (!tally->passed && !tally->failed && !tally->skipped) continue;
            cJSON *row = sd_json_append_object(sd_json_get(record, "coverage"));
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
            if (tally->allowed_tf32) sd_json_set_int(row, "allowed_tf32", tally->allowed_tf32);
            if (tally->watched) sd_json_set_int(row, "watched", tally->watched);
            if (tally->unseen) sd_json_set(row, "unseen", cJSON_Duplicate(tally->unseen, true));
            add_sensitivity(row, job->target->contract.op, tally);
            if (tally->worst_ratio > 0)
                cJSON_AddNumberToObject(row, "worst_ratio",
                                        ceil(tally->worst_ratio * 1000.0) / 1000);
        }
    }
}

static bool is_same_fault(const cJSON *a, const cJSON *b) {
    return sd_json_equal(sd_json_get(a, "cause"), sd_json_get(b, "cause")) &&
           sd_json_equal(sd_json_get(a, "operand"), sd_json_get(b, "operand")) &&
           strcmp(sd_json_text(sd_json_get(a, "case"), "id", ""),
                  sd_json_text(sd_json_get(b, "case"), "id", "")) == 0;
}

/* A fault that came from the journal has no evidence of its own: its finding is kept as it was. */
static cJSON *finding_of(const sd_job *job, const sd_fault *fault) {
    cJSON *finding = sd_finding_json(&job->faults, fault, job->target, job->device);
    SD_JSON_EACH(earlier, sd_json_get(job->earlier, "findings")) {
        if (fault->is_diagnosed || !is_same_fault(earlier, finding)) continue;
        cJSON *kept = cJSON_Duplicate(earlier, true);
        sd_add_names(kept, finding, "symptoms");
        sd_add_names(kept, finding, "dtypes");
        sd_json_set_text(kept, "id", sd_json_text(finding, "id", ""));
        sd_json_set_int(kept, "count", sd_json_int(finding, "count"));
        cJSON_Delete(finding);
        finding = kept;
    }
    return finding;
}

/* What a finding does not say of its fault. */
static cJSON *fault_json(const sd_fault *fault) {
    cJSON *json = cJSON_CreateObject();
    sd_json_set_text(json, "trigger", sd_causes[fault->cause]->name);
    sd_json_set_int(json, "restarts", fault->restarts);
    sd_json_set_int(json, "damage", fault->damage | fault->verdict.damage);
    sd_json_set_int(json, "own_damage", fault->verdict.damage);
    sd_json_set_int(json, "tile", fault->tile);
    sd_json_set_int(json, "false_leads", fault->false_leads);
    if (fault->is_traced_race) cJSON_AddTrueToObject(json, "traced_race");
    sd_json_set_text(json, "kept_id", fault->kept_id.text);
    cJSON *multiples = cJSON_AddArrayToObject(json, "multiples");
    for (int i = 0; i < fault->safe.count; i++) {
        cJSON *multiple = sd_json_append_object(multiples);
        sd_json_set_int(multiple, "anchor", fault->safe.item[i].anchor);
        sd_json_set_int(multiple, "at", fault->safe.item[i].at);
        sd_json_set_int(multiple, "of", fault->safe.item[i].of);
    }
    return json;
}

cJSON *sd_job_record(const sd_job *job) {
    const sd_position *at = &job->at;
    cJSON *record = cJSON_CreateObject();
    sd_json_set_list(record, "next", at->next, SD_SCALE_COUNT);
    sd_json_set_list(record, "misses", at->misses, SD_SCALE_COUNT);
    sd_json_set_list(record, "slice", at->slice, SD_SCALE_COUNT);
    sd_json_set_list(record, "microseconds", at->microseconds, SD_SCALE_COUNT);
    sd_json_set_int(record, "made", at->made);
    sd_json_set_int(record, "recalled", at->replayed_baseline);
    sd_json_set_int(record, "runs_all", at->runs_all);
    sd_json_set_int(record, "repeats", job->faults.repeats);
    sd_json_set_int(record, "margin", job->executor.margin);
    sd_json_set_int(record, "impatient", job->executor.impatient);

    const cJSON *rows = sd_json_get(job->earlier, "coverage");
    sd_json_set(record, "coverage", rows ? cJSON_Duplicate(rows, true) : cJSON_CreateArray());
    add_job_rows(record, job);
    sd_report_fold(record);
    cJSON *findings = cJSON_AddArrayToObject(record, "findings"),
          *faults = cJSON_AddArrayToObject(record, "faults");
    for (int i = 0; i < job->faults.count; i++) {
        cJSON_AddItemToArray(findings, finding_of(job, &job->faults.item[i]));
        cJSON_AddItemToArray(faults, fault_json(&job->faults.item[i]));
    }
    if (job->unseen) sd_json_set(record, "unseen", cJSON_Duplicate(job->unseen, true));
    return record;
}

/* Whatever the file holds, the result is safe to count on from. */
static int64_t bounded(const cJSON *number, int64_t most) {
    return SD_MIN(SD_MAX(sd_json_as_int(number), 0), most);
}

static void read_list(const cJSON *record, const char *key, int64_t *numbers) {
    for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++)
        numbers[scale] =
            bounded(cJSON_GetArrayItem(sd_json_get(record, key), (int)scale), INT64_C(1) << 46);
}

static void add_multiple(sd_safe_extents *safe, sd_anchor anchor, int at, const cJSON *of) {
    if (safe->count < SD_MOST_MULTIPLES && bounded(of, 1 << 20) > 0)
        safe->item[safe->count++] = (sd_multiple){anchor, at, bounded(of, 1 << 20)};
}

static void read_multiples(const cJSON *rest, sd_fault *fault) {
    SD_JSON_EACH(multiple, sd_json_get(rest, "multiples"))
        add_multiple(&fault->safe,
                     (sd_anchor)bounded(sd_json_get(multiple, "anchor"), SD_ANCHOR_COUNT - 1),
                     (int)bounded(sd_json_get(multiple, "at"), SD_SLOT_COUNT - 1),
                     sd_json_get(multiple, "of"));
    /* As 0.2.0 wrote it. */
    const int slot = (int)bounded(sd_json_get(rest, "safe_slot"), SD_SLOT_COUNT - 1);
    const bool is_last = slot == fault->smallest.problem.rank - 1;
    add_multiple(&fault->safe, is_last ? SD_FROM_LAST_AXIS : SD_AT_SLOT, is_last ? 0 : slot,
                 sd_json_get(rest, "safe_multiple"));
}

/* A journal that does not say what a fault damages lets it be anything. */
static void read_manner(const cJSON *finding, const cJSON *rest, sd_fault *fault) {
    const cJSON *damage = sd_json_get(rest, "damage");
    fault->damage = damage ? (unsigned)bounded(damage, UINT32_MAX) : UINT32_MAX;
    fault->verdict.damage = (unsigned)bounded(sd_json_get(rest, "own_damage"), UINT32_MAX);
    fault->is_traced_race = cJSON_IsTrue(sd_json_get(rest, "traced_race"));
    fault->tile = bounded(sd_json_get(rest, "tile"), 1 << 20);
    fault->false_leads = (int)bounded(sd_json_get(rest, "false_leads"), 1 << 20);
    sd_copy_text(fault->verdict.note, sizeof fault->verdict.note,
                 sd_json_text(finding, "error", ""));
}

static void read_kept_id(const sd_job *job, const cJSON *finding, const cJSON *rest,
                         sd_fault *fault) {
    const char *id = sd_json_text(rest, "kept_id", "");
    SD_JSON_EACH(unseen, job->unseen) /* as 0.2.0 wrote it */
        if (!*id && sd_json_equal(sd_json_get(unseen, "now_called"), sd_json_get(finding, "id")))
            id = sd_json_text(unseen, "id", "");
    sd_copy_text(fault->kept_id.text, sizeof fault->kept_id.text, id);
}

static sd_status read_fault(const sd_job *job, const cJSON *finding, const cJSON *rest,
                            sd_fault *fault, sd_error *err) {
    const sd_op *op = job->target->contract.op;
    const sd_cause cause = sd_cause_named(sd_json_text(rest, "trigger", ""));
    const int symptom =
        sd_name_index(sd_json_text(finding, "symptom", ""), sd_symptom_names, SD_SYMPTOM_COUNT);
    if (cause == SD_CAUSE_COUNT || symptom < 0)
        return sd_fail(err, SD_BAD_INPUT, "a finding has an unknown cause or symptom");
    *fault = (sd_fault){cause,
                        SD_NO_OPERAND,
                        .flaky = cJSON_IsTrue(sd_json_get(finding, "flaky")),
                        .against = job->executor.against,
                        .count = bounded(sd_json_get(finding, "count"), INT64_C(1) << 50),
                        .restarts = (int)bounded(sd_json_get(rest, "restarts"), 1 << 20)};
    for (int o = 0; o < (cause == SD_CAUSE_ARGUMENT ? SD_SUBJECT_COUNT : SD_FIRST_PARAM); o++)
        if (sd_subject_name(op, o) &&
            !strcmp(sd_subject_name(op, o), sd_json_text(finding, "operand", "")))
            fault->operand = o;
    sd_verdict_fail(&fault->verdict, (sd_symptom)symptom,
                    fault->operand < SD_FIRST_PARAM ? fault->operand : SD_NO_OPERAND);
    SD_JSON_EACH(name, sd_json_get(finding, "symptoms")) {
        const int at = cJSON_IsString(name)
                           ? sd_name_index(name->valuestring, sd_symptom_names, SD_SYMPTOM_COUNT)
                           : -1;
        fault->symptoms |= at < 0 ? 0 : SD_BIT(at);
    }
    SD_JSON_EACH(name, sd_json_get(finding, "dtypes")) {
        sd_dtype dtype;
        if (cJSON_IsString(name) && sd_dtype_parse(name->valuestring, &dtype, err) == SD_OK)
            fault->dtypes |= SD_BIT(dtype);
    }
    const cJSON *threshold = sd_json_get(finding, "threshold");
    fault->threshold =
        (sd_threshold){"", sd_json_int(threshold, "passes"), sd_json_int(threshold, "fails")};
    sd_copy_text(fault->threshold.what, sizeof fault->threshold.what,
                 sd_json_text(threshold, "of", ""));
    SD_TRY(sd_job_read_case(job, sd_json_get(finding, "case"), &fault->smallest, err));
    fault->verdict.strayed = sd_json_int(sd_json_get(finding, "access"), "distance");
    fault->verdict.only_watch_fails = sd_json_get(finding, "access");
    if (fault->verdict.only_watch_fails) fault->smallest.watch = sd_job_watch(job);
    fault->keeps_state = sd_json_get(finding, "after");
    if (fault->keeps_state)
        SD_TRY(sd_job_read_case(job, sd_json_get(finding, "after"), &fault->before, err));
    read_manner(finding, rest, fault);
    read_multiples(rest, fault);
    read_kept_id(job, finding, rest, fault);
    if (fault->cause != SD_CAUSE_ALIASING || sd_case_is_in_place(&fault->smallest)) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "a finding of aliasing has a case that is not in place");
}

sd_status sd_job_restore(sd_job *job, const cJSON *record, sd_error *err) {
    const cJSON *findings = sd_json_get(record, "findings"),
                *unseen = sd_json_get(record, "unseen");
    sd_position *at = &job->at;
    SD_TRY(sd_report_check_list(record, "coverage", "op", err));
    SD_TRY(sd_report_check_list(record, "findings", "id", err));
    if (unseen) SD_TRY(sd_report_check_list(record, "unseen", "id", err));
    if (cJSON_GetArraySize(findings) > SD_MOST_FAULTS)
        return sd_fail(err, SD_BAD_INPUT, "findings: more than the limit of %d", SD_MOST_FAULTS);
    read_list(record, "next", at->next);
    read_list(record, "misses", at->misses);
    read_list(record, "slice", at->slice);
    read_list(record, "microseconds", at->microseconds);
    at->made = bounded(sd_json_get(record, "made"), INT64_C(1) << 50);
    at->replayed_baseline = sd_json_int(record, "recalled");
    at->runs_all = sd_json_int(record, "runs_all");
    job->faults.repeats = (int)bounded(sd_json_get(record, "repeats"), 1 << 20);
    job->executor.margin = bounded(sd_json_get(record, "margin"), SD_WIDEST_MARGIN) / 256 * 256;
    job->executor.impatient = sd_json_int(record, "impatient");
    job->earlier = cJSON_Duplicate(record, true);
    if (unseen) job->unseen = cJSON_Duplicate(unseen, true);

    sd_faults *faults = &job->faults;
    faults->item = sd_alloc((size_t)cJSON_GetArraySize(findings) + 1, sizeof *faults->item);
    SD_JSON_EACH(finding, findings) {
        const cJSON *rest = cJSON_GetArrayItem(sd_json_get(record, "faults"), faults->count);
        SD_TRY(read_fault(job, finding, rest, &faults->item[faults->count], err));
        faults->count++;
    }
    job->progress->done += sd_weight_of(at->next);
    job->progress->faults += faults->count;
    return SD_OK;
}
