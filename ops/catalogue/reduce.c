/* Reductions along `dim`, which stays, with length 1. */
#include "ops/catalogue/family.h"

enum { X, OUT };

static int dim_of(const sd_call *call) {
    return sd_int_param(call, 0);
}

static bool position_shape(sd_call *call) {
    call->tensor[OUT].range = call->problem.extent[dim_of(call)];
    call->tensor[X].unique_axis = dim_of(call);
    return sd_shape_reduced_nonempty(call);
}

static void sum_lines(const sd_eval *eval, bool divide) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], dim_of(call));
    const sd_precision precision = sd_precision_of(eval);
    for (int64_t line = 0; line < call->tensor[OUT].numel; line++) {
        const sd_value *x = eval->value[X] + sd_line_start(lines, line);
        sd_value *out = &eval->value[OUT][line];
        if (!sd_is_float(call->dtype)) {
            for (int64_t j = 0; j < lines.length; j++)
                out->i = sd_wrap_add(out->i, x[j * lines.inner].i);
            continue;
        }
        sd_sum sum = {0};
        for (int64_t j = 0; j < lines.length; j++) sd_sum_add(&sum, x[j * lines.inner].f);
        const double count = divide ? (double)lines.length : 1;
        out->f = (double)(sum.total / count);
        /* A mean may scale each term before adding it, which is exact for no data. */
        sum.fractional |= divide;
        eval->bound[OUT][line] =
            sd_sum_bound(&sum, &precision, divide ? 8 * precision.unit : 0) / count;
        if (divide)
            eval->bound[OUT][line] += (double)sd_rounding_terms(&sum, &precision) * precision.tiny;
    }
}

static void sum(const sd_eval *eval) {
    sum_lines(eval, false);
}

static void mean(const sd_eval *eval) {
    sum_lines(eval, true);
}

/* In some order the large factors meet before the small ones, or the small before the large. */
static double product_of_line(const sd_precision *precision, const sd_value *x, sd_lines lines,
                              double *bound) {
    long double product = 1, highest = 1, lowest = 1;
    int64_t rounding = 0;
    for (int64_t j = 0; j < lines.length; j++) {
        const double factor = x[j * lines.inner].f, size = fabs(factor);
        product *= factor;
        rounding += size != 1;
        if (isfinite(size) && size != 0) *(size > 1 ? &highest : &lowest) *= size;
    }
    const double error = sd_compounded(2 * (double)rounding * precision->unit);
    const bool stays_in_range =
        highest * (1 + error) <= precision->largest && lowest * (1 - error) >= precision->normal;
    *bound = !stays_in_range     ? SD_UNSPECIFIED
             : isfinite(product) ? error * fabs((double)product)
                                 : 0;
    return (double)product;
}

static void prod(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], dim_of(call));
    const sd_precision precision = sd_precision_of(eval);
    for (int64_t line = 0; line < call->tensor[OUT].numel; line++) {
        const sd_value *x = eval->value[X] + sd_line_start(lines, line);
        sd_value *out = &eval->value[OUT][line];
        if (sd_is_float(call->dtype)) {
            out->f = product_of_line(&precision, x, lines, &eval->bound[OUT][line]);
            continue;
        }
        out->i = 1;
        for (int64_t j = 0; j < lines.length; j++)
            out->i = sd_wrap_mul(out->i, x[j * lines.inner].i);
    }
}

/* NaN wins whichever end is sought. */
static bool beats(const sd_call *call, sd_value a, sd_value b) {
    const bool has_nan = sd_is_float(call->dtype) && (isnan(a.f) || isnan(b.f));
    const int order = sd_compare(call->dtype, a, b);
    return call->op->traits & SD_SEEKS_LEAST && !has_nan ? order < 0 : order > 0;
}

static void extreme(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], dim_of(call));
    for (int64_t line = 0; line < call->tensor[OUT].numel; line++) {
        const sd_value *x = eval->value[X] + sd_line_start(lines, line);
        int64_t best = 0;
        for (int64_t j = 1; j < lines.length; j++)
            if (beats(call, x[j * lines.inner], x[best * lines.inner])) best = j;
        eval->value[OUT][line] =
            call->tensor[OUT].range ? (sd_value){.i = best} : x[best * lines.inner];
    }
}

static void any_tie_will_do(const sd_eval *eval, const sd_value *got) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], dim_of(call));
    for (int64_t line = 0; line < call->tensor[OUT].numel; line++) {
        const sd_value *x = eval->value[X] + sd_line_start(lines, line);
        sd_value *want = &eval->value[OUT][line];
        if (got[line].i >= 0 && got[line].i < lines.length &&
            !beats(call, x[want->i * lines.inner], x[got[line].i * lines.inner]))
            *want = got[line];
    }
}

/* clang-format off */
#define KERNEL(defines) .builtin = SD_REDUCE_KERNEL(defines, "", "")
#define TO_VALUES {{"x"}, SD_OUT}, {SD_DIM}, SD_RANKS(1)
#define TO_POSITIONS {{"x"}, SD_POSITIONS_OUT}, {SD_DIM}, SD_RANKS(1), position_shape,             \
    sd_tile_or_stretch, .reference = extreme, any_tie_will_do
#define LEAST (SD_SELECTS | SD_SEEKS_LEAST)

const sd_op sd_reduce_ops[] = {
    {"sum", "sum along dim, in the dtype of x", SD_NUMBERS, SD_SUMS, TO_VALUES, sd_shape_reduced,
     sd_tile_or_stretch, .reference = sum, KERNEL("")},
    {"mean", "mean along dim", SD_FLOATS, SD_SUMS, TO_VALUES, sd_shape_reduced_nonempty, sd_tile_but_dim,
     .reference = mean, KERNEL("#define MEAN")},
    {"prod", "product along dim, in the dtype of x", SD_NUMBERS, 0, {{"x", .traits = SD_FACTORS}, SD_OUT},
     {SD_DIM}, SD_RANKS(1), sd_shape_reduced, sd_tile_but_dim, .reference = prod, KERNEL("#define PRODUCT")},
    {"max", "largest along dim; NaN wins", SD_NUMBERS, SD_SELECTS, TO_VALUES, sd_shape_reduced_nonempty,
     sd_tile_or_stretch, .reference = extreme, KERNEL("#define BEATS >")},
    {"min", "least along dim; NaN wins", SD_NUMBERS, LEAST, TO_VALUES, sd_shape_reduced_nonempty,
     sd_tile_or_stretch, .reference = extreme, KERNEL("#define BEATS <")},
    {"argmax", "position of a largest along dim, as i64", SD_NUMBERS, SD_SELECTS, TO_POSITIONS,
     KERNEL("#define BEATS >\n#define POSITION")},
    {"argmin", "position of a least along dim, as i64", SD_NUMBERS, LEAST, TO_POSITIONS,
     KERNEL("#define BEATS <\n#define POSITION")},
    {0},
};
/* clang-format on */
