#include "reports/digest.h"

#include "reports/index.h"
#include "reports/merge.h"

#include <stdlib.h>
#include <string.h>

/* Damage to memory that the kernel does not own is the hardest to trace, and so comes first. */
static const char *const symptoms[] = {"stray_write", "input_changed", "wrong_value", "unwritten",
                                       "crash",       "hang",          "data_race",   "stray_read",
                                       "error",       "declined"};

static int symptom_rank(const cJSON *finding) {
    const int at =
        sd_name_index(sd_json_text(finding, "symptom", ""), symptoms, SD_COUNT(symptoms));
    return at < 0 ? SD_COUNT(symptoms) : at;
}

typedef struct ranked {
    cJSON *finding;
    int rank;
    int64_t count;
    const char *id;
} ranked;

static int compare_ranked(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    if (a->rank != b->rank) return a->rank - b->rank;
    if (a->count != b->count) return a->count > b->count ? -1 : 1;
    return strcmp(a->id, b->id);
}

void sd_report_rank(cJSON *report) {
    cJSON *findings = sd_json_get(report, "findings");
    const size_t count = (size_t)cJSON_GetArraySize(findings);
    ranked *all = sd_alloc(count + 1, sizeof *all);
    for (size_t i = 0; i < count; i++) {
        cJSON *finding = cJSON_DetachItemFromArray(findings, 0);
        const int standing = (int)sd_standing_of(finding);
        all[i] = (ranked){finding, standing * (SD_COUNT(symptoms) + 1) + symptom_rank(finding),
                          sd_json_int(finding, "count"), sd_json_text(finding, "id", "")};
    }
    qsort(all, count, sizeof *all, compare_ranked);
    for (size_t i = 0; i < count; i++) cJSON_AddItemToArray(findings, all[i].finding);
    free(all);
}

cJSON *sd_report_sums(const cJSON *report, const char *const *keys) {
    const cJSON *rows = sd_json_get(report, "coverage");
    cJSON *sums = cJSON_CreateArray();
    sd_index index = sd_index_for(rows, keys);
    SD_JSON_EACH(row, rows) {
        cJSON **sum = sd_index_slot(&index, row);
        if (!*sum) {
            *sum = sd_json_append_object(sums);
            for (const char *const *key = keys; *key; key++)
                cJSON_AddItemToObject(*sum, *key, cJSON_Duplicate(sd_json_get(row, *key), false));
            cJSON_AddObjectToObject(*sum, "scales");
        }
        sd_json_add_to(*sum, "watched", sd_json_int(row, "watched"));
        sd_json_add_to(*sum, "passed", sd_json_int(row, "passed"));
        sd_json_add_to(*sum, "failed", sd_json_int(row, "failed"));
        sd_json_add_to(*sum, "elements_checked", sd_json_int(row, "elements_checked"));
        sd_json_add_counts(*sum, row, "skipped");
        sd_json_count(sd_json_get(*sum, "scales"), sd_json_text(row, "scale", ""),
                      sd_json_int(row, "passed") + sd_json_int(row, "failed"));
    }
    sd_index_free(&index);
    return sums;
}

cJSON *sd_report_jobs(const cJSON *report) {
    static const char *const keys[] = {"target", "op", "backend", "device", NULL};
    return sd_report_sums(report, keys);
}

cJSON *sd_report_untested(const cJSON *report) {
    static const char *const keys[] = {"target", "op", NULL};
    cJSON *sums = sd_report_sums(report, keys), *untested = cJSON_CreateArray();
    sd_index index = sd_index_of(sums, keys);
    SD_JSON_EACH(target, sd_json_get(sd_json_get(report, "run"), "targets")) {
        cJSON *entry = cJSON_CreateObject();
        sd_json_set_text(entry, "target", sd_json_text(target, "name", ""));
        sd_json_set_text(entry, "op", sd_json_text(target, "op", ""));
        const cJSON *sum = *sd_index_slot(&index, entry);
        sd_json_set_text(
            entry, "reason",
            sd_json_text(target, "not_run",
                         sum ? "every case was skipped"
                             : "the run ended before its turn, or had no case for it"));
        if (sd_json_get(target, "not_run") || sd_json_total(sd_json_get(sum, "scales")) == 0)
            cJSON_AddItemToArray(untested, entry);
        else
            cJSON_Delete(entry);
    }
    sd_index_free(&index);
    cJSON_Delete(sums);
    return untested;
}

