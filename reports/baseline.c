#include "reports/baseline.h"

#include "reports/index.h"
#include "reports/worse.h"

cJSON *sd_finding_unseen(const cJSON *finding, sd_standing standing, const char *reason) {
    cJSON *copy = cJSON_Duplicate(finding, true);
    sd_json_set_text(copy, "status", sd_standing_names[standing]);
    sd_json_set_int(copy, "count", 0);
    static const char *const of_that_run[] = {"reason", "baseline_case_error", "now_called"};
    for (int i = 0; i < SD_COUNT(of_that_run); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(copy, of_that_run[i]);
    if (reason) sd_json_set_text(copy, "reason", reason);
    return copy;
}

void sd_finding_set_apart(cJSON *finding, const cJSON *fixed) {
    static const char *const triggerless[] = {"size", "rank", "logic", "unknown"};
    if (sd_name_index(sd_json_text(fixed, "cause", ""), triggerless, SD_COUNT(triggerless)) >= 0)
        sd_json_set_text(finding, "reason",
                         "the baseline's case passes now, so this is another fault with its id");
}

static bool is_another_fault(const cJSON *finding, const cJSON *earlier) {
    return sd_was_seen(finding) && sd_standing_of(finding) != SD_WORSE &&
           sd_json_get(finding, "reason") &&
           !sd_json_equal(sd_json_get(finding, "case"), sd_json_get(earlier, "case"));
}

static void carry_over(cJSON *finding, const cJSON *earlier) {
    static const char *const remarks[] = {"note", "link"};
    const char *first_seen = sd_json_text(earlier, "first_seen", NULL);
    for (int i = 0; i < SD_COUNT(remarks); i++)
        if (sd_json_get(earlier, remarks[i]) && !sd_json_get(finding, remarks[i]))
            sd_json_set(finding, remarks[i],
                        cJSON_Duplicate(sd_json_get(earlier, remarks[i]), true));
    if (first_seen) sd_json_set_text(finding, "first_seen", first_seen);
}

/* `earlier` is NULL unless the baseline has it as open. */
static void set_standing(const cJSON *report, cJSON *finding, const cJSON *baseline,
                         const cJSON *earlier) {
    /* Against itself a finding is no worse, whatever it was against the report before. */
    const bool is_itself = earlier && sd_json_equal(finding, earlier);
    if (sd_standing_of(finding) == SD_WORSE)
        cJSON_DeleteItemFromObjectCaseSensitive(finding, "reason");
    char *how = earlier && !is_itself ? sd_how_worse(report, finding, baseline, earlier) : NULL;
    sd_json_set_text(finding, "status",
                     sd_standing_names[how       ? SD_WORSE
                                       : earlier ? SD_KNOWN
                                                 : SD_NEW]);
    if (how) sd_json_take_text(finding, "reason", how);
    /* A crash that skips a night is no news on the next. */
    sd_add_names(finding, earlier, "symptoms");
    sd_add_names(finding, earlier, "dtypes");
}

void sd_report_apply_baseline(cJSON *report, const cJSON *baseline) {
    cJSON *findings = sd_json_get(report, "findings");
    const cJSON *earlier = sd_json_get(baseline, "findings");
    sd_index index = sd_index_of(earlier, sd_by_id);
    for (cJSON *finding = findings->child, *next; finding; finding = next) {
        const cJSON *match = *sd_index_slot(&index, finding);
        if (is_another_fault(finding, match)) match = NULL;
        const bool is_open = match && sd_standing_of(match) != SD_FIXED;
        next = finding->next;
        if (match) carry_over(finding, match);
        if (sd_was_seen(finding))
            set_standing(report, finding, baseline, is_open ? match : NULL);
        else if (!is_open) /* it came from another baseline */
            cJSON_Delete(cJSON_DetachItemViaPointer(findings, finding));
    }
    sd_index mentioned = sd_index_of(findings, sd_by_id);
    SD_JSON_EACH(finding, earlier)
        if (sd_standing_of(finding) != SD_FIXED && !*sd_index_slot(&mentioned, finding) &&
            *sd_index_slot(&index, finding) == finding)
            cJSON_AddItemToArray(findings, sd_finding_unseen(finding, SD_NOT_RUN, NULL));
    sd_index_free(&mentioned);
    sd_index_free(&index);
}
