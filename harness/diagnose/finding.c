#include "harness/diagnose/finding.h"

#include "cases/case_id.h"
#include "reports/report.h"

#include <stdlib.h>

/* Takes `text`. */
static void set_owned(cJSON *object, const char *key, char *text) {
    sd_json_set_text(object, key, text);
    free(text);
}

cJSON *sd_case_json(const sd_case *c) {
    const sd_op *op = c->op;
    sd_geometry geometry;
    sd_case_geometry(c, &geometry);
    cJSON *json = cJSON_CreateObject();
    set_owned(json, "id", sd_case_id(c));
    sd_json_set_text(json, "dtype", sd_dtypes[c->dtype].name);
    cJSON *params = cJSON_AddObjectToObject(json, "params"),
          *tensors = cJSON_AddObjectToObject(json, "tensors");
    for (int p = 0; p < sd_param_count(op); p++) {
        const sd_value value = {.f = c->problem.param[p]};
        if (op->param[p].kind == SD_PARAM_SIZES)
            sd_json_set_list(params, op->param[p].name, c->problem.extent, c->problem.rank);
        else
            cJSON_AddNumberToObject(params, op->param[p].name,
                                    (float)value.f == value.f
                                        ? strtod(sd_value_text(SD_F32, value).text, NULL)
                                        : value.f);
    }
    for (int o = 0; o < sd_operand_count(op); o++) {
        const sd_tensor *tensor = &geometry.call.tensor[o];
        cJSON *about = cJSON_AddObjectToObject(tensors, op->operand[o].name);
        sd_json_set_text(about, "dtype", sd_dtypes[tensor->dtype].name);
        sd_json_set_list(about, "shape", tensor->shape, tensor->rank);
        sd_json_set_list(about, "stride", tensor->stride, tensor->rank);
        sd_json_set_int(about, "offset", tensor->offset);
        set_owned(about, "view", sd_view_text(tensor));
        if (sd_is_output(op, o)) cJSON_AddTrueToObject(about, "output");
        if (c->in_place == o + 1)
            sd_json_set_text(about, "shared_with", op->operand[sd_first_output(op)].name);
    }
    return json;
}

void sd_add_detail(cJSON *finding, const cJSON *detail) {
    sd_json_set(finding, "mismatches", cJSON_CreateArray());
    for (const cJSON *item = detail ? detail->child : NULL; item; item = item->next)
        sd_json_set(finding, item->string, cJSON_Duplicate(item, true));
}

static const char *special_text(const sd_case *c) {
    static const char *const names[] = {"a NaN", "minus infinity", "infinity", "a zero",
                                        "a subnormal"};
    return sd_is_float(c->dtype) || c->special == SD_ZERO ? names[c->special] : "an extreme value";
}

static void add_precision(sd_text *text, const sd_fault *fault) {
    const sd_flavour flavour = fault->smallest.flavour;
    if (flavour == SD_SHIFTED)
        sd_text_add(text, "precision is lost when the data lies close around a large mean");
    else if (flavour == SD_LARGE)
        sd_text_add(text,
                    "an intermediate overflows or loses precision on very large or small data");
    else
        sd_text_add(text, "results are off by more than rounding explains (if that is meant, "
                          "declare \"accumulate\", \"math\" or \"tolerance\")");
}

