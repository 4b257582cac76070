/* Ops that map each element on its own. A new one is one entry in one of the lists below. Its
 * formula serves the reference, in f64 or i64, and the built-in kernel, in the device's types. */
#include "ops/catalogue/family.h"

#define R(constant) (constant)
#define rsqrt(x) (1 / sqrt(x))
#define SIGNED (SD_NUMBERS & ~SD_BIT(SD_U32))
#define BITS (SD_INTEGERS | SD_BIT(SD_BOOL))

/* Bounds, from the inputs, the result `y` and the precision `p`. The reference itself may be an
 * ULP of f64 off, so every count has one added. */
#define EXACT 0
#define ROUNDED (p->unit * fabs(y) + p->tiny / 2)
#define ULPS(count) (sd_ulps(p, y, (count) + 1) + p->approx * fabs(y))
/* Approximate maths promises only an absolute error near this function's zeros. */
#define ULPS_OR_ABSOLUTE(count) (ULPS(count) + p->approx * (1 + (isinf(x) ? 0 : fabs(x) / 64)))
#define TIMES_X(count) (sd_ulps(p, x, count) + p->approx * fabs(x))

/* clang-format off */
/* name, domain, bound, formula */
#define FLOAT_UNARY(X)                                                                             \
    X(recip, SD_ANY, ULPS(2.5), 1 / x)                                                             \
    X(sqrt, SD_POSITIVE, ULPS(3), sqrt(x))                                                         \
    X(rsqrt, SD_POSITIVE, ULPS(5.5), rsqrt(x))                                                     \
    X(exp, SD_ANY, ULPS(3), exp(x))                                                                \
    X(exp2, SD_ANY, ULPS(3), exp2(x))                                                              \
    X(expm1, SD_ANY, ULPS_OR_ABSOLUTE(3), expm1(x))                                                \
    X(log, SD_POSITIVE, ULPS_OR_ABSOLUTE(3), log(x))                                               \
    X(log2, SD_POSITIVE, ULPS_OR_ABSOLUTE(3), log2(x))                                             \
    X(log1p, SD_POSITIVE, ULPS_OR_ABSOLUTE(2), log1p(x))                                           \
    X(sin, SD_ANY, ULPS_OR_ABSOLUTE(4), sin(x))                                                    \
    X(cos, SD_ANY, ULPS_OR_ABSOLUTE(4), cos(x))                                                    \
    X(atan, SD_ANY, ULPS(5), atan(x))                                                              \
    X(asin, SD_WITHIN_ONE, ULPS(4), asin(x))                                                       \
    X(tanh, SD_ANY, ULPS_OR_ABSOLUTE(5), tanh(x))                                                  \
    X(erf, SD_ANY, ULPS_OR_ABSOLUTE(16), erf(x))                                                   \
    X(floor, SD_ANY, EXACT, floor(x))                                                              \
    X(ceil, SD_ANY, EXACT, ceil(x))                                                                \
    X(round, SD_ANY, EXACT, rint(x))                                                               \
    X(sigmoid, SD_ANY, ULPS(6 + fabs(x)) + 4 * p->normal + p->approx, 1 / (1 + exp(-x)))           \
    X(silu, SD_ANY, sd_silu_bound(p, x), x / (1 + exp(-x)))                                        \
    X(gelu, SD_ANY, TIMES_X(10), R(0.5) * x * (1 + erf(x * R(0.7071067811865476))))                \
    X(gelu_tanh, SD_ANY, TIMES_X(10),                                                              \
      R(0.5) * x * (1 + tanh(R(0.7978845608028654) * (x + R(0.044715) * x * x * x))))

#define FLOAT_BINARY(X)                                                                            \
    X(div, SD_ANY, ULPS(2.5), a / b)                                                               \
    X(pow, SD_POSITIVE, ULPS(16), pow(a, b))                                                       \
    X(atan2, SD_ANY, ULPS(6), atan2(a, b))

/* name, dtypes, traits, bound, formula for floats and integers alike */
#define UNARY(X)                                                                                   \
    X(copy, SD_ALL_DTYPES, SD_MOVES_DATA | SD_SELECTS, EXACT, x)                                   \
    X(neg, SIGNED, SD_SELECTS, EXACT, -x)                                                          \
    X(abs, SD_NUMBERS, SD_SELECTS, EXACT, x < 0 ? -x : x)                                          \
    X(sign, SD_NUMBERS, SD_SELECTS, EXACT, (x > 0) - (x < 0))                                      \
    X(relu, SD_NUMBERS, SD_SELECTS, EXACT, x < 0 ? 0 : x)                                          \
    X(square, SD_NUMBERS, 0, ROUNDED, (x * x))

