/* A spec's "args": TYPE EXPRESSION, or a struct of those. */
#include "backends/targets/spec/spec.h"

#include <ctype.h>
#include <stdlib.h>

static const sd_scalar_type types[] = {
    {"i32", 4, false, INT32_MIN, INT32_MAX},
    {"u32", 4, false, 0, UINT32_MAX},
    {"i64", 8, false, INT64_MIN, INT64_MAX},
    {"u64", 8, false, INT64_MIN, INT64_MAX},
    {"i16", 2, false, INT16_MIN, INT16_MAX},
    {"u16", 2, false, 0, UINT16_MAX},
    {"i8", 1, false, INT8_MIN, INT8_MAX},
    {"u8", 1, false, 0, UINT8_MAX},
    {"bool", 1, false, 0, 1},
    {"f32", 4, true},
    {"f64", 8, true},
};

static const struct {
    const char *name;
    sd_arg_form form;
} words[] = {{"ptr", SD_FORM_PTR},      {"buffer", SD_FORM_BUFFER}, {"value", SD_FORM_VALUE},
             {"real", SD_FORM_REAL},    {"shared", SD_FORM_SHARED}, {"null", SD_FORM_NULL},
             {"stream", SD_FORM_STREAM}};

static sd_status parse_type(const char *name, sd_arg *arg, sd_error *err) {
    const char *names[SD_COUNT(types) + SD_COUNT(words)];
    int count = 0;
    for (int i = 0; i < SD_COUNT(words); i++) {
        arg->form = words[i].form;
        if (strcmp(name, names[count++] = words[i].name) == 0) return SD_OK;
    }
    sd_dtype dtype;
    if (sd_dtype_parse(name, &dtype, err) == SD_OK) name = sd_dtypes[dtype].name;
    arg->form = SD_FORM_SCALAR;
    for (int i = 0; i < SD_COUNT(types); i++) {
        arg->type = &types[i];
        if (strcmp(name, names[count++] = types[i].name) == 0) return SD_OK;
    }
    return sd_fail_unknown(err, "argument type", name, names, count);
}

static sd_status parse_pointee(const char *rest, const sd_spec *spec, sd_arg *arg, sd_error *err) {
    const sd_op *op = spec->target.contract.op;
    const char *names[SD_MAX_OPERANDS + SD_MAX_SCRATCH];
    const int operands = sd_operand_count(op);
    for (int o = 0; o < operands; o++) names[o] = op->operand[o].name;
    for (int s = 0; s < spec->scratch_count; s++) names[operands + s] = spec->scratch_name[s];
    size_t length = strlen(rest);
    while (length > 0 && isspace((unsigned char)rest[length - 1])) length--;
    char *name = sd_format("%.*s", (int)length, rest);
    arg->which = sd_name_index(name, names, operands + spec->scratch_count);
    if (arg->which < 0) sd_fail_unknown(err, "tensor", name, names, operands + spec->scratch_count);
    free(name);
    if (arg->which < operands) return arg->which < 0 ? SD_BAD_INPUT : SD_OK;
    arg->form = SD_FORM_SCRATCH;
    arg->which -= operands;
    return SD_OK;
}

static sd_status parse_expressions(const char *text, size_t at, const sd_scope *scope, sd_arg *arg,
                                   sd_error *err) {
    for (;; at++) {
        if (arg->expr_count == SD_MAX_ARGUMENTS)
            return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d expressions in a list",
                           SD_MAX_ARGUMENTS);
        arg->expr = sd_resize(arg->expr, (size_t)arg->expr_count + 1, sizeof(sd_expr *));
        SD_TRY(sd_expr_parse_part(text, &at, scope, &arg->expr[arg->expr_count], err));
        arg->expr_count++;
        if (!text[at]) return SD_OK;
        if (arg->form != SD_FORM_LIST && !arg->is_spread)
            return sd_fail(err, SD_BAD_INPUT,
                           "column %zu: only a list, such as i64[], takes several expressions",
                           at + 1);
    }
}

