#include "cases/contract.h"

#include "ops/catalogue/registry.h"
#include "ops/custom/own.h"

#include <stdlib.h>

static const char *const math_names[] = {"strict", "fast", "tf32"};

static sd_status parse_dtypes(const cJSON *list, sd_dtype_set allowed, const char *holder,
                              sd_dtype_set *set, sd_error *err) {
    *set = 0;
    SD_JSON_EACH(item, list) {
        sd_dtype dtype;
        if (!cJSON_IsString(item))
            return sd_fail(err, SD_BAD_INPUT, "expected dtype names, such as [\"f32\"]");
        SD_TRY(sd_dtype_parse(item->valuestring, &dtype, err));
        if (!(allowed & SD_BIT(dtype)))
            return sd_fail(err, SD_BAD_INPUT, "%s cannot have dtype %s", holder,
                           sd_dtypes[dtype].name);
        *set |= SD_BIT(dtype);
    }
    return *set ? SD_OK : sd_fail(err, SD_BAD_INPUT, "the list is empty");
}

/* A reference computes floats as floats and integers as integers, so the kinds must agree. */
static sd_dtype_set dtypes_open_to(const sd_contract *contract, const sd_operand *operand) {
    if (operand->typing == SD_FREE_TYPED) return contract->op->dtypes;
    if (operand->typing == SD_INDEX_TYPED) return SD_INTEGERS;
    const sd_dtype_set own =
        operand->typing == SD_FIXED_TYPED ? SD_BIT(operand->dtype) : contract->dtypes;
    return !(own & ~SD_FLOATS) ? SD_FLOATS : !(own & SD_FLOATS) ? SD_ALL_DTYPES & ~SD_FLOATS : 0;
}

static sd_status parse_operand_dtypes(const cJSON *json, sd_contract *contract, sd_error *err) {
    const sd_op *op = contract->op;
    const char *names[SD_MAX_OPERANDS];
    for (int o = 0; o < sd_operand_count(op); o++) names[o] = op->operand[o].name;
    SD_TRY(sd_json_check_keys(json, names, sd_operand_count(op), err));
    for (const cJSON *item = json->child; item; item = item->next) {
        const int o = sd_operand_named(op, item->string);
        SD_TRY(parse_dtypes(item, dtypes_open_to(contract, &op->operand[o]), item->string,
                            &contract->operand_dtypes[o], err));
    }
    return SD_OK;
}

