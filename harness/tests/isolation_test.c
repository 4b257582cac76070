/* Whatever a kernel does, it costs its own case and no other. */
#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(isolation, .init = enter_test_folder, .fini = leave_test_folder);

/* A right fill, followed by `mischief`. */
static void write_fill(const char *mischief) {
    char *source = sd_format("kernel void k(volatile global float *out, long n, float v) {\n"
                             "    for (long i = 0; i < n; i++) out[i] = v;\n    %s\n}",
                             mischief);
    write_kernel(
        "\"op\": \"fill\", \"entry\": \"k\", \"requires\": [\"out.rank == 1\", \"out.contiguous\"],"
        "\"grid\": 1, \"block\": 1, \"args\": [\"ptr out\", \"i64 out.numel\", \"value value\"]",
        source);
    free(source);
}

static const cJSON *expect_only_length_7_fails(const char *symptom, const char *options) {
    const outcome result =
        strideck("run k.json --scale small --layout dense --cases 300 %s", options);
    const cJSON *finding = expect_one_finding(result, "size", "");
    cr_expect_str_eq(text_at(finding, "symptom"), symptom);
    cr_expect_eq(int_at(finding, "case.tensors.out.shape.0"), 7, "%s", result.output);
    cr_expect_eq(int_at(result.report, "summary.cases"), 300);
    cr_expect_gt(int_at(result.report, "summary.passed"), 280, "%s", result.output);
    cr_expect(cJSON_IsTrue(json_at(result.report, "run.complete")));
    return finding;
}

Test(isolation, a_crash_costs_one_case) {
    write_fill("if (n == 7) *(volatile global float *)(n & 8) = v;");
    cr_expect(strstr(text_at(expect_only_length_7_fails("crash", ""), "error"), "signal"));
}

Test(isolation, an_endless_kernel_costs_one_case) {
    write_fill("while (n == 7) out[0] = v;");
    expect_only_length_7_fails("hang", "--timeout 1s");
}

Test(isolation, a_write_into_a_neighbouring_case_blames_the_writer) {
    write_fill("for (int i = 0; i < 600 && n == 7; i++) out[12000 + i] = v;");
    cr_expect_eq(int_at(expect_only_length_7_fails("stray_write", ""), "mismatches.0.position"),
                 12000);
}

Test(isolation, what_a_target_has_done_to_its_process_is_not_laid_to_the_next) {
    write_file("k.py", "import os, strideck\ncalls = []\n"
                       "@strideck.target(op='fill', framework='numpy', dtypes=['f32'])\n"
                       "def corrupts(out, value):\n"
                       "    calls.append(value)\n"
                       "    if len(calls) == 10 and not os.path.exists('crashed'):\n"
                       "        open('crashed', 'w'), os.abort()\n"
                       "    out.fill(value)\n"
                       "@strideck.target(op='fill', framework='numpy', dtypes=['f32'])\n"
                       "def innocent(out, value):\n"
                       "    if calls and out.size > 20: os.abort()\n"
                       "    out.fill(value)\n");
    const outcome result = shell("STRIDECK_PYTHON=/usr/bin/python3 \"$STRIDECK\" run k.py "
                                 "--scale small --cases 100 --jobs 1");
    cr_expect(strstr(text_at(expect_one_finding(result, "race", ""), "target"), "corrupts"));
    cr_expect_eq(int_at(result.report, "summary.passed"), 199, "%s", result.output);
}

Test(isolation, a_changed_input_is_seen) {
    write_kernel(
        "\"op\": \"neg\", \"entry\": \"k\", \"requires\": [\"x.contiguous\", \"out.contiguous\"],"
        "\"grid\": \"x.numel\", \"block\": 1, \"args\": [\"ptr x\", \"ptr out\"]",
        "kernel void k(global float *x, global float *out) { size_t i = get_global_id(0); out[i] = "
        "x[i] = -x[i]; }");
    const cJSON *finding =
        expect_one_finding(strideck("run k.json --scale small --cases 100"), "logic", "");
    cr_expect_str_eq(text_at(finding, "symptom"), "input_changed");
}

/* Starts a long run as $run, and waits until it has a worker that is past listing devices. */
#define START_RUN                                                                                  \
    "env --default-signal \"$STRIDECK\" run k.json --scale small --time %s & run=$!\n"             \
    "workers() { cat /proc/$run/task/*/children 2>/dev/null; }\n"                                  \
    "until [ $(ls /proc/$run/task | wc -l) -gt 1 ] && worker=$(workers) && [ \"$worker\" ]; do "   \
    "sleep 0.05; done\n"

Test(isolation, ctrl_c_leaves_an_incomplete_report_and_no_process) {
    write_fill("");
    const outcome result = shell(START_RUN "sleep 1; kill -INT $run; wait $run; status=$?\n"
                                           "kill -0 $worker 2>/dev/null && exit 99; exit $status",
                                 "100s");
    expect_status(result, 130);
    cr_expect(cJSON_IsFalse(json_at(result.report, "run.complete")), "%s", result.output);
}

Test(isolation, a_killed_supervisor_leaves_no_orphan) {
    write_fill("while (n > 0) out[0] = v;");
    expect_status(
        shell(START_RUN
              "sleep 1; kill -KILL $run\nfor i in $(seq 100); do\n"
              "grep -qs '^State:.[RSD]' /proc/${worker%% }/status || exit 0; sleep 0.1; done\n"
              "kill -KILL $worker; exit 1",
              "100s"),
        0);
}

Test(isolation, a_worker_killed_from_outside_is_no_finding) {
    write_fill("");
    const outcome result = shell(START_RUN "sleep 1; kill -KILL $worker; wait $run", "8s");
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.failed"), 0);
}