static sd_status parse_text(const char *text, bool in_struct, const sd_spec *spec, sd_arg *arg,
                            sd_error *err) {
    const char *at = text + strspn(text, " \t");
    const size_t length = strcspn(at, " \t[.");
    char *name = sd_format("%.*s", (int)length, at);
    const sd_status status = parse_type(name, arg, err);
    free(name);
    SD_TRY(status);
    at += length;
    if (*at == '[') {
        char *end;
        arg->inline_length = strtol(at + 1, &end, 10);
        if (*end != ']' || arg->form != SD_FORM_SCALAR || arg->type->is_float ||
            arg->inline_length < 0 || arg->inline_length > SD_LARGEST_STRUCT)
            return sd_fail(err, SD_BAD_INPUT,
                           "a list is written as an integer type and [], as in \"i64[] x.shape\"");
        if (arg->inline_length && !in_struct)
            return sd_fail(
                err, SD_BAD_INPUT,
                "a list of fixed length goes in a {\"struct\": [...]}; elsewhere write []");
        arg->form = SD_FORM_LIST;
        at = end + 1;
    }
    at += strspn(at, " \t");
    if ((arg->is_spread = sd_starts_with(at, "..."))) at += strlen("...");
    if (arg->is_spread && arg->form != SD_FORM_SCALAR)
        return sd_fail(err, SD_BAD_INPUT, "only a scalar type takes ..., as in \"i32... x.shape\"");
    if (arg->form == SD_FORM_STREAM && !(spec->is_call && spec->language == SD_CUDA))
        return sd_fail(err, SD_BAD_INPUT, "only a \"call\" on CUDA takes a stream");
    if (arg->form == SD_FORM_SHARED && spec->is_call)
        return sd_fail(err, SD_BAD_INPUT, "a launcher asks for shared memory itself");
    if (arg->form == SD_FORM_NULL || arg->form == SD_FORM_STREAM)
        return *at ? sd_fail(err, SD_BAD_INPUT, "nothing may follow %s",
                             arg->form == SD_FORM_NULL ? "null" : "stream")
                   : SD_OK;
    if (arg->form == SD_FORM_SHARED && in_struct)
        return sd_fail(err, SD_BAD_INPUT, "a struct cannot hold shared memory");
    if (arg->form == SD_FORM_PTR || arg->form == SD_FORM_BUFFER)
        return parse_pointee(at, spec, arg, err);
    return parse_expressions(text, (size_t)(at - text), &spec->target.contract.scope, arg, err);
}

static bool is_address(const sd_arg *arg) {
    return arg->form <= SD_FORM_SCRATCH || (arg->form == SD_FORM_LIST && !arg->inline_length);
}

static sd_status parse_fields(const cJSON *list, const char *key, bool in_struct,
                              const sd_spec *spec, sd_arg *parent, sd_error *err);

static sd_status parse_one(const cJSON *item, bool in_struct, const sd_spec *spec, sd_arg *arg,
                           sd_error *err) {
    static const char *const keys[] = {"struct"};
    const char *text = cJSON_IsNull(item) ? "null" : cJSON_GetStringValue(item);
    arg->text = sd_strdup(text ? text : "struct");
    if (text) {
        SD_TRY(parse_text(text, in_struct, spec, arg, err));
        const char *backend = spec->target.backend;
        if (in_struct && is_address(arg) && backend && strcmp(backend, "opencl") == 0)
            return sd_fail(err, SD_BAD_INPUT,
                           "OpenCL allows no pointer in a struct that is passed by value");
        return SD_OK;
    }
    if (!cJSON_IsObject(item))
        return sd_fail(
            err, SD_BAD_INPUT,
            "expected \"TYPE EXPRESSION\", such as \"i32 x.rank\", or {\"struct\": [...]}");
    SD_TRY(sd_json_check_keys(item, keys, 1, err));
    SD_TRY(parse_fields(sd_json_get(item, "struct"), "struct", true, spec, arg, err));
    if (arg->field_count == 0) return sd_fail(err, SD_BAD_INPUT, "the struct is empty");
    if (sd_arg_size(arg, NULL) <= SD_LARGEST_STRUCT) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "the struct is larger than the limit of %d bytes",
                   SD_LARGEST_STRUCT);
}

