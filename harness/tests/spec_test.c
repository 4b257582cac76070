#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(spec, .init = enter_test_folder, .fini = leave_test_folder);

#define DENSE_NEG "\"op\": \"neg\", \"requires\": [\"x.contiguous\", \"out.contiguous\"], "
#define LAUNCH "\"entry\": \"k\", \"grid\": \"out.numel\", \"block\": 1, "
#define NEG                                                                                        \
    "kernel void k(global float *x, global float *out, int n) { out[get_global_id(0)] = "          \
    "-x[get_global_id(0)]; }"
#define FEW "run k.json --scale small --cases 300"

Test(spec, a_mistake_is_exit_2_with_file_place_and_cause) {
    static const char *const examples[][2] = {
        {DENSE_NEG "\"entyr\": \"k\"", "k.json: unknown key \"entyr\"; did you mean \"entry\"?"},
        {DENSE_NEG LAUNCH "\"args\": [\"ptr y\"]", "k.json: args[0]: unknown tensor \"y\""},
        {DENSE_NEG LAUNCH "\"args\": [\"ptr x\", \"ptr out\"]",
         "the spec passes 2 arguments, and k takes 3"},
        {DENSE_NEG LAUNCH "\"args\": [\"ptr x\", \"ptr out\", \"i64 1\"]",
         "args[2]: \"i64 1\" does not match"},
        {DENSE_NEG LAUNCH "\"args\": [\"ptr x\", \"ptr out\", \"f32 1\"]", "which is int n"},
        {DENSE_NEG LAUNCH "\"args\": [\"ptr x\", \"i64 0\", \"i32 1\"]",
         "args[1]: \"i64 0\" does not match"},
        {DENSE_NEG LAUNCH "\"args\": [\"ptr x\", \"ptr out\", \"i32 1\"], \"dtypes\": \"f64\"",
         "x is f64 here"},
        {DENSE_NEG LAUNCH "\"args\": [\"ptr x\", \"ptr out\", \"i32 x.shape[4]\"]",
         "args[2]: column 13: the subscript is out of range"},
        {DENSE_NEG "\"entry\": \"kk\", \"grid\": 1, \"block\": 1, \"args\": []",
         "unknown kernel \"kk\"; did you mean \"k\"?"},
        {"\"op\": \"neg\", \"requires\": \"x.rank > 9\", " LAUNCH "\"args\": []",
         "requires[0]: no case satisfies \"x.rank > 9\""},
    };
    for (int i = 0; i < SD_COUNT(examples); i++) {
        write_kernel(examples[i][0], NEG);
        const outcome result = strideck(FEW);
        expect_status(result, 2);
        expect_output(result, examples[i][1]);
    }
}

Test(spec, a_kernel_that_does_not_compile_shows_the_log) {
    write_kernel(DENSE_NEG LAUNCH "\"args\": []", "kernel void k(void) {\n    no_such_name;\n}");
    const outcome result = strideck(FEW);
    expect_status(result, 2);
    expect_output(result, "k.cl:2:5");
    expect_output(result, "no_such_name");
}

Test(spec, a_failed_build_says_what_the_device_lacks) {
    static const char *const examples[][3] = {
        {"fp16 (", "half h = 1;", "it seems to need fp16 arithmetic"},
        {"subgroups (", "sub_group_reduce_add(1.0f);", "it seems to need subgroups"}};
    const char *doctor = strideck("doctor").output;
    int lacking = 0;
    for (int i = 0; i < SD_COUNT(examples); i++) {
        char *line = sd_format("missing opencl:0  %s", examples[i][0]),
             *source = sd_format("kernel void k(void) { %s }", examples[i][1]);
        write_kernel(DENSE_NEG LAUNCH "\"args\": []", source);
        if (strstr(doctor, line) && ++lacking)
            expect_output(strideck(FEW " --backend opencl:0"), examples[i][2]);
        free(source);
        free(line);
    }
    if (!lacking) cr_skip_test("the device has fp16 and subgroups");
}

Test(spec, groups_that_do_not_divide_the_grid_run_or_are_skipped_with_the_reason) {
    write_kernel(DENSE_NEG "\"entry\": \"k\", \"global\": \"out.numel\", \"local\": 4, \"args\": "
                           "[\"ptr x\", \"ptr out\", \"i32 0\"]",
                 NEG);
    const outcome result = strideck(FEW " --backend opencl:0");
    expect_status(result, 0);
    if (strstr(strideck("doctor").output, "missing opencl:0  non-uniform"))
        expect_output(result, "skipped: \"local\" does not divide \"global\"");
    else
        cr_expect_eq(int_at(result.report, "summary.passed"), 300);
}

