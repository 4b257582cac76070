/* BLAS routines. An increment or a leading dimension is a stride, and a transpose is a layout. */
#include "ops/catalogue/family.h"

enum { ALPHA, BETA };
enum { M = SD_SIZE0, N, K };
enum { LENGTH = SD_SIZE0 }; /* the one size of a routine on vectors */

static bool gemm_shape(sd_call *call) {
    const int64_t *extent = call->problem.extent;
    SD_SHAPE(&call->tensor[0], extent[M], extent[K]);
    SD_SHAPE(&call->tensor[1], extent[K], extent[N]);
    SD_SHAPE(&call->tensor[2], extent[M], extent[N]);
    return true;
}

static bool gemv_shape(sd_call *call) {
    const int64_t *extent = call->problem.extent;
    SD_SHAPE(&call->tensor[0], extent[M], extent[N]);
    SD_SHAPE(&call->tensor[1], extent[N]);
    SD_SHAPE(&call->tensor[2], extent[M]);
    return true;
}

static bool axpy_shape(sd_call *call) {
    for (int o = 0; o < 2; o++) SD_SHAPE(&call->tensor[o], call->problem.extent[LENGTH]);
    return true;
}

static bool to_scalar_shape(sd_call *call) {
    for (int o = 0; o < sd_first_output(call->op); o++)
        SD_SHAPE(&call->tensor[o], call->problem.extent[LENGTH]);
    return true;
}

static bool amax_shape(sd_call *call) {
    to_scalar_shape(call);
    call->tensor[0].unique_axis = 0;
    call->tensor[1].range = call->problem.extent[LENGTH];
    return call->problem.extent[LENGTH] > 0;
}

static unsigned tile_out(const sd_problem *problem, int slot) {
    (void)problem;
    return slot == K ? 0 : SD_CAN_TILE;
}

static double product_work(const sd_call *call) {
    return (double)call->tensor[2].numel * (double)call->tensor[0].shape[1];
}

static bool beta_is_zero(const sd_problem *problem) {
    return problem->param[BETA] == 0;
}

/* Sums are kept in halves, so that whole data stays exact under a factor of 0.5. */
static void update(const sd_eval *eval, int64_t at, sd_sum halves, double beta, double term_error) {
    const int out = sd_first_output(eval->call->op);
    const sd_precision precision = sd_precision_of(eval);
    if (beta != 0) sd_sum_add(&halves, 2 * beta * eval->value[out][at].f);
    /* Alpha rounds once more, and enlarges what underflow lost before it. */
    const double bound = sd_sum_bound(&halves, &precision, term_error + 2 * precision.unit) / 2;
    eval->value[out][at].f = (double)(halves.total / 2);
    eval->bound[out][at] = bound > 0 ? bound + 8 * (double)halves.count * precision.tiny : 0;
}

/* gemv is gemm with one column. */
static void scaled_product(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const int64_t k = call->tensor[0].shape[1];
    const int64_t n = call->tensor[2].rank == 2 ? call->tensor[2].shape[1] : 1;
    const sd_precision precision = sd_precision_of(eval);
    for (int64_t at = 0; at < call->tensor[2].numel; at++) {
        const sd_value *a = eval->value[0] + at / n * k, *b = eval->value[1] + at % n;
        sd_sum halves = {0};
        for (int64_t j = 0; j < k; j++)
            sd_sum_add_product(&halves, 2 * call->problem.param[ALPHA], a[j].f, b[j * n].f);
        update(eval, at, halves, call->problem.param[BETA], sd_product_error(eval, &precision));
    }
}

static void axpy(const sd_eval *eval) {
    for (int64_t at = 0; at < eval->call->tensor[1].numel; at++) {
        sd_sum halves = {0};
        sd_sum_add(&halves, 2 * eval->call->problem.param[ALPHA] * eval->value[0][at].f);
        update(eval, at, halves, 1, 0);
    }
}

static void dot(const sd_eval *eval) {
    const sd_precision precision = sd_precision_of(eval);
    sd_sum sum = {0};
    for (int64_t j = 0; j < eval->call->tensor[0].numel; j++)
        sd_sum_add_product(&sum, 1, eval->value[0][j].f, eval->value[1][j].f);
    eval->value[2]->f = (double)sum.total;
    *eval->bound[2] = sd_sum_bound(&sum, &precision, sd_product_error(eval, &precision));
}

static void amax(const sd_eval *eval) {
    const sd_value *x = eval->value[0];
    int64_t *best = &eval->value[1]->i;
    for (int64_t j = 0; j < eval->call->tensor[0].numel; j++) {
        if (fabs(x[j].f) > fabs(x[*best].f)) *best = j;
        if (isnan(x[j].f)) *eval->bound[1] = SD_UNSPECIFIED; /* BLAS libraries disagree */
    }
}

static void any_tie_will_do(const sd_eval *eval, const sd_value *got) {
    const sd_value *x = eval->value[0];
    if (got->i >= 0 && got->i < eval->call->tensor[0].numel &&
        fabs(x[got->i].f) == fabs(x[eval->value[1]->i].f))
        *eval->value[1] = *got;
}

/* clang-format off */
#define ALPHA_PARAM {"alpha", SD_PARAM_FLOAT, 4, {1, 2, -3, 0.5}}
#define BOTH_PARAMS {ALPHA_PARAM, {"beta", SD_PARAM_FLOAT, 5, {1, 0, 0, -2, 0.5}}}
#define KERNEL(name) .builtin = {"blas.cl", "#define OP_" name, .step = {{name, "out.numel"}}}
#define REDUCES(defines) .builtin = SD_REDUCE_KERNEL(defines, "\"dim\": \"0\", ", "\"i64 dim\", ")

const sd_op sd_blas_ops[] = {
    {"gemm", "out [m, n] = alpha * a [m, k] times b [k, n] + beta * out; at beta 0 out is not read",
     SD_FLOATS, SD_SUMS, {{"a"}, {"b", .axes_after_sum = 1}, SD_UPDATED_OUT}, BOTH_PARAMS,
     {"m", "n", "k"}, .shape = gemm_shape, tile_out, product_work, scaled_product,
     .overwrites = beta_is_zero, KERNEL("gemm")},
    {"gemv", "out [m] = alpha * a [m, n] times x [n] + beta * out; at beta 0 out is not read",
     SD_FLOATS, SD_SUMS, {{"a"}, {"x"}, SD_UPDATED_OUT}, BOTH_PARAMS, {"m", "n"},
     .shape = gemv_shape, sd_tile_first_size, product_work, scaled_product,
     .overwrites = beta_is_zero, KERNEL("gemv")},
    {"axpy", "out [n] += alpha * x [n]", SD_FLOATS, 0, {{"x"}, SD_UPDATED_OUT}, {ALPHA_PARAM}, {"n"},
     .shape = axpy_shape, sd_tile_any, .reference = axpy, KERNEL("axpy")},
    {"dot", "the sum of x [n] * y [n]; out has rank 0", SD_FLOATS, SD_SUMS, {{"x"}, {"y"}, SD_OUT},
     .size_name = {"n"}, .shape = to_scalar_shape, sd_stretch_any, .reference = dot,
     REDUCES("#define DOT")},
    {"amax", "position, from 0, of a largest magnitude in x [n]; out is i64, of rank 0", SD_FLOATS,
     SD_SELECTS, {{"x"}, SD_POSITIONS_OUT}, .size_name = {"n"}, .shape = amax_shape, sd_stretch_any,
     .reference = amax, any_tie_will_do,
     REDUCES("#define MAGNITUDE\n#define BEATS >\n#define POSITION")},
    {0},
};
/* clang-format on */
