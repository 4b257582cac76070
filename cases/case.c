#include "cases/case.h"

#include <math.h>
#include <stdlib.h>

const char *const sd_scale_names[SD_SCALE_COUNT] = {"small", "long", "wide", "huge"};

/* What one case may ask of the host, whoever wrote its id. */
enum {
    MAX_STAGED = 1 << 23,
    MAX_STAGED_END = 1 << 25,
    MAX_WIDE_ELEMENTS = 1 << 18,
    MAX_FAR_ROWS = 64,
    MAX_WINDOWED = 1 << 22,
    WINDOW = 2048, /* elements that are staged around a lone one in a far buffer, or so */
    MAX_COLLISIONS =
        4096, /* on one element: more makes a right kernel's atomics look like a hang */
    MAX_PERIOD_ELEMENTS = 1 << 19,
    STRETCH_SLICES = 9,
};
#define MAX_WORK 0x1p28
#define MAX_GIANT_BYTES 0x1p39

bool sd_layout_is_far(const sd_layout *layout) {
    return layout->far_stride > 0 || layout->lead > 1 << 20;
}

bool sd_case_is_wide(const sd_case *c) {
    bool wide = c->form == SD_INDEXED;
    for (int o = 0; o < SD_MAX_OPERANDS; o++) wide |= sd_layout_is_far(&c->layout[o]);
    return wide;
}

bool sd_operand_allows(const sd_op *op, int operand, sd_feature feature) {
    const bool ties = feature == SD_BROADCAST || feature == SD_OVERLAPPING;
    if (feature == SD_IN_PLACE) return !sd_is_output(op, operand);
    return !ties || (!sd_is_output(op, operand) && !op->operand[operand].always_unique);
}

static bool shapes_with(const sd_case *c, int slot, int64_t extent, sd_call *call) {
    call->op = c->op;
    call->dtype = c->dtype;
    call->problem = c->problem;
    call->problem.extent[slot] = extent;
    for (int o = 0; o < SD_MAX_OPERANDS; o++) call->tensor[o].dtype = c->operand_dtype[o];
    return sd_call_shape(call);
}

bool sd_case_shapes(const sd_case *c, sd_call *call) {
    return shapes_with(c, 0, c->problem.extent[0], call);
}

static int differing_axis(const sd_tensor *a, const sd_tensor *b) {
    for (int d = 0; d < a->rank && a->rank == b->rank; d++)
        if (a->shape[d] != b->shape[d]) return d;
    return SD_NO_AXIS;
}

int sd_slot_axis(const sd_case *c, int slot, int operand) {
    sd_call call, other;
    const int64_t extent = c->problem.extent[slot];
    if (!sd_case_shapes(c, &call)) return SD_NO_AXIS;
    if (!shapes_with(c, slot, extent + 1, &other) && !shapes_with(c, slot, extent - 1, &other))
        return SD_NO_AXIS;
    return differing_axis(&call.tensor[operand], &other.tensor[operand]);
}

/* Odd primes, so that a wrap by a power of two changes the phase; none divides 65,535. */
static int64_t period_for(const sd_case *c) {
    static const int64_t periods[] = {251, 61, 13};
    sd_call model;
    for (int i = 0; i < SD_COUNT(periods); i++)
        if (shapes_with(c, c->giant_slot, periods[i], &model) &&
            sd_call_work(&model) <= MAX_PERIOD_ELEMENTS)
            return periods[i];
    return 7;
}

static int64_t model_extent(const sd_case *c, const sd_call *call) {
    const int64_t real = c->problem.extent[c->giant_slot];
    if (c->form == SD_STRETCHED) return STRETCH_SLICES;
    if (c->form == SD_TILED) return SD_MIN(real, period_for(c));
    int64_t slices = 4;
    for (int o = 0; o < sd_operand_count(c->op); o++)
        if (call->tensor[o].range) slices = SD_MAX(slices, call->tensor[o].numel + 2);
    return SD_MIN(real, slices);
}

static bool build_model(const sd_case *c, const sd_call *call, sd_call *model, int *giant_axis) {
    for (int o = 0; o < SD_MAX_OPERANDS; o++) giant_axis[o] = SD_NO_AXIS;
    if (c->form == SD_WHOLE) {
        *model = *call;
        return true;
    }
    if (!shapes_with(c, c->giant_slot, model_extent(c, call), model)) return false;
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        giant_axis[o] = differing_axis(&call->tensor[o], &model->tensor[o]);
        sd_tensor_make_dense(&model->tensor[o]);
    }
    return true;
}

int64_t sd_unique_capacity(const sd_tensor *tensor) {
    if (tensor->range) return tensor->range;
    const sd_dtype_info *info = &sd_dtypes[tensor->dtype];
    /* For floats, the numbers from 1 up to 16. */
    return INT64_C(1) << SD_MIN(info->digits + sd_is_float(tensor->dtype), 24);
}

