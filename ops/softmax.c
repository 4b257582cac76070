/* Softmax and its logarithm along `dim`. */
#include "ops/family.h"

enum { X, OUT };

/* The relative error of exp(x - top): the argument's rounding, then the function's own. */
static double term_error(const sd_precision *precision, double x, double top) {
    if (isinf(x)) return 0;
    return precision->unit * (2 * (fabs(x) + fabs(top)) + 8) + precision->approx;
}

static void softmax_lines(const sd_eval *eval, bool logarithm) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], sd_int_param(call, 0));
    const sd_precision precision = sd_precision_of(eval);
    const sd_value *x = eval->value[X];
    for (int64_t line = 0; line < lines.outer * lines.inner; line++) {
        const int64_t start = sd_line_start(lines, line), end = start + lines.length * lines.inner;
        double top = -INFINITY, weighted_error = 0;
        long double sum = 0;
        for (int64_t at = start; at < end; at += lines.inner) top = fmax(top, x[at].f);
        for (int64_t at = start; at < end; at += lines.inner) {
            const double term = eval->value[OUT][at].f = exp(x[at].f - top);
            sum += term;
            weighted_error += term * term_error(&precision, x[at].f, top);
        }
        const double total = (double)sum, log_total = log(total);
        /* An online softmax rescales its sum each time that the maximum grows. */
        const double rescaling = 8 * precision.unit * (1 + log2((double)lines.length + 1));
        /* Most terms are tiny beside the sum, so their roundings lean one way: no √n here. */
        const double sum_error =
            weighted_error / total + (double)lines.length * precision.unit + rescaling;
        for (int64_t at = start; at < end; at += lines.inner) {
            const double error = term_error(&precision, x[at].f, top) + sum_error;
            double *y = &eval->value[OUT][at].f;
            *y = logarithm ? x[at].f - top - log_total : *y / total;
            if (!isfinite(*y)) continue;
            eval->bound[OUT][at] = logarithm ? error + sd_ulps(&precision, log_total, 5)
                                             : error * *y + 8 * precision.tiny;
        }
    }
}

static void softmax(const sd_eval *eval) {
    softmax_lines(eval, false);
}

static void log_softmax(const sd_eval *eval) {
    softmax_lines(eval, true);
}

/* clang-format off */
#define ALONG_DIM SD_FLOATS, 0, {{"x"}, SD_OUT}, {SD_DIM}, SD_RANKS(1), sd_shape_all_alike,        \
    sd_tile_but_dim
#define KERNEL(defines) .builtin = SD_TEAM_KERNEL("softmax.cl", defines, "x.shape[dim]", "softmax")

const sd_op sd_softmax_ops[] = {
    {"softmax", "exp(x) over its sum along dim", ALONG_DIM, .reference = softmax, KERNEL("")},
    {"log_softmax", "the logarithm of softmax", ALONG_DIM, .reference = log_softmax,
     KERNEL("#define LOGARITHM")},
    {0},
};
/* clang-format on */
