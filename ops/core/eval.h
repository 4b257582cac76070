/* What a reference works on, and the arithmetic of error bounds. ops/README.md derives them. */
#ifndef SD_EVAL_H
#define SD_EVAL_H

#include "ops/core/op.h"

#include <math.h>

typedef enum sd_math { SD_MATH_STRICT, SD_MATH_FAST, SD_MATH_TF32 } sd_math;

/* What a target declares about its arithmetic. Zeroed, it is the default. */
typedef struct sd_numerics {
    sd_math math;
    bool has_accumulate;
    sd_dtype accumulate;
    bool ftz, finite_only, exact;
    sd_tolerance tolerance;
    unsigned overwrites; /* the inputs that it may destroy */
} sd_numerics;

static inline bool sd_may_overwrite(const sd_numerics *numerics, int operand) {
    return operand < SD_MAX_OPERANDS && numerics->overwrites & SD_BIT(operand);
}

static inline bool sd_accumulates_narrowly(const sd_numerics *numerics) {
    return numerics->has_accumulate && sd_itemsize(numerics->accumulate) < 4;
}

#define SD_MODERATE 4.0 /* the most that moderate floats are */

/* Bounds with a meaning of their own. */
#define SD_UNTOUCHED (-1.0)     /* the element must not be written */
#define SD_UNSPECIFIED INFINITY /* correct kernels differ here: any written value passes */

struct sd_eval {
    const sd_call *call;
    const sd_numerics *numerics;
    bool random_data; /* so that rounding errors do not all lean one way */
    /* Bounds may be too tight, if that is quicker: only a pass counts, and no sensitivity. */
    bool is_hasty;
    bool extreme_data; /* some input is far larger or smaller than moderate */
    /* Dense and row-major. The reference reads inputs, and writes what it wants of outputs. An
     * updated operand starts with its data, any other output with zeros. */
    sd_value *value[SD_MAX_OPERANDS];
    /* For each output element, the absolute error allowed before the result is rounded to its
     * dtype. Starts as zeros. */
    double *bound[SD_MAX_OPERANDS];
};

/* How a correct kernel may round on its way to a result. */
typedef struct sd_precision {
    double unit;    /* half an ULP of 1 */
    double tiny;    /* what underflow may lose in one step */
    double normal;  /* the smallest normal number */
    double largest; /* past this an intermediate overflows */
    double approx;  /* relative error of approximate maths functions; 0 if strict */
    bool random_data;
} sd_precision;

/* Of the declared accumulator. */
sd_precision sd_precision_of(const sd_eval *eval);
/* Of `dtype`, or of the declared accumulator if that is coarser. */
sd_precision sd_precision_in(const sd_eval *eval, sd_dtype dtype);

/* Whether it is coarser than f32: then n roundings soon come to as much as the result. */
static inline bool sd_is_narrow(const sd_precision *precision) {
    return precision->unit > 0x1p-24;
}

/* The error of a result that is within `ulps` of `want`. */
static inline double sd_ulps(const sd_precision *precision, double want, double ulps) {
    return ulps * (2 * precision->unit * fabs(want) + precision->tiny);
}

/* The error of a sum of `count` terms in any order, relative to the sum of their magnitudes. */
double sd_sum_error(const sd_precision *precision, int64_t count);

/* A running sum that also knows how wrong a correct kernel's may be. Starts zeroed. */
typedef struct sd_sum {
    long double total;
    double magnitude;
    int64_t count, zeros;
    bool fractional;
} sd_sum;

static inline void sd_sum_add(sd_sum *sum, double term) {
    const double size = fabs(term);
    sum->total += term;
    sum->magnitude += size;
    sum->count++;
    sum->zeros += term == 0;
    sum->fractional |= size + 0x1p52 - 0x1p52 != size;
}

/* A whole product is exact on a matrix unit only if its factors are whole, and short. */
static inline void sd_sum_add_product(sd_sum *sum, double scale, double a, double b) {
    sd_sum_add(sum, scale * a * b);
    if (!sum->fractional)
        sum->fractional = !(fabs(a) <= 2048 && fabs(b) <= 2048) || (int)a != a || (int)b != b;
}

/* How many of its terms may round. Adding zero never does, which a narrow accumulator needs told.
 */
static inline int64_t sd_rounding_terms(const sd_sum *sum, const sd_precision *precision) {
    return sd_is_narrow(precision) ? SD_MIN(sum->count - sum->zeros + 1, sum->count) : sum->count;
}

/* Zero where the terms are integers so small that every order of adding them is exact.
 * `term_error` is the relative error that each term already carries when it is not exact. */
double sd_sum_bound(const sd_sum *sum, const sd_precision *precision, double term_error);

/* The relative error of one product in an op that a matrix unit may compute. */
double sd_product_error(const sd_eval *eval, const sd_precision *precision);

/* Integer arithmetic that wraps, as a device's does. */
static inline int64_t sd_wrap_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t sd_wrap_mul(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

/* The order of sort and max: NaN is the largest, and -0 equals 0. */
static inline int sd_compare(sd_dtype dtype, sd_value a, sd_value b) {
    if (!sd_is_float(dtype)) return (a.i > b.i) - (a.i < b.i);
    if (isnan(a.f) || isnan(b.f)) return !!isnan(a.f) - !!isnan(b.f);
    return (a.f > b.f) - (a.f < b.f);
}

/* The least and the greatest element that pass for a finite `want` with this bound. */
void sd_accepted_range(sd_dtype dtype, double want, double bound, double *low, double *high);
bool sd_accepts_float(sd_dtype dtype, double want, double bound, double got);

/* Whether the element `bits` is a right answer. `exact` makes the sign of a zero count. */
static inline bool sd_accepts(sd_dtype dtype, sd_value want, double bound, bool exact,
                              uint64_t bits) {
    if (sd_encode(dtype, want) == bits || bound == SD_UNSPECIFIED) return true;
    if (!sd_is_float(dtype))
        return bound >= 1 &&
               fabsl((long double)sd_decode(dtype, bits).i - sd_round(dtype, want).i) <= bound;
    const double got = sd_decode(dtype, bits).f;
    return exact ? isnan(want.f) && isnan(got) : sd_accepts_float(dtype, want.f, bound, got);
}

/* Changes the bounds that a reference gave by what the target declares of its results. */
void sd_apply_numerics(const sd_eval *eval);

#endif
