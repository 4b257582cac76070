/* Ops that slide a window over the last two axes of an image x [n, c, h, w]. */
#include "ops/catalogue/family.h"

#include <stdlib.h>

enum { N = SD_SIZE0, C, H, W, FILTERS };
enum { KERNEL_SIZE, STRIDE, PADDING, DILATION };
enum { WEIGHT = 1, BIAS };

static const char rectangular; /* as an op's `detail` */

/* Along one axis of the image. */
typedef struct side {
    int64_t size, stride, padding, dilation, length, positions;
} side;

typedef struct window {
    side down, across;
    int64_t taps, area, positions;
    bool counts_padding;
} window;

static int64_t param_or(const sd_call *call, const char *name, int64_t otherwise) {
    const int param = sd_param_named(call->op, name);
    return param < 0 ? otherwise : sd_int_param(call, param);
}

/* How many times the window fits; -1, which no shape may hold, if it does not. */
static int64_t positions(const side *s, bool ceil_mode) {
    const int64_t room = s->length + 2 * s->padding - s->dilation * (s->size - 1) - 1;
    if (room < 0 || s->length == 0) return -1;
    if (!ceil_mode) return room / s->stride + 1;
    /* The extra window may not start in the padding. */
    const int64_t last = sd_cdiv(room, s->stride);
    return last + (last * s->stride < s->length + s->padding);
}

/* An op whose window need not be square has each of the first parameters twice. */
static side side_of(const sd_call *call, int slot) {
    const int each = 1 + (call->op->detail == &rectangular), own = each > 1 && slot == W;
    const bool dilates =
        !strncmp(call->op->param[DILATION * each].name, "dilation", strlen("dilation"));
    side s = {sd_int_param(call, KERNEL_SIZE * each + own), sd_int_param(call, STRIDE * each + own),
              sd_int_param(call, PADDING * each + own),
              dilates ? sd_int_param(call, DILATION * each + own) : 1, call->problem.extent[slot]};
    s.positions = positions(&s, param_or(call, "ceil_mode", 0));
    return s;
}

static window window_of(const sd_call *call) {
    const side down = side_of(call, H), across = side_of(call, W);
    return (window){down,
                    across,
                    down.size * across.size,
                    down.length * across.length,
                    down.positions * across.positions,
                    param_or(call, "count_include_pad", 0)};
}

/* -1 in the padding. */
static int64_t tap_along(const side *s, int64_t position, int64_t tap) {
    const int64_t at = position * s->stride - s->padding + tap * s->dilation;
    return at < s->length ? SD_MAX(at, -1) : -1;
}

/* Where in its plane the window at `position` has its tap number `tap`; -1 in the padding. */
static int64_t tap_place(const window *win, int64_t position, int64_t tap) {
    const side *across = &win->across;
    const int64_t row = tap_along(&win->down, position / across->positions, tap / across->size),
                  column = tap_along(across, position % across->positions, tap % across->size);
    return row < 0 || column < 0 ? -1 : row * across->length + column;
}

static int64_t counted_taps(const window *win, const side *s, int64_t position) {
    const int64_t start = position * s->stride - s->padding;
    const int64_t margin = win->counts_padding ? s->padding : 0;
    return SD_MIN(start + s->size, s->length + margin) - SD_MAX(start, -margin);
}

static double divisor(const window *win, int64_t position) {
    return (double)(counted_taps(win, &win->down, position / win->across.positions) *
                    counted_taps(win, &win->across, position % win->across.positions));
}

/* Gives `image` the shape of x, and `result` one element for each position of the window. */
static bool slide(sd_call *call, int image, int result, int64_t channels) {
    const int64_t *extent = call->problem.extent;
    const window win = window_of(call);
    SD_SHAPE(&call->tensor[image], extent[N], extent[C], extent[H], extent[W]);
    SD_SHAPE(&call->tensor[result], extent[N], channels, win.down.positions, win.across.positions);
    return extent[C] > 0 && channels > 0 && win.down.positions > 0 && win.across.positions > 0;
}

