/* Adds up the rows and findings that several jobs or shards have in common. */
#include "reports/assurance.h"
#include "reports/index.h"
#include "reports/merge.h"
#include "reports/worse.h"

static void append_copies(cJSON *report, const cJSON *part, const char *key) {
    SD_JSON_EACH(item, sd_json_get(part, key))
        cJSON_AddItemToArray(sd_json_get(report, key), cJSON_Duplicate(item, true));
}

void sd_report_append(cJSON *report, const cJSON *part) {
    append_copies(report, part, "coverage");
    append_copies(report, part, "findings");
}

static void swap_members(cJSON *a, cJSON *b) {
    cJSON *members = a->child;
    a->child = b->child;
    b->child = members;
}

static void add_row(cJSON *kept, cJSON *row) {
    static const char *const counts[] = {"passed", "failed", "elements_checked"},
                             *const optional[] = {"allowed_tf32", "watched"};
    for (int i = 0; i < SD_COUNT(counts); i++)
        sd_json_add_to(kept, counts[i], sd_json_int(row, counts[i]));
    for (int i = 0; i < SD_COUNT(optional); i++)
        if (sd_json_get(row, optional[i]))
            sd_json_add_to(kept, optional[i], sd_json_int(row, optional[i]));
    sd_json_add_counts(kept, row, "skipped");
    sd_json_add_counts(kept, row, "layouts");
    if (sd_json_get(row, "unseen")) sd_json_add_counts(kept, row, "unseen");
    sd_add_sensitivity(kept, row);
    const cJSON *ratio = sd_json_get(row, "worst_ratio"),
                *before = sd_json_get(kept, "worst_ratio");
    if (ratio && (!before || ratio->valuedouble > before->valuedouble))
        sd_json_set(kept, "worst_ratio", cJSON_Duplicate(ratio, false));
}

static double elements_of(const cJSON *finding) {
    const cJSON *tensors = sd_json_get(sd_json_get(finding, "case"), "tensors");
    double total = 0;
    for (const cJSON *tensor = sd_json_members(tensors); tensor; tensor = tensor->next) {
        double numel = !cJSON_IsFalse(sd_json_get(tensor, "present"));
        SD_JSON_EACH(extent, sd_json_get(tensor, "shape")) numel *= extent->valuedouble;
        total += numel;
    }
    return total;
}

/* A failure anywhere outranks a pass, and a pass outranks no run at all. */
static int weight_of(const cJSON *finding) {
    static const int weights[] = {[SD_WORSE] = 6,        [SD_KNOWN] = 4, [SD_NEW] = 3,
                                  [SD_OTHER_STATUS] = 3, [SD_FIXED] = 2, [SD_NOT_RUN] = 0};
    return weights[sd_standing_of(finding)] + (sd_json_get(finding, "reason") != NULL);
}

static void add_finding(cJSON *kept, cJSON *finding) {
    const int64_t count = sd_json_int(kept, "count") + sd_json_int(finding, "count");
    const int gain = weight_of(finding) - weight_of(kept);
    if (gain > 0 || (gain == 0 && elements_of(finding) < elements_of(kept)))
        swap_members(kept, finding);
    sd_json_set_int(kept, "count", count);
    if (!sd_was_seen(finding)) return;
    sd_add_names(kept, finding, "symptoms");
    sd_add_names(kept, finding, "dtypes");
    const cJSON *error = sd_json_get(finding, "baseline_case_error");
    if (error && !sd_json_get(kept, error->string))
        sd_json_set(kept, error->string, cJSON_Duplicate(error, false));
}

static void fold_list(cJSON *list, const char *const *keys, void (*add)(cJSON *, cJSON *)) {
    sd_index index = sd_index_for(list, keys);
    for (cJSON *item = list ? list->child : NULL, *next; item; item = next) {
        cJSON **slot = sd_index_slot(&index, item);
        next = item->next;
        if (!*slot) {
            *slot = item;
            continue;
        }
        if (add) add(*slot, item);
        cJSON_Delete(cJSON_DetachItemViaPointer(list, item));
    }
    sd_index_free(&index);
}

void sd_report_fold(cJSON *report) {
    static const char *const row[] = {"target", "backend", "device", "op", "dtype", "scale", NULL},
                             *const device[] = {"backend", "index", "name", "driver", NULL},
                             *const target[] = {"name", "op", "source_hash", "not_run", NULL};
    cJSON *run = sd_json_get(report, "run"), *findings = sd_json_get(report, "findings");
    fold_list(sd_json_get(report, "coverage"), row, add_row);
    fold_list(findings, sd_by_id, add_finding);
    fold_list(sd_json_get(run, "devices"), device, NULL);
    fold_list(sd_json_get(run, "targets"), target, NULL);
    cJSON *descriptions = sd_json_get(run, "descriptions");
    if (cJSON_IsObject(descriptions)) fold_list(descriptions, NULL, NULL);
    if (!run || !sd_report_is_whole(report)) return;
    /* It was met while shrinking another's case, or only by the baseline's. */
    for (cJSON *finding = findings->child; finding; finding = finding->next)
        if (sd_was_seen(finding) && sd_json_int(finding, "count") < 1)
            sd_json_set_int(finding, "count", 1);
}
