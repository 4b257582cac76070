/* The references' arithmetic. In f64, where it is no more precise than a kernel's, a reference
 * may use up half of its own bound at most. */
#include "ops/base/hash.h"
#include "ops/tests/evaluate.h"

#include <mpfr.h>

enum { COUNT = 500, PRECISION = 200 };
#define NEAREST MPFR_RNDN

/* Of both signs unless `positive`, and of every size from 2^-8 to 2^`power`. */
static numbers spread(double *x, int count, uint64_t seed, int power, bool positive) {
    for (int i = 0; i < count; i++) {
        const uint64_t bits = sd_hash(seed, (uint64_t)i);
        const double size = ldexp(1 + (double)(bits >> 12) * 0x1p-52, i % (power + 8) - 8);
        x[i] = positive || bits & 1 ? size : -size;
    }
    return (numbers){count, x};
}

static void expect_close(const char *op, const answer *got, int i, mpfr_srcptr exact) {
    MPFR_DECL_INIT(error, PRECISION);
    mpfr_sub_d(error, exact, got->value[i], NEAREST);
    if (!(fabs(mpfr_get_d(error, NEAREST)) <= got->bound[i] / 2) || isinf(got->bound[i]))
        cr_assert_fail("%s, element %d: %a is %g off, with a bound of %g", op, i, got->value[i],
                       mpfr_get_d(error, NEAREST), got->bound[i]);
}

static int exact_recip(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
    return mpfr_ui_div(y, 1, x, mode);
}

static int exact_sigmoid(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
    mpfr_neg(y, x, mode);
    mpfr_exp(y, y, mode);
    mpfr_add_ui(y, y, 1, mode);
    return exact_recip(y, y, mode);
}

static int exact_silu(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
    exact_sigmoid(y, x, mode);
    return mpfr_mul(y, y, x, mode);
}

/* x * erfc(-x / √2) / 2 */
static int exact_gelu(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
    mpfr_sqrt_ui(y, 2, mode);
    mpfr_div(y, x, y, mode);
    mpfr_neg(y, y, mode);
    mpfr_erfc(y, y, mode);
    mpfr_mul(y, y, x, mode);
    return mpfr_div_ui(y, y, 2, mode);
}

/* x * sigmoid(√(8/π) * (x + 0.044715 x³)) */
static int exact_gelu_tanh(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
    MPFR_DECL_INIT(inner, PRECISION);
    mpfr_pow_ui(inner, x, 3, mode);
    mpfr_mul_ui(inner, inner, 44715, mode);
    mpfr_div_ui(inner, inner, 1000000, mode);
    mpfr_add(inner, inner, x, mode);
    mpfr_const_pi(y, mode);
    mpfr_ui_div(y, 8, y, mode);
    mpfr_sqrt(y, y, mode);
    mpfr_mul(inner, inner, y, mode);
    exact_sigmoid(y, inner, mode);
    return mpfr_mul(y, y, x, mode);
}

Test(maths, unary_functions_agree_with_mpfr, .fini = mpfr_free_cache) {
    /* clang-format off */
    static const struct {
        const char *op;
        int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
        int power;
        bool positive;
    } functions[] = {
        {"recip", exact_recip, 11}, {"sqrt", mpfr_sqrt, 11, true}, {"rsqrt", mpfr_rec_sqrt, 11, true},
        {"exp", mpfr_exp, 7}, {"exp2", mpfr_exp2, 7}, {"expm1", mpfr_expm1, 7},
        {"log", mpfr_log, 11, true}, {"log2", mpfr_log2, 11, true}, {"log1p", mpfr_log1p, 11, true},
        {"sin", mpfr_sin, 27}, {"cos", mpfr_cos, 27}, {"atan", mpfr_atan, 11}, {"asin", mpfr_asin, 0},
        {"tanh", mpfr_tanh, 7}, {"erf", mpfr_erf, 3}, {"floor", mpfr_rint_floor, 7},
        {"ceil", mpfr_rint_ceil, 7}, {"round", mpfr_rint, 7}, {"sigmoid", exact_sigmoid, 7},
        {"silu", exact_silu, 7}, {"gelu", exact_gelu, 4}, {"gelu_tanh", exact_gelu_tanh, 4}};
    /* clang-format on */
    MPFR_DECL_INIT(input, PRECISION);
    MPFR_DECL_INIT(exact, PRECISION);
    for (int f = 0; f < SD_COUNT(functions); f++) {
        double x[COUNT];
        const answer got = evaluate(
            (request){functions[f].op, NUMBERS(COUNT),
                      .data = {spread(x, COUNT, 1, functions[f].power, functions[f].positive)}});
        for (int i = 0; i < COUNT; i++) {
            mpfr_set_d(input, x[i], NEAREST);
            functions[f].exact(exact, input, NEAREST);
            expect_close(functions[f].op, &got, i, exact);
        }
    }
}

Test(maths, binary_functions_agree_with_mpfr, .fini = mpfr_free_cache) {
    static const struct {
        const char *op;
        int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
    } functions[] = {{"div", mpfr_div}, {"pow", mpfr_pow}, {"atan2", mpfr_atan2}};
    MPFR_DECL_INIT(second, PRECISION);
    MPFR_DECL_INIT(exact, PRECISION);
    for (int f = 0; f < SD_COUNT(functions); f++) {
        double a[COUNT], b[COUNT];
        const answer got = evaluate(
            (request){functions[f].op, NUMBERS(COUNT),
                      .data = {spread(a, COUNT, 1, 7, true), spread(b, COUNT, 2, 5, false)}});
        for (int i = 0; i < COUNT; i++) {
            mpfr_set_d(exact, a[i], NEAREST);
            mpfr_set_d(second, b[i], NEAREST);
            functions[f].exact(exact, exact, second, NEAREST);
            expect_close(functions[f].op, &got, i, exact);
        }
    }
}