/* PyTorch's limit on padding, and one on dilation: together they put an element in every window. */
static bool can_pool(const sd_call *call) {
    for (int slot = H; slot <= W; slot++) {
        const side s = side_of(call, slot);
        if (s.padding > s.size / 2 || s.length < s.dilation) return false;
    }
    return true;
}

static bool pool_shape(sd_call *call) {
    return slide(call, 0, 1, call->problem.extent[C]) && can_pool(call);
}

static bool pool_backward_shape(sd_call *call) {
    if (!slide(call, 1, 0, call->problem.extent[C])) return false;
    sd_tensor_shape(&call->tensor[2], 4, call->tensor[1].shape);
    return can_pool(call);
}

static bool im2col_shape(sd_call *call) {
    if (!slide(call, 0, 1, call->problem.extent[C] * window_of(call).taps)) return false;
    sd_tensor *out = &call->tensor[1];
    SD_SHAPE(out, out->shape[0], out->shape[1], out->shape[2] * out->shape[3]);
    return true;
}

static bool conv_shape(sd_call *call) {
    const int64_t *extent = call->problem.extent;
    const window win = window_of(call);
    const int64_t groups = param_or(call, "groups", 1);
    SD_SHAPE(&call->tensor[WEIGHT], extent[FILTERS], extent[C] / groups, win.down.size,
             win.across.size);
    SD_SHAPE(&call->tensor[BIAS], extent[FILTERS]);
    return slide(call, 0, 3, extent[FILTERS]) && extent[C] % groups == 0 &&
           extent[FILTERS] % groups == 0;
}

static unsigned tile_planes(const sd_problem *problem, int slot) {
    (void)problem;
    return slot == N || slot == C ? SD_CAN_TILE : 0;
}

static double conv_work(const sd_call *call) {
    return (double)call->tensor[3].numel * (double)sd_tensor_lines(&call->tensor[WEIGHT], 0).inner;
}

static void max_pool(const sd_eval *eval) {
    const window win = window_of(eval->call);
    const int64_t per_plane = win.positions;
    for (int64_t at = 0; at < eval->call->tensor[1].numel; at++) {
        const sd_value *plane = eval->value[0] + at / per_plane * win.area;
        int64_t best = -1;
        for (int64_t tap = 0; tap < win.taps; tap++) {
            const int64_t place = tap_place(&win, at % per_plane, tap);
            if (place < 0) continue;
            if (best < 0 || sd_compare(eval->call->dtype, plane[place], plane[best]) > 0)
                best = place;
        }
        eval->value[1][at] = plane[best];
    }
}

/* A kernel may divide each term or the total, or multiply by a rounded reciprocal. */
static void put_quotients(const sd_eval *eval, const sd_precision *adding, double division_error,
                          int64_t at, sd_sum sum) {
    const int out = sd_first_output(eval->call->op);
    sum.fractional = true;
    eval->value[out][at].f = (double)sum.total;
    eval->bound[out][at] = sd_sum_bound(&sum, adding, division_error);
}

static void avg_pool(const sd_eval *eval) {
    const window win = window_of(eval->call);
    const sd_precision precision = sd_precision_of(eval);
    const int64_t per_plane = win.positions;
    for (int64_t at = 0; at < eval->call->tensor[1].numel; at++) {
        const sd_value *plane = eval->value[0] + at / per_plane * win.area;
        const double count = divisor(&win, at % per_plane);
        sd_sum sum = {0};
        for (int64_t tap = 0; tap < win.taps; tap++) {
            const int64_t place = tap_place(&win, at % per_plane, tap);
            if (place >= 0) sd_sum_add(&sum, plane[place].f / count);
        }
        put_quotients(eval, &precision, 8 * precision.unit, at, sum);
    }
}