#define BINARY(X)                                                                                  \
    X(add, SD_NUMBERS, 0, ROUNDED, a + b)                                                          \
    X(sub, SD_NUMBERS, 0, ROUNDED, a - b)                                                          \
    X(mul, SD_NUMBERS, 0, ROUNDED, (a * b))                                                        \
    X(maximum, SD_NUMBERS, SD_SELECTS, EXACT, a > b || IS_NAN(a) ? a : b)                          \
    X(minimum, SD_NUMBERS, SD_SELECTS, EXACT, a < b || IS_NAN(a) ? a : b)

#define COMPARISONS(X) X(eq, a == b) X(ne, a != b) X(lt, a < b) X(le, a <= b) X(gt, a > b) X(ge, a >= b)
#define BITWISE(X) X(bitwise_and, (a & b)) X(bitwise_or, a | b) X(bitwise_xor, a ^ b)
/* clang-format on */

#define IS_NAN(x) isnan((double)(x))

/* No formula overflows this, and the result wraps as it is cut back. */
__extension__ typedef __int128 wide;

typedef struct formula {
    double (*on_floats)(double, double, const sd_precision *, double *bound);
    int64_t (*on_integers)(int64_t, int64_t);
} formula;

#define ON_FLOATS(name, limit, expression)                                                         \
    static double name##_floats(double a, double b, const sd_precision *p, double *bound) {        \
        const double x = a, y = (expression);                                                      \
        (void)b, (void)x, (void)p;                                                                 \
        *bound = (limit);                                                                          \
        return y;                                                                                  \
    }
#define ON_INTEGERS(name, expression)                                                              \
    static int64_t name##_integers(int64_t first, int64_t second) {                                \
        const wide a = first, b = second, x = a;                                                   \
        (void)b, (void)x;                                                                          \
        return (int64_t)(expression);                                                              \
    }
#define DEFINE_FLOAT(name, domain, limit, expression) ON_FLOATS(name, limit, expression)
#define DEFINE_BOTH(name, dtypes, traits, limit, expression)                                       \
    ON_FLOATS(name, limit, expression) ON_INTEGERS(name, expression)
#define DEFINE_COMPARISON(name, expression) DEFINE_BOTH(name, 0, 0, EXACT, expression)

FLOAT_UNARY(DEFINE_FLOAT)
FLOAT_BINARY(DEFINE_FLOAT)
UNARY(DEFINE_BOTH)
BINARY(DEFINE_BOTH)
COMPARISONS(DEFINE_COMPARISON)
BITWISE(ON_INTEGERS)

static void map(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const formula *f = call->op->detail;
    const sd_precision precision = sd_precision_of(eval);
    const int out = sd_first_output(call->op);
    const sd_value *a = eval->value[0], *b = eval->value[out - 1];
    sd_value *y = eval->value[out];
    const bool to_bool = call->tensor[out].dtype == SD_BOOL;
    for (int64_t i = 0; i < call->tensor[out].numel; i++) {
        if (!sd_is_float(call->dtype)) {
            y[i].i = f->on_integers(a[i].i, b[i].i);
            continue;
        }
        double bound;
        y[i].f = f->on_floats(a[i].f, b[i].f, &precision, &bound);
        /* An infinite or NaN result is exact, unless an infinite input made the formula give NaN.
         */
        if (!isfinite(bound))
            bound = isinf(a[i].f) && isnan(y[i].f) && out == 1 ? SD_UNSPECIFIED : 0;
        eval->bound[out][i] = bound;
        if (to_bool) y[i].i = y[i].f != 0;
    }
}

static void where(const sd_eval *eval) {
    for (int64_t i = 0; i < eval->call->tensor[3].numel; i++)
        eval->value[3][i] = eval->value[eval->value[0][i].i ? 1 : 2][i];
}

static void clamp(const sd_eval *eval) {
    const sd_dtype dtype = eval->call->dtype;
    const sd_value low = sd_value_of(dtype, eval->call->problem.param[0]);
    const sd_value high = sd_value_of(dtype, eval->call->problem.param[1]);
    for (int64_t i = 0; i < eval->call->tensor[0].numel; i++) {
        sd_value x = eval->value[0][i];
        if (!isnan(sd_number_of(dtype, x))) {
            x = sd_compare(dtype, x, low) < 0 ? low : x;
            x = sd_compare(dtype, x, high) > 0 ? high : x;
        }
        eval->value[1][i] = x;
    }
}

static bool clamp_shape(sd_call *call) {
    return call->problem.param[0] <= call->problem.param[1] && sd_shape_all_alike(call);
}

