/* Small examples for each family, with answers worked out from the ops' definitions. */
#include "ops/tests/evaluate.h"

#define AXES(...) .axes = NUMBERS(__VA_ARGS__)
#define SIZES(...) .sizes = NUMBERS(__VA_ARGS__)
#define PARAMS(...) .params = NUMBERS(__VA_ARGS__)
#define N NUMBERS
#define SIX N(1, 2, 3, 4, 5, 6)
#define NINE N(1, 2, 3, 4, 5, 6, 7, 8, 9)
#define GIVES(want, ...) expect_values(want, (request){__VA_ARGS__})

static void expect_values(numbers want, request asked) {
    const answer got = evaluate(asked);
    cr_assert_eq(got.count, want.count, "%s gives %d elements", asked.op, got.count);
    for (int i = 0; i < want.count; i++) {
        const double a = got.value[i], b = want.item[i];
        cr_expect(isnan(b) ? isnan(a) : a == b || fabs(a - b) < 1e-12,
                  "%s, element %d: %.15g, not %.15g", asked.op, i, a, b);
    }
}

/* clang-format off */
Test(examples, create) {
    GIVES(N(1.5, 1.5), "fill", AXES(2), PARAMS(1.5));
    GIVES(N(0, 1, 2), "arange", SIZES(3));
    GIVES(N(1, 0, 2, 1), "unravel_index", AXES(2, 3), SIZES(2), PARAMS(0), {N(5, 1)}, SD_I64);
}

Test(examples, elementwise) {
    GIVES(N(0, 2, -2, 4), "round", AXES(4), .data = {N(0.5, 1.5, -2.5, 3.7)});
    GIVES(N(NAN, NAN, 3), "maximum", AXES(3), .data = {N(NAN, 1, 2), N(1, NAN, 3)});
    GIVES(N(1, 0, 0), "lt", AXES(3), .data = {N(1, 2, NAN), N(2, 2, 2)});
    GIVES(N(1, 4), "where", AXES(2), .data = {N(1, 0), N(1, 2), N(3, 4)});
    GIVES(N(1, 2, 3, NAN), "clamp", AXES(4), PARAMS(1, 3), {N(0, 2, 9, NAN)});
    GIVES(N(6), "bitwise_xor", AXES(1), .data = {N(5), N(3)}, SD_I32);
}

Test(examples, indexing) {
    GIVES(N(3, 1, 5, 5), "gather", AXES(2, 2), SIZES(3), PARAMS(1), {SIX, N(2, 0, 1, 1)});
    GIVES(N(8, 2, 7), "scatter", AXES(2), SIZES(3), PARAMS(0), {N(7, 8), N(2, 0), N(1, 2, 3)});
    GIVES(N(1, 2, 18), "scatter_add", AXES(2), SIZES(3), PARAMS(0), {N(7, 8), N(2, 2), N(1, 2, 3)});
    GIVES(N(3, 1, 6, 4), "index_select", AXES(2, 3), SIZES(2), PARAMS(1), {SIX, N(2, 0)});
    GIVES(N(1, 2, 3, 5, 7, 9), "index_add", AXES(2, 3), SIZES(1), PARAMS(0), {N(1, 2, 3), N(1), SIX});
    GIVES(N(5, 1), "take", AXES(2, 3), SIZES(2), PARAMS(0, 1), {SIX, N(4, 0)});
    GIVES(N(0, 0, 0, 5), "take_backward", AXES(2, 2), SIZES(2), PARAMS(0, 1), {N(2, 3), N(3, 3)});
    GIVES(N(5, 6, 1, 2), "embedding", AXES(2), SIZES(3, 2), .data = {SIX, N(2, 0)});
}

