/* Softmax, and the ops that are built on a sum of exponentials. */
#include "ops/catalogue/family.h"

enum { X, OUT };
enum { ROWS = SD_SIZE0, CLASSES };

/* A line's largest element, the sum of exp(x - top), and that sum's relative error. */
typedef struct exp_sum {
    double top, total, log_total, error;
} exp_sum;

static exp_sum sum_line(const sd_precision *precision, const sd_value *x, sd_lines lines) {
    const int64_t end = lines.length * lines.inner;
    double top = -INFINITY, weighted_error = 0;
    long double sum = 0;
    int64_t negligible = 0;
    for (int64_t at = 0; at < end; at += lines.inner) top = fmax(top, x[at].f);
    for (int64_t at = 0; at < end; at += lines.inner) {
        const double term = exp(x[at].f - top), error = sd_exp_error(precision, x[at].f, top);
        sum += term;
        weighted_error += term * error;
        if (sd_is_narrow(precision))
            negligible += sd_is_negligible(precision, exp(x[at].f - top + error), lines.length);
    }
    const double total = (double)sum;
    return (exp_sum){top, total, log(total),
                     weighted_error / total +
                         sd_peaked_sum_error(precision, lines.length, negligible)};
}

/* The error of x - top - log(total). */
static double log_bound(const sd_precision *precision, const exp_sum *sum, double x) {
    return sd_exp_error(precision, x, sum->top) + sum->error +
           sd_ulps(precision, sum->log_total, 5);
}

static void softmax_lines(const sd_eval *eval, bool logarithm) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], sd_int_param(call, 0));
    const sd_precision precision = sd_precision_of(eval);
    const sd_value *x = eval->value[X];
    for (int64_t line = 0; line < lines.outer * lines.inner; line++) {
        const int64_t start = sd_line_start(lines, line), end = start + lines.length * lines.inner;
        const exp_sum sum = sum_line(&precision, x + start, lines);
        for (int64_t at = start; at < end; at += lines.inner) {
            const double shifted = x[at].f - sum.top;
            const double y = logarithm ? shifted - sum.log_total : exp(shifted) / sum.total;
            const double error = sd_exp_error(&precision, x[at].f, sum.top) + sum.error;
            eval->value[OUT][at].f = y;
            if (!isfinite(y)) continue;
            eval->bound[OUT][at] = logarithm ? log_bound(&precision, &sum, x[at].f)
                                             : sd_compounded(error) * y + 8 * precision.tiny;
        }
    }
}

static void softmax(const sd_eval *eval) {
    softmax_lines(eval, false);
}

static void log_softmax(const sd_eval *eval) {
    softmax_lines(eval, true);
}

static void logsumexp(const sd_eval *eval) {
    const sd_lines lines = sd_tensor_lines(&eval->call->tensor[X], sd_int_param(eval->call, 0));
    const sd_precision precision = sd_precision_of(eval);
    for (int64_t line = 0; line < eval->call->tensor[OUT].numel; line++) {
        const sd_value *x = eval->value[X] + sd_line_start(lines, line);
        const exp_sum sum = sum_line(&precision, x, lines);
        double *y = &eval->value[OUT][line].f;
        *y = isinf(sum.top) ? sum.top : sum.top + sum.log_total;
        for (int64_t j = 0; j < lines.length && isinf(sum.top); j++)
            if (isnan(x[j * lines.inner].f)) *y = NAN;
        if (isfinite(*y)) eval->bound[OUT][line] = log_bound(&precision, &sum, 0);
    }
}

static bool loss_shape(sd_call *call) {
    const int64_t *extent = call->problem.extent;
    SD_SHAPE(&call->tensor[X], extent[ROWS], extent[CLASSES]);
    for (int o = 1; o <= 2; o++) SD_SHAPE(&call->tensor[o], extent[ROWS]);
    call->tensor[1].range = extent[CLASSES];
    return extent[CLASSES] > 0;
}