static void cast(const sd_eval *eval) {
    const sd_dtype from = eval->call->tensor[0].dtype, to = eval->call->tensor[1].dtype;
    const double least = sd_dtypes[to].is_signed ? -sd_dtypes[to].largest : 0;
    for (int64_t i = 0; i < eval->call->tensor[0].numel; i++) {
        const double x = sd_number_of(from, eval->value[0][i]);
        sd_value *y = &eval->value[1][i];
        if (sd_is_float(to)) {
            y->f = x;
            /* On its way to a narrower float a value may be rounded to f32 first. */
            if (to > SD_F32 && isfinite(x) && (float)x != x)
                eval->bound[1][i] = fabs(x) * 0x1p-24 + 0x1p-150;
            if (from == SD_I64 && fabs(x) > 0x1p53) eval->bound[1][i] += fabs(x) * 0x1p-53;
        } else if (to == SD_BOOL) {
            y->i = x != 0;
        } else if (!sd_is_float(from)) {
            *y = eval->value[0][i];
        } else if (x >= least && x < sd_dtypes[to].largest) {
            y->i = (int64_t)x;
        } else {
            eval->bound[1][i] = SD_UNSPECIFIED; /* undefined in C, and so in PyTorch */
        }
    }
}

/* clang-format off */
#define KERNEL(inputs, text)                                                                       \
    {"elementwise.cl", "#define INPUTS(X) " inputs "\n#define FORMULA " text,                      \
     .step = {{"map", "cdiv(out.numel, 4)"}}}
#define MAPS .max_rank = 6, .shape = sd_shape_all_alike, .growth = sd_tile_any
#define ENTRY(name, text, dtypes, traits, floats, integers, inputs, ...)                           \
    {name, text, dtypes, (traits) | SD_POINTWISE, {__VA_ARGS__}, MAPS, .reference = map,           \
     .detail = &(const formula){floats, integers}, .builtin = KERNEL(inputs, text)},
#define LIST_FLOAT_UNARY(name, from, limit, expression)                                            \
    ENTRY(#name, #expression, SD_FLOATS, 0, name##_floats, NULL, "X(x)",                           \
          {"x", .domain = (from)}, SD_OUT)
#define LIST_FLOAT_BINARY(name, from, limit, expression)                                           \
    ENTRY(#name, #expression, SD_FLOATS, 0, name##_floats, NULL, "X(a) X(b)",                      \
          {"a", .domain = (from)}, {"b"}, SD_OUT)
#define LIST_UNARY(name, dtypes, traits, limit, expression)                                        \
    ENTRY(#name, #expression, dtypes, traits, name##_floats, name##_integers, "X(x)", {"x"}, SD_OUT)
#define LIST_BINARY(name, dtypes, traits, limit, expression)                                       \
    ENTRY(#name, #expression, dtypes, traits, name##_floats, name##_integers, "X(a) X(b)",         \
          {"a"}, {"b"}, SD_OUT)
#define LIST_COMPARISON(name, expression)                                                          \
    ENTRY(#name, #expression, SD_ALL_DTYPES, SD_SELECTS, name##_floats, name##_integers,           \
          "X(a) X(b)", {"a"}, {"b"}, {"out", SD_OUTPUT, SD_FIXED_TYPED, SD_BOOL})
#define LIST_BITWISE(name, expression)                                                             \
    ENTRY(#name, #expression, BITS, SD_SELECTS, NULL, name##_integers, "X(a) X(b)",                \
          {"a"}, {"b"}, SD_OUT)

const sd_op sd_elementwise_ops[] = {
    UNARY(LIST_UNARY)
    FLOAT_UNARY(LIST_FLOAT_UNARY)
    BINARY(LIST_BINARY)
    FLOAT_BINARY(LIST_FLOAT_BINARY)
    COMPARISONS(LIST_COMPARISON)
    BITWISE(LIST_BITWISE)
    {"where", "condition ? a : b", SD_ALL_DTYPES, SD_MOVES_DATA | SD_SELECTS,
     {{"condition", SD_INPUT, SD_FIXED_TYPED, SD_BOOL}, {"a"}, {"b"}, SD_OUT}, MAPS,
     .reference = where, .builtin = KERNEL("X(condition) X(a) X(b)", "condition ? a : b")},
    {"clamp", "x, held between min and max", SD_NUMBERS, SD_SELECTS | SD_POINTWISE, {{"x"}, SD_OUT},
     {{"min", SD_PARAM_VALUE, 3, {1, -1.5, 0}}, {"max", SD_PARAM_VALUE, 3, {3, 1.5, 48}}},
     SD_RANKS(0), clamp_shape, sd_tile_any, .reference = clamp,
     .builtin = KERNEL("X(x)\n#define PARAMS , STORED(DTYPE) low, STORED(DTYPE) high",
                       "x < VALUE(low) ? VALUE(low) : x > VALUE(high) ? VALUE(high) : x")},
    {"cast", "x, converted to the dtype of out", SD_ALL_DTYPES, SD_SELECTS | SD_POINTWISE,
     {{"x"}, {"out", SD_OUTPUT, SD_FREE_TYPED}}, MAPS, .reference = cast,
     .builtin = KERNEL("X(x)", "CONVERT_TO_OUT(x)")},
    {0},
};
/* clang-format on */
