#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(overflow, .init = enter_test_folder, .fini = leave_test_folder);

static void need_minutes(void) {
    if (!getenv("STRIDECK_TEST_HUGE")) cr_skip_test("it takes minutes on a CPU: make test-huge");
}

static outcome run_variant(const char *op, const char *wrap, const char *options) {
    return shell("cp \"$ROOT\"/cases/corpus/overflow/* . && sed -i s/WRAP_none/WRAP_%s/ %s.json && "
                 "\"$STRIDECK\" run %s.json %s",
                 wrap, op, op, options);
}

static void write_strided_fill(const char *stride_type, const char *source) {
    char *keys = sd_format("\"op\": \"fill\", \"entry\": \"k\", \"requires\": [\"out.rank == 1\"],"
                           "\"grid\": \"out.numel\", \"block\": 1,"
                           "\"args\": [\"ptr out\", \"%s out.stride[0]\", \"value value\"]",
                           stride_type);
    write_kernel(keys, source);
    free(keys);
}

static void expect_every_wrap_caught(const char *op, const char *operand) {
    static const char *const wraps[][2] = {
        {"int32", "2^31 elements"}, {"uint32", ""}, {"bytes", ""}, {"product", "2^31 elements"}};
    for (int i = 0; i < SD_COUNT(wraps); i++) {
        /* Unsigned offsets also break negative strides, which is a fault of its own. */
        const outcome result =
            run_variant(op, wraps[i][0], "--scale wide --layout dense,padded --max-memory 1G");
        const cJSON *finding = expect_one_finding(result, "index_overflow", operand);
        cr_expect(!*wraps[i][1] || !strcmp(text_at(finding, "threshold.limit"), wraps[i][1]), "%s",
                  result.output);
        const bool said_signed = strstr(text_at(finding, "message"), " int32");
        cr_expect(said_signed == (*wraps[i][1] != 0) || !strcmp(wraps[i][0], "bytes"), "%s",
                  result.output);
        /* A decoy caught it, so no worker was lost. */
        cr_expect(json_at(finding, "rule.went") && int_at(result.report, "summary.skipped") == 0,
                  "%s", result.output);
    }
    expect_status(run_variant(op, "none", "--scale wide --max-memory 1G"), 0);
}

Test(overflow, wrapped_writes_are_caught) {
    expect_every_wrap_caught("fill", "out");
}

Test(overflow, wrapped_indexed_reads_are_caught) {
    expect_every_wrap_caught("index_select", "x");
}

Test(overflow, wrapped_reads_in_a_loop_are_caught) {
    expect_every_wrap_caught("sum", "x");
}

Test(overflow, a_grid_stride_counter_is_caught) {
    need_minutes();
    expect_one_finding(run_variant("fill", "counter", "--scale huge"), "index_overflow", "out");
}

Test(overflow, a_counter_that_never_gets_there_is_a_hang_at_its_limit) {
    need_minutes();
    write_kernel(
        "\"op\": \"fill\", \"entry\": \"k\", \"dtypes\": [\"u8\"], \"block\": 1,"
        "\"requires\": [\"out.contiguous\"], \"grid\": \"cdiv(out.numel, 1 << 20)\","
        "\"args\": [\"ptr out\", \"i64 out.numel\", \"value value\"]",
        "kernel void k(global uchar *out, long n, uchar v) {\n"
        "    const long first = get_global_id(0) << 20, end = min(first + (1 << 20), n);\n"
        "    for (volatile uint at = first; at < end; at += 4096) {\n"
        "        global uchar *page = out + at;\n"
        "        for (long i = 0, count = min(end - at, 4096L); i < count; i++) page[i] = v;\n"
        "    }\n}");
    const outcome result = strideck("run k.json --scale huge --cases 2 --timeout 3s");
    const cJSON *finding = expect_one_finding(result, "index_overflow", "out");
    cr_expect_str_eq(text_at(finding, "symptom"), "hang");
    cr_expect_str_eq(text_at(finding, "threshold.limit"), "2^32 elements", "%s", result.output);
}

Test(overflow, a_number_too_large_for_its_argument_is_a_finding) {
    write_strided_fill(
        "i32", "kernel void k(global float *out, int step, float v) { out[(long)get_global_id(0) "
               "* step] = v; }");
    const outcome result = strideck("run k.json --scale wide --layout stepped");
    expect_one_finding(result, "index_overflow", "out");
    expect_output(result, "2,147,483,648 does not fit the argument \"i32 out.stride[0]\"");
}

