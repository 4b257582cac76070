/* Machines unlike the ones that strideck is measured on: a mock of CUDA's driver, NVRTC from a
 * wheel, and Rusticl. */
#include "backends/devices/host_memory.h"
#include "backends/tests/nvrtc.h"
#include "harness/tests/mock_gpu.h"

#include <stdlib.h>

TestSuite(other_gpus, .init = enter_test_folder, .fini = leave_test_folder);

/* Builds the driver, and p.so: two right fills on it, which end with `then`. */
static void build_mock(const char *then) {
    write_file("p.c",
               "#include <strideck_plugin.h>\nextern int mock_sticky_error;\n"
               "static int32_t run(const strideck_call *call) {\n"
               "    const strideck_tensor *out = call->tensor[0];\n"
               "    for (int64_t i = 0; i < out->numel; i++)\n"
               "        ((float *)out->buffer)[strideck_place(out, i)] = call->param[0];\n"
               "    %s;\n    return STRIDECK_OK;\n}\n"
               "#define FILL(name) {sizeof *all, STRIDECK_CUDA, "
               "\"{\\\"op\\\": \\\"fill\\\", \\\"name\\\": \\\"\" #name \"\\\"}\", run}\n"
               "static strideck_target all[2] = {FILL(a), FILL(b)};\n"
               "static strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 2, all};\n"
               "const strideck_plugin *strideck_plugin_v1(void) { return &plugin; }\n",
               then);
    build_on_mock_gpu(false);
}

Test(other_gpus, a_gpu_for_one_process_at_a_time_gets_one_worker) {
    build_mock("");
    const char *run = "MOCK_EXCLUSIVE=lock " MOCKED "run p.so --scale small --cases 2000";
    const outcome result = shell("%s", run);
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 4000);
    const outcome taken = shell("flock lock env %s", run);
    expect_status(taken, 3);
    expect_output(taken, "admits one process at a time");
}

Test(other_gpus, an_ecc_error_is_the_machine_s_and_no_finding) {
    build_mock("if (out->numel > 100) mock_sticky_error = 214");
    const outcome result = shell(MOCKED "run p.so --scale small");
    expect_status(result, 3);
    expect_output(result, "the GPU's hardware failed, not the kernel");
    cr_expect_eq(cJSON_GetArraySize(json_at(result.report, "findings")), 0);
}

Test(other_gpus, the_watchdog_makes_a_long_case_a_skip_and_a_small_one_a_hang) {
    build_mock("if (out->numel > 60000) mock_sticky_error = 702");
    outcome result = shell(MOCKED "run p.so --scale long --cases 20");
    expect_status(result, 0);
    expect_output(result, "longer than the watchdog");
    build_mock("if (out->numel == 0) mock_sticky_error = 702");
    result = shell(MOCKED "run p.so --scale small --cases 200");
    cr_expect_str_eq(text_at(result.report, "findings.0.symptom"), "hang", "%s", result.output);
}

Test(other_gpus, an_integrated_gpu_may_use_what_the_host_has_free) {
    build_mock("");
    const char *run = MOCKED "run p.so --scale wide --cases 2";
    expect_output(shell("%s", run), "more than the device has free");
    if (sd_host_memory("").spare < INT64_C(12) << 30)
        cr_skip_test("the host has under 12 GiB free");
    const outcome result = shell("MOCK_INTEGRATED=1 %s", run);
    cr_expect_gt(int_at(result.report, "summary.passed"), 0, "%s", result.output);
}

Test(other_gpus, without_the_sanitizer_api_a_gpu_is_not_watched_and_the_run_says_so) {
    build_mock("");
    const outcome unwatched = shell(MOCKED "run p.so --scale small --cases 20");
    expect_status(unwatched, 0);
    expect_output(unwatched, "cuda:0: no case");
    expect_output(unwatched, "not watched: stray reads, races and source lines on cuda:0, since");
    expect_output(shell(MOCKED "doctor"), "missing tracer");
    const outcome result = shell(MOCKED "run p.so --trace all");
    expect_status(result, 3);
    expect_output(result, "accesses on cuda:0 cannot be watched");
}

Test(other_gpus, a_gpu_that_nvrtc_does_not_know_gets_advice) {
    skip_without_nvrtc();
    build_mock("");
    const outcome result = shell("MOCK_MAJOR=2 " MOCKED "run --op neg --backend cuda");
    expect_status(result, 3);
    expect_output(result, "this GPU is sm_20");
    expect_output(result, "install an older CUDA Toolkit");
    expect_output(shell("MOCK_MAJOR=99 " MOCKED "doctor"), "install a newer CUDA Toolkit");
}