cJSON *sd_report_skips(const cJSON *report) {
    static const char *const none[] = {NULL};
    cJSON *sums = sd_report_sums(report, none),
          *skips = cJSON_DetachItemFromObjectCaseSensitive(sums->child, "skipped");
    cJSON_Delete(sums);
    return skips ? skips : cJSON_CreateObject();
}

static void add_sentence(cJSON *list, char *text) {
    cJSON_AddItemToArray(list, cJSON_CreateString(text));
    free(text);
}

cJSON *sd_report_unseen(const cJSON *report) {
    cJSON *list = cJSON_CreateArray(), *sum = cJSON_CreateObject();
    SD_JSON_EACH(device, sd_json_get(sd_json_get(report, "run"), "devices"))
        if (sd_json_text(device, "no_tracer", NULL))
            add_sentence(list, sd_format("stray reads, races and source lines on %s:%d, since %s",
                                         sd_json_text(device, "backend", ""),
                                         (int)sd_json_int(device, "index"),
                                         sd_json_text(device, "no_tracer", "")));
    SD_JSON_EACH(row, sd_json_get(report, "coverage")) sd_json_add_counts(sum, row, "unseen");
    for (const cJSON *what = sd_json_members(sd_json_get(sum, "unseen")); what; what = what->next)
        add_sentence(list, sd_format("in %s case%s, %s", sd_grouped(sd_json_as_int(what)).text,
                                     sd_json_as_int(what) == 1 ? "" : "s", what->string));
    cJSON_Delete(sum);
    return list;
}

char *sd_report_headline(const cJSON *report) {
    const int found = sd_report_count_new(report);
    return sd_format("%s %sfinding%s", found ? sd_grouped(found).text : "No",
                     sd_report_count(report, SD_WORSE) ? "new or worse "
                     : found == cJSON_GetArraySize(sd_json_get(report, "findings")) ? ""
                                                                                    : "new ",
                     found == 1 ? "" : "s");
}

char *sd_report_totals(const cJSON *report) {
    static const char *const words[] = {[SD_KNOWN] = "known", "not run", "fixed", "of other kinds"};
    const cJSON *summary = sd_json_get(report, "summary"),
                *seconds = sd_json_get(summary, "seconds");
    sd_text text = {0};
    sd_text_add(&text, " in %s case%s, %.1f s", sd_grouped(sd_json_int(summary, "cases")).text,
                sd_json_int(summary, "cases") == 1 ? "" : "s", seconds ? seconds->valuedouble : 0);
    for (sd_standing standing = SD_KNOWN; standing <= SD_OTHER_STATUS; standing++) {
        const int count = sd_report_count(report, standing);
        if (count) sd_text_add(&text, "; %s %s", sd_grouped(count).text, words[standing]);
    }
    sd_text_add(&text, ".");
    char *held = sd_report_shards_text(report, true);
    if (!sd_report_is_whole(report)) sd_text_add(&text, " This is %s.", held ? held : "no shard");
    if (!cJSON_IsTrue(sd_json_get(sd_json_get(report, "run"), "complete")))
        sd_text_add(&text, " The run is incomplete.");
    free(held);
    return sd_text_take(&text);
}

char *sd_cause_text(const cJSON *finding) {
    const char *operand = sd_json_text(finding, "operand", NULL);
    return sd_format("%s%s%s", sd_json_text(finding, "cause", ""), operand ? " of " : "",
                     operand ? operand : "");
}
