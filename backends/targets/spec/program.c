/* Builds a spec's kernels, once for each set of dtypes, and holds its arguments to their
 * signatures. */
#include "backends/targets/spec/spec.h"
#include "ops/base/hash.h"

#include <stdlib.h>

struct sd_program {
    sd_program *next;
    uint64_t dtypes; /* a hash of those of the calls that it was checked for */
    uint64_t recipe; /* of the build, which other dtypes may share */
    bool owns_kernels;
    sd_kernel *kernels;
};

static const char *dtype_word(sd_dtype dtype, const char *attribute, bool for_cuda) {
    const sd_dtype_info *info = &sd_dtypes[dtype];
    if (strcmp(attribute, "dtype") == 0) return info->name;
    return strcmp(attribute, "ctype") != 0 ? NULL : for_cuda ? info->cuda_type : info->opencl_type;
}

static sd_status expand_name(char *name, const sd_call *call, bool for_cuda, sd_text *text,
                             sd_error *err) {
    static const char *const attributes[] = {"dtype", "ctype"};
    char *dot = strchr(name, '.');
    sd_dtype dtype = call->dtype;
    if (dot) {
        *dot = '\0';
        const int operand = sd_operand_named(call->op, name);
        if (operand < 0)
            return sd_fail(err, SD_BAD_INPUT, "%s has no operand \"%s\"", call->op->name, name);
        dtype = call->tensor[operand].dtype;
    }
    const char *attribute = dot ? dot + 1 : name, *word = dtype_word(dtype, attribute, for_cuda);
    if (!word)
        return sd_fail_unknown(err, "placeholder", attribute, attributes, SD_COUNT(attributes));
    sd_text_add(text, "%s", word);
    return SD_OK;
}

sd_status sd_spec_expand(const char *text, const sd_call *call, bool for_cuda, char **result,
                         sd_error *err) {
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.0123456789";
    sd_text expanded = {0};
    sd_status status = SD_OK;
    for (const char *at = text; *at && status == SD_OK; at++) {
        const size_t length =
            *at == '{' && !strchr("0123456789", at[1]) ? strspn(at + 1, letters) : 0;
        if (length == 0 || at[1 + length] != '}') {
            sd_text_add_bytes(&expanded, at, 1);
            continue;
        }
        char *name = sd_format("%.*s", (int)length, at + 1);
        status = expand_name(name, call, for_cuda, &expanded, err);
        free(name);
        at += 1 + length;
    }
    *result = sd_text_take(&expanded);
    return status;
}

void sd_spec_source(const sd_spec *spec, const sd_call *call, bool for_cuda, sd_source *source) {
    sd_error unused; /* the templates were checked when the spec was read */
    *source = (sd_source){spec->source_path,        spec->source_text, spec->source_length,
                          !spec->target.is_builtin, spec->use_nvcc,    false,
                          spec->option_count,       spec->entry_count};
    for (int i = 0; i < spec->option_count; i++)
        sd_spec_expand(spec->option[i], call, for_cuda, (char **)&source->option[i], &unused);
    for (int i = 0; i < spec->entry_count; i++)
        sd_spec_expand(spec->entry[i], call, for_cuda, (char **)&source->entry[i], &unused);
}

void sd_spec_source_free(sd_source *source) {
    for (int i = 0; i < source->option_count; i++) free((char *)source->option[i]);
    for (int i = 0; i < source->entry_count; i++) free((char *)source->entry[i]);
}

/* Kernels may rightly view data as bytes, vectors or integers of another width. Floats of another
 * width, and shapes or indices of another width, are a slip in the spec. */
static bool pointee_fits(const sd_arg *arg, const sd_call *call, const sd_slot *slot) {
    if (slot->size <= 1 || arg->form == SD_FORM_SCRATCH || arg->form == SD_FORM_NULL) return true;
    if (arg->form == SD_FORM_LIST)
        return slot->pointee == SD_SLOT_INTEGER && slot->size == arg->type->size;
    const sd_operand *operand = &call->op->operand[arg->which];
    const bool same_size = slot->size == sd_itemsize(call->tensor[arg->which].dtype);
    if (operand->typing == SD_INDEX_TYPED || operand->typing == SD_FIXED_TYPED)
        return same_size &&
               (slot->pointee == SD_SLOT_FLOAT) == sd_is_float(call->tensor[arg->which].dtype);
    return same_size || slot->pointee != SD_SLOT_FLOAT;
}

static bool fits(const sd_arg *arg, const sd_call *call, const sd_slot *slot) {
    const bool same_size = slot->size == 0 || slot->size == sd_arg_size(arg, call->dtype);
    if (slot->kind == SD_SLOT_UNKNOWN) return same_size;
    if (arg->form == SD_FORM_SHARED || slot->kind == SD_SLOT_LOCAL)
        return arg->form == SD_FORM_SHARED && slot->kind == SD_SLOT_LOCAL;
    if (arg->form <= SD_FORM_NULL || arg->form == SD_FORM_LIST)
        return slot->kind == SD_SLOT_POINTER && pointee_fits(arg, call, slot);
    if (slot->kind == SD_SLOT_POINTER || !same_size) return false;
    if (slot->kind == SD_SLOT_STRUCT) return true;
    if (arg->form == SD_FORM_VALUE && call->dtype > SD_F32 && sd_is_float(call->dtype)) return true;
    const bool is_float = arg->form == SD_FORM_VALUE
                              ? sd_is_float(call->dtype)
                              : arg->form == SD_FORM_REAL || (arg->type && arg->type->is_float);
    return arg->form != SD_FORM_STRUCT && is_float == (slot->kind == SD_SLOT_FLOAT);
}

