#include "reports/worse.h"

#include <string.h>

enum { TIMES_THE_ERROR = 100, MOST_NAMES = 64 };

static bool lists(const cJSON *object, const char *key, const char *name) {
    SD_JSON_EACH(item, sd_json_get(object, key))
        if (cJSON_IsString(item) && !strcmp(item->valuestring, name)) return true;
    return false;
}

void sd_add_names(cJSON *to, const cJSON *from, const char *key) {
    cJSON *list = sd_json_get(to, key);
    if (!cJSON_IsArray(list)) return;
    SD_JSON_EACH(item, sd_json_get(from, key))
        if (cJSON_IsString(item) && cJSON_GetArraySize(list) < MOST_NAMES &&
            !lists(to, key, item->valuestring))
            cJSON_AddItemToArray(list, cJSON_Duplicate(item, false));
}

static bool agree(const cJSON *a, const cJSON *b, const char *key) {
    return !strcmp(sd_json_text(a, key, ""), sd_json_text(b, key, ""));
}

static bool is_row_of(const cJSON *row, const cJSON *finding) {
    return agree(row, finding, "target") && agree(row, finding, "op") &&
           agree(row, finding, "backend");
}

/* Whether the baseline failed nowhere in the dtype of `failing`, and did run it at that scale. */
static bool used_to_pass(const cJSON *baseline, const cJSON *failing) {
    bool ran = false;
    SD_JSON_EACH(row, sd_json_get(baseline, "coverage")) {
        if (!is_row_of(row, failing) || !agree(row, failing, "dtype")) continue;
        if (sd_json_int(row, "failed") > 0) return false;
        ran |= agree(row, failing, "scale") && sd_json_int(row, "passed") > 0;
    }
    return ran;
}

static bool target_shows(const cJSON *report, const cJSON *finding, const char *symptom) {
    SD_JSON_EACH(other, sd_json_get(report, "findings"))
        if (is_row_of(other, finding) && lists(other, "symptoms", symptom)) return true;
    return false;
}

/* A fault of logic is in every case, and so also in those that another finding accounts for. */
static bool has_begun_to_show(const cJSON *report, const cJSON *finding, const cJSON *baseline,
                              const cJSON *earlier, const char *symptom) {
    if (lists(finding, "symptoms", symptom)) return !lists(earlier, "symptoms", symptom);
    return !strcmp(sd_json_text(finding, "cause", ""), "logic") &&
           target_shows(report, finding, symptom) && !target_shows(baseline, finding, symptom);
}

char *sd_how_worse(const cJSON *report, const cJSON *finding, const cJSON *baseline,
                   const cJSON *earlier) {
    static const char *const grave[] = {"crash", "hang"}, *const verbs[] = {"crashes", "hangs"};
    const double then = cJSON_GetNumberValue(sd_json_get(earlier, "relative_error")),
                 now = cJSON_GetNumberValue(sd_json_get(finding, "baseline_case_error"));
    if (then > 0 && now >= TIMES_THE_ERROR * then)
        return sd_format("the baseline's case erred by %.2g of its result, and now errs by %.2g",
                         then, now);
    for (int i = 0; i < SD_COUNT(grave) && sd_json_get(earlier, "symptoms"); i++)
        if (has_begun_to_show(report, finding, baseline, earlier, grave[i]))
            return sd_format("it now also %s", verbs[i]);
    SD_JSON_EACH(row, sd_json_get(report, "coverage")) {
        const char *dtype = sd_json_text(row, "dtype", "");
        if (is_row_of(row, finding) && sd_json_int(row, "failed") > 0 &&
            lists(finding, "dtypes", dtype) && !lists(earlier, "dtypes", dtype) &&
            used_to_pass(baseline, row))
            return sd_format("it now fails in %s, which passed in the baseline", dtype);
    }
    return NULL;
}
