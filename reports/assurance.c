#include "reports/assurance.h"

#include "ops/base/skip_reasons.h"
#include "reports/digest.h"
#include "reports/index.h"
#include "reports/shards.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

void sd_add_sensitivity(cJSON *row, const cJSON *from) {
    static const char key[] = "sensitivity_by_output";
    if (!cJSON_IsObject(sd_json_get(from, key))) return;
    if (!cJSON_IsObject(sd_json_get(row, key))) sd_json_set(row, key, cJSON_CreateObject());
    cJSON *outputs = sd_json_get(row, key);
    for (const cJSON *more = sd_json_get(from, key)->child; more; more = more->next) {
        const cJSON *known = sd_json_get(outputs, more->string);
        if (!cJSON_IsNumber(known) || cJSON_GetNumberValue(more) < known->valuedouble)
            sd_json_set(outputs, more->string, cJSON_Duplicate(more, false));
    }
    double largest = 0;
    for (const cJSON *output = outputs->child; output; output = output->next)
        largest = fmax(largest, cJSON_IsNumber(output) ? output->valuedouble : INFINITY);
    sd_json_set(row, "sensitivity",
                largest > 0 && isfinite(largest) ? cJSON_CreateNumber(largest)
                                                 : cJSON_CreateNull());
}

cJSON *sd_report_sensitivities(const cJSON *report) {
    static const char *const keys[] = {"target", "op", "dtype", NULL};
    cJSON *sums = sd_report_sums(report, keys);
    sd_index index = sd_index_of(sums, keys);
    SD_JSON_EACH(row, sd_json_get(report, "coverage")) {
        cJSON *sum = *sd_index_slot(&index, row);
        if (sum) sd_add_sensitivity(sum, row);
    }
    sd_index_free(&index);
    return sums;
}

sd_word sd_sensitivity_text(const cJSON *row) {
    const cJSON *sensitivity = sd_json_get(row, "sensitivity");
    sd_word word;
    if (cJSON_IsNumber(sensitivity))
        snprintf(word.text, sizeof word.text, "%.2g", sensitivity->valuedouble);
    else
        sd_copy_text(word.text, sizeof word.text, "none");
    return word;
}

static bool is_decline(const char *reason) {
    return !strncmp(reason, SD_SKIP_DECLINED, strlen(SD_SKIP_DECLINED)) ||
           !strcmp(reason, SD_SKIP_BOTH_DECLINED);
}

/* Any other skip is for want of memory, time, a dtype or a device. */
static bool is_the_targets_skip(const char *reason) {
    static const char *const starts[] = {SD_SKIP_KNOWN_FAULT, SD_SKIP_WHOLE_READ,
                                         SD_SKIP_WHOLE_UPLOAD, SD_SKIP_NO_DENSE_COPY};
    bool found = is_decline(reason);
    for (int i = 0; i < SD_COUNT(starts); i++)
        found |= !strncmp(reason, starts[i], strlen(starts[i]));
    return found;
}

/* Elements that should be zero do not make up for that. */
static bool zeros_would_pass(const cJSON *sum) {
    double keenest = NAN;
    for (const cJSON *output = sd_json_members(sd_json_get(sum, "sensitivity_by_output")); output;
         output = output->next)
        keenest = fmin(keenest, cJSON_GetNumberValue(output));
    return keenest >= 1;
}

static bool was_checked(const cJSON *sum) {
    return (sd_json_int(sum, "elements_checked") > 0 && !zeros_would_pass(sum)) ||
           sd_json_int(sum, "failed") > 0;
}

static cJSON *entry_for(const cJSON *target, const cJSON *dtype) {
    cJSON *entry = cJSON_CreateObject();
    sd_json_set_text(entry, "target", sd_json_text(target, "name", ""));
    sd_json_set_text(entry, "op", sd_json_text(target, "op", ""));
    sd_json_set_text(entry, "dtype", cJSON_GetStringValue(dtype));
    return entry;
}

/* `sum` is NULL if no case was made. Returns false if there is nothing to say. Under a budget that
 * other dtypes made do with, a few cases may check nothing by the luck of their data. */