static void cross_entropy(const sd_eval *eval) {
    const int64_t classes = eval->call->problem.extent[CLASSES];
    const sd_precision precision = sd_precision_of(eval);
    for (int64_t row = 0; row < eval->call->problem.extent[ROWS]; row++) {
        const sd_value *x = eval->value[X] + row * classes;
        const exp_sum sum = sum_line(&precision, x, (sd_lines){1, classes, 1});
        const double chosen = x[eval->value[1][row].i].f, y = sum.top - chosen + sum.log_total;
        eval->value[2][row].f = y;
        /* At +inf, log_softmax gives NaN where logsumexp less the logit gives infinity. */
        eval->bound[2][row] = sum.top == INFINITY ? SD_UNSPECIFIED
                              : isfinite(y)       ? log_bound(&precision, &sum, chosen)
                                                  : 0;
    }
}

/* PyTorch stores each grad * y in the tensor's dtype before it sums them. */
static void softmax_backward(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[0], sd_int_param(call, 0));
    const sd_precision precision = sd_precision_of(eval);
    const sd_precision storage = sd_precision_in(eval, call->dtype);
    const sd_value *grad = eval->value[0], *y = eval->value[1];
    for (int64_t line = 0; line < lines.outer * lines.inner; line++) {
        const int64_t start = sd_line_start(lines, line), end = start + lines.length * lines.inner;
        sd_sum sum = {0};
        double error = 0;
        for (int64_t at = start; at < end; at += lines.inner) {
            const sd_value product = {.f = grad[at].f * y[at].f};
            sd_sum_add_product(&sum, 1, grad[at].f, y[at].f);
            error += fabs(sd_round(call->dtype, product).f - product.f);
        }
        const double total = (double)sum.total;
        error += sd_sum_bound(&sum, &precision, 2 * precision.unit);
        for (int64_t at = start; at < end; at += lines.inner) {
            const double size = fabs(y[at].f) * (fabs(grad[at].f) + fabs(total) + error);
            eval->value[2][at].f = y[at].f * (grad[at].f - total);
            eval->bound[2][at] = fabs(y[at].f) * error + sd_ulps(&precision, size, 2) +
                                 sd_storage_error(&storage, grad[at].f * y[at].f);
        }
    }
}

/* clang-format off */
#define ALONG_DIM(shape) {SD_DIM}, SD_RANKS(1), shape, sd_tile_but_dim
#define LOGITS {"x", .traits = SD_LOGITS}
#define OF_X SD_FLOATS, 0, {LOGITS, SD_OUT}
#define KERNEL(defines) .builtin = SD_TEAM_KERNEL("softmax.cl", defines, "x", "x.shape[dim]", "softmax")

const sd_op sd_softmax_ops[] = {
    {"softmax", "exp(x) over its sum along dim", OF_X, ALONG_DIM(sd_shape_all_alike),
     .reference = softmax, KERNEL("")},
    {"log_softmax", "the logarithm of softmax", OF_X, ALONG_DIM(sd_shape_all_alike),
     .reference = log_softmax, KERNEL("#define LOGARITHM")},
    {"logsumexp", "the logarithm of the sum of exp(x) along dim, which stays with length 1", OF_X,
     ALONG_DIM(sd_shape_reduced_nonempty), .reference = logsumexp, KERNEL("#define LOGSUMEXP")},
    {"cross_entropy", "out [rows] = -log_softmax(x [rows, classes]) at the class target [rows]",
     SD_FLOATS, 0, {LOGITS, SD_INDEX("target"), SD_OUT}, .size_name = {"rows", "classes"},
     .shape = loss_shape, sd_tile_first_size, .reference = cross_entropy,
     .builtin = SD_TEAM_KERNEL("softmax.cl", "#define LOSS", "x", "classes", "softmax")},
    {"softmax_backward", "y * (grad - the sum of grad * y along dim); y is softmax's result",
     SD_FLOATS, SD_SUMS | SD_PLAIN_DATA,
     {{"grad", .traits = SD_OF_ANY_SIZE}, {"y", .domain = SD_POSITIVE}, SD_OUT},
     ALONG_DIM(sd_shape_all_alike), .reference = softmax_backward,
     .builtin = SD_TEAM_KERNEL("softmax.cl", "#define BACKWARD", "y", "y.shape[dim]", "backward")},
    {0},
};
/* clang-format on */
