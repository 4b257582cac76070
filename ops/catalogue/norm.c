/* Ops that are built on the mean and the variance of a line. */
#include "ops/catalogue/family.h"

enum { X, WEIGHT, BIAS };
enum { EPS, NUM_GROUPS, CORRECTION = 1 };

/* A line's statistics, each with the error that a correct kernel may have in it. */
typedef struct moments {
    double mean, mean_error;
    double variance, variance_error;
    double scale, scale_error; /* 1 / sqrt(variance + eps) */
} moments;

static bool rows_shape(sd_call *call) {
    const int64_t width = call->problem.extent[call->problem.rank - 1];
    sd_shape_all_alike(call);
    for (int o = sd_operand_named(call->op, "weight"); o < sd_first_output(call->op); o++)
        SD_SHAPE(&call->tensor[o], width);
    return true;
}

static bool groups_shape(sd_call *call) {
    const int64_t channels = call->problem.extent[1];
    sd_shape_all_alike(call);
    for (int o = WEIGHT; o <= BIAS; o++) SD_SHAPE(&call->tensor[o], channels);
    return channels % sd_int_param(call, NUM_GROUPS) == 0;
}

static bool var_shape(sd_call *call) {
    return sd_shape_reduced(call) &&
           call->problem.extent[sd_int_param(call, 0)] > sd_int_param(call, CORRECTION);
}

static unsigned tile_rows(const sd_problem *problem, int slot) {
    return slot < problem->rank - 1 ? SD_CAN_TILE : 0;
}

static unsigned tile_batch(const sd_problem *problem, int slot) {
    (void)problem;
    return slot == 0 ? SD_CAN_TILE : 0;
}

/* The relative error of adding up squares. A row that is nearly all zeros has few that round: the
 * rest are zeros too, or if it is centred the square of a small mean. Welford's update spreads each
 * large one over the steps that follow it, where it costs the lesser of a rounding and 1 / step².
 */
static double squares_error(const sd_precision *precision, const sd_sum *elements,
                            const sd_sum *squares, bool centred) {
    const double u = precision->unit, n = (double)squares->count;
    if (!centred) return sd_sum_error(precision, sd_rounding_terms(squares, precision)) + 8 * u;
    const double any = sd_sum_error(precision, squares->count) + 8 * u;
    if (!sd_is_narrow(precision)) return any;
    const double few = (double)(elements->count - elements->zeros);
    return fmin(any, (few + 8) * u + 2 * sqrt(few * u) + 4 * few / n);
}

static moments line_moments(const sd_precision *precision, const sd_value *x, int64_t count,
                            int64_t step, bool centred) {
    const double n = (double)count, error = sd_sum_error(precision, count) + 8 * precision->unit;
    sd_sum sum = {0}, squares = {0};
    for (int64_t j = 0; j < count && centred; j++) sd_sum_add(&sum, x[j * step].f);
    moments m = {(double)(sum.total / n), error * sum.magnitude / n + precision->tiny};
    for (int64_t j = 0; j < count; j++)
        sd_sum_add(&squares, (x[j * step].f - m.mean) * (x[j * step].f - m.mean));
    m.variance = (double)(squares.total / n);
    if (!isfinite(m.variance)) return m;
    /* The first-order term is for Welford's update, whose running mean is off at every step. */
    const double in_squares = squares_error(precision, &sum, &squares, centred);
    m.variance_error = in_squares * m.variance +
                       m.mean_error * (2 * sqrt(m.variance) + m.mean_error) + 2 * precision->tiny;
    if (fmax(squares.magnitude, sum.magnitude) * (1 + in_squares) > precision->largest)
        m.variance_error = SD_UNSPECIFIED;
    return m;
}

static moments row_moments(const sd_precision *precision, const sd_value *x, int64_t count,
                           bool centred, double eps) {
    moments m = line_moments(precision, x, count, 1, centred);
    m.scale = 1 / sqrt(m.variance + eps);
    if (!isfinite(m.variance)) return m;
    m.scale_error = fmax(1 / sqrt(fmax(m.variance - m.variance_error, 0) + eps) - m.scale,
                         m.scale - 1 / sqrt(m.variance + m.variance_error + eps)) +
                    m.scale * (12 * precision->unit + precision->approx);
    if (m.variance_error == SD_UNSPECIFIED) m.scale_error = SD_UNSPECIFIED;
    return m;
}

/* Rows of `width` elements, in which runs of `run` share a weight and a bias. */
static void normalise(const sd_eval *eval, int64_t width, int64_t run) {
    const sd_call *call = eval->call;
    const int out = sd_first_output(call->op);
    const bool centred = out > BIAS;
    const sd_precision precision = sd_precision_of(eval),
                       storage = sd_precision_in(eval, call->dtype);
    for (int64_t start = 0; start < call->tensor[X].numel; start += width) {
        const sd_value *x = eval->value[X] + start;
        const moments m = row_moments(&precision, x, width, centred, call->problem.param[EPS]);
        const int64_t first_channel = start / run % call->tensor[WEIGHT].numel;
        for (int64_t j = 0; j < width; j++) {
            const int64_t channel = first_channel + j / run;
            const double weight = eval->value[WEIGHT][channel].f,
                         bias = centred ? eval->value[BIAS][channel].f : 0;
            const double normal = (x[j].f - m.mean) * m.scale, y = normal * weight + bias;
            const double normal_error =
                m.mean_error * (m.scale + m.scale_error) + fabs(x[j].f - m.mean) * m.scale_error +
                sd_ulps(&precision, (fabs(x[j].f) + fabs(m.mean)) * m.scale, 2) +
                sd_storage_error(&storage, normal);
            const double bound =
                fabs(weight) * normal_error + sd_ulps(&precision, fabs(y) + fabs(bias), 2);
            eval->value[out][start + j].f = y;
            /* An infinite weight turns the rounding of a value near 0 into either infinity. */
            eval->bound[out][start + j] = isnan(normal) || isnan(weight) ? 0
                                          : isinf(weight)                ? SD_UNSPECIFIED
                                          : isnan(bound) && isfinite(y)  ? SD_UNSPECIFIED
                                          : isinf(m.scale_error)         ? SD_UNSPECIFIED
                                          : !isfinite(y)                 ? 0
                                                                         : bound;
        }
    }
}