Test(examples, rearrange) {
    GIVES(N(1, 2, 3, 7, 4, 5, 6, 8), "cat", AXES(2, 3), SIZES(1), PARAMS(1), {SIX, N(7, 8)});
    GIVES(N(9, 1, 9, 9, 9, 2, 9, 9), "pad", AXES(2, 1), PARAMS(1, 1, 2, 9), {N(1, 2)});
    GIVES(N(4, 5, 6, 1, 2, 3), "flip", AXES(2, 3), PARAMS(0), {SIX});
    GIVES(N(3, 1, 2, 6, 4, 5), "roll", AXES(2, 3), PARAMS(1, 1), {SIX});
    GIVES(N(3, 1, 2, 6, 4, 5), "roll", AXES(2, 3), PARAMS(1, -5), {SIX});
    GIVES(N(1, 2, 0, 4, 5, 6), "tril", SIZES(1, 2, 3), PARAMS(1), {SIX});
    GIVES(N(1, 2, 3, 4, 5, 6, 0, 8, 9), "triu", SIZES(1, 3, 3), PARAMS(-1), {NINE});
}

Test(examples, reduce_scan_and_sort) {
    GIVES(N(5, 7, 9), "sum", AXES(2, 3), PARAMS(0), {SIX});
    GIVES(N(6, 120), "prod", AXES(2, 3), PARAMS(1), {SIX});
    GIVES(N(2, 5), "mean", AXES(2, 3), PARAMS(1), {SIX});
    GIVES(N(NAN), "min", AXES(3), PARAMS(0), {N(1, NAN, 0)});
    GIVES(N(1), "argmax", AXES(3), PARAMS(0), {N(1, 7, -9)});
    GIVES(N(1, 3, 6, 4, 9, 15), "cumsum", AXES(2, 3), PARAMS(1), {SIX});
    GIVES(N(NAN, 3, 1), "sort", AXES(3), PARAMS(0, 1), {N(1, NAN, 3)});
    GIVES(N(2, 0, 1), "argsort", AXES(3), PARAMS(0, 0), {N(5, 8, 1)});
    GIVES(N(3, 2, 6, 5, 2, 1, 2, 1), "topk", AXES(2, 3), PARAMS(1, 1, 2), {SIX});
    GIVES(N(1, 2), "topk", AXES(3), PARAMS(0, 0, 1), {N(5, 8, 1)});
}

Test(examples, softmax) {
    GIVES(N(0.25, 0, 0.75), "softmax", AXES(3), PARAMS(0), {N(0, -INFINITY, log(3))});
    GIVES(N(-log(2), -log(2)), "log_softmax", AXES(2), PARAMS(0), {N(1000, 1000)});
    GIVES(N(-INFINITY, INFINITY, NAN), "logsumexp", AXES(3, 2), PARAMS(1),
          {N(-INFINITY, -INFINITY, 1, INFINITY, NAN, INFINITY)});
    GIVES(N(log(4), log(2)), "cross_entropy", SIZES(2, 2), .data = {N(0, log(3), 5, 5), N(0, 1)});
    GIVES(N(-0.75, 0.75), "softmax_backward", AXES(2), PARAMS(0), {N(4, 8), N(0.25, 0.75)});
}

Test(examples, norm) {
    GIVES(N(0.4, 4.2), "rms_norm", AXES(2), PARAMS(0), {N(1, 7), N(2, 3)});
    GIVES(N(9, 21.5), "layer_norm", AXES(2), PARAMS(3), {N(1, 3), N(2, 3), N(10, 20)});
    GIVES(N(8, 12, 23, 17), "group_norm", AXES(1, 2, 2), PARAMS(0, 2),
          {N(1, 3, 9, 5), N(2, 3), N(10, 20)});
    GIVES(N(8, 8, 23, 23), "group_norm", AXES(1, 2, 2), PARAMS(0, 1),
          {N(1, 1, 3, 3), N(2, 3), N(10, 20)});
    GIVES(N(4.5, 4.5, 4.5), "var", AXES(2, 3), PARAMS(0, 1), {SIX});
}