Test(other_gpus, gencode_flags_and_wgmma_compile) {
    static const char *const compilers[] = {"nvrtc", "nvcc"};
    skip_without_nvrtc();
    build_mock("");
    write_file("k.cu",
               "__global__ void k(float *out) { asm volatile(\"wgmma.fence.sync.aligned;\"); }");
    for (int i = 0; i < SD_COUNT(compilers); i++) {
        write_file("k.json",
                   "{\"strideck\": 1, \"op\": \"fill\", \"source\": \"k.cu\", \"entry\": \"k\", "
                   "\"args\": \"ptr out\", \"grid\": 1, \"block\": 1, \"compiler\": \"%s\", "
                   "\"options\": [\"-gencode\", \"arch=compute_80,code=sm_80\", "
                   "\"-gencode=arch=compute_90,code=sm_90\"]}",
                   compilers[i]);
        expect_status(shell("STRIDECK_CACHE=cache " MOCKED "run k.json --dry-run"), 0);
    }
}

#define WHEELS "\"$(\"$STRIDECK_TEST_TORCH\" -c 'import nvidia; print(nvidia.__path__[0])')\""

Test(other_gpus, nvrtc_is_found_in_cuda_home_first_and_in_torch_s_wheels_last) {
    if (!getenv("STRIDECK_TEST_TORCH") || shell("ls " WHEELS "/cu13/lib/libnvrtc.so.13").status)
        cr_skip_test("STRIDECK_TEST_TORCH names no Python with NVIDIA's wheels");
    const char *line = "grep 'found   nvrtc.*/nvidia/cu13/lib/'";
    expect_status(shell("CUDA_HOME=" WHEELS "/cu13 \"$STRIDECK\" doctor | %s", line), 0);
    if (shell("unshare -rm mount -t tmpfs none /usr/local/cuda").status != 0)
        cr_skip_test("the Toolkit cannot be hidden: unshare -rm is refused");
    expect_status(shell("STRIDECK_PYTHON=\"$STRIDECK_TEST_TORCH\" unshare -rm sh -c "
                        "'mount -t tmpfs none /usr/local/cuda; \"$STRIDECK\" doctor' | %s",
                        line),
                  0);
}

#define RUSTICL                                                                                    \
    "OCL_ICD_VENDORS=libRusticlOpenCL.so.1 RUSTICL_ENABLE=llvmpipe LP_CL=1 \"$STRIDECK\" "

Test(other_gpus, a_device_without_wide_atomics_or_subnormals_runs_the_rest_cleanly) {
    if (!strstr(shell(RUSTICL "doctor").output, "llvmpipe"))
        cr_skip_test("Rusticl is missing: install mesa-opencl-icd");
    outcome result =
        shell(RUSTICL "run --op gather,scatter_add --dtype i64,i32 --scale small --cases 60");
    expect_status(result, 0);
    expect_output(result, "skipped: the device has no 64-bit atomics");
    result = shell(RUSTICL "run --op exp,softmax --dtype f32 --scale small --cases 1500");
    expect_status(result, 0);
    cr_expect(cJSON_IsTrue(json_at(result.report, "run.devices.0.ftz")));
}

/* The mock runs no kernel, so the sweep finds the output unwritten. */
Test(other_gpus, a_repro_builds_of_a_source_that_is_only_device_code) {
    skip_without_nvrtc();
    if (!strstr(strideck("doctor").output, "found   nvcc")) cr_skip_test("nvcc is missing");
    build_mock("");
    write_file("old.cuh", "#if __CUDA_ARCH__ < 600\n"
                          "__device__ double atomicAdd(double *, double) { return 0; }\n#endif\n");
    write_file("k.cu", "#include \"old.cuh\"\n"
                       "template <class T> __global__ void k(T *out) { *out = 0; }\n");
    write_file("k.json", "{\"strideck\": 1, \"op\": \"fill\", \"source\": \"k.cu\", \"entry\": "
                         "\"k<{ctype}>\", \"args\": \"ptr out\", \"grid\": 1, \"block\": 1}");
    expect_status(
        shell("STRIDECK_CACHE=cache " MOCKED "run k.json --scale small --cases 5 --json r.json"),
        1);
    const outcome built =
        shell("\"$STRIDECK\" repro r.json '' -o r | "
              "sed 's/=native/=sm_90/g; s/ && .\\/repro//' | PATH=$PATH:/usr/local/cuda/bin sh && "
              "test -s r/kernel.fatbin && test -x r/repro && grep repro_0_kernel r/kernel.ptx");
    expect_status(built, 0);
    expect_output(built, "= _Z1kIfEvPT_;");
    cr_expect(!strstr(built.output, "warning"), "%s", built.output);
}
