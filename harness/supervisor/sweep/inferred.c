/* What the report says of a target whose description was inferred from examples. */
#include "harness/supervisor/sweep/sweep.h"
#include "ops/base/file.h"
#include "ops/base/skip_reasons.h"
#include "reports/report.h"

#include <stdlib.h>

typedef struct totals {
    int64_t ran, refused, allowed_tf32;
    cJSON *refusals; /* reason: count */
} totals;

static totals add_up(const cJSON *report, const sd_target *target) {
    totals sum = {.refusals = cJSON_CreateObject()};
    SD_JSON_EACH(row, sd_json_get(report, "coverage")) {
        if (strcmp(sd_json_text(row, "target", ""), target->contract.name) != 0 ||
            strcmp(sd_json_text(row, "op", ""), target->contract.op->name) != 0)
            continue;
        sum.ran += sd_json_int(row, "passed") + sd_json_int(row, "failed");
        sum.allowed_tf32 += sd_json_int(row, "allowed_tf32");
        for (const cJSON *skip = sd_json_members(sd_json_get(row, "skipped")); skip;
             skip = skip->next) {
            if (strncmp(skip->string, SD_SKIP_DECLINED ": ", strlen(SD_SKIP_DECLINED ": ")) != 0)
                continue;
            sum.refused += sd_json_as_int(skip);
            sd_json_add_to(sum.refusals, skip->string + strlen(SD_SKIP_DECLINED ": "),
                           sd_json_as_int(skip));
        }
    }
    return sum;
}

static char *refusal_warning(const totals *sum, const sd_op *op) {
    const cJSON *commonest = sum->refusals->child;
    for (const cJSON *reason = commonest; reason; reason = reason->next)
        if (reason->valuedouble > commonest->valuedouble) commonest = reason;
    sd_text text = {0};
    sd_text_add(&text,
                "only %d%% of the generated calls ran; most others were refused with %s%s Pass ",
                (int)(100.0 * (double)sum->ran / (double)(sum->ran + sum->refused)),
                commonest->string, sd_path_ends_with(commonest->string, ".") ? "" : ".");
    const int last = sd_size_count(op) - 1;
    if (last >= 0)
        sd_text_add(&text, "sizes=, such as {\"%s\": [%lld]}, or ", op->size_name[last],
                    (long long)op->example_size[last]);
    sd_text_add(&text, "requires=, to spend the time on calls that it supports");
    return sd_text_take(&text);
}

void sd_describe_inferred(cJSON *report, cJSON *json, const sd_target *target) {
    const cJSON *inferred = target->inferred;
    cJSON *run = sd_json_get(report, "run");
    if (!sd_json_get(run, "descriptions")) cJSON_AddObjectToObject(run, "descriptions");
    sd_json_set(sd_json_get(run, "descriptions"), sd_json_text(inferred, "key", ""),
                cJSON_Duplicate(sd_json_get(inferred, "description"), true));
    sd_json_set_text(json, "inferred", sd_json_text(inferred, "summary", ""));
    if (cJSON_IsTrue(sd_json_get(inferred, "only_memory")))
        cJSON_AddTrueToObject(json, "only_memory");
    const cJSON *owed = sd_json_get(inferred, "shapes_are_owed");
    if (owed) sd_json_set(json, owed->string, cJSON_Duplicate(owed, false));

    const totals sum = add_up(report, target);
    sd_text note = {0};
    sd_text_add(&note, "%s", sd_json_text(inferred, "note", sd_json_text(json, "note", "")));
    if (sum.allowed_tf32)
        sd_text_add(&note,
                    "%sTF32 products were allowed for in %s case%s; math=\"strict\" forbids them",
                    note.length ? "; " : "", sd_grouped(sum.allowed_tf32).text,
                    sum.allowed_tf32 == 1 ? "" : "s");
    if (note.length) sd_json_set_text(json, "note", note.chars);
    free(note.chars);
    if (sum.refusals->child && sum.refused > sum.ran && !sd_target_is_unsupported(target))
        sd_json_take_text(json, "warning", refusal_warning(&sum, target->contract.op));
    cJSON_Delete(sum.refusals);
}