static sd_status parse_lets(const cJSON *json, sd_scope *scope, sd_error *err) {
    if (!cJSON_IsObject(json))
        return sd_fail(err, SD_BAD_INPUT, "expected {\"name\": \"expression\"}");
    for (const cJSON *item = json->child; item; item = item->next) {
        if (scope->let_count == SD_MAX_LETS)
            return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d names", SD_MAX_LETS);
        if (sd_operand_named(scope->op, item->string) >= 0 ||
            sd_param_named(scope->op, item->string) >= 0)
            return sd_fail(err, SD_BAD_INPUT, "%s: the op already has this name", item->string);
        if (sd_expr_from_json(item, scope, &scope->let[scope->let_count], err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "%s", item->string);
        scope->let_name[scope->let_count++] = sd_strdup(item->string);
    }
    return SD_OK;
}

static sd_status parse_requires(const cJSON *list, sd_contract *contract, sd_error *err) {
    SD_JSON_EACH(item, list) {
        const int at = contract->clause_count;
        if (at == SD_MAX_REQUIRES)
            return sd_fail(err, SD_BAD_INPUT, "requires: more than the limit of %d clauses", at);
        if (sd_expr_from_json(item, &contract->scope, &contract->clause[at], err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "requires[%d]", at);
        contract->clause_count++;
    }
    return SD_OK;
}

static sd_status parse_overwrites(const cJSON *list, sd_contract *contract, sd_error *err) {
    const char *names[SD_MAX_OPERANDS];
    const int count = sd_first_output(contract->op);
    for (int o = 0; o < count; o++) names[o] = contract->op->operand[o].name;
    SD_JSON_EACH(item, list) {
        if (!cJSON_IsString(item))
            return sd_fail(err, SD_BAD_INPUT, "expected the names of inputs, such as [\"dy\"]");
        const int o = sd_name_index(item->valuestring, names, count);
        if (o < 0) return sd_fail_unknown(err, "input", item->valuestring, names, count);
        contract->numerics.overwrites |= SD_BIT(o);
    }
    return SD_OK;
}

static sd_status parse_flag(const cJSON *item, bool *flag, bool when, sd_error *err) {
    if (!cJSON_IsBool(item)) return sd_fail(err, SD_BAD_INPUT, "expected true or false");
    *flag = cJSON_IsTrue(item) == when;
    return SD_OK;
}

static sd_status parse_key(const cJSON *item, sd_contract *contract, sd_error *err) {
    sd_numerics *numerics = &contract->numerics;
    const char *key = item->string, *text = cJSON_IsString(item) ? item->valuestring : "";
    if (!strcmp(key, "index_dtypes"))
        return parse_dtypes(item, SD_INTEGERS, "an index", &contract->index_dtypes, err);
    if (!strcmp(key, "operand_dtypes")) return parse_operand_dtypes(item, contract, err);
    if (!strcmp(key, "let")) return parse_lets(item, &contract->scope, err);
    if (!strcmp(key, "in_place")) return parse_flag(item, &contract->in_place, true, err);
    if (!strcmp(key, "sizes")) return sd_sizes_parse(item, contract->op, &contract->sizes, err);
    if (!strcmp(key, "exact")) return parse_flag(item, &numerics->exact, true, err);
    if (!strcmp(key, "ftz")) return parse_flag(item, &numerics->ftz, true, err);
    if (!strcmp(key, "nan")) {
        contract->asks_for_nan = cJSON_IsTrue(item);
        return parse_flag(item, &numerics->finite_only, false, err);
    }
    if (!strcmp(key, "tolerance")) return sd_tolerance_parse(item, &numerics->tolerance, err);
    if (!strcmp(key, "overwrites")) return parse_overwrites(item, contract, err);
    if (!strcmp(key, "accumulate")) {
        SD_TRY(sd_dtype_parse(text, &numerics->accumulate, err));
        numerics->has_accumulate = sd_is_float(numerics->accumulate);
    } else if (!strcmp(key, "math")) {
        const int math = sd_name_index(text, math_names, SD_COUNT(math_names));
        if (math < 0)
            return sd_fail_unknown(err, "profile", text, math_names, SD_COUNT(math_names));
        numerics->math = (sd_math)math;
    } else if (!strcmp(key, "name") && !*text) {
        return sd_fail(err, SD_BAD_INPUT, "expected a name in quotes");
    }
    return SD_OK;
}

static sd_status parse_op(const cJSON *json, sd_contract *contract, sd_error *err) {
    const cJSON *op = sd_json_get(json, "op");
    if (cJSON_IsObject(op)) return sd_own_op_parse(op, &contract->op, err);
    if (!cJSON_IsString(op))
        return sd_fail(err, SD_BAD_INPUT, "expected an op's name: `strideck list ops` prints them");
    return sd_op_find(op->valuestring, &contract->op, err);
}

sd_status sd_contract_parse(const cJSON *json, const char *default_name, sd_contract *contract,
                            sd_error *err) {
    contract->name = sd_strdup(sd_json_text(json, "name", default_name));
    const sd_status status = parse_op(json, contract, err);
    if (status != SD_OK) return sd_fail_at(err, status, "op");
    const sd_op *op = contract->scope.op = contract->op;
    const cJSON *dtypes = sd_json_get(json, "dtypes");
    contract->index_dtypes = SD_BIT(SD_I64);
    contract->dtypes = SD_BIT(op->dtypes & SD_BIT(SD_F32) ? SD_F32 : __builtin_ctz(op->dtypes));
    if (dtypes && parse_dtypes(dtypes, op->dtypes, op->name, &contract->dtypes, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "dtypes");
    if (sd_own_op_reference_name(op) && contract->dtypes & SD_FLOATS &&
        contract->dtypes & ~SD_FLOATS)
        return sd_fail(err, SD_BAD_INPUT,
                       "dtypes: one reference cannot serve both float and integer dtypes");
    for (const cJSON *item = json->child; item; item = item->next)
        if (parse_key(item, contract, err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "%s", item->string);
    return parse_requires(sd_json_get(json, "requires"), contract, err);
}

void sd_contract_free(sd_contract *contract) {
    for (int i = 0; i < contract->clause_count; i++) sd_expr_free(contract->clause[i]);
    for (int i = 0; i < contract->scope.let_count; i++) {
        sd_expr_free(contract->scope.let[i]);
        free(contract->scope.let_name[i]);
    }
    free(contract->name);
    sd_own_op_free(contract->op);
}

cJSON *sd_numerics_json(const sd_numerics *numerics) {
    cJSON *json = cJSON_CreateObject();
    sd_json_set_text(json, "math", math_names[numerics->math]);
    sd_json_set_text(json, "accumulate",
                     numerics->has_accumulate ? sd_dtypes[numerics->accumulate].name : NULL);
    cJSON_AddBoolToObject(json, "ftz", numerics->ftz);
    cJSON_AddBoolToObject(json, "nan", !numerics->finite_only);
    if (numerics->exact) cJSON_AddTrueToObject(json, "exact");
    if (numerics->tolerance.is_given) {
        cJSON *tolerance = cJSON_AddObjectToObject(json, "tolerance");
        cJSON_AddNumberToObject(tolerance, "rtol", numerics->tolerance.rtol);
        cJSON_AddNumberToObject(tolerance, "atol", numerics->tolerance.atol);
    }
    return json;
}

sd_dtype_set sd_contract_operand_dtypes(const sd_contract *contract, int operand, sd_dtype dtype) {
    if (contract->operand_dtypes[operand]) return contract->operand_dtypes[operand];
    switch (contract->op->operand[operand].typing) {
    case SD_INDEX_TYPED: return contract->index_dtypes;
    case SD_FIXED_TYPED: return SD_BIT(contract->op->operand[operand].dtype);
    case SD_FREE_TYPED: return contract->dtypes;
    default: return SD_BIT(dtype);
    }
}

bool sd_contract_takes_dtypes(const sd_contract *contract, const sd_case *c) {
    bool takes = contract->dtypes & SD_BIT(c->dtype);
    for (int o = 0; o < sd_operand_count(c->op); o++)
        takes &=
            (sd_contract_operand_dtypes(contract, o, c->dtype) & SD_BIT(c->operand[o].dtype)) != 0;
    return takes;
}

/* A clause such as "bias.stride[0] == 1" is about the calls that have a bias. So it also holds if
 * it would with a dense tensor in the place of each that is left out. */
static bool holds_for_stand_ins(const sd_expr *clause, const sd_call *call) {
    const sd_expr_uses *uses = sd_expr_uses_of(clause);
    unsigned absent = 0;
    for (int o = sd_operand_count(call->op) - 1; o >= 0; o--)
        absent |= call->tensor[o].absent ? SD_BIT(o) : 0;
    if (!(absent &= uses->operands)) return false;
    sd_call filled;
    sd_call_copy(&filled, call);
    for (; absent; absent &= absent - 1) {
        sd_tensor *tensor = &filled.tensor[__builtin_ctz(absent)];
        tensor->numel = 1;
        for (int d = tensor->rank - 1; d >= 0; d--) {
            tensor->stride[d] = tensor->numel;
            tensor->numel *= tensor->shape[d];
        }
    }
    bool truth;
    return sd_expr_holds(clause, &filled, &truth, NULL) == SD_OK && truth;
}

int sd_contract_progress(const sd_contract *contract, sd_case *c, sd_call *call) {
    SD_EACH_OPERAND(operand, c)
        if (operand->alias && (!contract->in_place || operand->alias != sd_first_output(c->op) + 1))
            return SD_NOT_A_CALL;
    /* Elements that share a place cannot be written any more than an output's could. */
    for (unsigned rest = contract->numerics.overwrites; rest; rest &= rest - 1) {
        sd_layout *layout = &c->operand[__builtin_ctz(rest)].layout;
        layout->repeated = layout->window = 0;
    }
    if (!sd_sizes_admit(&contract->sizes, &c->problem) || !sd_case_call(c, call))
        return SD_NOT_A_CALL;
    for (int i = 0; i < contract->clause_count; i++) {
        bool truth;
        if ((sd_expr_holds(contract->clause[i], call, &truth, NULL) != SD_OK || !truth) &&
            !holds_for_stand_ins(contract->clause[i], call))
            return i;
    }
    return contract->clause_count;
}

bool sd_contract_admits(const sd_contract *contract, sd_case *c) {
    sd_call call;
    return sd_contract_progress(contract, c, &call) == contract->clause_count;
}