/* The device compares a huge output with intervals, which cannot express a choice of answers. */
static bool has_one_answer(const sd_case *c, const sd_call *model) {
    if (!c->op->settle || c->form == SD_STRETCHED) return true;
    for (int o = 0; o < sd_first_output(c->op); o++) {
        const sd_tensor *tensor = &model->tensor[o];
        if (tensor->unique_axis >= 0 &&
            tensor->shape[tensor->unique_axis] > sd_unique_capacity(tensor))
            return false;
    }
    return c->unique;
}

/* Of a far buffer only windows are staged, but elements that lie well apart each need their own.
 * `shape` is that of the elements that are touched. */
static bool windows_are_few(const sd_tensor *tensor, const int64_t *shape) {
    double covered = 1;
    for (unsigned left = SD_BIT(tensor->rank) - 1; left;) {
        int inner = __builtin_ctz(left);
        for (int d = inner; d < tensor->rank; d++)
            if (left & SD_BIT(d) && llabs(tensor->stride[d]) < llabs(tensor->stride[inner]))
                inner = d;
        left &= ~SD_BIT(inner);
        covered += (double)SD_MAX(shape[inner] - 1, 0) *
                   fmin((double)llabs(tensor->stride[inner]), covered + WINDOW);
    }
    return covered <= MAX_WINDOWED;
}

static bool can_be_staged(const sd_tensor *tensor, const int64_t *shape, bool is_far) {
    return is_far ? windows_are_few(tensor, shape) : sd_tensor_end(tensor) <= MAX_STAGED_END;
}

static bool giant_is_sound(const sd_case *c, const sd_call *call) {
    static const unsigned needs[] = {0, SD_CAN_INDEX, SD_CAN_TILE, SD_CAN_STRETCH};
    static const sd_layout dense;
    const int slot = c->giant_slot;
    if (slot < SD_SIZE0 ? slot >= c->problem.rank : !c->op->size_name[slot - SD_SIZE0])
        return false;
    if (!(c->op->growth(&c->problem, slot) & needs[c->form])) return false;
    if (c->problem.extent[slot] < (c->form == SD_STRETCHED ? 2 * STRETCH_SLICES : 1)) return false;

    sd_call model;
    int axis[SD_MAX_OPERANDS];
    if (!build_model(c, call, &model, axis) || sd_call_work(&model) > MAX_WORK) return false;
    if (sd_call_largest(&model) > (c->form == SD_INDEXED ? MAX_WIDE_ELEMENTS : MAX_STAGED))
        return false;
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        const sd_layout *layout = &c->layout[o];
        if (call->tensor[o].numel == 0) return false;
        if (sd_case_is_huge(c) && memcmp(layout, &dense, sizeof dense) != 0) return false;
        const bool is_far = axis[o] != SD_NO_AXIS || sd_layout_is_far(layout);
        if (c->form == SD_INDEXED &&
            !can_be_staged(&call->tensor[o], model.tensor[o].shape, is_far))
            return false;
        if (axis[o] == SD_NO_AXIS) continue;
        if (layout->repeated || layout->window || layout->far_stride) return false;
        if (sd_tensor_lines(&call->tensor[o], axis[o]).outer > MAX_FAR_ROWS) return false;
    }
    if (!sd_case_is_huge(c)) return true;
    return !c->special_operands && !c->in_place && has_one_answer(c, &model);
}

static bool collisions_are_few(const sd_case *c, const sd_call *call) {
    for (int o = 0; o < sd_first_output(c->op); o++) {
        const sd_tensor *index = &call->tensor[o];
        if (!index->range || index->unique_axis < 0) continue;
        const int64_t places = c->layout[o].repeated ? 1 : index->range;
        if (index->shape[index->unique_axis] > MAX_COLLISIONS * places) return false;
    }
    return true;
}

static bool tidy_in_place(sd_case *c, const sd_call *call) {
    const int in = c->in_place - 1, out = sd_first_output(c->op);
    if (in >= out || c->op->operand[out].role != SD_OUTPUT || call->tensor[in].range ||
        c->operand_dtype[in] != c->operand_dtype[out] ||
        !sd_tensor_same_shape(&call->tensor[in], &call->tensor[out]))
        return false;
    c->layout[out].repeated = c->layout[out].window = 0; /* which an input would keep */
    c->layout[in] = c->layout[out];
    c->zeroed = false;
    return true;
}

static void tidy_values(sd_case *c) {
    for (int d = c->problem.rank; d < SD_MAX_RANK; d++) c->problem.extent[d] = 0;
    for (int p = 0, count = sd_param_count(c->op); p < count; p++) {
        double *param = &c->problem.param[p];
        if (c->op->param[p].kind == SD_PARAM_VALUE)
            *param = sd_number_of(c->dtype, sd_round(c->dtype, sd_value_of(c->dtype, *param)));
    }
    if (!c->special_operands) c->special = 0;
    if (c->form == SD_WHOLE) c->giant_slot = 0;
}

