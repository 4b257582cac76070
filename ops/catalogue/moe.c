/* The gated activation, and the three steps of a mixture-of-experts layer around its products. */
#include "ops/catalogue/family.h"

enum { X, ROW, WEIGHT };
enum { TOKENS = SD_SIZE0, H, K, ROWS };
enum { SPARSE, GATE };
/* moe_activation_fp8 counts its width in blocks, each of which has a scale. */
enum { X_SCALE = 2, OUT_FP8, OUT_SCALE, BLOCKS = H, PER_SCALE = 128 };

static int64_t row_count(const sd_problem *problem) {
    const int64_t *extent = problem->extent;
    return problem->param[SPARSE] != 0 ? extent[ROWS] : extent[TOKENS] * extent[K];
}

static bool route_shape(sd_call *call) {
    const int64_t *extent = call->problem.extent;
    sd_tensor *row = &call->tensor[ROW];
    SD_SHAPE(row, extent[TOKENS], extent[K]);
    row->range = row_count(&call->problem);
    row->unique_axis = SD_ALL_AXES;
    row->holes = sd_int_param(call, SPARSE);
    return !row->holes || extent[ROWS] > extent[TOKENS] * extent[K];
}

static unsigned route_growth(const sd_problem *problem, int slot) {
    if (problem->param[SPARSE] != 0) return slot == ROWS ? SD_CAN_INDEX : 0;
    return slot == TOKENS ? SD_CAN_TILE : 0;
}

static bool permute_shape(sd_call *call) {
    SD_SHAPE(&call->tensor[X], call->problem.extent[TOKENS], call->problem.extent[H]);
    SD_SHAPE(&call->tensor[2], row_count(&call->problem), call->problem.extent[H]);
    return route_shape(call);
}

static bool activation_shape(sd_call *call) {
    SD_SHAPE(&call->tensor[X], row_count(&call->problem), 2 * call->problem.extent[H]);
    SD_SHAPE(&call->tensor[2], row_count(&call->problem), call->problem.extent[H]);
    return route_shape(call);
}

static bool fp8_shape(sd_call *call) {
    const int64_t rows = row_count(&call->problem), blocks = call->problem.extent[BLOCKS];
    SD_SHAPE(&call->tensor[X], rows, 2 * blocks * PER_SCALE);
    SD_SHAPE(&call->tensor[X_SCALE], 2 * blocks, rows);
    SD_SHAPE(&call->tensor[OUT_FP8], rows, blocks * PER_SCALE);
    SD_SHAPE(&call->tensor[OUT_SCALE], blocks, rows);
    return route_shape(call);
}

static bool finalize_shape(sd_call *call) {
    const int64_t *extent = call->problem.extent;
    SD_SHAPE(&call->tensor[X], row_count(&call->problem), extent[H]);
    SD_SHAPE(&call->tensor[WEIGHT], extent[TOKENS], extent[K]);
    SD_SHAPE(&call->tensor[3], extent[TOKENS], extent[H]);
    return route_shape(call);
}

static bool gated_shape(sd_call *call) {
    SD_SHAPE(&call->tensor[X], call->problem.extent[TOKENS], 2 * call->problem.extent[H]);
    SD_SHAPE(&call->tensor[1], call->problem.extent[TOKENS], call->problem.extent[H]);
    return true;
}

static void leave_untouched(const sd_eval *eval, int out) {
    for (int64_t i = 0; i < eval->call->tensor[out].numel; i++) eval->bound[out][i] = SD_UNTOUCHED;
}