Test(maths, softmax_and_its_relatives_agree_with_mpfr, .fini = mpfr_free_cache) {
    double x[COUNT];
    request asked = {"softmax", NUMBERS(COUNT), .params = NUMBERS(0),
                     .data = {spread(x, COUNT, 3, 6, false)}};
    const answer softmax = evaluate(asked);
    asked.op = "log_softmax";
    const answer log_softmax = evaluate(asked);
    asked.op = "logsumexp";
    const answer logsumexp = evaluate(asked);

    MPFR_DECL_INIT(total, PRECISION);
    MPFR_DECL_INIT(exact, PRECISION);
    mpfr_set_zero(total, 1);
    for (int i = 0; i < COUNT; i++) {
        mpfr_set_d(exact, x[i], NEAREST);
        mpfr_exp(exact, exact, NEAREST);
        mpfr_add(total, total, exact, NEAREST);
    }
    mpfr_log(total, total, NEAREST);
    expect_close("logsumexp", &logsumexp, 0, total);
    for (int i = 0; i < COUNT; i++) {
        mpfr_d_sub(exact, x[i], total, NEAREST);
        expect_close("log_softmax", &log_softmax, i, exact);
        mpfr_exp(exact, exact, NEAREST);
        expect_close("softmax", &softmax, i, exact);
    }
}

static void exact_dot(mpfr_ptr total, const double *a, const double *b) {
    MPFR_DECL_INIT(term, PRECISION);
    mpfr_set_zero(total, 1);
    for (int i = 0; i < COUNT; i++) {
        mpfr_set_d(term, a[i], NEAREST);
        mpfr_mul_d(term, term, b[i], NEAREST);
        mpfr_add(total, total, term, NEAREST);
    }
}

Test(maths, dot_and_a_variance_on_a_large_mean_agree_with_mpfr, .fini = mpfr_free_cache) {
    double x[COUNT], ones[COUNT];
    const numbers data = spread(x, COUNT, 4, 2, false);
    for (int i = 0; i < COUNT; i++) {
        x[i] += 0x1p26;
        ones[i] = 1;
    }
    MPFR_DECL_INIT(squares, PRECISION);
    MPFR_DECL_INIT(sum, PRECISION);
    exact_dot(squares, x, x);
    const answer dot = evaluate((request){"dot", .sizes = NUMBERS(COUNT), .data = {data, data}});
    expect_close("dot", &dot, 0, squares);

    exact_dot(sum, x, ones);
    mpfr_sqr(sum, sum, NEAREST);
    mpfr_div_ui(sum, sum, COUNT, NEAREST);
    mpfr_sub(squares, squares, sum, NEAREST);
    mpfr_div_ui(squares, squares, COUNT - 1, NEAREST);
    const answer var =
        evaluate((request){"var", NUMBERS(COUNT), .params = NUMBERS(0, 1), .data = {data}});
    expect_close("var", &var, 0, squares);
}

/* `x` is the forward op's first operand. */
static void expect_gradient(request forward, double *x, numbers grad, answer got) {
    const double step = 0x1p-20;
    for (int i = 0; i < forward.data[0].count; i++) {
        double slope = 0;
        for (int side = -1; side <= 1; side += 2) {
            x[i] += side * step;
            const answer y = evaluate(forward);
            x[i] -= side * step;
            for (int j = 0; j < y.count; j++) slope += side * y.value[j] * grad.item[j] / step / 2;
        }
        cr_expect_float_eq(got.value[i], slope, 1e-7, "%s, element %d: %g, not %g", forward.op, i,
                           got.value[i], slope);
    }
}

Test(maths, each_backward_op_is_the_slope_of_its_forward_op) {
    double x[20], g[20], w[5];
    const numbers input = spread(x, 20, 5, 2, false), grad = spread(g, 20, 6, 1, false);
    const numbers weight = spread(w, 5, 7, 1, false), axes = NUMBERS(4, 5);

    const request softmax = {"softmax", axes, .params = NUMBERS(0), .data = {input}};
    const answer y = evaluate(softmax);
    expect_gradient(softmax, x, grad,
                    evaluate((request){"softmax_backward", axes, .params = softmax.params,
                                       .data = {grad, {20, y.value}}}));

    const request norm = {"rms_norm", axes, .params = NUMBERS(0.125), .data = {input, weight}};
    expect_gradient(norm, x, grad,
                    evaluate((request){"rms_norm_backward", axes, .params = norm.params,
                                       .data = {grad, input, weight}}));

    for (int flags = 0; flags < 4; flags++) {
        const request pool = {"avg_pool2d",
                              .sizes = NUMBERS(1, 1, 4, 5),
                              NUMBERS(3, 2, 1, flags & 1, flags >> 1),
                              {input}};
        const numbers pooled = {evaluate(pool).count, g};
        expect_gradient(
            pool, x, pooled,
            evaluate((request){
                "avg_pool2d_backward", .sizes = pool.sizes, pool.params, {pooled, input}}));
    }
}
