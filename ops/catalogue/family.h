/* Shorthand for the files that define ops. */
#ifndef SD_FAMILY_H
#define SD_FAMILY_H

#include "ops/core/eval.h"

/* clang-format off */
#define SD_OUT {"out", SD_OUTPUT}
#define SD_UPDATED_OUT {"out", SD_UPDATED}
#define SD_INDEX(name) {name, SD_INPUT, SD_INDEX_TYPED}
#define SD_POSITIONS_OUT {"out", SD_OUTPUT, SD_FIXED_TYPED, SD_I64}
#define SD_DIM {"dim", SD_PARAM_AXIS}
#define SD_FLAG(name) {name, SD_PARAM_INT, 2, {0, 1}}
/* Exact in f32, so that a kernel may take it in either width. */
#define SD_EPS {"eps", SD_PARAM_FLOAT, 3, {1e-5F, 1e-6F, 0.125}}
/* A kernel in which a team of `lanes` work-items shares each of the `lines` lines of `input`. */
#define SD_TEAM_KERNEL(file, defines, input, length, entry)                                        \
    {file, defines,                                                                                \
     "{\"lines\": \"" input ".numel / max(" length ", 1)\","                                       \
     " \"lanes\": \"min(64, pow2ceil(" length " / 4))\"}",                                         \
     NULL, "[\"i64 lines\", \"i64 lanes\"]", {{entry, "lines * lanes"}}}
/* A reduction of x along `dim` whose long lines are cut into parts, so that a few lines still fill
 * the device. An op without the parameter gives it in `let` and `arguments`. */
#define SD_REDUCE_KERNEL(defines, let, arguments)                                                  \
    {"reduce.cl", defines,                                                                         \
     "{" let "\"parts\": \"max(1, min(x.shape[dim] / 256, 65536, cdiv(262144, max(out.numel, 1))))\"}", \
     "parts > 1 ? 16 * parts * out.numel : 0", "[" arguments "\"i64 parts\"]",                     \
     {{"reduce_parts", "parts * out.numel"}, {"merge_parts", "out.numel", "parts > 1"}}}
/* clang-format on */

#define SD_RANKS(lowest) .min_rank = (lowest), .max_rank = 6

/* x / (1 + exp(-x)), and the error allowed to that formula. */
static inline double sd_silu(double x) {
    return x / (1 + exp(-x));
}

static inline double sd_silu_bound(const sd_precision *precision, double x) {
    const double lost_to_overflow = 4 * precision->normal;
    return sd_ulps(precision, sd_silu(x), 8 + fabs(x)) +
           fabs(x) * (lost_to_overflow + 2 * precision->approx);
}

/* The relative error of exp(x - top): the argument's rounding, then the function's own. */
static inline double sd_exp_error(const sd_precision *precision, double x, double top) {
    if (isinf(x)) return 0;
    return precision->unit * (2 * (fabs(x) + fabs(top)) + 8) + precision->approx;
}

/* The relative error of adding `count` exponentials. Most are tiny beside the sum, so their
 * roundings lean one way: no √n here. An online softmax also rescales as the maximum grows. */
static inline double sd_exp_sum_error(const sd_precision *precision, int64_t count) {
    return precision->unit * ((double)count + 8 * (1 + log2((double)count + 1)));
}

/* Whether a term of this size, beside a largest of 1, is lost in a narrow sum of `count`. Together
 * such terms stay below one rounding, in any order and however they round among themselves. */
static inline bool sd_is_negligible(const sd_precision *precision, double term, int64_t count) {
    return sd_is_narrow(precision) && term * (double)count * (double)count < precision->unit;
}

/* The same as sd_exp_sum_error, where some of the terms are negligible. */
static inline double sd_peaked_sum_error(const sd_precision *precision, int64_t count,
                                         int64_t negligible) {
    return sd_exp_sum_error(precision, SD_MIN(count - negligible + 2, count));
}

/* At least exp(error) - 1: what relative errors that add up to `error` come to as a product. */
static inline double sd_compounded(double error) {
    return error < 1 ? error * (1 + error) : expm1(fmin(error, 700));
}

/* The error of storing an intermediate in the case's dtype, as many fused kernels do. */
static inline double sd_storage_error(const sd_precision *storage, double intermediate) {
    return fabs(intermediate) > storage->largest ? SD_UNSPECIFIED
                                                 : sd_ulps(storage, intermediate, 0.5);
}

#endif