static void activate_row(const sd_eval *eval, int out, int64_t row, int64_t gate_half) {
    const int64_t h = eval->call->problem.extent[H];
    const sd_value *x = eval->value[X] + row * 2 * h;
    const sd_precision precision = sd_precision_of(eval);
    const sd_precision storage = sd_precision_in(eval, eval->call->dtype);
    for (int64_t j = 0; j < h; j++) {
        const double gate = x[gate_half * h + j].f, up = x[(1 - gate_half) * h + j].f;
        const double active = sd_silu(gate), y = active * up;
        const double error = sd_silu_bound(&precision, gate) + sd_storage_error(&storage, active);
        const double bound = error * fabs(up) + sd_ulps(&precision, y, 1);
        /* The formula gives NaN at -inf, and an activation that underflowed turns inf to NaN. */
        const bool unsettled = gate == -INFINITY || (isinf(up) && fabs(active) <= error);
        eval->value[out][row * h + j].f = y;
        eval->bound[out][row * h + j] = unsettled ? SD_UNSPECIFIED : isfinite(y) ? bound : 0;
    }
}

static void silu_and_mul(const sd_eval *eval) {
    for (int64_t row = 0; row < eval->call->problem.extent[TOKENS]; row++)
        activate_row(eval, 1, row, 0);
}

static void activation(const sd_eval *eval) {
    leave_untouched(eval, 2);
    for (int64_t slot = 0; slot < eval->call->tensor[ROW].numel; slot++)
        if (eval->value[ROW][slot].i >= 0)
            activate_row(eval, 2, eval->value[ROW][slot].i, sd_int_param(eval->call, GATE));
}

static double dequantised(const sd_eval *eval, int64_t row, int64_t column) {
    const int64_t *shape = eval->call->tensor[X].shape;
    return eval->value[X][row * shape[1] + column].f *
           eval->value[X_SCALE][column / PER_SCALE * shape[0] + row].f;
}

static void requantise_block(const sd_eval *eval, int64_t row, int64_t block) {
    const sd_tensor *out = &eval->call->tensor[OUT_FP8];
    const int64_t h = out->shape[1], gate_half = sd_int_param(eval->call, GATE);
    const sd_precision precision = sd_precision_of(eval);
    sd_value *y = eval->value[OUT_FP8] + row * h + block * PER_SCALE;
    double *bound = eval->bound[OUT_FP8] + row * h + block * PER_SCALE, top = 0, top_at_most = 0;
    for (int64_t j = 0; j < PER_SCALE; j++) {
        const double gate = dequantised(eval, row, gate_half * h + block * PER_SCALE + j);
        const double up = dequantised(eval, row, (1 - gate_half) * h + block * PER_SCALE + j);
        y[j].f = sd_silu(gate) * up;
        bound[j] = sd_silu_bound(&precision, gate) * fabs(up) +
                   sd_ulps(&precision, y[j].f, 3 + fabs(gate));
        top = fmax(top, fabs(y[j].f));
        top_at_most = fmax(top_at_most, fabs(y[j].f) + bound[j]);
    }
    const double largest = sd_dtypes[out->dtype].largest, scale = fmax(top / largest, 0x1p-126);
    const double scale_error = (top_at_most - top) / largest + sd_ulps(&precision, scale, 3);
    eval->value[OUT_SCALE][block * out->shape[0] + row].f = scale;
    eval->bound[OUT_SCALE][block * out->shape[0] + row] = scale_error;
    for (int64_t j = 0; j < PER_SCALE; j++) {
        y[j].f /= scale;
        bound[j] = scale_error >= scale
                       ? SD_UNSPECIFIED
                       : (bound[j] + fabs(y[j].f) * scale_error) / (scale - scale_error) +
                             sd_ulps(&precision, y[j].f, 3);
    }
}

static void activation_fp8(const sd_eval *eval) {
    const sd_value *row = eval->value[ROW];
    leave_untouched(eval, OUT_FP8);
    leave_untouched(eval, OUT_SCALE);
    for (int64_t slot = 0; slot < eval->call->tensor[ROW].numel; slot++)
        for (int64_t b = 0; b < eval->call->problem.extent[BLOCKS] && row[slot].i >= 0; b++)
            requantise_block(eval, row[slot].i, b);
}

