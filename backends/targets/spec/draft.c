#include "backends/targets/spec/draft.h"

#include "ops/base/file.h"
#include "ops/base/json.h"
#include "ops/catalogue/registry.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

typedef struct drafter {
    const sd_signature *kernel;
    const sd_op *op;
    int operand_of[SD_MAX_ARGUMENTS]; /* for pointers to tensors; else -1 */
    unsigned has_strides, has_offset; /* sets of operands */
    bool guessed_by_order[SD_MAX_ARGUMENTS];
} drafter;

/* Whether `part` stands in `name` between underscores, digits or changes of case. */
static bool has_word(const char *name, const char *part) {
    for (const char *at = name; (at = strcasestr(at, part)); at++) {
        const unsigned char *start = (const unsigned char *)at, *end = start + strlen(part);
        const bool opens =
            at == name || !isalpha(start[-1]) || (isupper(*start) && islower(start[-1]));
        if (opens && (!islower(*end) || (*end == 's' && !islower(end[1])))) return true;
    }
    return false;
}

static bool has_any(const char *name, const char *list) {
    char *words = sd_strdup(list), *rest = NULL;
    bool found = false;
    for (const char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        found |= has_word(name, word);
    free(words);
    return found;
}

const sd_op *sd_guess_op(const char *kernel_name) {
    const sd_op *best = NULL;
    for (int i = 0; i < sd_op_count(); i++) {
        const sd_op *op = sd_op_at(i);
        char joined[64] = "";
        for (size_t from = 0, to = 0; op->name[from] && to + 1 < sizeof joined; from++)
            if (op->name[from] != '_') joined[to++] = op->name[from];
        if ((has_word(kernel_name, op->name) || has_word(kernel_name, joined)) &&
            (!best || strlen(op->name) > strlen(best->name)))
            best = op;
    }
    return best;
}

/* "f32" for "const float"; NULL for a type that is not a number. */
static const char *scalar_type(const char *type) {
    static const char *const pairs[][2] = {{"float", "f32"},
                                           {"double", "f64"},
                                           {"half __half", "f16"},
                                           {"__nv_bfloat16 nv_bfloat16", "bf16"},
                                           {"bool", "bool"},
                                           {"size_t ulong uint64_t", "u64"},
                                           {"long int64_t ptrdiff_t", "i64"},
                                           {"uchar uint8_t", "u8"},
                                           {"char int8_t", "i8"},
                                           {"ushort uint16_t", "u16"},
                                           {"short int16_t", "i16"},
                                           {"uint uint32_t", "u32"},
                                           {"int int32_t", "i32"},
                                           {"unsigned", "u32"}};
    char *padded = sd_format(" %s ", type);
    const char *found = NULL;
    for (int i = 0; i < SD_COUNT(pairs) && !found; i++) {
        for (const char *word = pairs[i][0]; *word && !found;
             word += strcspn(word, " "), word += *word == ' ') {
            char *spaced = sd_format(" %.*s ", (int)strcspn(word, " "), word);
            if (strstr(padded, spaced))
                found = pairs[i][1][0] == 'i' && strstr(padded, " unsigned ") ? pairs[i - 1][1]
                                                                              : pairs[i][1];
            free(spaced);
        }
    }
    free(padded);
    return found;
}

static bool is_list(const sd_declared *parameter) {
    return has_any(parameter->name, "shape stride size dims extent");
}

static bool suits(const drafter *d, const sd_declared *parameter, int operand) {
    const char *type = scalar_type(parameter->type);
    const bool is_index = d->op->operand[operand].typing == SD_INDEX_TYPED;
    return !is_index || (type && (type[0] == 'i' || type[0] == 'u'));
}

/* By name first; then, in order, const pointers to inputs; then any pointer to what is left. */
static void match_pointers(drafter *d) {
    unsigned taken = 0;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < d->kernel->count; i++) {
            const sd_declared *parameter = &d->kernel->parameter[i];
            if (round == 0) d->operand_of[i] = -1;
            if (!parameter->is_pointer || parameter->is_local || is_list(parameter)) continue;
            const bool writes = !parameter->is_const &&
                                (round > 0 || has_any(parameter->name, "out output dst y result"));
            for (int o = 0; o < sd_operand_count(d->op) && d->operand_of[i] < 0; o++) {
                const bool named = !strcasecmp(parameter->name, d->op->operand[o].name) ||
                                   (writes && round == 0 && sd_is_output(d->op, o));
                const bool fits = round == 0 ? named
                                             : suits(d, parameter, o) &&
                                                   (round == 2 || writes == sd_is_output(d->op, o));
                if (taken & SD_BIT(o) || !fits) continue;
                taken |= SD_BIT(d->operand_of[i] = o);
                d->guessed_by_order[i] = round > 0 && sd_first_output(d->op) > 1;
            }
        }
    }
}

