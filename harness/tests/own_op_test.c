#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(own_op, .init = enter_test_folder, .fini = leave_test_folder);

#define REFERENCE ", \"reference\": \"ref.c\""
#define FEW "run k.json --scale small --cases 400"

/* out[r, c] = scale * table[id[r], c] + bias[c], reading `bias` at `bias_at` and writing if `when`.
 */
static void write_op(const char *reference, const char *bias_at, const char *when) {
    char *keys = sd_format("\"op\": {\"name\": \"embed_bias\", \"inputs\": {\"table\": [\"vocab\", "
                           "\"n\"], \"bias\": [\"n\"],"
                           "\"id\": {\"shape\": [\"rows\"], \"dtype\": \"i32\", \"range\": [0, "
                           "\"vocab\"]}}, \"outputs\": {\"out\": [\"rows\", \"n\"]},"
                           "\"params\": {\"scale\": [0.5, 3]}, \"independent\": \"rows\"%s}, "
                           "\"entry\": \"k\", \"global\": [\"n\", \"rows\"],"
                           "\"requires\": [\"table.stride[1] == 1\", \"id.contiguous\", "
                           "\"out.contiguous\"], \"args\": [\"ptr table\","
                           "\"i64 table.stride[0]\", \"ptr bias\", \"i64 bias.stride[0]\", \"ptr "
                           "id\", \"ptr out\", \"i64 n\", \"f32 scale\"]",
                           reference);
    char *source =
        sd_format("kernel void k(global float *table, long pitch, global float *bias, long step, "
                  "global int *id,\n"
                  "              global float *out, long n, float scale) {\n    const long c = "
                  "get_global_id(0), r = get_global_id(1);\n"
                  "    out[r * n + c] = %s ? scale * table[id[r] * pitch + c] + bias[%s] : 0;\n}",
                  when, bias_at);
    write_kernel(keys, source);
    write_file("ref.c", "void reference(double scale, int64_t n, int64_t rows, const double "
                        "*table, const double *bias,\n"
                        "               const int64_t *id, double *out) {\n"
                        "    for (int64_t i = 0; i < rows * n; i++) out[i] = scale * table[id[i / "
                        "n] * n + i %% n] + bias[i %% n];\n}\n");
    free(source);
    free(keys);
}

Test(own_op, a_right_kernel_is_clean_at_every_scale_with_or_without_a_reference) {
    write_op(REFERENCE, "c * step", "1");
    const outcome result = strideck("run k.json");
    expect_status(result, 0);
    expect_output(result, "small long wide");
    write_op("", "c * step", "1");
    const outcome alone = strideck("run k.json --cases 600");
    expect_status(alone, 0);
    cr_expect(strstr(text_at(alone.report, "run.targets.0.note"), "only consistency"));
}

Test(own_op, a_stride_fault_is_explained_with_or_without_a_reference) {
    write_op(REFERENCE, "c", "1");
    expect_output(strideck(FEW), "bias is read as if dense");
    write_op("", "c", "1");
    expect_one_finding(strideck(FEW), "strides", "bias");
}

Test(own_op, without_a_reference_a_fault_in_later_rows_shows_against_smaller_copies) {
    write_op("", "c * step", "r < 100");
    cr_expect_eq(int_at(expect_one_finding(strideck(FEW), "size", ""), "threshold.fails"), 101);
}

Test(own_op, a_reference_that_crashes_is_blamed_instead_of_the_kernel) {
    write_op(REFERENCE, "c * step", "1");
    write_file("ref.c", "void reference(double *out) { __builtin_trap(); }\n");
    const outcome result = strideck(FEW);
    expect_status(result, 2);
    expect_output(result, "the reference failed, not the kernel");
}

Test(own_op, a_reference_with_wrong_names_or_types_is_refused) {
    write_op(REFERENCE, "c * step", "1");
    write_file("ref.c", "void reference(double *outt) {}\n");
    expect_output(strideck(FEW),
                  "ref.c: unknown operand, size or parameter \"outt\"; did you mean \"out\"?");
    write_file("ref.c", "void reference(float *out) {}\n");
    const outcome result = strideck(FEW);
    expect_status(result, 2);
    expect_output(result, "ref.c does not compile");
}
