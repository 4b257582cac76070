#include "reports/report.h"

#include "ops/core/hash.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { LARGEST_REPORT = 128 << 20 };

cJSON *sd_report_new(void) {
    cJSON *report = cJSON_CreateObject();
    sd_json_set_int(report, "strideck", SD_REPORT_FORMAT);
    sd_json_set_text(cJSON_AddObjectToObject(report, "run"), "version", SD_VERSION);
    cJSON_AddObjectToObject(report, "summary");
    cJSON_AddArrayToObject(report, "coverage");
    cJSON_AddArrayToObject(report, "findings");
    return report;
}

sd_status sd_report_load(const char *path, cJSON **report, sd_error *err) {
    SD_TRY(sd_json_load(path, LARGEST_REPORT, report, err));
    const int64_t format = sd_json_int(*report, "strideck");
    if (format == SD_REPORT_FORMAT && cJSON_IsArray(sd_json_get(*report, "findings"))) return SD_OK;
    cJSON_Delete(*report);
    *report = NULL;
    if (format <= SD_REPORT_FORMAT)
        return sd_fail(err, SD_BAD_INPUT, "%s: this is not a strideck report", path);
    return sd_fail(err, SD_BAD_INPUT,
                   "%s: this report has format %" PRId64 ", and this strideck reads %d: upgrade it",
                   path, format, SD_REPORT_FORMAT);
}

void sd_report_add_finding(cJSON *report, cJSON *finding) {
    cJSON *findings = sd_json_get(report, "findings");
    for (cJSON *known = findings->child; known; known = known->next) {
        if (strcmp(sd_json_text(known, "id", ""), sd_json_text(finding, "id", "")) != 0) continue;
        sd_json_add_to(known, "count", sd_json_int(finding, "count"));
        cJSON_Delete(finding);
        return;
    }
    cJSON_AddItemToArray(findings, finding);
}

int64_t sd_json_total(const cJSON *counts) {
    int64_t total = 0;
    for (const cJSON *item = counts ? counts->child : NULL; item; item = item->next)
        total += sd_json_as_int(item);
    return total;
}

void sd_report_total(cJSON *report, double seconds) {
    int64_t passed = 0, failed = 0, skipped = 0;
    SD_JSON_EACH(row, sd_json_get(report, "coverage")) {
        passed += sd_json_int(row, "passed");
        failed += sd_json_int(row, "failed");
        skipped += sd_json_total(sd_json_get(row, "skipped"));
    }
    cJSON *summary = sd_json_get(report, "summary");
    sd_json_set_int(summary, "cases", passed + failed + skipped);
    sd_json_set_int(summary, "passed", passed);
    sd_json_set_int(summary, "failed", failed);
    sd_json_set_int(summary, "skipped", skipped);
    sd_json_set(summary, "seconds", cJSON_CreateNumber(round(seconds * 1000) / 1000));
}

int sd_report_count_new(const cJSON *report) {
    int count = 0;
    SD_JSON_EACH(finding, sd_json_get(report, "findings"))
    count += strcmp(sd_json_text(finding, "status", "new"), "new") == 0;
    return count;
}

sd_status sd_report_find(const cJSON *report, const char *id, const cJSON **finding,
                         sd_error *err) {
    const char *ids[64];
    int listed = 0, matches = 0;
    SD_JSON_EACH(each, sd_json_get(report, "findings")) {
        const char *own = sd_json_text(each, "id", "");
        if (listed < SD_COUNT(ids)) ids[listed++] = own;
        if (strncmp(own, id, strlen(id)) != 0) continue;
        *finding = each;
        if (strcmp(own, id) == 0) return SD_OK;
        matches++;
    }
    if (matches == 0) return sd_fail_unknown(err, "finding", id, ids, listed);
    return matches == 1 ? SD_OK
                        : sd_fail(err, SD_BAD_INPUT,
                                  "%d findings have an id that starts with \"%s\"", matches, id);
}

sd_word sd_finding_id(const char *target, const char *backend, const char *op, const char *cause,
                      const char *operand) {
    const char *const parts[] = {target, backend, op, cause, operand ? operand : ""};
    uint64_t hash = 0;
    for (int i = 0; i < SD_COUNT(parts); i++) hash = sd_hash_text(hash, parts[i]);
    sd_word id;
    snprintf(id.text, sizeof id.text, "%012" PRIx64, hash >> 16);
    return id;
}