/* The operand that a name such as "x_stride" speaks of, or -1. */
static int owner_of(const drafter *d, const char *name) {
    for (int i = 0; i < d->kernel->count; i++)
        if (d->operand_of[i] >= 0 && has_word(name, d->kernel->parameter[i].name))
            return d->operand_of[i];
    return sd_operand_count(d->op) == 1 ? 0 : -1;
}

/* NULL if there is no good guess. The caller frees it. */
static char *guess_expression(drafter *d, const sd_declared *parameter) {
    const char *name = parameter->name;
    const int owner = owner_of(d, name), out = sd_first_output(d->op);
    const char *tensor = d->op->operand[owner < 0 ? 0 : owner].name,
               *output = d->op->operand[owner < 0 ? out : owner].name;
    if (sd_param_named(d->op, name) >= 0) return sd_strdup(name);
    if (has_any(name, "axis") && sd_param_named(d->op, "dim") >= 0) return sd_strdup("dim");
    if (has_any(name, "epsilon") && sd_param_named(d->op, "eps") >= 0) return sd_strdup("eps");
    if (has_any(name, "stride pitch step") && owner >= 0) {
        if (!parameter->is_pointer && !has_any(name, "row")) return NULL;
        d->has_strides |= SD_BIT(owner);
        return sd_format(parameter->is_pointer ? "%s.stride" : "%s.stride[-2]", tensor);
    }
    if (parameter->is_pointer)
        return is_list(parameter) && !has_any(name, "stride") ? sd_format("%s.shape", tensor)
                                                              : NULL;
    if (has_any(name, "offset") && owner >= 0) {
        d->has_offset |= SD_BIT(owner);
        return sd_format("%s.offset", tensor);
    }
    if (has_any(name, "rank ndim")) return sd_format("%s.rank", tensor);
    if (has_any(name, "stride pitch step offset")) return NULL;
    if (has_any(name, "row token")) return sd_format("prod(%s.shape, 0, -1)", tensor);
    if (has_any(name, "col hidden width")) return sd_format("%s.shape[-1]", tensor);
    const bool is_flat = d->op->shape == sd_shape_all_alike && sd_param_named(d->op, "dim") < 0;
    return has_any(name, is_flat ? "numel total n count size length len" : "numel")
               ? sd_format("%s.numel", output)
               : NULL;
}

static bool is_template_type(const drafter *d, const sd_declared *parameter) {
    return d->kernel->template_list[0] && !scalar_type(parameter->type) &&
           has_word(d->kernel->template_list, parameter->type);
}

static void add_argument(drafter *d, int i, char *expression, sd_text *text) {
    const sd_declared *parameter = &d->kernel->parameter[i];
    const char *type = is_template_type(d, parameter) ? "value" : scalar_type(parameter->type),
               *doubt = NULL;
    const int operand = d->op ? d->operand_of[i] : -1;
    sd_text_add(text, "    ");
    if (operand >= 0) {
        sd_text_add(text, "\"%s %s\",", d->has_offset & SD_BIT(operand) ? "buffer" : "ptr",
                    d->op->operand[operand].name);
        doubt = d->guessed_by_order[i] ? "matched by its position: check it" : NULL;
    } else if (parameter->is_local) {
        sd_text_add(text, "\"shared TODO\",");
        doubt = "how many bytes?";
    } else if (!type && !parameter->is_pointer) {
        sd_text_add(text, "{\"struct\": [\"TODO\"]},");
        doubt = "list its fields in order, such as \"ptr x\", \"i32 x.rank\"";
    } else if (parameter->is_pointer && !(type && is_list(parameter))) {
        sd_text_add(text, "\"ptr TODO\",");
        doubt = "an operand, a \"scratch\" buffer, or null?";
    } else {
        sd_text_add(text, "\"%s%s %s\",", type, parameter->is_pointer ? "[]" : "",
                    expression ? expression : "TODO");
        doubt = expression ? NULL : "what does the host code pass?";
    }
    sd_text_add(text, " // %s%s %s%s%s\n", parameter->type, parameter->is_pointer ? " *" : "",
                parameter->name, doubt ? " - TODO: " : "", doubt ? doubt : "");
    free(expression);
}

