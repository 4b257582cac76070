/* Operands whose elements are packed structs. */
#include "harness/tests/support.h"

TestSuite(record, .init = enter_test_folder, .fini = leave_test_folder);

#define FEW " --scale small --cases 300"

Test(record, a_q4_0_kernel_is_clean_until_it_ignores_its_row_stride) {
    shell("cp \"$ROOT\"/backends/targets/spec/examples/q4_0* .");
    const outcome right = strideck("run q4_0.json" FEW);
    expect_status(right, 0);
    cr_expect_eq(int_at(right.report, "summary.passed"), 300);
    cr_expect_lt(json_at(right.report, "coverage.0.sensitivity")->valuedouble, 1e-3);
    shell("sed -i 's/i64 w.stride.0./i64 blocks/' q4_0.json");
    expect_one_finding(strideck("run q4_0.json" FEW), "strides", "w");
}

static void write_quantiser(const char *rounding) {
    write_file("k.c",
               "#include <math.h>\ntypedef struct { float d; signed char qs[8]; } block;\n"
               "void f(const float *x, block *y, long blocks) {\n"
               "    for (; blocks--; x += 8, y++) {\n        float most = 0;\n"
               "        for (int i = 0; i < 8; i++) most = fmaxf(most, fabsf(x[i]));\n"
               "        y->d = most * (1.0f / 127);\n"
               "        for (int i = 0; i < 8; i++) y->qs[i] = most ? %s(x[i] * (1 / y->d)) : 0;\n"
               "    }\n}\n",
               rounding);
    write_file("r.c", "void reference(const double *x, double *y_d, int64_t *y_qs, int64_t n) {\n"
                      "    for (int64_t i = 0; i < 8 * n; i++) y_d[i / 8] = fmax(y_d[i / 8], "
                      "fabs(x[i]) / 127);\n"
                      "    for (int64_t i = 0; i < 8 * n; i++) y_qs[i] = x[i] ? round(x[i] / "
                      "y_d[i / 8]) : 0;\n}\n");
    write_file("k.json",
               "{\"strideck\": 1, \"op\": {\"name\": \"q\", \"inputs\": {\"x\": [\"n\", 8]}, "
               "\"outputs\": {\"y\": {\"shape\": \"n\", \"record\": {\"d\": \"f32\", \"qs\": "
               "\"i8[8]\"}}}, \"reference\": \"r.c\"}, \"source\": \"k.c\", \"call\": \"f\", "
               "\"requires\": [\"x.contiguous\", \"y.contiguous\"], \"args\": [\"ptr x\", \"ptr "
               "y\", \"i64 n\"]}");
}

Test(record, a_quantiser_may_round_either_way_only_at_a_step) {
    write_quantiser("roundf");
    const outcome right = strideck("run k.json" FEW);
    expect_status(right, 0);
    cr_expect_eq(int_at(right.report, "summary.passed"), 300);
    write_quantiser("truncf");
    expect_status(strideck("run k.json" FEW), 1);
}

#define COPY(record)                                                                               \
    "\"op\": {\"name\": \"c\", \"inputs\": {\"x\": {\"shape\": \"n\", " record "}}, "             \
    "\"outputs\": {\"out\": \"n\"}, \"reference\": \"r.c\"}, \"entry\": \"k\", \"global\": "       \
    "\"n\", \"requires\": \"out.contiguous\", \"args\": [\"ptr x\", \"i64 x.stride[0] * "          \
    "x.itemsize\", \"ptr out\"]"

Test(record, fields_are_packed_and_hold_fit_data) {
    write_file("r.c", "void reference(const int64_t *x_e, double *out, int64_t n) {\n"
                      "    while (n--) out[n] = x_e[n];\n}\n");
    write_kernel(COPY("\"record\": {\"d\": \"f16\", \"e\": {\"type\": \"u8\", \"range\": [120, "
                      "130]}, \"pad\": \"u8[3]\"}"),
                 "kernel void k(global uchar *x, long step, global float *out) {\n"
                 "    x += (long)get_global_id(0) * step;\n"
                 "    const bool is_fit = x[2] >= 120 && x[2] < 130 && fabs(vload_half(0, (global "
                 "half *)x)) <= 0.5f;\n    out[get_global_id(0)] = is_fit ? x[2] : -1;\n}");
    const outcome result = strideck("run k.json" FEW);
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), 300);
}

Test(record, a_mistake_is_exit_2_with_its_place_and_cause) {
    static const char *const examples[][2] = {
        {COPY("\"record\": {}"), "x: record: expected fields"},
        {COPY("\"record\": {\"d\": \"f17\"}"), "record: d: unknown dtype \"f17\""},
        {COPY("\"record\": {\"d\": \"u8[0]\"}"), "record: d: expected a type"},
        {COPY("\"record\": {\"d\": \"u8[3\"}"), "record: d: expected a type"},
        {COPY("\"record\": {\"d\": \"f64[99999999999999999999]\"}"), "limit of 4096 bytes"},
        {COPY("\"record\": {\"a b\": \"u8\"}"), "record: a b: it is not a name"},
        {COPY("\"record\": {\"d\": {\"type\": \"u8\", \"range\": [0, 300]}}"), "what u8 holds"},
        {COPY("\"record\": {\"d\": \"u8\"}, \"dtype\": \"u8\""), "remove \"dtype\""},
    };
    for (int i = 0; i < SD_COUNT(examples); i++) {
        write_kernel(examples[i][0], "");
        const outcome result = strideck("run k.json");
        expect_status(result, 2);
        expect_output(result, examples[i][1]);
    }
}