static bool fits_the_host(const sd_case *c, const sd_call *call) {
    const bool wide = sd_case_is_wide(c);
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--) {
        const sd_tensor *tensor = &call->tensor[o];
        const sd_layout *layout = &c->layout[o];
        const int64_t end = sd_tensor_end(tensor);
        if ((double)end * sd_itemsize(tensor->dtype) > MAX_GIANT_BYTES) return false;
        if (layout->far_stride && tensor->shape[layout->far_axis] > MAX_FAR_ROWS) return false;
        if (c->form != SD_WHOLE) continue;
        if (tensor->numel > (wide ? MAX_WIDE_ELEMENTS : MAX_STAGED)) return false;
        if (!can_be_staged(tensor, tensor->shape, sd_layout_is_far(layout))) return false;
        /* A reference may loop over the other axes of an empty tensor. */
        double others = 1;
        for (int d = 0; d < tensor->rank; d++) others *= (double)SD_MAX(tensor->shape[d], 1);
        if (others > MAX_STAGED) return false;
    }
    return c->form == SD_WHOLE ? sd_call_work(call) <= MAX_WORK : giant_is_sound(c, call);
}

bool sd_case_call(sd_case *c, sd_call *call) {
    tidy_values(c);
    if (!sd_case_shapes(c, call) || (c->in_place && !tidy_in_place(c, call))) return false;
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--) {
        sd_layout *layout = &c->layout[o];
        if (!sd_operand_allows(c->op, o, SD_BROADCAST)) layout->repeated = layout->window = 0;
        sd_layout_trim(layout, &call->tensor[o]);
        if (!sd_layout_apply(layout, &call->tensor[o])) return false;
    }
    if (c->op->traits & SD_COLLIDES && !collisions_are_few(c, call)) return false;
    return fits_the_host(c, call);
}

void sd_case_geometry(const sd_case *c, sd_geometry *geometry) {
    sd_case_shapes(c, &geometry->call);
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--)
        sd_layout_apply(&c->layout[o], &geometry->call.tensor[o]);
    build_model(c, &geometry->call, &geometry->model, geometry->giant_axis);
}

bool sd_case_equal(const sd_case *a, const sd_case *b) {
    for (int p = 0; p < SD_MAX_PARAMS; p++)
        if (a->problem.param[p] != b->problem.param[p]) return false;
    const size_t tail = offsetof(sd_case, unoptimised) + 1 - offsetof(sd_case, layout);
    return a->op == b->op && a->problem.rank == b->problem.rank &&
           !memcmp(a->problem.extent, b->problem.extent, sizeof a->problem.extent) &&
           !memcmp((const char *)a + offsetof(sd_case, layout),
                   (const char *)b + offsetof(sd_case, layout), tail);
}

int64_t sd_giant_position(const sd_case *c, const sd_geometry *geometry, int64_t j) {
    const int64_t real = c->problem.extent[c->giant_slot];
    const int64_t slices = geometry->model.problem.extent[c->giant_slot];
    if (c->form == SD_INDEXED) return j < slices / 2 ? j : real - slices + j;
    if (c->form != SD_STRETCHED) return j;
    /* Of an extent just past 2^32, the second lies past 2^30 and the third past 2^31. */
    const int64_t planted[] = {0, real / 4 + 1, real / 2 + 1, real / 4 * 3 + 1, real - 1};
    return planted[j / 2] + j % 2;
}

int64_t sd_giant_index(const sd_case *c, const sd_geometry *geometry, int operand, int64_t value) {
    const int64_t range = geometry->model.tensor[operand].range;
    if (c->form == SD_TILED || value < 0 || range == geometry->call.tensor[operand].range)
        return value;
    /* A range longer than the extent counts the elements of a flattened tensor. */
    const int64_t slices = geometry->model.problem.extent[c->giant_slot];
    int64_t inner = 1;
    for (int d = c->giant_slot + 1; d < c->problem.rank && range != slices; d++)
        inner *= c->problem.extent[d];
    const int64_t outer = value / inner / slices, j = value / inner % slices;
    return (outer * c->problem.extent[c->giant_slot] + sd_giant_position(c, geometry, j)) * inner +
           value % inner;
}

unsigned sd_case_features(const sd_case *c, const sd_call *call) {
    unsigned features = c->in_place ? SD_BIT(SD_IN_PLACE) : 0;
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--)
        features |= sd_layout_features(&c->layout[o], &call->tensor[o]);
    return features ? features : SD_BIT(SD_DENSE);
}