static void permute(const sd_eval *eval) {
    const int64_t h = eval->call->problem.extent[H], k = eval->call->problem.extent[K];
    leave_untouched(eval, 2);
    for (int64_t slot = 0; slot < eval->call->tensor[ROW].numel; slot++) {
        const int64_t row = eval->value[ROW][slot].i;
        for (int64_t j = 0; j < h && row >= 0; j++) {
            eval->value[2][row * h + j] = eval->value[X][slot / k * h + j];
            eval->bound[2][row * h + j] = 0;
        }
    }
}

static void finalize(const sd_eval *eval) {
    const int64_t h = eval->call->problem.extent[H], k = eval->call->problem.extent[K];
    const sd_precision precision = sd_precision_of(eval);
    for (int64_t at = 0; at < eval->call->tensor[3].numel; at++) {
        sd_sum sum = {0};
        for (int64_t slot = at / h * k, end = slot + k; slot < end; slot++) {
            const int64_t row = eval->value[ROW][slot].i;
            if (row >= 0)
                sd_sum_add(&sum, eval->value[WEIGHT][slot].f * eval->value[X][row * h + at % h].f);
        }
        eval->value[3][at].f = (double)sum.total;
        eval->bound[3][at] = sd_sum_bound(&sum, &precision, 2 * precision.unit);
    }
}

/* clang-format off */
#define ROUTE {"row", SD_INPUT, SD_INDEX_TYPED, .always_unique = true}
#define KINDS .size_kind = {SD_TOKENS, SD_WIDTH, SD_GROUP, SD_VOCABULARY}
#define SIZES KINDS, .size_name = {"tokens", "h", "k", "rows"}
#define KERNEL(name, items) .builtin = {"moe.cl", "#define STEP_" name, .step = {{name, items}}}

const sd_op sd_moe_ops[] = {
    {"silu_and_mul", "silu of the first half of x [rows, 2h] times the second", SD_FLOATS, 0,
     {{"x"}, SD_OUT}, .size_name = {"rows", "h"}, .shape = gated_shape, sd_tile_first_size,
     .reference = silu_and_mul, KERNEL("silu_and_mul", "out.numel")},
    {"moe_permute", "out[row[t, j]] = x[t]; x is [tokens, h], row [tokens, k]", SD_ALL_DTYPES,
     SD_MOVES_DATA | SD_SELECTS, {{"x"}, ROUTE, SD_OUT}, {SD_FLAG("sparse")}, SIZES,
     .shape = permute_shape, route_growth, .reference = permute, KERNEL("permute", "row.numel * h")},
    {"moe_activation", "silu_and_mul on each row named; gate is the half that silu takes",
     SD_FLOATS, 0, {{"x"}, ROUTE, SD_OUT}, {SD_FLAG("sparse"), SD_FLAG("gate")}, SIZES,
     .shape = activation_shape, route_growth, .reference = activation,
     KERNEL("activation", "row.numel * h")},
    {"moe_activation_fp8",
     "moe_activation on x [rows, 256 * blocks], with f32 scales: x_scale [2 * blocks, rows], "
     "out_scale [blocks, rows]",
     SD_BIT(SD_F8E4M3) | SD_BIT(SD_F8E5M2), SD_PLAIN_DATA,
     {{"x"}, ROUTE, {"x_scale", SD_INPUT, SD_FIXED_TYPED, SD_F32, SD_POSITIVE}, SD_OUT,
      {"out_scale", SD_OUTPUT, SD_FIXED_TYPED, SD_F32}},
     {SD_FLAG("sparse"), SD_FLAG("gate")}, {"tokens", "blocks", "k", "rows"}, .shape = fp8_shape,
     route_growth, .reference = activation_fp8, KINDS,
     KERNEL("activation_fp8", "row.numel * blocks")},
    {"moe_finalize", "out[t] = the sum over j of weight[t, j] * x[row[t, j]]", SD_FLOATS, SD_SUMS,
     {{"x"}, ROUTE, {"weight"}, SD_OUT}, {SD_FLAG("sparse")}, SIZES, .shape = finalize_shape,
     route_growth, .reference = finalize, KERNEL("finalize", "out.numel")},
    {0},
};
/* clang-format on */