Test(overflow, a_huge_case_has_every_element_checked) {
    const outcome result = strideck("run --op copy --dtype u8 --scale huge --cases 1");
    expect_status(result, 0);
    cr_expect_gt(int_at(result.report, "coverage.0.elements_checked"), INT64_C(1) << 31);
}

Test(overflow, what_does_not_fit_is_a_skip_that_says_how_much_it_needs) {
    const outcome result =
        strideck("run --op copy --dtype u8 --scale huge --cases 1 --max-memory 1G");
    expect_status(result, 3);
    expect_output(result, "1 skipped: needs 2.0 GiB of memory, more than --max-memory 1.0 GiB");
}

Test(overflow, a_grid_limit_is_no_overflow_though_an_operand_reaches_a_limit_with_it) {
    need_minutes();
    write_file("k.c", "#include <string.h>\n"
                      "int f(char *out, long rows, long columns, char value) {\n"
                      "    return rows > 65535 || !memset(out, value, rows * columns);\n}\n");
    write_file("k.json",
               "{\"strideck\": 1, \"op\": \"fill\", \"dtypes\": \"u8\", \"source\": \"k.c\", "
               "\"call\": \"f\", \"returns\": 0, \"requires\": [\"out.rank == 2\", "
               "\"out.contiguous\", \"max(out.shape) < 65600\"], "
               "\"args\": [\"ptr out\", \"i64... out.shape\", \"value value\"]}");
    const cJSON *finding =
        expect_one_finding(strideck("run k.json --scale huge"), "grid_limit", "");
    cr_expect_eq(int_at(finding, "threshold.fails"), 65536);
}

Test(overflow, a_refusal_of_2_to_the_31_rows_is_a_grid_limit) {
    need_minutes();
    write_file("k.py", "import strideck\n"
                       "@strideck.target(op='fill', framework='numpy', dtypes=['u8'],\n"
                       "                 requires=['out.rank == 2', 'out.shape[1] < 8'])\n"
                       "def rows(out, value):\n"
                       "    if len(out) >= 2**31: raise OverflowError('too many blocks')\n"
                       "    out.fill(value)\n");
    const outcome result = shell("STRIDECK_PYTHON=/usr/bin/python3 \"$STRIDECK\" run k.py "
                                 "--scale huge");
    expect_one_finding(result, "grid_limit", "");
    expect_output(result, "more than 2^31 - 1 blocks");
}

Test(overflow, a_fault_of_odd_strides_does_not_move_the_threshold_of_an_overflow) {
    write_strided_fill(
        "i64", "kernel void k(global float *out, long step, float v) {\n"
               "    if (step == 1 || step % 2 == 0) out[(int)(get_global_id(0) * step)] = v;\n}");
    const outcome result = strideck("run k.json --scale wide --layout stepped");
    int overflows = 0;
    SD_JSON_EACH(finding, json_at(result.report, "findings")) {
        if (strcmp(text_at(finding, "cause"), "index_overflow") != 0) continue;
        overflows++;
        cr_expect_str_eq(text_at(finding, "threshold.limit"), "2^31 elements", "%s", result.output);
        cr_expect_eq(int_at(finding, "case.tensors.out.stride.0") % 2, 0, "%s", result.output);
    }
    cr_expect_eq(overflows, 1, "%s", result.output);
}

Test(overflow, a_wide_case_that_crashes_costs_none_of_its_batch) {
    write_strided_fill("i64",
                       "kernel void k(volatile global float *out, long step, float v) {\n"
                       "    if (step > 1L << 32) *(volatile global float *)(step >> 40) = v;\n"
                       "    out[(long)get_global_id(0) * step] = v;\n}");
    const outcome result = strideck("run k.json --scale wide --layout stepped");
    const cJSON *finding = expect_one_finding(result, "index_overflow", "out");
    cr_expect_str_eq(text_at(finding, "symptom"), "crash");
    cr_expect_eq(int_at(finding, "case.tensors.out.stride.0"), (INT64_C(1) << 32) + 1, "%s",
                 result.output);
    cr_expect_gt(int_at(result.report, "summary.passed"), 0);
}
