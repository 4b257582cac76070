/* Lists a function's parameters, has them guessed, and writes the spec. */
#include "backends/compile/types.h"
#include "backends/targets/spec/draft/drafter.h"
#include "ops/base/json.h"

#include <stdlib.h>

enum { DEEPEST_STRUCT = 3 };

static bool is_stream(const sd_item *item) {
    return strstr(item->declared.type, "cudaStream_t") || strstr(item->declared.type, "CUstream");
}

/* Of "typename T = float, int N": the parameter that ends at a comma or with the list. */
static bool read_template_parameter(const char **at, sd_declared *parameter) {
    if (!**at) return false;
    const char *end = *at;
    for (int depth = 0; *end && (depth > 0 || *end != ','); end++)
        depth += (*end == '<' || *end == '(') - (*end == '>' || *end == ')');
    sd_declared_read(*at, end, parameter);
    /* "typename" is dropped as a qualifier, which leaves the name for a type. */
    if (!parameter->name[0]) {
        sd_copy_text(parameter->name, sizeof parameter->name, parameter->type);
        sd_copy_text(parameter->type, sizeof parameter->type, "class");
    }
    *at = end + (*end == ',');
    return true;
}

static bool is_generic(const sd_signature *function, const char *type) {
    sd_declared parameter;
    for (const char *at = function->template_list; read_template_parameter(&at, &parameter);)
        if (strcmp(parameter.name, type) == 0) return true;
    return false;
}

static void add_item(sd_drafter *d, const sd_draft_request *request, const sd_declared *declared,
                     int length, int depth) {
    if (d->count == SD_MAX_ARGUMENTS) return;
    sd_item *item = &d->item[d->count++];
    *item = (sd_item){.declared = *declared, sd_name_split(declared->name), .length = length,
                      is_generic(request->function, declared->type), SD_NO_OPERAND};
    if (!item->is_generic && !is_stream(item)) sd_type_resolve(request->code, &item->declared);
    item->type = sd_number_type(item->declared.type, &item->lanes);
    if (item->type || item->is_generic || item->declared.is_pointer || depth == DEEPEST_STRUCT) return;
    sd_members *members = sd_alloc(1, sizeof *members);
    if (sd_type_members(request->code, item->declared.type, members) &&
        d->count + members->count < SD_MAX_ARGUMENTS / 2) {
        item->kind = SD_ITEM_OPENS;
        for (int i = 0; i < members->count; i++)
            add_item(d, request, &members->member[i], members->length[i], depth + 1);
        if (d->count < SD_MAX_ARGUMENTS)
            d->item[d->count++] = (sd_item){SD_ITEM_CLOSES, .operand = SD_NO_OPERAND};
    }
    free(members);
}

static sd_drafter *list_items(const sd_draft_request *request) {
    sd_drafter *d = sd_alloc(1, sizeof *d);
    for (int i = 0; i < request->function->count; i++)
        add_item(d, request, &request->function->parameter[i], 0, 0);
    return d;
}

static bool is_unknown_object(const sd_item *item) {
    return item->kind == SD_ITEM_VALUE && !item->type && !item->is_generic &&
           !item->declared.is_pointer && !is_stream(item);
}

bool sd_can_draft(const sd_signature *function, const char *code) {
    sd_drafter *d = list_items(&(sd_draft_request){function, code});
    bool has_pointer = false, has_object = false;
    for (const sd_item *item = d->item; item < d->item + d->count; item++) {
        has_pointer |= item->declared.is_pointer && !is_stream(item);
        has_object |= is_unknown_object(item);
    }
    free(d);
    return has_pointer && !has_object;
}

static void guess(sd_drafter *d, const sd_op *op) {
    static const int64_t distinct[] = {11, 13, 17, 19, 23, 29, 31, 37};
    d->op = d->sample.op = op;
    d->sample.problem.rank = SD_MAX(op->min_rank, SD_MIN(op->max_rank, 2));
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
        d->sample.problem.extent[slot] = distinct[slot % SD_COUNT(distinct)];
    for (int p = 0; p < sd_param_count(op); p++) sd_choose_param(op, &d->sample.problem, p, 0);
    sd_call_shape(&d->sample);
    sd_match_operands(d);
    sd_guess_ggml(d);
    sd_guess_habits(d);
}

