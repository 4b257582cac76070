#include "harness/diagnose/finding.h"

#include "harness/diagnose/case_json.h"
#include "reports/report.h"

static void add_cause(sd_text *text, const sd_fault *fault, const char *who) {
    const sd_cause_kind *cause = sd_causes[fault->cause];
    const sd_symptom symptom = fault->verdict.symptom;
    const char *verb = symptom == SD_CRASH ? "crashes" : symptom == SD_HANG ? "hangs" : "fails";
    if (symptom == SD_WAS_DECLINED)
        verb = fault->against ? "is declined by just one of the two targets" : "declines the call";
    if (cause->word)
        cause->word(text, fault, verb, who);
    else
        sd_text_add(text, cause->message, verb, who);
}

/* A rule counts only if it is about what the experiments blamed: tiny cases match many. */
static bool is_explained_by_rule(const sd_fault *fault) {
    return fault->detail && fault->detail->explanation.rule &&
           fault->detail->explanation.operand == fault->operand &&
           sd_causes[fault->cause]->is_about_addressing;
}

static char *message(const sd_fault *fault, const char *operand) {
    sd_text text = {0};
    if (is_explained_by_rule(fault))
        sd_add_explanation_text(&text, fault->smallest.op, &fault->detail->explanation);
    else
        add_cause(&text, fault, operand ? operand : "an operand");
    const sd_threshold *threshold = &fault->threshold;
    if (threshold->what[0])
        sd_text_add(&text, " (%s passes at %s, fails at %s)", threshold->what,
                    sd_grouped(threshold->passes).text, sd_grouped(threshold->fails).text);
    return sd_text_take(&text);
}

static char *replay_command(const sd_fault *fault, const sd_target *target,
                            const sd_device_info *device, const char *id) {
    sd_text text = {0};
    sd_text_add(&text, "strideck replay %s ", id);
    if (!target->is_builtin) {
        if (target->origin[0] == '-') sd_text_add(&text, "./");
        sd_text_add_shell_word(&text, target->origin);
        sd_text_add(&text, " ");
    }
    if (fault->against) {
        sd_text_add(&text, "--against ");
        sd_text_add_shell_word(&text, fault->against->origin);
        sd_text_add(&text, " ");
    }
    sd_text_add(&text, "--backend %s:%d", device->backend, device->index);
    return sd_text_take(&text);
}

/* What a later run needs, to tell whether the fault has become worse. */
static void add_extent(cJSON *json, const sd_fault *fault) {
    cJSON *symptoms = cJSON_AddArrayToObject(json, "symptoms"),
          *dtypes = cJSON_AddArrayToObject(json, "dtypes");
    for (sd_symptom s = 0; s < SD_SYMPTOM_COUNT; s++)
        if (fault->symptoms & SD_BIT(s) || s == fault->verdict.symptom)
            cJSON_AddItemToArray(symptoms, cJSON_CreateString(sd_symptom_names[s]));
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT; dtype++)
        if (fault->dtypes & SD_BIT(dtype) || dtype == fault->smallest.dtype)
            cJSON_AddItemToArray(dtypes, cJSON_CreateString(sd_dtypes[dtype].name));
    if (fault->verdict.symptom == SD_WRONG_VALUE && fault->verdict.relative_error > 0 &&
        !fault->flaky)
        cJSON_AddNumberToObject(json, "relative_error", fault->verdict.relative_error);
}

cJSON *sd_finding_json(const sd_fault *fault, const sd_target *target,
                       const sd_device_info *device) {
    const sd_op *op = target->contract.op;
    const char *operand = sd_subject_name(op, fault->operand);
    /* For a refusal, the experiments say only what sets it off. */
    const char *cause = !sd_verdict_is_decline(&fault->verdict) ? sd_causes[fault->cause]->name
                        : fault->against                        ? "contract"
                                                                : "missing_dispatch";

    cJSON *json = cJSON_CreateObject(), *smallest = sd_case_json(&fault->smallest);
    sd_json_set_text(
        json, "id",
        sd_finding_id(target->contract.name, device->backend, op->name, cause, operand).text);
    sd_json_set_text(json, "status", "new");
    sd_json_set_text(json, "target", target->contract.name);
    sd_json_set_text(json, "origin", target->origin);
    sd_json_set_text(json, "backend", device->backend);
    sd_json_set_text(json, "device", device->name);
    sd_json_set_text(json, "op", op->name);
    sd_json_set_text(json, "symptom", sd_symptom_names[fault->verdict.symptom]);
    sd_json_set_text(json, "cause", cause);
    sd_json_set_text(json, "operand", operand);
    sd_json_set_int(json, "count", fault->count);
    add_extent(json, fault);
    if (fault->flaky) cJSON_AddTrueToObject(json, "flaky");
    sd_json_take_text(json, "message", message(fault, operand));
    if (fault->verdict.note[0]) sd_json_set_text(json, "error", fault->verdict.note);
    if (fault->said[0]) sd_json_set_text(json, "output", fault->said);
    if (fault->threshold.what[0]) {
        cJSON *threshold = cJSON_AddObjectToObject(json, "threshold");
        sd_json_set_text(threshold, "of", fault->threshold.what);
        sd_json_set_int(threshold, "passes", fault->threshold.passes);
        sd_json_set_int(threshold, "fails", fault->threshold.fails);
        if (fault->threshold.limit[0]) sd_json_set_text(threshold, "limit", fault->threshold.limit);
    }
    sd_json_set(json, "case", smallest);
    sd_add_detail(json, target, &fault->smallest, fault->detail);
    if (!is_explained_by_rule(fault)) cJSON_DeleteItemFromObjectCaseSensitive(json, "rule");
    cJSON *evidence = cJSON_AddArrayToObject(json, "evidence");
    for (int i = 0; i < fault->evidence_count; i++) {
        cJSON *entry = sd_json_append_object(evidence);
        sd_json_set_text(entry, "change", fault->evidence[i].change);
        sd_json_set_text(entry, "result", fault->evidence[i].passes ? "passes" : "fails");
    }
    sd_json_take_text(json, "replay",
                      replay_command(fault, target, device, sd_json_text(smallest, "id", "")));
    return json;
}
