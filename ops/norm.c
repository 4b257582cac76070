/* Normalisation over the last axis. */
#include "ops/family.h"

enum { X, WEIGHT, BIAS };

/* A row's statistics, each with the error that a correct kernel may have in it. */
typedef struct moments {
    double mean, mean_error;
    double scale, scale_error;
} moments;

static bool norm_shape(sd_call *call) {
    const int64_t width = call->problem.extent[call->problem.rank - 1];
    sd_shape_all_alike(call);
    for (int o = WEIGHT; o < sd_first_output(call->op); o++) SD_SHAPE(&call->tensor[o], width);
    return true;
}

static unsigned tile_rows(const sd_problem *problem, int slot) {
    return slot < problem->rank - 1 ? SD_CAN_TILE : 0;
}

static moments row_moments(const sd_precision *precision, const sd_value *x, int64_t count,
                           bool centred, double eps) {
    const double n = (double)count, error = sd_sum_error(precision, count) + 8 * precision->unit;
    sd_sum sum = {0}, squares = {0};
    for (int64_t j = 0; j < count && centred; j++) sd_sum_add(&sum, x[j].f);
    moments m = {(double)(sum.total / n), error * sum.magnitude / n};
    for (int64_t j = 0; j < count; j++) sd_sum_add(&squares, (x[j].f - m.mean) * (x[j].f - m.mean));

    const double variance = (double)(squares.total / n);
    /* The first-order term is for Welford's update, whose running mean is off at every step. */
    const double variance_error =
        error * variance + m.mean_error * (2 * sqrt(variance) + m.mean_error);
    m.scale = 1 / sqrt(variance + eps);
    if (!isfinite(variance)) return m;
    m.scale_error = fmax(1 / sqrt(fmax(variance - variance_error, 0) + eps) - m.scale,
                         m.scale - 1 / sqrt(variance + variance_error + eps)) +
                    m.scale * (12 * precision->unit + precision->approx);
    if (squares.magnitude > precision->largest) m.scale_error = SD_UNSPECIFIED;
    return m;
}

static void normalise(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const int out = sd_first_output(call->op);
    const bool centred = out > BIAS;
    const int64_t width = call->tensor[WEIGHT].numel;
    const sd_precision precision = sd_precision_of(eval),
                       storage = sd_precision_in(eval, call->dtype);
    for (int64_t start = 0; start < call->tensor[X].numel; start += width) {
        const sd_value *x = eval->value[X] + start;
        const moments m = row_moments(&precision, x, width, centred, call->problem.param[0]);
        for (int64_t j = 0; j < width; j++) {
            const double weight = eval->value[WEIGHT][j].f,
                         bias = centred ? eval->value[BIAS][j].f : 0;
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
                                          : !isfinite(y)                 ? 0
                                          : isnan(bound)                 ? SD_UNSPECIFIED
                                                                         : bound;
        }
    }
}

/* clang-format off */
#define OVER_LAST_AXIS {SD_EPS}, SD_RANKS(1), norm_shape, tile_rows, .reference = normalise
#define KERNEL(defines) .builtin = SD_TEAM_KERNEL("norm.cl", defines, "x.shape[-1]", "normalise")

const sd_op sd_norm_ops[] = {
    {"rms_norm", "x / sqrt(mean(x^2) + eps) * weight, over the last axis", SD_FLOATS, 0,
     {{"x"}, {"weight"}, SD_OUT}, OVER_LAST_AXIS, KERNEL("")},
    {"layer_norm", "(x - mean) / sqrt(variance + eps) * weight + bias, over the last axis",
     SD_FLOATS, 0, {{"x"}, {"weight"}, {"bias"}, SD_OUT}, OVER_LAST_AXIS, KERNEL("#define CENTRED")},
    {0},
};
/* clang-format on */
