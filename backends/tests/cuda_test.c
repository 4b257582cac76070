/* CUDA kernels are compiled here, and held to their specs; running them needs a GPU. */
#include "backends/compile/command.h"
#include "backends/devices/cuda/compile.h"
#include "backends/devices/helper_kernels.h"
#include "backends/targets/spec/spec.h"
#include "backends/tests/nvrtc.h"

#include <criterion/criterion.h>
#include <stdlib.h>

TestSuite(cuda, .init = skip_without_nvrtc);

/* In the n-th of its dtypes, going round. */
static sd_status compile(const sd_target *target, int n, sd_error *err) {
    const sd_spec *spec = (const sd_spec *)target;
    sd_dtype_set dtypes = target->contract.dtypes;
    for (n %= __builtin_popcount(dtypes); n > 0; n--) dtypes &= dtypes - 1;
    sd_call call = {target->contract.op, (sd_dtype)__builtin_ctz(dtypes)};
    for (int o = 0; o < sd_operand_count(call.op); o++)
        call.tensor[o].dtype =
            (sd_dtype)__builtin_ctz(sd_contract_operand_dtypes(&target->contract, o, call.dtype));
    sd_source source;
    sd_text result = {0};
    sd_spec_source(spec, &call, SD_CUDA_DIALECT, &source);
    sd_status status = sd_cuda_compile(&source, 90, &result, err);
    sd_spec_source_free(&source);
    for (int i = 0; i < spec->launch_count && status == SD_OK; i++) {
        static sd_kernel kernel;
        const char *name = result.chars;
        for (int skipped = 0; skipped <= 2 * spec->launch[i].entry; skipped++)
            name += strlen(name) + 1;
        sd_cuda_read_signature(name, &kernel);
        status = sd_spec_check_signature(spec, &spec->launch[i], &call, &kernel, true, err);
    }
    free(result.chars);
    return status;
}

static void compile_all(const char *origin, int count) {
    sd_targets targets = {0};
    sd_error err;
    cr_assert_eq(sd_targets_open(origin, &targets, &err), SD_OK, "%s", err.text);
    cr_assert_eq(targets.count, count);
    for (int i = 0; i < targets.count; i++)
        cr_expect_eq(compile(targets.item[i], i, &err), SD_OK, "%s: %s",
                     targets.item[i]->contract.op->name, err.text);
    sd_targets_free(&targets);
}

Test(cuda, every_builtin_kernel_compiles) {
    compile_all(SD_BUILTIN, 108);
}

Test(cuda, every_corpus_kernel_compiles) {
    compile_all("cases/corpus/cuda", 42);
}

/* Which mutants survive on a CPU, and so need a twin, is partly luck. */
Test(cuda, every_mutated_kernel_has_a_cuda_twin) {
    static const char script[] =
        "import sys; sys.path[0] = 'harness/bench'; from mutants import *\n"
        "for f in mutated_folders():\n"
        "    write(as_cuda(list(mutants_of(f))[-1]), Path(sys.argv[1], f.name))";
    char *folder = sd_scratch_folder();
    sd_error err;
    cr_assert_eq(sd_command_run((const char *[]){"python3", "-Bc", script, folder, NULL}, &err),
                 SD_OK, "%s", err.text);
    compile_all(folder, 16);
    sd_scratch_folder_remove(folder);
}

static sd_status only_compile(sd_device *device, const sd_source *source, sd_kernel *kernels,
                              sd_error *err) {
    (void)device;
    (void)kernels;
    sd_text result = {0};
    const sd_status status = sd_cuda_compile(source, 90, &result, err);
    free(result.chars);
    return status;
}

Test(cuda, every_helper_kernel_compiles) {
    static const sd_source sources[] = {
        {"pattern.cl", .entry_count = 2, .entry = {"fill", "check"}},
        {"window_copy.cl", .entry_count = 1, .entry = {"carry"}}};
    sd_device device = {&(sd_backend){.build = only_compile}};
    sd_error err;
    for (int i = 0; i < SD_COUNT(sources); i++)
        cr_expect_eq(sd_build_helper(&device, sources[i], NULL, &err), SD_OK, "%s", err.text);
}

Test(cuda, a_signature_is_read_through_templates_and_typedefs) {
    static const char text[] =
        "#include <stdint.h>\nstruct P { int n; double *p; };\n"
        "template <class T> __global__ void k(const T *__restrict__, int64_t, P, void *) {}";
    const sd_source source = {"k.cu", text, sizeof text - 1, .entry_count = 1,
                              .entry = {"k<float>"}};
    static const char *const want[] = {"a pointer to 4-byte floats", "a 8-byte integer",
                                       "a 16-byte struct", "a pointer"};
    static sd_kernel kernel;
    sd_text result = {0};
    sd_error err;
    cr_assert_eq(sd_cuda_compile(&source, 90, &result, &err), SD_OK, "%s", err.text);
    sd_cuda_read_signature(result.chars + strlen(result.chars) + 1, &kernel);
    cr_assert_eq(kernel.slot_count, SD_COUNT(want));
    for (int i = 0; i < SD_COUNT(want); i++) cr_expect_str_eq(kernel.slot[i].text, want[i]);
    free(result.chars);
}

Test(cuda, a_host_header_suggests_nvcc) {
    static const char text[] = "#include <vector>\n__global__ void k() {}";
    const sd_source source = {"k.cu", text, sizeof text - 1, .entry_count = 1, .entry = {"k"}};
    sd_text result = {0};
    sd_error err;
    cr_assert_eq(sd_cuda_compile(&source, 90, &result, &err), SD_BAD_INPUT);
    cr_expect(strstr(err.text, "k.cu(1)") && strstr(err.text, "\"compiler\": \"nvcc\""), "%s",
              err.text);
}
