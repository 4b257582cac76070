#include "reports/report.h"

#include "ops/base/hash.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { MOST_COUNTED_NAMES = 256 };

cJSON *sd_report_new(void) {
    cJSON *report = cJSON_CreateObject();
    sd_json_set_int(report, "strideck", SD_REPORT_FORMAT);
    sd_json_set_text(cJSON_AddObjectToObject(report, "run"), "version", SD_VERSION);
    cJSON_AddObjectToObject(report, "summary");
    cJSON_AddArrayToObject(report, "coverage");
    cJSON_AddArrayToObject(report, "findings");
    return report;
}

const char *const sd_standing_names[] = {"new", "worse", "known", "not_run", "fixed"};

sd_standing sd_standing_of(const cJSON *finding) {
    const int at =
        sd_name_index(sd_json_text(finding, "status", "new"), sd_standing_names, SD_OTHER_STATUS);
    return at < 0 ? SD_OTHER_STATUS : (sd_standing)at;
}

bool sd_counts_as_new(const cJSON *finding) {
    return sd_standing_of(finding) <= SD_WORSE;
}

bool sd_was_seen(const cJSON *finding) {
    const sd_standing standing = sd_standing_of(finding);
    return standing != SD_NOT_RUN && standing != SD_FIXED;
}

int sd_report_count(const cJSON *report, sd_standing standing) {
    int count = 0;
    SD_JSON_EACH(finding, sd_json_get(report, "findings"))
        count += sd_standing_of(finding) == standing;
    return count;
}

static void mend_text(iconv_t checker, char *text) {
    for (size_t left = text ? strlen(text) : 0; left > 0;) {
        char scratch[1024], *out = scratch;
        size_t room = sizeof scratch;
        if (iconv(checker, &text, &left, &out, &room) == (size_t)-1 && errno != E2BIG) *text = '?';
    }
}

static void mend_tree(iconv_t checker, cJSON *json) {
    mend_text(checker, json->string);
    mend_text(checker, json->valuestring);
    for (cJSON *item = json->child; item; item = item->next) mend_tree(checker, item);
}

void sd_report_mend_text(cJSON *report) {
    /* Unlike UTF-8 to itself, this refuses what lies past U+10FFFF. */
    iconv_t checker = iconv_open("UTF-16LE", "UTF-8");
    if ((intptr_t)checker == -1) return;
    mend_tree(checker, report);
    iconv_close(checker);
}

cJSON *sd_json_members(const cJSON *object) {
    return cJSON_IsObject(object) ? object->child : NULL;
}

int64_t sd_count_sum(int64_t sum, int64_t more) {
    const int64_t most = INT64_C(1) << 60;
    return SD_MAX(SD_MIN(sum + more, most), -most);
}

void sd_json_count(cJSON *counts, const char *name, int64_t more) {
    cJSON *item = sd_json_members(counts);
    int passed = 0;
    for (; item && passed < MOST_COUNTED_NAMES && strcmp(item->string, name) != 0; passed++)
        item = item->next;
    if (passed == MOST_COUNTED_NAMES) name = "others";
    if (item && cJSON_IsNumber(item) && strcmp(item->string, name) == 0)
        cJSON_SetNumberHelper(item, (double)(sd_json_as_int(item) + more));
    else
        sd_json_add_to(counts, name, more);
}

void sd_json_add_counts(cJSON *to, const cJSON *from, const char *key) {
    if (!cJSON_IsObject(sd_json_get(to, key))) sd_json_set(to, key, cJSON_CreateObject());
    for (const cJSON *item = sd_json_members(sd_json_get(from, key)); item; item = item->next)
        sd_json_count(sd_json_get(to, key), item->string, sd_json_as_int(item));
}

int64_t sd_json_total(const cJSON *counts) {
    int64_t total = 0;
    for (const cJSON *item = counts ? counts->child : NULL; item; item = item->next)
        total = sd_count_sum(total, sd_json_as_int(item));
    return total;
}

void sd_report_total(cJSON *report, double seconds) {
    int64_t passed = 0, failed = 0, skipped = 0;
    SD_JSON_EACH(row, sd_json_get(report, "coverage")) {
        passed = sd_count_sum(passed, sd_json_int(row, "passed"));
        failed = sd_count_sum(failed, sd_json_int(row, "failed"));
        skipped = sd_count_sum(skipped, sd_json_total(sd_json_get(row, "skipped")));
    }
    cJSON *summary = sd_json_get(report, "summary");
    sd_json_set_int(summary, "cases", passed + failed + skipped);
    sd_json_set_int(summary, "passed", passed);
    sd_json_set_int(summary, "failed", failed);
    sd_json_set_int(summary, "skipped", skipped);
    sd_json_set(summary, "seconds", cJSON_CreateNumber(round(seconds * 1000) / 1000));
}

int sd_report_count_new(const cJSON *report) {
    return sd_report_count(report, SD_NEW) + sd_report_count(report, SD_WORSE);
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