static sd_status parse_fields(const cJSON *list, const char *key, bool in_struct,
                              const sd_spec *spec, sd_arg *parent, sd_error *err) {
    parent->form = SD_FORM_STRUCT;
    SD_JSON_EACH(item, list) {
        const int at = parent->field_count;
        if (at == SD_MAX_ARGUMENTS)
            return sd_fail(err, SD_BAD_INPUT, "%s: more than the limit of %d", key, at);
        parent->field = sd_resize(parent->field, (size_t)++parent->field_count, sizeof(sd_arg));
        parent->field[at] = (sd_arg){0};
        if (parse_one(item, in_struct, spec, &parent->field[at], err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "%s[%d]", key, at);
    }
    return SD_OK;
}

sd_status sd_args_parse(const cJSON *list, const sd_spec *spec, sd_arg *args, sd_error *err) {
    SD_TRY(parse_fields(list, "args", false, spec, args, err));
    if (sd_arg_size(args, NULL) <= 2 * SD_LARGEST_STRUCT) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "args: together larger than the limit of %d bytes",
                   2 * SD_LARGEST_STRUCT);
}

void sd_arg_free(sd_arg *arg) {
    for (int i = 0; i < arg->expr_count; i++) sd_expr_free(arg->expr[i]);
    for (int i = 0; i < arg->field_count; i++) sd_arg_free(&arg->field[i]);
    free(arg->expr);
    free(arg->field);
    free(arg->text);
}

int sd_arg_align(const sd_arg *arg, const sd_call *call) {
    if (arg->form != SD_FORM_STRUCT)
        return arg->inline_length ? arg->type->size : sd_arg_size(arg, call);
    int align = 1;
    for (int i = 0; i < arg->field_count; i++) {
        const int own = sd_arg_align(&arg->field[i], call);
        align = SD_MAX(align, own);
    }
    return align;
}

int sd_arg_size(const sd_arg *arg, const sd_call *call) {
    const sd_dtype dtype = call ? call->dtype : SD_F64;
    switch (arg->form) {
    case SD_FORM_SCALAR: return arg->type->size;
    case SD_FORM_VALUE: return sd_itemsize(dtype);
    case SD_FORM_REAL: return dtype == SD_F64 ? 8 : 4;
    case SD_FORM_LIST: return arg->inline_length ? (int)arg->inline_length * arg->type->size : 8;
    case SD_FORM_STRUCT: break;
    default: return 8;
    }
    int64_t size = 0;
    for (int i = 0; i < arg->field_count; i++) {
        const sd_arg *field = &arg->field[i];
        const int count = sd_arg_count(field, call);
        size = sd_round_up(size, sd_arg_align(field, call)) +
               (int64_t)SD_MAX(count, 0) * sd_arg_size(field, call);
    }
    return (int)sd_round_up(size, sd_arg_align(arg, call));
}

int sd_arg_count(const sd_arg *arg, const sd_call *call) {
    if (!arg->is_spread || !call) return 1;
    int count = 0;
    for (int e = 0; e < arg->expr_count; e++) {
        sd_expr_value value;
        if (sd_expr_eval(arg->expr[e], call, &value, NULL) != SD_OK) return -1;
        count += value.kind == SD_EXPR_LIST ? value.count : 1;
    }
    return count;
}

bool sd_arg_has_spreads(const sd_arg *arg) {
    bool found = arg->is_spread;
    for (int i = 0; i < arg->field_count; i++) found |= sd_arg_has_spreads(&arg->field[i]);
    return found;
}

void sd_parameters_of(const sd_arg *args, const sd_call *call, sd_parameters *parameters) {
    parameters->count = 0;
    for (const sd_arg *arg = args->field; arg && arg < args->field + args->field_count; arg++)
        for (int left = sd_arg_count(arg, call); left > 0; left--, parameters->count++)
            if (parameters->count < SD_MAX_ARGUMENTS) parameters->arg[parameters->count] = arg;
}