Test(examples, products) {
    GIVES(N(22, 28, 49, 64), "matmul", SIZES(1, 2, 3, 2), .data = {SIX, SIX});
    GIVES(N(9, 12, 22.5, 30), "gemm", SIZES(2, 2, 3), PARAMS(0.5, -2), {SIX, SIX, N(1, 1, 1, 1)});
    GIVES(N(28, 64), "gemv", SIZES(2, 3), PARAMS(2, 0), {SIX, N(1, 2, 3), N(NAN, NAN)});
    GIVES(N(7, 14), "axpy", SIZES(2), PARAMS(-3), {N(1, 2), N(10, 20)});
    GIVES(N(91), "dot", SIZES(6), .data = {SIX, SIX});
    GIVES(N(2), "amax", SIZES(4), .data = {N(1, 7, -9, 9)});
}

/* The parameters start with kernel_size, stride and padding. */
Test(examples, window) {
    GIVES(N(5, 6, 8, 9), "max_pool2d", SIZES(1, 1, 3, 3), PARAMS(2, 2, 0, 1, 1), {NINE});
    GIVES(N(9), "max_pool2d", SIZES(1, 1, 3, 3), PARAMS(2, 1, 0, 2, 0), {NINE});
    GIVES(N(0.25, 1.25, 2.75, 7), "avg_pool2d", SIZES(1, 1, 3, 3), PARAMS(2, 2, 1, 1, 1), {NINE});
    GIVES(N(1, 2.5, 5.5, 7), "avg_pool2d", SIZES(1, 1, 3, 3), PARAMS(2, 2, 1, 0, 0), {NINE});
    GIVES(N(3, 4.5, 7.5, 9), "avg_pool2d", SIZES(1, 1, 3, 3), PARAMS(2, 2, 0, 1, 1), {NINE});
    GIVES(N(3, 4, 6, 7), "avg_pool2d_backward", SIZES(1, 1, 2, 2), PARAMS(2, 1, 1, 0, 1),
          {NINE, N(0, 0, 0, 0)});
    GIVES(N(1, 2, 2, 3, 4, 5, 5, 6), "im2col", SIZES(1, 1, 2, 3), PARAMS(2, 1, 0, 1), {SIX});
    GIVES(N(104, 118, 136, 177), "conv2d", SIZES(1, 1, 3, 3, 1), PARAMS(2, 2, 1, 1, 1),
          {NINE, N(1, 2, 3, 4), N(100)});
    GIVES(N(12, 14, 16, 32, 35, 38), "conv2d", SIZES(1, 2, 1, 3, 2), PARAMS(1, 1, 0, 1, 2),
          {SIX, N(2, 3), N(10, 20)});
}

/* Each of those parameters comes twice: for h, and then for w. */
Test(examples, rectangular_window) {
    GIVES(N(3, 6, 9), "max_pool2d_rect", SIZES(1, 1, 3, 3), PARAMS(1, 3, 1, 1, 0, 0, 1, 1, 0), {NINE});
    GIVES(N(7, 9), "max_pool2d_rect", SIZES(1, 1, 3, 3), PARAMS(2, 1, 1, 2, 0, 0, 2, 1, 0), {NINE});
    GIVES(N(0.5, 2.5, 3.5, 8.5), "avg_pool2d_rect", SIZES(1, 1, 3, 3), PARAMS(1, 2, 2, 2, 0, 1, 0, 1), {NINE});
    GIVES(N(109, 112, 115), "conv2d_rect", SIZES(1, 1, 2, 3, 1), PARAMS(2, 1, 1, 1, 0, 0, 1, 1, 1),
          {SIX, N(1, 2), N(100)});
}