static void add_string(sd_text *text, const char *string) {
    cJSON *item = cJSON_CreateString(string);
    char *quoted = cJSON_PrintUnformatted(item);
    sd_text_add(text, "%s", quoted);
    free(quoted);
    cJSON_Delete(item);
}

static void add_text_key(sd_text *text, const char *key, const char *value) {
    sd_text_add(text, "  \"%s\": ", key);
    add_string(text, value);
    sd_text_add(text, ",\n");
}

static void add_op(const sd_draft_request *request, sd_text *text) {
    const sd_op *op = request->op.op;
    sd_text_add(text, "  \"op\": \"%s\",", op && !request->op.is_only_part ? op->name : "TODO");
    if (op && request->op.is_only_part)
        sd_text_add(text, " // TODO: it seems to do more than %s: define an op of your own, or run init again with --op", op->name);
    else if (!op)
        sd_text_add(text, " // TODO: one of `strideck list ops` (run init again with --op), or an op of your own");
    else if (!request->op_is_given)
        sd_text_add(text, " // TODO: a guess from the name");
    sd_text_add(text, "\n");
}

static void add_building(const sd_draft_request *request, sd_text *text) {
    add_text_key(text, "source", request->source);
    if (request->needs_nvcc) sd_text_add(text, "  \"compiler\": \"nvcc\", // it includes host headers\n");
    if (request->compile_commands) add_text_key(text, "compile_commands", request->compile_commands);
    for (int i = 0; i < request->options->count; i++) {
        sd_text_add(text, "%s", i ? ", " : "  \"options\": [");
        add_string(text, request->options->item[i]);
    }
    if (request->options->count) sd_text_add(text, "],\n");
}

static void add_template_argument(const sd_drafter *d, const sd_declared *parameter, sd_text *text) {
    for (const sd_item *item = d->item; item < d->item + d->count; item++) {
        if (item->operand < 0 || strcmp(item->declared.type, parameter->name) != 0) continue;
        const sd_operand *operand = &d->op->operand[item->operand];
        const bool is_own = operand->typing != SD_CASE_TYPED;
        sd_text_add(text, "{%s%sctype}", is_own ? operand->name : "", is_own ? "." : "");
        return;
    }
    sd_text_add(text, "TODO");
}

static void add_function(const sd_drafter *d, const sd_signature *function, sd_text *text) {
    sd_text name = {0};
    sd_declared parameter;
    int count = 0;
    sd_text_add(&name, "%s", function->name);
    for (const char *at = function->template_list; read_template_parameter(&at, &parameter);) {
        if (parameter.has_default && (count > 0 || strcmp(parameter.type, "class") != 0)) break;
        sd_text_add(&name, "%s", count++ ? ", " : "<");
        add_template_argument(d, &parameter, &name);
    }
    if (function->template_list[0]) sd_text_add(&name, "%s", count ? ">" : "<>");
    add_text_key(text, function->is_kernel ? "entry" : "call", name.chars);
    text->length -= count > 0;
    if (count) sd_text_add(text, " // TODO: a guess for <%s>\n", function->template_list);
    free(name.chars);
}

/* Many kernels take all their data as bytes. */
static const char *dtype_of(const sd_item *item) {
    const bool is_bytes = strstr(item->declared.type, "char") != NULL;
    return is_bytes || sd_is_listed(item->type ? item->type : "", "u16 u64") ? NULL : item->type;
}