static bool explain(cJSON *entry, const cJSON *sum, bool is_excused, bool may_be_luck) {
    enum { FEW_CASES = 8 };
    if (was_checked(sum)) return false;
    const int64_t passed = sd_json_int(sum, "passed");
    int64_t declined = 0, lacked = 0;
    for (const cJSON *skip = sd_json_members(sd_json_get(sum, "skipped")); skip;
         skip = skip->next) {
        if (is_decline(skip->string)) declined = sd_count_sum(declined, sd_json_as_int(skip));
        if (!is_the_targets_skip(skip->string)) lacked = sd_count_sum(lacked, sd_json_as_int(skip));
    }
    const bool is_luck = may_be_luck && !declined && passed > 0 && passed < FEW_CASES;
    const bool at_fault = !is_luck && passed + declined > lacked;
    const char *reason = !sum        ? "the run had no case of this dtype"
                         : is_luck   ? "the run had too few cases of this dtype"
                         : !at_fault ? "its cases were skipped"
                         : !passed   ? "the target declined every case"
                         : declined  ? "the target declined every case that had an element to check"
                                     : "every case was empty, or had bounds that zeros would meet";
    sd_json_set_text(entry, "reason", reason);
    cJSON_AddBoolToObject(entry, "at_fault", at_fault && !is_excused);
    return true;
}

cJSON *sd_report_unchecked(const cJSON *report) {
    static const char *const keys[] = {"target", "op", "dtype", NULL};
    cJSON *unchecked = cJSON_CreateArray();
    const cJSON *run = sd_json_get(report, "run");
    if (!sd_report_is_whole(report) || !cJSON_IsTrue(sd_json_get(run, "complete")))
        return unchecked;
    cJSON *sums = sd_report_sensitivities(report);
    sd_index index = sd_index_of(sums, keys);
    const cJSON *plan = sd_json_get(run, "plan");
    const bool has_budget =
        sd_json_int(plan, "cases") > 0 || cJSON_GetNumberValue(sd_json_get(plan, "time")) > 0;
    bool has_checked = false;
    SD_JSON_EACH(sum, sums) has_checked |= sd_json_int(sum, "elements_checked") > 0;
    SD_JSON_EACH(target, sd_json_get(run, "targets")) {
        /* In a table of ops, some make only zeros, and nobody can mend that. */
        const bool is_excused = has_checked && cJSON_IsFalse(sd_json_get(target, "at_fault"));
        bool may_be_luck = false;
        SD_JSON_EACH(dtype, sd_json_get(target, "dtypes")) {
            cJSON *entry = entry_for(target, dtype);
            may_be_luck |= has_budget && was_checked(*sd_index_slot(&index, entry));
            cJSON_Delete(entry);
        }
        SD_JSON_EACH(dtype, sd_json_get(target, "dtypes")) {
            cJSON *entry = entry_for(target, dtype);
            const cJSON *sum = *sd_index_slot(&index, entry);
            const bool has_no_values =
                cJSON_IsTrue(sd_json_get(target, "only_memory")) && sd_json_int(sum, "passed") > 0;
            if (!has_no_values && explain(entry, sum, is_excused, may_be_luck))
                cJSON_AddItemToArray(unchecked, entry);
            else
                cJSON_Delete(entry);
        }
    }
    sd_index_free(&index);
    cJSON_Delete(sums);
    return unchecked;
}

static sd_status check_nothing_lacked(const cJSON *report, sd_error *err) {
    SD_JSON_EACH(target, sd_json_get(sd_json_get(report, "run"), "targets"))
        if (sd_json_get(target, "not_run"))
            return sd_fail(err, SD_UNAVAILABLE, "--strict: %s was not run: %s",
                           sd_json_text(target, "name", ""), sd_json_text(target, "not_run", ""));
    SD_JSON_EACH(row, sd_json_get(report, "coverage"))
        for (const cJSON *skip = sd_json_members(sd_json_get(row, "skipped")); skip;
             skip = skip->next)
            if (!is_the_targets_skip(skip->string))
                return sd_fail(err, SD_UNAVAILABLE, "--strict: cases of %s were skipped: %s",
                               sd_json_text(row, "target", ""), skip->string);
    return SD_OK;
}

sd_status sd_report_check_tested(const cJSON *report, bool strict, sd_error *err) {
    SD_JSON_EACH(target, sd_json_get(sd_json_get(report, "run"), "targets"))
        if (cJSON_IsTrue(sd_json_get(target, "at_fault")))
            return sd_fail(err, SD_UNAVAILABLE, "%s was not run: %s",
                           sd_json_text(target, "name", ""), sd_json_text(target, "not_run", ""));
    cJSON *unchecked = sd_report_unchecked(report);
    sd_status status = SD_OK;
    SD_JSON_EACH(entry, unchecked)
        if (status == SD_OK && (strict || cJSON_IsTrue(sd_json_get(entry, "at_fault"))))
            status = sd_fail(err, SD_UNAVAILABLE, "%s: no element was checked in %s: %s (%s)",
                             sd_json_text(entry, "target", ""), sd_json_text(entry, "dtype", ""),
                             sd_json_text(entry, "reason", ""), sd_json_text(entry, "op", ""));
    cJSON_Delete(unchecked);
    return status == SD_OK && strict ? check_nothing_lacked(report, err) : status;
}