static sd_status refuse(const sd_arg *arg, const sd_call *call, const sd_slot *slot,
                        sd_error *err) {
    sd_error_set(err, "\"%s\" does not match the kernel's parameter, which is %s", arg->text,
                 slot->text);
    if (arg->form == SD_FORM_STRUCT)
        sd_error_set(err, "%s; these fields make %d bytes", err->text,
                     sd_arg_size(arg, call->dtype));
    if (arg->form > SD_FORM_BUFFER || slot->kind != SD_SLOT_POINTER) return SD_BAD_INPUT;
    const sd_operand *operand = &call->op->operand[arg->which];
    const char *key = operand->typing == SD_INDEX_TYPED  ? "index_dtypes"
                      : operand->typing == SD_CASE_TYPED ? "dtypes"
                                                         : "operand_dtypes";
    return sd_fail(err, SD_BAD_INPUT, "%s; %s is %s here (see \"%s\")", err->text, operand->name,
                   sd_dtypes[call->tensor[arg->which].dtype].name, key);
}

sd_status sd_spec_check_signature(const sd_spec *spec, const sd_spec_launch *launch,
                                  const sd_call *call, const sd_kernel *kernel, bool for_cuda,
                                  sd_error *err) {
    const sd_arg *args = launch->args.field;
    int given = 0;
    if (kernel->slot_count < 0) return SD_OK;
    for (int i = 0; i < launch->args.field_count; i++)
        given += !for_cuda || args[i].form != SD_FORM_SHARED;
    if (given != kernel->slot_count)
        return sd_fail(err, SD_BAD_INPUT, "%sargs: the spec passes %d arguments, and %s takes %d",
                       launch->place, given, spec->entry[launch->entry], kernel->slot_count);
    for (int i = 0, at = 0; i < launch->args.field_count; i++) {
        if (for_cuda && args[i].form == SD_FORM_SHARED) continue;
        const sd_slot *slot = &kernel->slot[at++];
        if (!fits(&args[i], call, slot)) {
            refuse(&args[i], call, slot, err);
            return sd_fail_at(err, SD_BAD_INPUT, "%sargs[%d]", launch->place, i);
        }
    }
    return SD_OK;
}

static sd_status build(sd_spec *spec, sd_device *device, const sd_call *call, bool unoptimised,
                       sd_program *program, sd_error *err) {
    const bool for_cuda = strcmp(device->backend->language, "cuda") == 0;
    sd_source source;
    sd_spec_source(spec, call, for_cuda, &source);
    program->recipe = source.unoptimised = unoptimised;
    for (int i = 0; i < source.option_count; i++)
        program->recipe = sd_hash_text(program->recipe, source.option[i]);
    for (int i = 0; i < source.entry_count; i++)
        program->recipe = sd_hash_text(program->recipe, source.entry[i]);
    for (const sd_program *built = spec->programs; built; built = built->next)
        if (built->recipe == program->recipe) program->kernels = built->kernels;
    sd_status status = SD_OK;
    if ((program->owns_kernels = !program->kernels)) {
        program->kernels = sd_alloc((size_t)source.entry_count, sizeof(sd_kernel));
        status = device->backend->build(device, &source, program->kernels, err);
    }
    sd_spec_source_free(&source);
    for (int i = 0; i < spec->launch_count && status == SD_OK; i++)
        status = sd_spec_check_signature(spec, &spec->launch[i], call,
                                         &program->kernels[spec->launch[i].entry], for_cuda, err);
    return status;
}

sd_status sd_spec_prepare(sd_target *target, sd_device *device, const sd_call *call,
                          bool unoptimised, sd_plan *plan, sd_answer *answer, sd_error *err) {
    (void)answer;
    sd_spec *spec = (sd_spec *)target;
    unoptimised &= device->info.is_cpu;
    uint64_t dtypes = 2 * call->dtype + unoptimised;
    for (int o = sd_operand_count(call->op) - 1; o >= 0; o--) {
        dtypes = sd_hash(dtypes, call->tensor[o].dtype);
        if (call->tensor[o].dtype == SD_F64 && !device->info.has_f64)
            return sd_fail(err, SD_SKIP, "the device has no f64");
    }
    sd_program *program = spec->programs;
    while (program && program->dtypes != dtypes) program = program->next;
    if (!program) {
        program = sd_alloc(1, sizeof *program);
        program->dtypes = dtypes;
        const sd_status status = build(spec, device, call, unoptimised, program, err);
        if (status != SD_OK) {
            sd_programs_free(program);
            return sd_fail_at(err, status, "%s", spec->path);
        }
        program->next = spec->programs;
        spec->programs = program;
    }
    plan->program = program;
    return SD_OK;
}

const sd_kernel *sd_program_kernel(const sd_program *program, int entry) {
    return &program->kernels[entry];
}

void sd_programs_free(sd_program *programs) {
    while (programs) {
        sd_program *next = programs->next;
        if (programs->owns_kernels) free(programs->kernels);
        free(programs);
        programs = next;
    }
}
