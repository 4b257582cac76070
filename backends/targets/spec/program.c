/* Builds a spec's kernels or launcher, once for each variant of its calls. */
#include "backends/devices/cuda/compile.h"
#include "backends/targets/spec/call/call.h"
#include "ops/base/hash.h"

#include <stdlib.h>

/* Clears `*is_known` if a spread cannot be evaluated, which planning the call will report. */
static uint64_t hash_spreads(uint64_t hash, const sd_arg *arg, const sd_call *call,
                             bool *is_known) {
    const int count = sd_arg_count(arg, call);
    *is_known &= count >= 0;
    if (arg->is_spread) hash = sd_hash(hash, (uint64_t)count);
    for (int i = 0; i < arg->field_count; i++)
        hash = hash_spreads(hash, &arg->field[i], call, is_known);
    return hash;
}

uint64_t sd_spec_variant(const sd_spec *spec, const sd_call *call) {
    uint64_t variant = call->dtype;
    bool is_known = true;
    for (int o = sd_operand_count(call->op) - 1; o >= 0; o--)
        variant = sd_hash(variant, call->tensor[o].dtype);
    for (int i = 0; i < spec->launch_count && spec->has_spreads; i++) {
        if (!sd_launch_is_wanted(&spec->launch[i], call)) continue;
        variant =
            hash_spreads(sd_hash(variant, (uint64_t)i), &spec->launch[i].args, call, &is_known);
        is_known &= sd_arg_size(&spec->launch[i].args, call) <= 2 * SD_LARGEST_STRUCT;
    }
    return is_known ? variant | 1 : 0;
}

static sd_status check_signatures(const sd_spec *spec, const sd_call *call,
                                  const sd_kernel *kernels, bool for_cuda, sd_error *err) {
    for (int i = 0; i < spec->launch_count; i++)
        SD_TRY(sd_spec_check_signature(spec, &spec->launch[i], call,
                                       &kernels[spec->launch[i].entry], for_cuda, err));
    return SD_OK;
}

static sd_status build_call(const sd_spec *spec, const sd_device *device, const sd_call *call,
                            bool wraps, sd_program *program, sd_error *err) {
    program->owns_kernels = true;
    program->kernels = sd_alloc(1, sizeof(sd_kernel));
    SD_TRY(
        sd_call_build(spec, call, device->info.architecture, wraps, true, program->kernels, err));
    return check_signatures(spec, call, program->kernels, false, err);
}

static sd_status build_kernels(sd_spec *spec, sd_device *device, const sd_call *call,
                               bool unoptimised, const char *standard, sd_program *program,
                               sd_error *err) {
    const bool for_cuda = strcmp(device->backend->language, "cuda") == 0;
    sd_source source;
    sd_spec_source(spec, call, for_cuda ? SD_CUDA_DIALECT : SD_OPENCL_DIALECT, &source);
    if (standard) source.option[source.option_count++] = sd_strdup(standard);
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
    SD_TRY(status);
    return check_signatures(spec, call, program->kernels, for_cuda, err);
}

const char *sd_spec_standard_for(const sd_spec *spec, const sd_plan *plan, int standard) {
    if (spec->language != SD_OPENCL || spec->option_count == SD_MAX_OPTIONS ||
        !sd_plan_has_uneven_groups(plan))
        return NULL;
    for (int i = 0; i < spec->option_count; i++)
        if (strstr(spec->option[i], "-cl-std=")) return NULL;
    return standard == 20 ? "-cl-std=CL2.0" : "-cl-std=CL3.0";
}

static sd_status check_device(const sd_spec *spec, const sd_device_info *device,
                              const sd_call *call, const sd_plan *plan, sd_error *err) {
    for (int o = sd_operand_count(call->op) - 1; o >= 0; o--)
        if (call->tensor[o].dtype == SD_F64 && !device->has_f64)
            return sd_fail(err, SD_SKIP, "the device has no f64");
    if (spec->target.is_builtin && call->op->builtin.uses_atomics &&
        sd_itemsize(call->dtype) == 8 && device->lacks_64_bit_atomics)
        return sd_fail(err, SD_SKIP, "the device has no 64-bit atomics");
    if (spec->language == SD_OPENCL && !device->uneven_groups_standard &&
        sd_plan_has_uneven_groups(plan))
        return sd_fail(err, SD_SKIP,
                       "\"local\" does not divide \"global\", and the device has no non-uniform "
                       "work-groups");
    return SD_OK;
}

sd_status sd_spec_prepare(sd_target *target, sd_device *device, const sd_call *call,
                          bool unoptimised, sd_plan *plan, sd_answer *answer, sd_error *err) {
    (void)answer;
    sd_spec *spec = (sd_spec *)target;
    const sd_status fit = check_device(spec, &device->info, call, plan, err);
    uint64_t variant = sd_spec_variant(spec, call);
    if (fit != SD_OK || !variant) return fit;
    const char *standard = sd_spec_standard_for(spec, plan, device->info.uneven_groups_standard);
    unoptimised &= device->info.is_cpu;
    variant = sd_hash(variant, 2U * (standard != NULL) + unoptimised);
    sd_program *program = spec->programs;
    while (program && program->variant != variant) program = program->next;
    if (!program) {
        program = sd_alloc(1, sizeof *program);
        program->variant = variant;
        const sd_status status =
            spec->is_call ? build_call(spec, device, call, unoptimised, program, err)
                          : build_kernels(spec, device, call, unoptimised, standard, program, err);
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

static sd_status compile_cuda_kernels(const sd_spec *spec, int architecture, const sd_call *call,
                                      sd_kernel *kernels, sd_error *err) {
    for (int i = 0; i < spec->entry_count; i++) kernels[i].slot_count = -1;
    if (sd_source_is_compiled(spec->source_path)) return SD_OK;
    sd_source source;
    sd_text result = {0};
    sd_spec_source(spec, call, SD_CUDA_DIALECT, &source);
    const sd_status status = sd_cuda_compile(&source, architecture, &result, err);
    sd_spec_source_free(&source);
    const char *name = result.chars;
    for (int i = 0; i < spec->entry_count && status == SD_OK; i++) {
        name += strlen(name) + 1;
        sd_cuda_read_signature(name, &kernels[i]);
        name += strlen(name) + 1;
    }
    free(result.chars);
    return status;
}

sd_status sd_spec_compile_part(const sd_spec *spec, const sd_device_info *device,
                               const sd_call *call, bool unoptimised, int part, sd_error *err) {
    sd_linkable *linkable = sd_alloc(1, sizeof *linkable);
    sd_status status =
        sd_call_linkable(spec, call, device->architecture, unoptimised, linkable, err);
    if (status == SD_OK) status = sd_unit_compile(&linkable->unit[part], err);
    sd_linkable_free(linkable);
    free(linkable);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "%s", spec->path);
}

sd_status sd_spec_check_build(const sd_spec *spec, const sd_device_info *device,
                              const sd_call *call, bool unoptimised, sd_error *err) {
    sd_kernel *kernels = sd_alloc((size_t)spec->entry_count, sizeof *kernels);
    sd_status status =
        spec->is_call
            ? sd_call_build(spec, call, device->architecture, unoptimised, false, kernels, err)
            : compile_cuda_kernels(spec, device->architecture, call, kernels, err);
    if (status == SD_OK) status = check_signatures(spec, call, kernels, !spec->is_call, err);
    free(kernels);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "%s", spec->path);
}

void sd_programs_free(sd_program *programs) {
    while (programs) {
        sd_program *next = programs->next;
        if (programs->owns_kernels) free(programs->kernels);
        free(programs);
        programs = next;
    }
}
