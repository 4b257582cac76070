#include "harness/diagnose/finding.h"

#include "cases/case_id.h"
#include "cases/simpler.h"
#include "harness/diagnose/case_json.h"
#include "harness/diagnose/manner.h"
#include "harness/diagnose/source.h"
#include "reports/report.h"

#include <stdlib.h>

static void add_cause(sd_text *text, const sd_fault *fault, const char *who) {
    const sd_cause_kind *cause = sd_causes[fault->cause];
    const sd_symptom symptom = fault->verdict.symptom;
    const char *verb = symptom == SD_CRASH ? "crashes" : symptom == SD_HANG ? "hangs" : "fails";
    if (symptom == SD_INPUT_CHANGED && !cause->is_about_addressing)
        verb = "changes an input (name it in \"overwrites\" if that is meant)";
    if (symptom == SD_WAS_DECLINED)
        verb = fault->against ? "is declined by just one of the two targets" : "declines the call";
    char *stray = NULL;
    if (symptom == SD_DATA_RACE)
        verb = "has a data race";
    else if (fault->verdict.only_watch_fails && fault->verdict.operand != SD_NO_OPERAND)
        verb = stray = sd_format("%s %s of %s", symptom == SD_STRAY_READ ? "reads" : "writes",
                                 fault->verdict.strayed < 0 ? "before the start"
                                 : fault->verdict.strayed   ? "past the end"
                                                            : "between the elements",
                                 sd_subject_name(fault->smallest.op, fault->verdict.operand));
    if (cause->word)
        cause->word(text, fault, verb, who);
    else
        sd_text_add(text, cause->message, verb, who);
    free(stray);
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
    if (fault->keeps_state) {
        char *before = sd_case_id(&fault->before);
        sd_text_add(&text, "--after %s ", before);
        free(before);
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

const char *sd_fault_cause_name(const sd_fault *fault) {
    /* For a refusal, the experiments say only what sets it off. */
    return !sd_verdict_is_decline(&fault->verdict) ? sd_causes[fault->cause]->name
           : fault->against                        ? "contract"
                                                   : "missing_dispatch";
}

/* Of the faults with one cause and operand, the simplest has the id that those alone give. */
static bool has_plain_id(const sd_faults *faults, const sd_fault *fault, const char *plain) {
    for (const sd_fault *other = faults->item; other < faults->item + faults->count; other++) {
        if (!strcmp(other->kept_id.text, plain)) return false;
        if (other == fault || other->kept_id.text[0] || other->cause != fault->cause ||
            other->operand != fault->operand || sd_verdict_is_decline(&other->verdict))
            continue;
        if (sd_is_simpler(&other->smallest, &fault->smallest) ||
            (other < fault && !sd_is_simpler(&fault->smallest, &other->smallest)))
            return false;
    }
    return true;
}

static sd_word finding_id(const sd_faults *faults, const sd_fault *fault, const sd_target *target,
                          const char *backend) {
    const sd_op *op = target->contract.op;
    const char *cause = sd_fault_cause_name(fault), *operand = sd_subject_name(op, fault->operand);
    if (fault->kept_id.text[0]) return fault->kept_id;
    const sd_word plain = sd_finding_id(target->contract.name, backend, op->name, cause, operand);
    if (sd_verdict_is_decline(&fault->verdict) || has_plain_id(faults, fault, plain.text))
        return plain;
    char *manner = sd_manner_text(fault), *qualified = sd_format("%s: %s", cause, manner);
    const sd_word id = sd_finding_id(target->contract.name, backend, op->name, qualified, operand);
    free(qualified);
    free(manner);
    return id;
}

cJSON *sd_finding_json(const sd_faults *faults, const sd_fault *fault, const sd_target *target,
                       const sd_device_info *device) {
    const sd_op *op = target->contract.op;
    const char *operand = sd_subject_name(op, fault->operand);
    cJSON *json = cJSON_CreateObject(), *smallest = sd_case_json(&fault->smallest);
    sd_json_set_text(json, "id", finding_id(faults, fault, target, device->backend).text);
    sd_json_set_text(json, "status", "new");
    sd_json_set_text(json, "target", target->contract.name);
    sd_json_set_text(json, "origin", target->origin);
    sd_json_set_text(json, "backend", device->backend);
    sd_json_set_text(json, "device", device->name);
    sd_json_set_text(json, "op", op->name);
    sd_json_set_text(json, "symptom", sd_symptom_names[fault->verdict.symptom]);
    sd_json_set_text(json, "cause", sd_fault_cause_name(fault));
    sd_json_set_text(json, "operand", operand);
    sd_json_set_int(json, "count", fault->count - fault->uncounted);
    add_extent(json, fault);
    if (fault->flaky) cJSON_AddTrueToObject(json, "flaky");
    sd_json_take_text(json, "message", message(fault, operand));
    if (fault->verdict.note[0]) sd_json_set_text(json, "error", fault->verdict.note);
    if (fault->said[0]) sd_json_set_text(json, "output", fault->said);
    if (fault->verdict.only_watch_fails) {
        cJSON *access = cJSON_AddObjectToObject(json, "access");
        sd_json_set_text(access, "operand", sd_subject_name(op, fault->verdict.operand));
        if (fault->verdict.strayed) sd_json_set_int(access, "distance", fault->verdict.strayed);
        if (fault->verdict.slack) sd_json_set_int(access, "slack", fault->verdict.slack);
    }
    if (fault->threshold.what[0]) {
        cJSON *threshold = cJSON_AddObjectToObject(json, "threshold");
        sd_json_set_text(threshold, "of", fault->threshold.what);
        sd_json_set_int(threshold, "passes", fault->threshold.passes);
        sd_json_set_int(threshold, "fails", fault->threshold.fails);
        if (fault->threshold.limit[0]) sd_json_set_text(threshold, "limit", fault->threshold.limit);
    }
    sd_json_set(json, "case", smallest);
    if (fault->keeps_state) sd_json_set(json, "after", sd_case_json(&fault->before));
    sd_add_detail(json, target, &fault->smallest, fault->detail);
    if (!is_explained_by_rule(fault)) cJSON_DeleteItemFromObjectCaseSensitive(json, "rule");
    sd_add_source(json, &fault->culprit);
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