static void add_dtypes(const drafter *d, sd_text *text) {
    const char *dtype = NULL, *index = NULL;
    for (int i = 0; i < d->kernel->count; i++) {
        const sd_declared *parameter = &d->kernel->parameter[i];
        const sd_typing typing = d->op && d->operand_of[i] >= 0
                                     ? d->op->operand[d->operand_of[i]].typing
                                     : SD_FIXED_TYPED;
        if (typing == SD_INDEX_TYPED) index = scalar_type(parameter->type);
        if (!dtype && (d->op ? typing == SD_CASE_TYPED : parameter->is_pointer))
            dtype = scalar_type(parameter->type);
    }
    sd_text_add(text, "  \"dtypes\": [\"%s\"],%s\n", dtype ? dtype : "f32",
                dtype ? "" : " // TODO: every dtype that it is used with");
    if (index && strcmp(index, "i64") != 0)
        sd_text_add(text, "  \"index_dtypes\": [\"%s\"],\n", index);
}

static void add_entry(const sd_signature *kernel, sd_text *text) {
    char *list = sd_strdup(kernel->template_list), *rest = NULL;
    int count = 0;
    sd_text_add(text, "  \"entry\": \"%s", kernel->name);
    for (const char *item = strtok_r(list, ",", &rest); item; item = strtok_r(NULL, ",", &rest))
        sd_text_add(text, "%s%s", count++ ? ", " : "<",
                    has_any(item, "typename class") ? "{ctype}" : "TODO");
    sd_text_add(text, "%s\",\n", count ? ">" : "");
    free(list);
}

char *sd_spec_draft(const sd_signature *kernel, const sd_op *op, const char *source_name,
                    bool needs_nvcc) {
    drafter d = {kernel, op};
    char *expressions[SD_MAX_ARGUMENTS] = {0};
    if (op) match_pointers(&d);
    for (int i = 0; i < kernel->count && op; i++)
        if (d.operand_of[i] < 0) expressions[i] = guess_expression(&d, &kernel->parameter[i]);

    sd_text text = {0};
    cJSON *name = cJSON_CreateString(source_name);
    char *quoted = cJSON_PrintUnformatted(name);
    sd_text_add(&text, "{\n  \"strideck\": 1,\n  \"op\": \"%s\",%s\n  \"source\": %s,\n",
                op ? op->name : "TODO",
                op ? ""
                   : " // TODO: one of `strideck list ops` (or run init again with --op), or an op "
                     "of your own",
                quoted);
    free(quoted);
    cJSON_Delete(name);
    if (needs_nvcc) sd_text_add(&text, "  \"compiler\": \"nvcc\", // it includes host headers\n");
    add_entry(kernel, &text);
    add_dtypes(&d, &text);
    sd_text_add(&text, "  // TODO: keep only what the host code really asserts. Anything else is "
                       "fair to test.\n  \"requires\": [");
    bool needs_rows = false;
    for (int i = 0; i < kernel->count; i++)
        needs_rows |= expressions[i] && strstr(expressions[i], "[-");
    if (needs_rows) sd_text_add(&text, "\"%s.rank == 2\", ", op->operand[0].name);
    for (int o = 0; op && o < sd_operand_count(op); o++)
        if (!(d.has_strides & SD_BIT(o)))
            sd_text_add(&text, "\"%s.contiguous\", ", op->operand[o].name);
    text.length -= text.chars[text.length - 1] == ' ' ? 2 : 0;
    sd_text_add(&text, "],\n  \"args\": [\n");
    for (int i = 0; i < kernel->count; i++) add_argument(&d, i, expressions[i], &text);
    sd_text_add(&text,
                "  ],\n  // TODO: the launch, as the host code makes it.\n  \"grid\": "
                "[\"cdiv(%s.numel, 256)\"],\n  \"block\": [256]\n}\n",
                op ? op->operand[sd_first_output(op)].name : "out");
    return sd_text_take(&text);
}
