/* Reads outside an operand that change no result. */
#include "harness/tests/numpy.h"

#include <signal.h>
#include <stdlib.h>

TestSuite(watch, .init = enter_test_folder_with_numpy, .fini = leave_test_folder);

#define SMALL " --scale small --backend opencl"

/* out = -x, after `read`. What it loads must seem to matter, since PoCL's vectoriser drops even a
 * volatile load that nothing uses. */
static void write_neg(const char *requires, const char *read) {
    char *keys = sd_format(
        "\"op\": \"neg\", \"entry\": \"k\", \"args\": [\"ptr x\", \"ptr out\", \"i64 x.numel\", "
        "\"i64 x.stride[0]\"], \"grid\": \"cdiv(x.numel, 64)\", \"block\": 64, "
        "\"requires\": [\"x.rank == 1\", \"out.contiguous\", %s]",
        requires);
    char *source = sd_format(
        "kernel void k(volatile global float *x, global float *out, long n, long step) {\n"
        "    const long i = get_global_id(0);\n    float4 idle = 0;\n    %s;\n"
        "    if (any(as_uint4(idle) == 0x7fa12345u)) out[0] = 0;\n"
        "    if (i < n) out[i] = -x[i * step];\n}\n",
        read);
    write_kernel(keys, source);
    free(source);
    free(keys);
}

#define DENSE "\"x.contiguous\""

Test(watch, an_unmasked_load_is_found_by_default_and_its_finding_lives_like_any_other) {
    write_neg(DENSE, "idle = x[i * step]");
    const outcome result = keeping_report("run k.json" SMALL);
    cr_assert_eq(cJSON_GetArraySize(json_at(result.report, "findings")), 1, "%s", result.output);
    const cJSON *finding = json_at(result.report, "findings.0");
    cr_expect_str_eq(text_at(finding, "symptom"), "stray_read");
    cr_expect_str_eq(text_at(finding, "operand"), "x");
    cr_expect_str_eq(text_at(finding, "cause"), "bounds");
    cr_expect_eq(int_at(finding, "case.tensors.x.shape.0"), 1);
    expect_output(result, "it reads past the end of x");
    expect_status(shell("\"$STRIDECK\" %s", text_at(finding, "replay") + strlen("strideck ")), 1);
    const char *repro = strideck("repro r.json %s -o r", text_at(finding, "id")).output;
    expect_status(shell("%s", repro), 128 + SIGSEGV);

    const char *again = "run k.json" SMALL " --cases 1 --baseline r.json";
    cr_expect_str_eq(text_at(strideck("%s", again).report, "findings.0.status"), "known");
    cr_expect_str_eq(text_at(strideck("%s --trace off", again).report, "findings.0.status"),
                     "not_run");
    write_neg(DENSE, "");
    cr_expect_str_eq(text_at(strideck("%s", again).report, "findings.0.status"), "fixed");
    expect_status(shell("%s", repro), 0);
}

Test(watch, one_element_on_either_side_is_seen_with_its_distance) {
    write_neg(DENSE, "if (i == 0) { idle = x[n]; }");
    outcome result = strideck("run k.json" SMALL " --cases 400");
    cr_expect_eq(int_at(expect_one_finding(result, "bounds", "x"), "access.distance"), 1);
    write_neg(DENSE, "if (i == 0) { idle = x[-1]; }");
    result = keeping_report("run k.json" SMALL " --cases 400");
    cr_expect_eq(int_at(expect_one_finding(result, "bounds", "x"), "access.distance"), -4);
    const outcome repro = strideck("repro r.json %s -o r", text_at(result.report, "findings.0.id"));
    expect_status(shell("%s", repro.output), 128 + SIGSEGV);
    expect_output(result, "x is read 4 bytes before its first byte");
    result = strideck("run k.json" SMALL " --cases 400 --trace off");
    expect_status(result, 0);
    expect_output(result, "Watched for stray reads on opencl:0: no case");
}

static void expect_all_watched_and_clean(const char *flags) {
    const outcome result = strideck("run k.json" SMALL " --cases 300 --trace all %s", flags);
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "coverage.0.watched"), 300);
}

Test(watch, aligned_vector_loads_and_reads_of_gaps_are_no_findings) {
    const char *vectors = "if (4 * i < n) { idle = ((volatile global float4 *)x)[i]; }";
    write_neg(DENSE ", \"x.align >= 16\"", vectors);
    expect_all_watched_and_clean("");
    write_neg(DENSE, vectors);
    expect_all_watched_and_clean("--layout offset");
    write_neg("\"x.stride[0] > 0\"", "if (i < n - 1) { idle = x[i * step + step / 2]; }");
    expect_all_watched_and_clean("");
}

Test(watch, an_operand_that_must_start_its_buffer_is_as_near_as_that_allows) {
    write_neg(DENSE ", \"x.offset == 0\"",
              "if (i == 0) { idle = x[(ulong)x % 256 ? 1L << 50 : n]; }");
    const outcome result = strideck("run k.json" SMALL " --cases 400 --trace all");
    expect_status(result, 1);
    cr_expect_str_eq(text_at(result.report, "findings.0.symptom"), "stray_read");
    cr_expect_eq(int_at(result.report, "findings.0.case.tensors.x.shape.0") % 64, 0);
}

Test(watch, a_crash_that_only_the_moved_operands_cause_is_not_put_down_to_the_case) {
    write_neg(DENSE, "if ((ulong)(x + n) % 1048576 == 0) { idle = x[1L << 50]; }");
    const outcome result = strideck("run k.json" SMALL " --cases 200 --trace all");
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 200);
    cr_expect_lt(int_at(result.report, "coverage.0.watched"), 200);
}

Test(watch, the_built_in_kernels_stay_inside_their_operands) {
    expect_status(strideck("run --op gather,softmax,matmul,scatter_add --dtype f32" SMALL
                           " --cases 150 --trace all"),
                  0);
}

Test(watch, numpy_code_is_watched_too) {
    write_file("t.py", IMPORTS
               "@strideck.target(op='neg', framework='numpy', requires=['x.rank == 1', "
               "'x.contiguous', 'x.numel > 0'])\ndef f(x):\n"
               "    return -np.lib.stride_tricks.as_strided(x, [x.size + 1], [4]).copy()[:-1]\n");
    const outcome result = strideck("run t.py --scale small --dtype f32 --cases 100");
    cr_expect_str_eq(text_at(expect_one_finding(result, "bounds", "x"), "symptom"), "stray_read");
}

Test(watch, an_unknown_choice_is_refused) {
    const outcome result = strideck("run --op neg --trace some");
    expect_status(result, 2);
    expect_output(result, "--trace");
}
