#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(dry_run, .init = enter_test_folder, .fini = leave_test_folder);

static void need_nvcc(void) {
    const bool found = strstr(strideck("doctor").output, "found   nvcc");
    cr_assert(found || !getenv("CI"), "nvcc is missing");
    if (!found) cr_skip_test("nvcc is missing");
}

#define ROWS                                                                                       \
    "\"op\": \"neg\", \"requires\": [\"x.rank <= 2\", \"x.contiguous\", \"out.contiguous\"], "

Test(dry_run, it_shows_calls_and_counts_and_launches_nothing) {
    write_kernel(ROWS "\"dtypes\": [\"f32\", \"i32\"], \"options\": \"-DT={ctype}\", \"entry\": \"k\", "
                      "\"args\": [\"ptr out\", \"i32... pad(reverse(x.shape), 2, 1)\", {\"struct\": "
                      "[\"f32 0.5\", \"i16[2] -3\"]}, \"i64[] 4, 5\"], \"grid\": 7, \"block\": 2",
                 "typedef struct { float a; short b[2]; } P;\n"
                 "kernel void k(global T *out, int a, int b, P p, global long *l) { out[-99999999] = 1; }");
    const outcome result = strideck("run k.json --dry-run --scale small,long --cases 50");
    expect_status(result, 0);
    expect_output(result, "Compiled 2 variants; the arguments fit.");
    expect_output(result, "0 wide, 0 huge");
    expect_output(result, "{0.5, [-3]}, [4, 5])  grid [7], block [2]");
    cr_expect(!result.report);
}

Test(dry_run, it_refuses_what_a_run_would) {
    static const char *const examples[][2] = {
        {"\"i64 1\"", "args[1]: \"i64 1\" does not match"},
        {"\"i32 x.shape[1]\"", "args[1]: column 13: the subscript is out of range"},
    };
    for (int i = 0; i < SD_COUNT(examples); i++) {
        char *keys = sd_format(ROWS "\"entry\": \"k\", \"global\": 1, \"args\": [\"ptr out\", %s]", examples[i][0]);
        write_kernel(keys, "kernel void k(global float *out, int n) {}");
        free(keys);
        const outcome result = strideck("run k.json --dry-run");
        expect_status(result, 2);
        expect_output(result, examples[i][1]);
    }
    write_file("r.c", "void reference(double *out) { out = nothing; }");
    write_kernel("\"op\": {\"name\": \"o\", \"outputs\": {\"out\": \"n\"}, \"reference\": \"r.c\"}, "
                 "\"entry\": \"k\", \"global\": 1, \"args\": \"ptr out\"",
                 "kernel void k(global float *out) {}");
    expect_output(strideck("run k.json --dry-run"), "r.c does not compile");
}

Test(dry_run, a_cuda_kernel_is_held_to_its_signature_without_a_gpu, .init = need_nvcc) {
    write_file("k.cu", "template <class T> __global__ void k(const T *x, T *out, int n) {}\n");
#define KERNEL "{\"strideck\": 1, " ROWS "\"source\": \"k.cu\", \"entry\": \"k<{ctype}>\", \"grid\": 1, \"block\": 1, "
    write_file("k.json", KERNEL "\"args\": [\"ptr x\", \"ptr out\", \"i32 x.numel\"]}");
    const outcome result = strideck("run k.json --dry-run --backend cuda");
    expect_status(result, 0);
    expect_output(result, "k<float>(x, out, ");
    expect_output(result, "does not fit the argument \"i32 x.numel\"");
    write_file("k.json", KERNEL "\"args\": [\"ptr x\", \"ptr out\", \"i64 x.numel\"]}");
    expect_status(strideck("run k.json --dry-run"), 2);
}

Test(dry_run, a_cuda_launcher_compiles_links_and_is_held_to_its_signature, .init = need_nvcc) {
    const outcome result =
        strideck("run \"$ROOT\"/backends/targets/spec/examples/launcher.json --dry-run --dtype f16");
    expect_status(result, 0);
    expect_output(result, "launch_rms_norm<__half>(out, x, weight, ");
    shell("cp \"$ROOT\"/backends/targets/spec/examples/launcher.* . && "
          "sed -i 's/<{ctype}>/<__nv_bfloat16>/' launcher.json");
    const outcome slip = strideck("run launcher.json --dry-run --dtype f16");
    expect_status(slip, 2);
    expect_output(slip, "which is a pointer to bf16; out is f16 here");
}