static void add_cause(sd_text *text, const sd_fault *fault, const char *who) {
    const sd_case *c = &fault->smallest;
    const sd_symptom symptom = fault->verdict.symptom;
    const char *verb = symptom == SD_CRASH ? "crashes" : symptom == SD_HANG ? "hangs" : "fails";
    if (symptom == SD_WAS_DECLINED)
        verb = fault->against ? "is declined by just one of the two targets" : "declines the call";
    switch (fault->cause) {
    case SD_CAUSE_OVERFLOW:
        if (fault->verdict.number_overflowed)
            sd_text_add(text, "%s", fault->verdict.note);
        else if (fault->threshold.limit[0])
            sd_text_add(text, "an index overflows once %s passes %s", who, fault->threshold.limit);
        else
            sd_text_add(text, "an index into %s overflows", who);
        break;
    case SD_CAUSE_ALIASING:
        sd_text_add(text, "it %s when %s is also the input %s", verb, who,
                    c->op->operand[c->in_place - 1].name);
        break;
    case SD_CAUSE_ALIGNMENT:
        sd_text_add(text, "it %s when %s, or a row of it, starts off a 16-byte boundary", verb,
                    who);
        break;
    case SD_CAUSE_BROADCAST: sd_text_add(text, "it %s when %s has a stride of 0", verb, who); break;
    case SD_CAUSE_NEGATIVE_STRIDE:
        sd_text_add(text, "it %s when %s has a negative stride", verb, who);
        break;
    case SD_CAUSE_OFFSET:
        sd_text_add(text, "it %s when %s starts inside its buffer", verb, who);
        break;
    case SD_CAUSE_STRIDES:
        sd_text_add(text, "it %s when the strides of %s are not dense", verb, who);
        break;
    case SD_CAUSE_EMPTY: sd_text_add(text, "it %s when an extent is 0", verb); break;
    case SD_CAUSE_SPECIAL_VALUE:
        sd_text_add(text, "it %s when %s holds %s", verb, who, special_text(c));
        break;
    case SD_CAUSE_UNINITIALIZED:
        sd_text_add(text,
                    "the result depends on what %s held before: it is right only if that was zeros",
                    who);
        break;
    case SD_CAUSE_RACE:
        sd_text_add(text,
                    fault->flaky ? "it %s on some runs of the same case and not on others"
                                 : "it %s when indices are equal: updates are lost",
                    verb);
        break;
    case SD_CAUSE_PRECISION: add_precision(text, fault); break;
    case SD_CAUSE_GRID_LIMIT:
        sd_text_add(text, "it %s once the work needs more than %s on an axis", verb,
                    fault->threshold.limit[0] ? fault->threshold.limit : "65,535 blocks");
        break;
    case SD_CAUSE_SIZE: sd_text_add(text, "it %s at some lengths and not at others", verb); break;
    case SD_CAUSE_RANK:
        sd_text_add(text, "it %s at rank %d, and not at a neighbouring rank", verb,
                    c->problem.rank);
        break;
    case SD_CAUSE_LOGIC: sd_text_add(text, "it %s on nearly every dense case", verb); break;
    default: sd_text_add(text, "it %s, and no experiment showed why", verb);
    }
}

static char *message(const sd_fault *fault, const char *operand, const cJSON *rule) {
    sd_text text = {0};
    if (rule)
        sd_text_add(&text, "%s", sd_json_text(rule, "text", ""));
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

cJSON *sd_finding_json(const sd_fault *fault, const sd_target *target,
                       const sd_device_info *device) {
    const sd_op *op = target->contract.op;
    const char *operand = fault->operand == SD_NO_OPERAND ? NULL : op->operand[fault->operand].name;
    /* For a refusal, the experiments say only what sets it off. */
    const char *cause = !sd_verdict_is_decline(&fault->verdict) ? sd_cause_names[fault->cause]
                        : fault->against                        ? "contract"
                                                                : "missing_dispatch";
    /* A rule counts only if it is about what the experiments blamed: tiny cases match many. */
    const cJSON *rule = sd_json_get(fault->detail, "rule");
    if (!operand || fault->cause > SD_CAUSE_STRIDES ||
        strcmp(sd_json_text(rule, "operand", ""), operand) != 0)
        rule = NULL;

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
    if (fault->flaky) cJSON_AddTrueToObject(json, "flaky");
    set_owned(json, "message", message(fault, operand, rule));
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
    sd_add_detail(json, fault->detail);
    if (!rule) cJSON_DeleteItemFromObjectCaseSensitive(json, "rule");
    sd_json_set(json, "evidence",
                fault->evidence ? cJSON_Duplicate(fault->evidence, true) : cJSON_CreateArray());
    set_owned(json, "replay",
              replay_command(fault, target, device, sd_json_text(smallest, "id", "")));
    return json;
}
