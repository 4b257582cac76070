#include "reports/scope.h"

#include "reports/index.h"

#include <string.h>

static bool is_dense(const cJSON *tensor) {
    const cJSON *shape = sd_json_get(tensor, "shape"), *stride = sd_json_get(tensor, "stride");
    double step = 1;
    for (int axis = cJSON_GetArraySize(shape) - 1; axis >= 0; axis--) {
        const double extent = cJSON_GetNumberValue(cJSON_GetArrayItem(shape, axis));
        if (extent != 1 && cJSON_GetNumberValue(cJSON_GetArrayItem(stride, axis)) != step)
            return false;
        step *= extent;
    }
    return sd_json_int(tensor, "offset") == 0;
}

/* Shrinking makes a case dense if it fails so too. */
static bool fails_when_dense(const cJSON *finding) {
    const cJSON *tensors = sd_json_get(sd_json_get(finding, "case"), "tensors");
    for (const cJSON *tensor = sd_json_members(tensors); tensor; tensor = tensor->next)
        if (!cJSON_IsFalse(sd_json_get(tensor, "present")) && !is_dense(tensor)) return false;
    return true;
}

static bool share(const cJSON *one, const cJSON *other, const char *key) {
    return sd_json_equal(sd_json_get(one, key), sd_json_get(other, key));
}

/* At the problem's shapes nothing can shrink, so a fault that needs a size is called `logic`. */
static bool is_same_fault(const cJSON *finding, const cJSON *owed) {
    const bool needs_a_size = sd_json_get(finding, "threshold") &&
                              !strcmp(sd_json_text(finding, "cause", ""), "size") &&
                              !strcmp(sd_json_text(owed, "cause", ""), "logic");
    return share(finding, owed, "target") && share(finding, owed, "symptom") &&
           (needs_a_size || (share(finding, owed, "cause") && share(finding, owed, "operand")));
}

/* NULL if it is no solution's. */
static const cJSON *are_shapes_owed(sd_index *targets, const cJSON *finding) {
    cJSON *key = cJSON_CreateObject();
    sd_json_set_text(key, "name", sd_json_text(finding, "target", ""));
    sd_json_set_text(key, "op", sd_json_text(finding, "op", ""));
    const cJSON *target = *sd_index_slot(targets, key);
    cJSON_Delete(key);
    return sd_was_seen(finding) ? sd_json_get(target, "shapes_are_owed") : NULL;
}

void sd_report_set_scopes(cJSON *report) {
    static const char *const keys[] = {"name", "op", NULL};
    const cJSON *findings = sd_json_get(report, "findings");
    sd_index targets = sd_index_of(sd_json_get(sd_json_get(report, "run"), "targets"), keys);
    for (cJSON *finding = findings->child; finding; finding = finding->next) {
        const cJSON *owed = are_shapes_owed(&targets, finding);
        if (!owed) continue;
        bool is_within = cJSON_IsTrue(owed);
        for (const cJSON *other = findings->child; other && !is_within; other = other->next)
            is_within =
                is_same_fault(finding, other) && cJSON_IsTrue(are_shapes_owed(&targets, other));
        sd_json_set_text(finding, "scope",
                         is_within && fails_when_dense(finding) ? "within" : "beyond");
    }
    sd_index_free(&targets);
}

const char *sd_scope_text(const cJSON *finding) {
    const char *scope = sd_json_text(finding, "scope", "");
    if (!strcmp(scope, "within")) return "within the problem's own shapes and dense layouts";
    return strcmp(scope, "beyond") ? NULL : "beyond the problem's own shapes and dense layouts";
}