/* Kernels round each share to the tensor's dtype, and many add the shares to `out` itself. */
static void avg_pool_backward(const sd_eval *eval) {
    const window win = window_of(eval->call);
    const sd_precision storage = sd_precision_in(eval, eval->call->dtype);
    const double division_error = 8 * sd_precision_of(eval).unit;
    const int64_t per_plane = win.positions, count = eval->call->tensor[2].numel;
    sd_sum *sums = sd_alloc((size_t)count, sizeof *sums);
    for (int64_t at = 0; at < eval->call->tensor[0].numel; at++) {
        const double share = eval->value[0][at].f / divisor(&win, at % per_plane);
        for (int64_t tap = 0; tap < win.taps; tap++) {
            const int64_t place = tap_place(&win, at % per_plane, tap);
            if (place >= 0) sd_sum_add(&sums[at / per_plane * win.area + place], share);
        }
    }
    for (int64_t at = 0; at < count; at++)
        put_quotients(eval, &storage, division_error, at, sums[at]);
    free(sums);
}

static void im2col(const sd_eval *eval) {
    const window win = window_of(eval->call);
    const int64_t per_plane = win.positions, taps = win.taps;
    for (int64_t at = 0; at < eval->call->tensor[1].numel; at++) {
        const int64_t row = at / per_plane, place = tap_place(&win, at % per_plane, row % taps);
        if (place >= 0) eval->value[1][at] = eval->value[0][row / taps * win.area + place];
    }
}

static void conv(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const window win = window_of(call);
    const sd_precision precision = sd_precision_of(eval);
    const sd_precision storage = sd_precision_in(eval, call->dtype);
    const int64_t per_plane = win.positions, taps = win.taps;
    const int64_t filters = call->problem.extent[FILTERS], depth = call->tensor[WEIGHT].shape[1];
    const int64_t groups = param_or(call, "groups", 1), area = win.area;
    for (int64_t at = 0; at < call->tensor[3].numel; at++) {
        const int64_t filter = at / per_plane % filters, image = at / per_plane / filters;
        const sd_value *x =
            eval->value[0] + (image * groups + filter / (filters / groups)) * depth * area;
        const sd_value *weight = eval->value[WEIGHT] + filter * depth * taps;
        sd_sum sum = {0};
        bool unsettled = false; /* one kernel skips the padding, another multiplies by its 0 */
        for (int64_t tap = 0; tap < taps; tap++) {
            const int64_t place = tap_place(&win, at % per_plane, tap);
            for (int64_t c = 0; c < depth; c++) {
                const double factor = weight[c * taps + tap].f;
                if (place >= 0) sd_sum_add_product(&sum, 1, x[c * area + place].f, factor);
                unsettled |= place < 0 && !isfinite(factor);
            }
        }
        /* The bias is often added by a second kernel, to a result that was already rounded. */
        const double unbiased = (double)sum.total;
        sd_sum_add(&sum, eval->value[BIAS][filter].f);
        double bound = sd_sum_bound(&sum, &precision, sd_product_error(eval, &precision));
        const bool stored_exactly = bound == 0 && fabs(unbiased) * storage.unit <= 1;
        if (isfinite(unbiased) && !stored_exactly)
            bound += sd_storage_error(&storage, fabs(unbiased) + bound);
        eval->value[3][at].f = (double)sum.total;
        eval->bound[3][at] = unsettled ? SD_UNSPECIFIED : bound;
    }
}

/* clang-format off */
#define SIZES(name) {name, SD_PARAM_INT, 6, {2, 3, 2, 3, 1, 5}}
#define STRIDES(name) {name, SD_PARAM_INT, 5, {1, 2, 1, 2, 3}}
#define PADDINGS(name) {name, SD_PARAM_INT, 5, {0, 1, 0, 1, 2}}
#define DILATIONS(name) {name, SD_PARAM_INT, 3, {1, 1, 2}}
#define TWICE(values, name) values(name "_h"), values(name "_w")
#define WINDOW SIZES("kernel_size"), STRIDES("stride"), PADDINGS("padding")
#define RECTANGLE TWICE(SIZES, "kernel"), TWICE(STRIDES, "stride"), TWICE(PADDINGS, "padding")
#define AVERAGES(window) {window, SD_FLAG("ceil_mode"), {"count_include_pad", SD_PARAM_INT, 2, {1, 0}}}
#define GROUPS {"groups", SD_PARAM_INT, 4, {1, 1, 2, 3}}
#define FILTERED {{"x", .axes_after_sum = 2}, {"weight", .axes_after_sum = 2}, {"bias"}, SD_OUT}
#define IMAGE "n", "c", "h", "w"
#define KERNEL_WITH(defines, name) .size_kind = {SD_BATCH, SD_CHANNELS, SD_PIXELS, SD_PIXELS, SD_CHANNELS}, \
    .builtin = {"window.cl", defines "#define OP_" name, .step = {{name, "out.numel"}}}