static const char *dtype_in_name(const sd_op *op, const char *name) {
    static const char *const usual[][2] = {{"bf16", "bf16"}, {"f16", "f16"}, {"fp16", "f16"},
                                           {"half", "f16"},  {"f64", "f64"}, {"i32", "i32"}};
    for (int i = 0; i < SD_COUNT(usual); i++)
        if (strcasestr(name, usual[i][0])) return usual[i][1];
    return !op || op->dtypes & SD_BIT(SD_F32) ? "f32" : sd_dtypes[__builtin_ctz(op->dtypes)].name;
}

static sd_typing typing_of(const sd_drafter *d, const sd_item *item) {
    if (d->op) return item->operand < 0 ? SD_FIXED_TYPED : d->op->operand[item->operand].typing;
    return item->declared.is_pointer && !sd_is_integer_item(item) ? SD_CASE_TYPED : SD_FIXED_TYPED;
}

static void add_dtypes(const sd_drafter *d, const sd_signature *function, sd_text *text) {
    const sd_item *end = d->item + d->count, *first = NULL, *index = NULL;
    for (const sd_item *item = d->item; item < end; item++) {
        if (typing_of(d, item) == SD_INDEX_TYPED) index = item;
        if (typing_of(d, item) == SD_CASE_TYPED && (!first || (item->is_generic && !first->is_generic)))
            first = item;
    }
    const char *known = first ? dtype_of(first) : NULL, *dtype = known ? known : dtype_in_name(d->op, function->name);
    sd_text_add(text, "  \"dtypes\": [\"%s\"],%s\n", dtype,
                !known             ? " // TODO: a guess: list every dtype that it is used with"
                : first->lanes > 1 ? " // TODO: it takes vectors: require their alignment and length"
                                   : "");
    if (index && (!dtype_of(index) || strcmp(index->type, "i64") != 0))
        sd_text_add(text, "  \"index_dtypes\": [\"%s\"],%s\n", dtype_of(index) ? index->type : "i32",
                    dtype_of(index) ? "" : " // TODO: a guess");
    int others = 0;
    for (const sd_item *item = d->item; item < end && d->op; item++) {
        const sd_typing typing = typing_of(d, item);
        const bool differs = dtype_of(item) && (first && first->is_generic ? true : strcmp(item->type, dtype) != 0);
        if ((typing == SD_CASE_TYPED && differs) || (typing == SD_FREE_TYPED && dtype_of(item)))
            sd_text_add(text, "%s\"%s\": \"%s\"", others++ ? ", " : "  \"operand_dtypes\": {",
                        sd_name_of_operand(d, item->operand), item->type);
    }
    if (others) sd_text_add(text, "},\n");
}

static const char *add_number(const sd_item *item, sd_text *text) {
    const bool is_narrow = item->type && sd_is_listed(item->type, "f16 bf16 f8e4m3 f8e5m2");
    sd_text_add(text, "\"%s", item->is_generic || is_narrow ? "value" : item->type);
    if (item->length > 0) sd_text_add(text, "[%d]", item->length);
    if (item->length <= 0 && item->declared.is_pointer) sd_text_add(text, "[%s]", item->length ? "TODO" : "");
    sd_text_add(text, "%s %s\",", item->stands_for > 1 ? "..." : "", item->expression ? item->expression : "TODO");
    return !item->expression ? "what does the host code pass?" : item->is_certain ? NULL : "a guess";
}

/* Returns what is in doubt, or NULL. */
static const char *add_argument(const sd_drafter *d, const sd_item *item, bool is_call, sd_text *text) {
    if (item->kind == SD_ITEM_OPENS) {
        sd_text_add(text, "{\"struct\": [");
        return NULL;
    }
    if (item->operand >= 0) {
        sd_text_add(text, "\"%s %s\",", d->offsets & SD_BIT(item->operand) ? "buffer" : "ptr",
                    sd_name_of_operand(d, item->operand));
        return item->is_certain ? NULL : "a guess";
    }
    if (is_call && (is_stream(item) || (item->declared.is_pointer && sd_name_has(&item->name, "stream")))) {
        sd_text_add(text, "\"stream\",");
        return is_stream(item) ? NULL : "a guess";
    }
    if (item->declared.is_local) {
        sd_text_add(text, "\"shared TODO\",");
        return "how many bytes?";
    }
    if (item->declared.is_pointer && !sd_is_list(item) && !(item->length && item->type)) {
        sd_text_add(text, "\"ptr TODO\",");
        return "an operand, a \"scratch\" buffer, or null?";
    }
    if ((item->type && item->lanes == 1) || item->is_generic) return add_number(item, text);
    sd_text_add(text, "{\"struct\": [\"i32 TODO\"]},");
    return "list its fields in order, such as \"ptr x\", \"i32 x.rank\"";
}