static void normalise_rows(const sd_eval *eval) {
    normalise(eval, eval->call->tensor[WEIGHT].numel, 1);
}

static void normalise_groups(const sd_eval *eval) {
    const sd_lines channels = sd_tensor_lines(&eval->call->tensor[X], 1);
    normalise(eval, channels.length / sd_int_param(eval->call, NUM_GROUPS) * channels.inner,
              channels.inner);
}

static void var(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const sd_lines lines = sd_tensor_lines(&call->tensor[X], sd_int_param(call, 0));
    const sd_precision precision = sd_precision_of(eval);
    const double n = (double)lines.length, factor = n / (n - call->problem.param[CORRECTION]);
    for (int64_t line = 0; line < call->tensor[1].numel; line++) {
        const moments m = line_moments(&precision, eval->value[X] + sd_line_start(lines, line),
                                       lines.length, lines.inner, true);
        eval->value[1][line].f = m.variance * factor;
        eval->bound[1][line] = m.variance_error * factor;
    }
}

/* out = scale * (pulled - normal * mean(pulled * normal)), with pulled = grad * weight and
 * normal = x * scale. A kernel may store either of those in the tensor's dtype. */
static void rms_norm_backward(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const int64_t width = call->tensor[2].numel;
    const sd_precision precision = sd_precision_of(eval);
    const double stored = sd_precision_in(eval, call->dtype).unit + 2 * precision.unit;
    const sd_value *weight = eval->value[2];
    for (int64_t start = 0; start < call->tensor[3].numel; start += width) {
        const sd_value *grad = eval->value[0] + start, *x = eval->value[1] + start;
        const moments m = row_moments(&precision, x, width, false, call->problem.param[EPS]);
        const double in_scale = m.scale_error / m.scale;
        sd_sum sum = {.fractional = true};
        for (int64_t j = 0; j < width; j++) sd_sum_add(&sum, grad[j].f * weight[j].f * x[j].f);
        const double per_x = m.scale * m.scale / (double)width, slope = (double)sum.total * per_x;
        const double slope_error = sd_sum_bound(&sum, &precision, 2 * stored) * per_x;
        const double in_pulled = sd_compounded(in_scale + stored + 4 * precision.unit);
        const double in_slope = sd_compounded(3 * in_scale + stored + 16 * precision.unit);
        for (int64_t j = 0; j < width; j++) {
            const double pulled = grad[j].f * weight[j].f;
            const double error =
                fabs(pulled) * in_pulled +
                fabs(x[j].f) * (fabs(slope) * in_slope + slope_error * (1 + in_slope));
            eval->value[3][start + j].f = m.scale * (pulled - x[j].f * slope);
            eval->bound[3][start + j] = isfinite(error) ? m.scale * error : SD_UNSPECIFIED;
        }
    }
}

/* clang-format off */
#define OVER_LAST_AXIS {SD_EPS}, SD_RANKS(1), rows_shape, tile_rows
#define KERNEL(defines, length, entry) .builtin = SD_TEAM_KERNEL("norm.cl", defines, "x", length, entry)

const sd_op sd_norm_ops[] = {
    {"rms_norm", "x / sqrt(mean(x^2) + eps) * weight, over the last axis", SD_FLOATS, 0,
     {{"x"}, {"weight"}, SD_OUT}, OVER_LAST_AXIS, .reference = normalise_rows,
     KERNEL("", "x.shape[-1]", "normalise")},
    {"layer_norm", "(x - mean) / sqrt(variance + eps) * weight + bias, over the last axis",
     SD_FLOATS, 0, {{"x"}, {"weight"}, {"bias"}, SD_OUT}, OVER_LAST_AXIS, .reference = normalise_rows,
     KERNEL("#define CENTRED", "x.shape[-1]", "normalise")},
    {"group_norm", "layer_norm over each group of channels of x [n, c, ...]; weight and bias are [c]",
     SD_FLOATS, 0, {{"x"}, {"weight"}, {"bias"}, SD_OUT},
     {SD_EPS, {"num_groups", SD_PARAM_INT, 5, {2, 1, 3, 4, 32}}}, SD_RANKS(2), groups_shape,
     tile_batch, .reference = normalise_groups,
     KERNEL("#define CENTRED\n#define GROUPED", "(x.numel / max(x.shape[0] * num_groups, 1))", "normalise")},
    {"var", "variance along dim, which stays with length 1, over its length less correction",
     SD_FLOATS, 0, {{"x"}, SD_OUT}, {SD_DIM, {"correction", SD_PARAM_INT, 2, {1, 0}}}, SD_RANKS(1),
     var_shape, sd_tile_but_dim, .reference = var,
     KERNEL("#define CENTRED\n#define VARIANCE", "x.shape[dim]", "variance")},
    {"rms_norm_backward", "the gradient of rms_norm with respect to x; grad has the shape of x",
     SD_FLOATS, SD_PLAIN_DATA, {{"grad"}, {"x", .traits = SD_OF_ANY_SIZE}, {"weight"}, SD_OUT},
     OVER_LAST_AXIS, .reference = rms_norm_backward, KERNEL("#define BACKWARD", "x.shape[-1]", "backward")},
    {0},
};
/* clang-format on */