Test(spec, launches_share_args_that_spread_lists) {
    write_kernel("\"op\": \"neg\", \"requires\": [\"x.rank <= 2\", \"out.contiguous\"], \"args\": "
                 "[\"ptr x\", \"ptr out\", \"i64... pad(reverse(x.shape), 2, 1)[0], "
                 "pad(reverse(x.stride), 2, 0)\"], \"launches\": [{\"entry\": \"copy\", "
                 "\"global\": \"x.numel\"}, {\"entry\": \"flip\", \"global\": \"x.numel\", "
                 "\"args\": \"ptr out\"}]",
                 "kernel void copy(global float *x, global float *out, long n, long s0, long s1) {\n"
                 "    const long i = get_global_id(0);\n    out[i] = x[i % n * s0 + i / n * s1];\n}\n"
                 "kernel void flip(global float *out) { out[get_global_id(0)] *= -1; }");
    const outcome result = strideck(FEW);
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 300);
}

Test(spec, structs_templates_lets_and_conditional_launches_work_together) {
    write_kernel(
        "\"op\": \"gather\", \"dtypes\": [\"f64\", \"i16\"], \"index_dtypes\": [\"i32\", \"i64\"],"
        "\"options\": [\"-DT={ctype}\", \"-DI={index.ctype}\"], \"let\": {\"n\": \"out.numel\"},"
        "\"requires\": [\"x.rank == 1\"], \"launches\": ["
        "{\"entry\": \"wreck\", \"when\": \"n < 0\", \"args\": [\"ptr out\"], \"global\": 1},"
        "{\"entry\": \"k\", \"global\": \"n\", \"args\": [\"ptr x\", \"ptr index\", \"ptr out\", "
        "\"null\","
        "{\"struct\": [\"u8 7\", \"i64[3] x.stride, index.stride, out.stride\", {\"struct\": "
        "[\"i16 -2\", \"f64 0.5\"]}]}]}]",
        "typedef struct { uchar seven; long step[3]; struct { short two; double half_of; } inner; "
        "} P;\n"
        "kernel void wreck(global T *out) { out[-1] = 1; }\n"
        "kernel void k(global T *x, global I *index, global T *out, global int *none, P p) {\n"
        "    const long i = get_global_id(0);\n"
        "    if (!none && p.seven == 7 && p.inner.two == -2 && p.inner.half_of == 0.5)\n"
        "        out[i * p.step[2]] = x[index[i * p.step[1]] * p.step[0]];\n}");
    const outcome result = strideck(FEW);
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 300);
}

Test(spec, an_operand_may_have_a_dtype_of_its_own) {
    write_kernel(DENSE_NEG LAUNCH
                 "\"operand_dtypes\": {\"out\": \"f64\"}, \"args\": [\"ptr x\", \"ptr out\"]",
                 "kernel void k(global float *x, global double *out) { out[get_global_id(0)] = "
                 "-x[get_global_id(0)]; }");
    expect_status(strideck(FEW), 0);
}

Test(spec, overrunning_the_scratch_is_a_stray_write) {
    write_kernel(DENSE_NEG LAUNCH "\"scratch\": {\"work\": \"4 * x.numel\"}, \"args\": [\"ptr x\", "
                                  "\"ptr out\", \"ptr work\"]",
                 "kernel void k(global float *x, global float *out, global float *work) {\n"
                 "    const size_t i = get_global_id(0); out[i] = work[i + 1] = -x[i]; }");
    const outcome result = strideck(FEW);
    expect_status(result, 1);
    cr_expect_str_eq(text_at(result.report, "findings.0.mismatches.0.operand"), "work");
}

Test(spec, the_schema_accepts_the_corpus_and_refuses_a_slip) {
    write_kernel(DENSE_NEG LAUNCH "\"args\": [], \"dtyps\": []", NEG);
    write_file("check.py",
               "import json, sys, jsonschema\nschema = json.load(open(sys.argv[1]))\n"
               "for path in sys.argv[2:]: jsonschema.validate(json.load(open(path)), schema)\n");
#define CHECK "/usr/bin/python3 check.py \"$ROOT\"/backends/targets/spec/spec.schema.json "
    expect_status(shell(CHECK "\"$ROOT\"/cases/corpus/[co]*/*/[bf]??.json "
                              "\"$ROOT\"/backends/targets/spec/examples/*.json"),
                  0);
    expect_output(shell(CHECK "k.json"), "'dtyps' was unexpected");
}
