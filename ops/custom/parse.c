/* Reads the definition of an own op. */
#include "ops/custom/own_op.h"

#include <ctype.h>
#include <stdlib.h>

enum { LONGEST_STRING = 200 };

static sd_status check_name(const sd_op *op, const char *name, sd_error *err) {
    if (!sd_is_identifier(name) || strlen(name) > 40)
        return sd_fail(err, SD_BAD_INPUT,
                       "\"%.200s\" is not a name: use up to 40 letters, digits and _", name);
    bool taken = op && (sd_operand_named(op, name) >= 0 || sd_param_named(op, name) >= 0);
    for (int s = 0; op && s < SD_MAX_SIZES && op->size_name[s]; s++)
        taken |= strcmp(op->size_name[s], name) == 0;
    return taken ? sd_fail(err, SD_BAD_INPUT, "\"%s\" names two things", name) : SD_OK;
}

/* To the end of a name or a string, or else by one character. */
static size_t token_length(const char *at) {
    const char *closing = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
    return closing ? (size_t)(closing + 1 - at) : SD_MAX(sd_name_length(at), 1);
}

/* A size may be called null or true, unless some parameter can be compared with that. */
static bool is_literal(const sd_op *op, const char *name) {
    const bool is_boolean = !strcmp(name, "true") || !strcmp(name, "false");
    if (!is_boolean && strcmp(name, "null") != 0) return false;
    for (int p = 0; p < sd_param_count(op); p++)
        if (memchr(op->param[p].types, is_boolean ? SD_BOOLEAN : SD_NULL, SD_MAX_CHOICES))
            return true;
    return false;
}

/* Every name in a shape that is not a parameter or a function is a size for the generator to
 * choose. */
static sd_status add_sizes(sd_op *op, const char *text, sd_error *err) {
    for (const char *at = text; *at; at += token_length(at)) {
        const size_t length = sd_name_length(at);
        if (length == 0 || isdigit((unsigned char)*at) ||
            at[length + strspn(at + length, " ")] == '(')
            continue;
        char *name = sd_format("%.*s", (int)length, at);
        const int s = sd_size_count(op);
        const bool is_new = sd_param_named(op, name) < 0 &&
                            sd_name_index(name, op->size_name, s) < 0 && !is_literal(op, name);
        sd_status status = is_new ? check_name(op, name, err) : SD_OK;
        if (is_new && s == SD_MAX_SIZES)
            status = sd_fail(err, SD_BAD_INPUT, "%.40s: more than the limit of %d sizes", name, s);
        if (is_new && status == SD_OK)
            op->size_name[s] = name;
        else
            free(name);
        SD_TRY(status);
    }
    return SD_OK;
}

static sd_status parse_extent(sd_own_op *own, const cJSON *item, sd_expr **expr, sd_error *err) {
    if (cJSON_IsString(item)) SD_TRY(add_sizes(&own->op, item->valuestring, err));
    return sd_expr_from_json(item, &own->scope, expr, err);
}

static sd_status parse_range(sd_own_op *own, const cJSON *range, sd_own_operand *about,
                             sd_error *err) {
    if (!cJSON_IsArray(range)) return parse_extent(own, range, &about->most, err);
    if (cJSON_GetArraySize(range) != 2)
        return sd_fail(err, SD_BAD_INPUT, "expected [least, limit], or just the limit");
    const cJSON *least = range->child;
    const bool from_zero = cJSON_IsNumber(least)
                               ? least->valuedouble == 0
                               : cJSON_IsString(least) && !strcmp(least->valuestring, "0");
    if (!from_zero) SD_TRY(parse_extent(own, least, &about->least, err));
    return parse_extent(own, least->next, &about->most, err);
}

static sd_status take_record(const cJSON *json, sd_operand *operand, sd_own_operand *about,
                             sd_error *err) {
    if (about->rank == SD_MAX_RANK)
        return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d axes of records",
                       SD_MAX_RANK - 1);
    if (sd_record_parse(json, &about->record, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "record");
    operand->typing = SD_FIXED_TYPED;
    operand->dtype = SD_U8;
    operand->record = &about->record;
    return SD_OK;
}