Test(examples, rope_and_attention) {
    GIVES(N(-3, 2, 1, 4), "rope", SIZES(1, 1, 2), PARAMS(0), {N(1, 2, 3, 4), N(0, 1), N(1, 0)});
    GIVES(N(-2, 1, 3, 4), "rope", SIZES(1, 1, 2), PARAMS(1), {N(1, 2, 3, 4), N(0, 1), N(1, 0)});
    GIVES(N(7, 6), "attention", SIZES(1, 1, 2, 2, 1), PARAMS(0), {N(1, 0), N(0, log(3)), N(4, 8)});
    GIVES(N(4, 6), "attention", SIZES(1, 1, 2, 2, 1), PARAMS(1), {N(1, 0), N(0, log(3)), N(4, 8)});
    GIVES(N(7, 3, 0, 1), "attention", SIZES(1, 1, 1, 2, 4), PARAMS(0),
          {N(2, 0, 0, 0), N(0, 0, 0, 0, log(3), 0, 0, 0), N(4, 0, 0, 1, 8, 4, 0, 1)});
    /* Heads 0 and 1 share the first head of keys. The mask triples the weight of the second key. */
    GIVES(N(7, 7, 25, 25), "grouped_attention", SIZES(1, 2, 1, 2, 1, 2), PARAMS(0),
          {N(0, 0, 0, 0), N(1, 1, 1, 1), N(4, 8, 10, 30), N(0, log(3))});
    GIVES(N(8), "grouped_attention", SIZES(1, 1, 1, 2, 1, 1), PARAMS(0),
          {N(1), N(9, 1), N(4, 8), N(-INFINITY, 0)});
}

Test(examples, moe) {
    GIVES(N(3 * log(3)), "silu_and_mul", SIZES(1, 1), .data = {N(log(3), 4)});
    GIVES(N(3, 4, 1, 2), "moe_permute", SIZES(2, 2, 1), PARAMS(0), {N(1, 2, 3, 4), N(1, 0)});
    GIVES(N(3 * log(3)), "moe_activation", SIZES(1, 1, 1), PARAMS(0, 1), {N(4, log(3)), N(0)});
    GIVES(N(50, 60), "moe_finalize", SIZES(1, 2, 2, 3), PARAMS(1), {SIX, N(2, -1), N(10, 7)});
}
/* clang-format on */

Test(examples, fp8_activation_scales_a_block_so_that_its_largest_is_448) {
    /* The gate is 64 once scaled, which silu leaves as it is. */
    double x[256], want[129];
    for (int j = 0; j < 128; j++) {
        x[j] = 16;
        x[128 + j] = j == 5 ? -14 : 2;
        want[j] = j == 5 ? -448 : 64;
    }
    want[128] = 64 * 14 * 0.25 / 448;
    GIVES(((numbers){129, want}), "moe_activation_fp8", SIZES(1, 1, 1), PARAMS(0, 0),
          {{256, x}, N(0), N(4, 0.25)}, SD_F8E4M3);
}

Test(examples, rows_that_no_index_names_must_stay_untouched) {
    const answer got =
        evaluate((request){"moe_permute", SIZES(1, 1, 2, 3), PARAMS(1), {N(7), N(-1, 2)}});
    cr_expect(got.bound[0] == SD_UNTOUCHED && got.bound[1] == SD_UNTOUCHED);
    cr_expect(got.bound[2] == 0 && got.value[2] == 7);
}

Test(examples, whole_terms_leave_no_tolerance_while_the_accumulator_holds_them) {
    request sum = {"sum", AXES(3), PARAMS(0), {N(2048, 1, 1)}, SD_F16};
    cr_expect_eq(evaluate(sum).bound[0], 0);
    sum.numerics = (sd_numerics){.has_accumulate = true, .accumulate = SD_F16};
    cr_expect_geq(evaluate(sum).bound[0], 2);

    /* The product is whole, but TF32 cannot hold the first factor. */
    const request dot = {"dot", SIZES(1), .data = {N(1025.5), N(2)}, SD_F32, {SD_MATH_TF32}};
    cr_expect_geq(evaluate(dot).bound[0], 1);
}