static void add_arguments(const sd_drafter *d, bool is_call, sd_text *text) {
    int depth = 2;
    sd_text_add(text, "  \"args\": [\n");
    for (const sd_item *item = d->item; item < d->item + d->count; item += SD_MAX(item->stands_for, 1)) {
        depth -= item->kind == SD_ITEM_CLOSES;
        sd_text_add(text, "%*s%s", 2 * depth, "", item->kind == SD_ITEM_CLOSES ? "]},\n" : "");
        if (item->kind == SD_ITEM_CLOSES) continue;
        depth += item->kind == SD_ITEM_OPENS;
        const char *doubt = add_argument(d, item, is_call, text);
        sd_text_add(text, " // %s%s %s", item->declared.type, item->declared.is_pointer ? " *" : "", item->declared.name);
        if (item->stands_for > 1) sd_text_add(text, " to %s", item[item->stands_for - 1].declared.name);
        sd_text_add(text, "%s%s\n", doubt ? " - TODO: " : "", doubt ? doubt : "");
    }
    sd_text_add(text, "  ],\n");
}

static void add_launch(const sd_drafter *d, sd_text *text) {
    const bool is_flat = d->op && !d->is_ggml && (d->counts_elements || (!d->has_rows && !d->sizes && !d->rank));
    sd_text_add(text, "  // TODO: the launch, as the host code makes it.%s\n", is_flat ? " This is a guess." : "");
    if (is_flat)
        sd_text_add(text, "  \"grid\": [\"cdiv(%s.numel, 256)\"],\n  \"block\": [256],\n",
                    sd_name_of_operand(d, sd_first_output(d->op)));
    else
        sd_text_add(text, "  \"grid\": [\"TODO\"],\n  \"block\": [\"TODO\"],\n");
}

static void add_returns(const sd_drafter *d, sd_text *text) {
    const int out = sd_first_output(d->op);
    for (const sd_item *item = d->item; item < d->item + d->count; item++)
        if (item->operand == out) return;
    sd_text_add(text, "  \"returns\": \"%s\", // TODO: a guess, since no pointer seems to be the output\n",
                sd_name_of_operand(d, out));
}

char *sd_spec_draft(const sd_draft_request *request) {
    const sd_signature *function = request->function;
    sd_drafter *d = list_items(request);
    if (request->op.op && !request->op.is_only_part) guess(d, request->op.op);

    sd_text text = {0};
    sd_text_add(&text, "{\n  \"strideck\": 1,\n");
    add_op(request, &text);
    add_building(request, &text);
    add_function(d, function, &text);
    add_dtypes(d, function, &text);
    sd_text_add(&text, "  // TODO: a guess. Keep only what the host code really asserts: anything "
                       "else is fair to test.\n  \"requires\": [");
    if (d->op) sd_draft_requires(d, &text);
    text.length -= text.chars[text.length - 1] == ' ' ? 2 : 0;
    sd_text_add(&text, "],\n");
    if (d->op && !function->is_kernel) add_returns(d, &text);
    add_arguments(d, !function->is_kernel, &text);
    if (function->is_kernel) add_launch(d, &text);
    text.length -= strlen(",\n");
    sd_text_add(&text, "\n}\n");
    for (int i = 0; i < d->count; i++) free(d->item[i].expression);
    free(d);
    return sd_text_take(&text);
}