static sd_status parse_operand(sd_own_op *own, const cJSON *json, sd_role role, sd_error *err) {
    static const char *const keys[] = {"shape",    "dtype",     "range",  "updated",
                                       "optional", "tolerance", "record", SD_HOLDING_KEYS};
    static const char *const switches[] = {"updated", "optional"};
    const int o = sd_operand_count(&own->op);
    if (o == SD_MAX_OPERANDS)
        return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d operands", o);
    SD_TRY(check_name(&own->op, json->string, err));
    sd_operand *operand = &own->op.operand[o];
    sd_own_operand *about = &own->operand[o];
    *operand = (sd_operand){
        json->string,
        role == SD_OUTPUT && cJSON_IsTrue(sd_json_get(json, "updated")) ? SD_UPDATED : role};
    if (cJSON_IsObject(json)) SD_TRY(sd_json_check_keys(json, keys, SD_COUNT(keys), err));
    for (int i = 0; i < SD_COUNT(switches); i++)
        if (sd_json_get(json, switches[i]) && !cJSON_IsBool(sd_json_get(json, switches[i])))
            return sd_fail(err, SD_BAD_INPUT, "%s: expected true or false", switches[i]);
    operand->optional = cJSON_IsTrue(sd_json_get(json, "optional"));
    if (operand->optional && role != SD_INPUT)
        return sd_fail(err, SD_BAD_INPUT, "only an input can be optional");
    const cJSON *tolerance = sd_json_get(json, "tolerance");
    if (tolerance && role == SD_INPUT)
        return sd_fail(err, SD_BAD_INPUT, "only an output has a tolerance");
    if (tolerance && sd_tolerance_parse(tolerance, &operand->tolerance, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "tolerance");
    const cJSON *shape = cJSON_IsObject(json) ? sd_json_get(json, "shape") : json,
                *range = sd_json_get(json, "range");
    if (!shape) return sd_fail(err, SD_BAD_INPUT, "\"shape\" is missing");
    SD_JSON_EACH(extent, shape) {
        if (sd_json_as_int(extent) > INT64_C(1) << 40)
            return sd_fail(err, SD_BAD_INPUT, "axis %d: longer than the limit of 2^40",
                           about->rank);
        if (about->rank == SD_MAX_RANK)
            return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d axes", SD_MAX_RANK);
        if (parse_extent(own, extent, &about->extent[about->rank], err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "axis %d", about->rank);
        about->rank++;
    }
    if (sd_json_get(json, "record")) return take_record(json, operand, about, err);
    if (sd_json_get(json, "dtype")) {
        operand->typing = SD_FIXED_TYPED;
        SD_TRY(sd_dtype_parse(sd_json_text(json, "dtype", ""), &operand->dtype, err));
    }
    if (range && operand->role == SD_OUTPUT)
        return sd_fail(err, SD_BAD_INPUT, "only an operand that holds data has a range");
    if (range && parse_range(own, range, about, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "range");
    SD_TRY(sd_holding_parse(json, operand, &about->holding, err));
    const sd_holds holds = about->holding.holds;
    const bool counts =
        (holds && holds != SD_HOLDS_BITS) || about->holding.unique || about->holding.has_padding;
    if (counts && operand->typing == SD_FIXED_TYPED && sd_is_float(operand->dtype))
        return sd_fail(err, SD_BAD_INPUT, "holds, unique and padding need an integer dtype");
    if (holds == SD_HOLDS_OFFSETS && about->least)
        return sd_fail(err, SD_BAD_INPUT, "range: offsets start at 0, so give only their end");
    if (counts && operand->typing == SD_CASE_TYPED) {
        operand->typing = SD_INDEX_TYPED;
        return SD_OK;
    }
    /* With no dtype given, a range up to one of the sizes can only be meant for indices. */
    if (range && operand->typing == SD_CASE_TYPED && sd_expr_uses_of(about->most)->extents)
        operand->typing = SD_INDEX_TYPED;
    if (operand->typing == SD_INDEX_TYPED && about->least) {
        operand->typing = SD_FIXED_TYPED;
        operand->dtype = SD_I64;
    }
    return SD_OK;
}

static sd_status parse_operands(sd_own_op *own, const char *key, sd_role role, sd_error *err) {
    const cJSON *json = sd_json_get(own->definition, key);
    if (!json && role == SD_INPUT) return SD_OK;
    if (!json || !cJSON_IsObject(json) || (role == SD_OUTPUT && !json->child))
        return sd_fail(err, SD_BAD_INPUT,
                       "%s: expected names with shapes, such as {\"x\": [\"rows\", \"n\"]}", key);
    for (const cJSON *item = json->child; item; item = item->next)
        if (parse_operand(own, item, role, err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "%s: %s", key, item->string);
    return SD_OK;
}

static sd_status add_choice(sd_param *param, const cJSON *item, sd_error *err) {
    const int at = param->choice_count;
    if (at == SD_MAX_CHOICES)
        return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d values", at);
    double value = cJSON_GetNumberValue(item);
    if (cJSON_IsString(item)) {
        if (strlen(item->valuestring) > LONGEST_STRING)
            return sd_fail(err, SD_BAD_INPUT, "value %d: longer than the limit of %d bytes", at,
                           LONGEST_STRING);
        param->types[at] = SD_STRING;
        value = at;
    } else if (cJSON_IsBool(item)) {
        param->types[at] = SD_BOOLEAN;
        value = cJSON_IsTrue(item);
    } else if (cJSON_IsNull(item)) {
        param->types[at] = SD_NULL;
        value = NAN;
    } else if (!(fabs(value) <= INT32_MAX)) {
        return sd_fail(err, SD_BAD_INPUT,
                       "value %d: expected a number below 2^31, a string, true, false or null", at);
    } else if (value != floor(value)) {
        param->kind = SD_PARAM_FLOAT;
        value = (float)value; /* so that a kernel may take it in either width */
    }
    if (at == 0) param->listed = item;
    param->choices[param->choice_count++] = value;
    return SD_OK;
}

static sd_status parse_param(sd_op *op, const cJSON *json, sd_error *err) {
    const int p = sd_param_count(op);
    if (p == SD_MAX_PARAMS)
        return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d parameters", p);
    SD_TRY(check_name(op, json->string, err));
    sd_param *param = &op->param[p];
    *param = (sd_param){json->string, SD_PARAM_INT};
    SD_JSON_EACH(item, json) SD_TRY(add_choice(param, item, err));
    return param->choice_count ? SD_OK : sd_fail(err, SD_BAD_INPUT, "it has no values");
}

static unsigned no_growth(const sd_problem *problem, int slot) {
    (void)problem, (void)slot;
    return 0;
}

/* Its value with one slot at `size`, and the others at 64; -1 if it has none. */
static int64_t sample(const sd_own_op *own, const sd_expr *expr, int varied, int64_t size) {
    sd_call call = {&own->op};
    int64_t value;
    for (int slot = SD_SIZE0; slot < SD_SLOT_COUNT; slot++)
        call.problem.extent[slot] = slot == varied ? size : 64;
    for (int p = 0; p < SD_MAX_PARAMS; p++) sd_choose_param(&own->op, &call.problem, p, 0);
    return expr && sd_expr_int(expr, &call, &value, NULL) == SD_OK ? value : -1;
}

static sd_status find_independent_axes(sd_own_op *own, int slot, sd_error *err) {
    const char *name = own->op.size_name[slot - SD_SIZE0];
    for (int o = 0; o < sd_operand_count(&own->op); o++) {
        sd_own_operand *about = &own->operand[o];
        const char *operand = own->op.operand[o].name;
        int axis = SD_NO_AXIS;
        for (int d = 0; d < about->rank; d++) {
            const int64_t one = sample(own, about->extent[d], slot, 1),
                          many = sample(own, about->extent[d], slot, 251);
            if (one == many) continue;
            if (axis != SD_NO_AXIS || many % 251 != 0 || many / 251 != one)
                return sd_fail(err, SD_BAD_INPUT,
                               "%s must have %s, or a multiple of it, on at most one axis", operand,
                               name);
            axis = d;
        }
        if (sample(own, about->most, slot, 1) != sample(own, about->most, slot, 251))
            return sd_fail(err, SD_BAD_INPUT,
                           "%s indexes along %s, so its slices are not independent", operand, name);
        if (sd_is_output(&own->op, o) && axis == SD_NO_AXIS)
            return sd_fail(err, SD_BAD_INPUT, "the output %s has no axis of %s", operand, name);
        if (slot == SD_SIZE0) about->independent_axis = axis;
    }
    return SD_OK;
}

static sd_status parse_also_independent(sd_own_op *own, const cJSON *json, sd_error *err) {
    const char *name = cJSON_IsString(json) ? json->valuestring : "";
    const int count = sd_size_count(&own->op), size = sd_name_index(name, own->op.size_name, count);
    if (size < 0) return sd_fail_unknown(err, "size", name, own->op.size_name, count);
    if (size == 0 || own->op.growth == no_growth)
        return sd_fail(err, SD_BAD_INPUT, "expected a second size, beside \"independent\"");
    own->op.also_independent = SD_SIZE0 + size;
    return find_independent_axes(own, own->op.also_independent, err);
}

static sd_status parse_example(sd_op *op, const cJSON *json, sd_error *err) {
    SD_TRY(sd_json_check_keys(json, op->size_name, sd_size_count(op), err));
    op->traits = SD_BY_EXAMPLE;
    for (int s = 0; s < sd_size_count(op); s++)
        op->example_size[s] = SD_MAX(SD_MIN(sd_json_int(json, op->size_name[s]), 1 << 30), 1);
    return SD_OK;
}

static sd_status parse(sd_own_op *own, sd_error *err) {
    static const char *const keys[] = {"name",   "inputs",        "outputs",
                                       "params", "independent",   "reference",
                                       "work",   "example_sizes", "also_independent"};
    const cJSON *json = own->definition, *params = sd_json_get(json, "params");
    const char *independent =
        sd_json_get(json, "independent") ? sd_json_text(json, "independent", "") : NULL;
    SD_TRY(sd_json_check_keys(json, keys, SD_COUNT(keys), err));
    if (check_name(NULL, own->op.name, err) != SD_OK) return sd_fail_at(err, SD_BAD_INPUT, "name");
    if (sd_json_get(json, "reference") && !own->reference_name)
        return sd_fail(err, SD_BAD_INPUT, "reference: expected a file's name");
    if (params && !cJSON_IsObject(params))
        return sd_fail(err, SD_BAD_INPUT,
                       "params: expected names with values, such as {\"alpha\": [1, 0.5]}");
    for (const cJSON *item = params ? params->child : NULL; item; item = item->next)
        if (parse_param(&own->op, item, err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "params: %s", item->string);
    if (independent) {
        if (check_name(&own->op, independent, err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "independent");
        own->op.size_name[0] = sd_strdup(independent);
        own->op.growth = sd_tile_first_size;
    }
    SD_TRY(parse_operands(own, "inputs", SD_INPUT, err));
    SD_TRY(parse_operands(own, "outputs", SD_OUTPUT, err));
    const cJSON *work = sd_json_get(json, "work"), *example = sd_json_get(json, "example_sizes");
    if (work && sd_expr_from_json(work, &own->scope, &own->work, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "work");
    if (work) own->op.work = sd_own_op_work;
    if (example && parse_example(&own->op, example, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "example_sizes");
    if (independent && find_independent_axes(own, SD_SIZE0, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "independent");
    const cJSON *also = sd_json_get(json, "also_independent");
    return !also || parse_also_independent(own, also, err) == SD_OK
               ? SD_OK
               : sd_fail_at(err, SD_BAD_INPUT, "also_independent");
}

sd_status sd_own_op_parse(const cJSON *json, const sd_op **op, sd_error *err) {
    sd_own_op *own = sd_alloc(1, sizeof *own);
    own->definition = cJSON_Duplicate(json, true);
    own->op = (sd_op){sd_json_text(own->definition, "name", ""),
                      "",
                      SD_ALL_DTYPES,
                      SD_PLAIN_DATA,
                      .shape = sd_own_op_shape,
                      .growth = no_growth,

                      .detail = own};
    own->scope = (sd_scope){&own->op, true};
    own->reference_name = sd_json_text(own->definition, "reference", NULL);
    for (int o = 0; o < SD_MAX_OPERANDS; o++) own->operand[o].independent_axis = SD_NO_AXIS;
    const sd_status status = parse(own, err);
    *op = status == SD_OK ? &own->op : NULL;
    if (status != SD_OK) sd_own_op_free(&own->op);
    return status;
}