#define KERNEL(name) KERNEL_WITH("", name)
#define RECT_KERNEL(name) .detail = &rectangular, KERNEL_WITH("#define RECTANGULAR\n", name)

const sd_op sd_window_ops[] = {
    {"max_pool2d", "the largest in each window of x [n, c, h, w]; NaN wins", SD_NUMBERS, SD_SELECTS,
     {{"x"}, SD_OUT}, {WINDOW, DILATIONS("dilation"), SD_FLAG("ceil_mode")}, {IMAGE}, .shape = pool_shape,
     tile_planes, .reference = max_pool, KERNEL("max_pool2d")},
    {"avg_pool2d", "the mean of each window of x [n, c, h, w]", SD_FLOATS, 0, {{"x"}, SD_OUT},
     AVERAGES(WINDOW), {IMAGE}, .shape = pool_shape, tile_planes, .reference = avg_pool,
     KERNEL("avg_pool2d")},
    {"avg_pool2d_backward", "spreads grad over the windows of out [n, c, h, w]; x gives only its shape",
     SD_FLOATS, 0, {{"grad"}, {"x"}, SD_OUT}, AVERAGES(WINDOW), {IMAGE}, .shape = pool_backward_shape,
     tile_planes, .reference = avg_pool_backward, KERNEL("avg_pool2d_backward")},
    {"im2col", "each window of x [n, c, h, w] as a column of out [n, c * kernel_size^2, windows]",
     SD_ALL_DTYPES, SD_MOVES_DATA | SD_SELECTS, {{"x"}, SD_OUT}, {WINDOW, DILATIONS("dilation")}, {IMAGE},
     .shape = im2col_shape, tile_planes, .reference = im2col, KERNEL("im2col")},
    {"conv2d", "x [n, c, h, w] with weight [filters, c / groups, kernel_size, kernel_size], plus bias",
     SD_FLOATS, SD_SUMS, FILTERED,
     {WINDOW, DILATIONS("dilation"), GROUPS}, {IMAGE, "filters"},
     .shape = conv_shape, sd_tile_first_size, conv_work, conv, KERNEL("conv2d")},
    {"max_pool2d_rect", "max_pool2d, with each parameter of the window once for h and once for w",
     SD_NUMBERS, SD_SELECTS, {{"x"}, SD_OUT},
     {RECTANGLE, TWICE(DILATIONS, "dilation"), SD_FLAG("ceil_mode")}, {IMAGE}, .shape = pool_shape,
     tile_planes, .reference = max_pool, RECT_KERNEL("max_pool2d")},
    {"avg_pool2d_rect", "avg_pool2d, with each parameter of the window once for h and once for w",
     SD_FLOATS, 0, {{"x"}, SD_OUT}, AVERAGES(RECTANGLE), {IMAGE}, .shape = pool_shape, tile_planes,
     .reference = avg_pool, RECT_KERNEL("avg_pool2d")},
    {"conv2d_rect", "conv2d, with each parameter of the window once for h and once for w",
     SD_FLOATS, SD_SUMS, FILTERED, {RECTANGLE, TWICE(DILATIONS, "dilation"), GROUPS},
     {IMAGE, "filters"}, .shape = conv_shape, sd_tile_first_size, conv_work, conv,
     RECT_KERNEL("conv2d")},
    {0},
};
/* clang-format on */
