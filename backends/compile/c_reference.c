/* The user's function takes operands, sizes and parameters by name, in any order. A generated
 * caller declares each name with its type, so the compiler checks the rest. */
#include "backends/compile/c_reference.h"

#include "backends/compile/command.h"
#include "backends/compile/record_views.h"
#include "backends/compile/signature.h"
#include "ops/base/file.h"

#include <dlfcn.h>
#include <stdlib.h>

typedef void entry_point(void *const *arrays, const int64_t *sizes, const double *params);

typedef struct loaded_reference {
    entry_point *entry;
    unsigned views[SD_MAX_OPERANDS]; /* of each operand of records, the set that it takes */
} loaded_reference;

/* Among the arrays, the views follow the operands. */
static int place_of_view(int operand, int view) {
    return SD_MAX_OPERANDS + operand * SD_VIEW_COUNT + view;
}

bool sd_has_c_reference(const sd_op *op) {
    const char *name = sd_own_op_reference_name(op);
    return name && sd_path_ends_with(name, ".c");
}

/* "x" is the packed records, unless it is declared as numbers, and "x_d" is the field d of each. */
static bool add_view(const sd_op *op, const sd_declared *parameter, unsigned *views, sd_text *text) {
    const int named = sd_operand_named(op, parameter->name);
    for (int o = 0; o < sd_operand_count(op); o++) {
        const sd_record *record = op->operand[o].record;
        if (record && o == named && strcmp(parameter->type, "int64_t") != 0 &&
            strcmp(parameter->type, "double") != 0) {
            views[o] |= SD_BIT(SD_PACKED_VIEW);
            sd_text_add(text, "arrays[%d]", place_of_view(o, SD_PACKED_VIEW));
            return true;
        }
        for (int f = 0; record && named < 0 && f < record->field_count; f++) {
            char *name = sd_format("%s_%s", op->operand[o].name, record->field[f].name);
            const bool is_it = strcmp(name, parameter->name) == 0;
            free(name);
            if (!is_it) continue;
            views[o] |= SD_BIT(f);
            sd_text_add(text, "(%s *)arrays[%d]",
                        sd_is_float(record->field[f].dtype) ? "double" : "int64_t", place_of_view(o, f));
            return true;
        }
    }
    return false;
}

static sd_status add_argument(const sd_op *op, const sd_call *call, const char *name, sd_text *text,
                              sd_error *err) {
    const char *known[SD_MAX_OPERANDS + SD_MAX_SIZES + SD_MAX_PARAMS];
    int count = 0;
    for (int o = 0; o < sd_operand_count(op); o++) {
        if (strcmp(name, known[count++] = op->operand[o].name) != 0) continue;
        sd_text_add(text, "(%s *)arrays[%d]",
                    !call || sd_is_float(call->tensor[o].dtype) ? "double" : "int64_t", o);
        return SD_OK;
    }
    for (int s = 0; s < SD_MAX_SIZES && op->size_name[s]; s++) {
        if (strcmp(name, known[count++] = op->size_name[s]) != 0) continue;
        sd_text_add(text, "sizes[%d]", s);
        return SD_OK;
    }
    for (int p = 0; p < sd_param_count(op); p++) {
        if (strcmp(name, known[count++] = op->param[p].name) != 0) continue;
        sd_text_add(text, "params[%d]", p);
        return SD_OK;
    }
    return sd_fail_unknown(err, "operand, size or parameter", name, known, count);
}

/* "reference((double *)arrays[0], sizes[1])". `call` may be NULL. */
static sd_status write_call(const sd_op *op, const sd_call *call, const char *path, unsigned *views, sd_text *text,
                            sd_error *err) {
    char *source;
    int count;
    SD_TRY(sd_file_read_source(path, 1 << 24, &source, err));
    sd_signature *functions;
    sd_status status = sd_signatures_read(source, &functions, &count, err);
    const sd_signature *found = NULL;
    for (const sd_signature *function = functions; function < functions + count; function++)
        if (!strcmp(function->name, "reference") || (!found && !strcmp(function->name, op->name)))
            found = function;
    if (found)
        sd_text_add(text, "%s(", found->name);
    else if (status == SD_OK)
        status = sd_fail(err, SD_BAD_INPUT,
                         "it must define a function named reference, such as\n"
                         "    void reference(const double *x, double *out, int64_t n)\n"
                         "whose parameters have the names of the op's operands, sizes and params");
    for (int i = 0; found && i < found->count && status == SD_OK; i++) {
        sd_text_add(text, "%s", i ? ", " : "");
        if (!add_view(op, &found->parameter[i], views, text)) status = add_argument(op, call, found->parameter[i].name, text, err);
    }
    sd_text_add(text, ")");
    sd_signatures_free(functions, count);
    free(source);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "%s", path);
}

