/* The shapes of a case, and the short model that stands in for a giant one. */
#include "cases/case.h"

#include <math.h>

enum { MAX_PERIOD_ELEMENTS = 1 << 19 };

static bool shapes_with(const sd_case *c, int slot, int64_t extent, sd_call *call) {
    call->op = c->op;
    call->dtype = c->dtype;
    call->problem = c->problem;
    call->problem.extent[slot] = extent;
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--) {
        call->tensor[o].dtype = c->operand[o].dtype;
        call->tensor[o].absent = !c->operand[o].present;
    }
    const bool is_call = sd_call_shape(call);
    for (int o = sd_operand_count(c->op) - 1; o >= 0 && c->op->operand[o].role != SD_INPUT; o--)
        call->tensor[o].starts_zeroed = c->operand[o].content.zeroed;
    return is_call;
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
    if (c->form == SD_STRETCHED) return SD_STRETCH_SLICES;
    if (c->form == SD_TILED) return SD_MIN(real, period_for(c));
    int64_t slices = 4;
    for (int o = 0; o < sd_operand_count(c->op); o++)
        if (call->tensor[o].range) slices = SD_MAX(slices, call->tensor[o].numel + 2);
    return SD_MIN(real, slices);
}

bool sd_case_model(const sd_case *c, const sd_call *call, sd_call *model, int *giant_axis) {
    if (!shapes_with(c, c->giant_slot, model_extent(c, call), model)) return false;
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        giant_axis[o] = c->operand[o].present ? differing_axis(&call->tensor[o], &model->tensor[o])
                                              : SD_NO_AXIS;
        sd_tensor_make_dense(&model->tensor[o]);
    }
    return true;
}

static void make_dense_in_order_of(const sd_tensor *real, sd_tensor *tensor) {
    for (int d = 0; d < tensor->rank; d++) {
        tensor->stride[d] = !tensor->absent;
        for (int inner = 0; inner < tensor->rank; inner++)
            if (real->stride[inner] < real->stride[d]) tensor->stride[d] *= tensor->shape[inner];
    }
}

static bool shapes_of_one_period(const sd_case *c, sd_call *model) {
    sd_case one;
    sd_case_copy(&one, c);
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
        if (c->period[slot])
            one.problem.extent[slot] = SD_MIN(c->period[slot], c->problem.extent[slot]);
    return sd_case_shapes(&one, model);
}

bool sd_case_one_period(const sd_case *c, const sd_call *call, sd_call *model) {
    if (!shapes_of_one_period(c, model)) return false;
    for (int o = 0; o < sd_operand_count(c->op); o++)
        make_dense_in_order_of(&call->tensor[o], &model->tensor[o]);
    return true;
}

double sd_case_reference_work(const sd_case *c) {
    sd_call model;
    return shapes_of_one_period(c, &model) ? sd_call_work(&model) : INFINITY;
}

int64_t sd_unique_capacity(const sd_tensor *tensor) {
    if (tensor->range) return tensor->range;
    const sd_dtype_info *info = &sd_dtypes[tensor->dtype];
    /* For floats, the numbers from 1 up to 16. */
    return INT64_C(1) << SD_MIN(info->digits + sd_is_float(tensor->dtype), 24);
}

void sd_case_geometry(const sd_case *c, sd_geometry *geometry) {
    sd_case_shapes(c, &geometry->call);
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--) {
        sd_layout_apply(&c->operand[o].layout, &geometry->call.tensor[o]);
        geometry->giant_axis[o] = SD_NO_AXIS;
    }
    const bool is_periodic = sd_case_is_periodic(c);
    geometry->model = c->form == SD_WHOLE && !is_periodic ? &geometry->call : &geometry->shortened;
    if (is_periodic) sd_case_one_period(c, &geometry->call, &geometry->shortened);
    if (c->form != SD_WHOLE)
        sd_case_model(c, &geometry->call, &geometry->shortened, geometry->giant_axis);
}

int64_t sd_giant_position(const sd_case *c, const sd_geometry *geometry, int64_t j) {
    const int64_t real = c->problem.extent[c->giant_slot];
    const int64_t slices = geometry->model->problem.extent[c->giant_slot];
    if (c->form == SD_INDEXED) return j < slices / 2 ? j : real - slices + j;
    if (c->form != SD_STRETCHED) return j;
    /* Of an extent just past 2^32, the second lies past 2^30 and the third past 2^31. */
    const int64_t planted[] = {0, real / 4 + 1, real / 2 + 1, real / 4 * 3 + 1, real - 1};
    return planted[j / 2] + j % 2;
}

int64_t sd_giant_index(const sd_case *c, const sd_geometry *geometry, int operand, int64_t value) {
    const int64_t range = geometry->model->tensor[operand].range;
    if (c->form == SD_TILED || value < 0 || range == geometry->call.tensor[operand].range)
        return value;
    /* A range longer than the extent counts the elements of a flattened tensor. */
    const int64_t slices = geometry->model->problem.extent[c->giant_slot];
    int64_t inner = 1;
    for (int d = c->giant_slot + 1; d < c->problem.rank && range != slices; d++)
        inner *= c->problem.extent[d];
    const int64_t outer = value / inner / slices, j = value / inner % slices;
    return (outer * c->problem.extent[c->giant_slot] + sd_giant_position(c, geometry, j)) * inner +
           value % inner;
}

unsigned sd_case_features(const sd_case *c, const sd_call *call) {
    unsigned features = sd_case_is_in_place(c) ? SD_BIT(SD_IN_PLACE) : 0;
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--)
        features |= sd_layout_features(&c->operand[o].layout, &call->tensor[o]);
    return features ? features : SD_BIT(SD_DENSE);
}