sd_status sd_c_reference_check(const sd_op *op, const char *owner, sd_error *err) {
    if (!sd_own_op_reference_name(op)) return SD_OK;
    if (!sd_has_c_reference(op))
        return sd_fail(err, SD_BAD_INPUT, "op: reference: expected a .c file");
    char *path = sd_path_beside(owner, sd_own_op_reference_name(op));
    sd_text text = {0};
    const sd_status status = write_call(op, NULL, path, (unsigned[SD_MAX_OPERANDS]){0}, &text, err);
    free(text.chars);
    free(path);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "op: reference");
}

void sd_c_reference_call(void *loaded, const sd_eval *eval) {
    const sd_call *call = eval->call;
    const loaded_reference *reference = loaded;
    const int count = sd_operand_count(call->op);
    void *arrays[SD_MAX_OPERANDS * (1 + SD_VIEW_COUNT)] = {0};
    for (int o = 0; o < count; o++) {
        void **views = &arrays[place_of_view(o, 0)];
        arrays[o] = call->tensor[o].absent ? NULL : eval->value[o];
        if (reference->views[o] && !call->tensor[o].absent)
            sd_record_views_open(call->op->operand[o].record, reference->views[o], eval->value[o],
                                 call->tensor[o].numel, views);
    }
    reference->entry(arrays, &call->problem.extent[SD_SIZE0], call->problem.param);
    for (int o = 0; o < count; o++)
        if (reference->views[o] && !call->tensor[o].absent)
            sd_record_views_close(call->op->operand[o].record, reference->views[o],
                                  sd_is_output(call->op, o) ? eval->value[o] : NULL,
                                  call->tensor[o].numel, &arrays[place_of_view(o, 0)]);
}

static sd_status compile(const char *folder, const char *path, const sd_text *caller, void **entry,
                         sd_error *err) {
    char *unit = sd_format("%s/caller.c", folder), *library = sd_format("%s/reference.so", folder);
    const char *const words[] = {"cc",
                                 "-O2",
                                 "-fPIC",
                                 "-shared",
                                 "-Wl,-z,defs,-Bsymbolic",
                                 "-Werror=incompatible-pointer-types",
                                 "-Werror=int-conversion",
                                 "-Werror=implicit-function-declaration",
                                 "-include",
                                 "stdint.h",
                                 "-include",
                                 "math.h",
                                 "-include",
                                 path,
                                 unit,
                                 "-o",
                                 library,
                                 "-lm",
                                 NULL};
    sd_status status = sd_file_write(unit, caller->chars, caller->length, err);
    if (status == SD_OK && (status = sd_command_run(words, err)) == SD_BAD_INPUT)
        sd_error_set(
            err, "%s does not compile (float operands are double *, and all others int64_t *):\n%s",
            path, err->text);
    void *loaded = status == SD_OK ? dlopen(library, RTLD_NOW) : NULL;
    if (loaded) *entry = dlsym(loaded, "strideck_call_reference");
    if (status == SD_OK && !*entry)
        status = sd_fail(err, SD_UNAVAILABLE, "%s: %s", path, dlerror());
    free(library);
    free(unit);
    return status;
}

sd_status sd_c_reference_load(const sd_call *call, const char *owner, void **loaded,
                              sd_error *err) {
    const sd_op *op = call->op;

    char *path = sd_path_beside(owner, sd_own_op_reference_name(op)), *folder = sd_scratch_folder();
    sd_text caller = {0};
    loaded_reference reference = {0};
    void *entry = NULL;
    sd_text_add(&caller, "void strideck_call_reference(void *const *arrays, const int64_t *sizes, "
                         "const double *params) {\n    ");
    sd_status status = write_call(op, call, path, reference.views, &caller, err);
    sd_text_add(&caller, ";\n}\n");
    if (status == SD_OK && !folder)
        status = sd_fail(err, SD_UNAVAILABLE, "a C reference needs a temporary folder: set TMPDIR");
    if (status == SD_OK) status = compile(folder, path, &caller, &entry, err);
    memcpy(&reference.entry, &entry, sizeof entry);
    if (status == SD_OK) *loaded = memcpy(sd_alloc(1, sizeof reference), &reference, sizeof reference);

    sd_scratch_folder_remove(folder);
    free(caller.chars);
    free(path);
    return status;
}
