/* Gives a case its one form, and holds it to what any case may ask of the host, whoever wrote its
 * id. */
#include "cases/case.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_STAGED = 1 << 23,
    MAX_STAGED_END = 1 << 25,
    MAX_WIDE_ELEMENTS = 1 << 18,
    MAX_FAR_ROWS = 64,
    MAX_SPREAD_ROWS = 512,
    MAX_WINDOWED = 1 << 22,
    WINDOW = 2048, /* elements that are staged around a lone one in a far buffer, or so */
    MAX_COLLISIONS =
        4096, /* on one element: more makes a right kernel's atomics look like a hang */
};
#define MAX_WORK 0x1p28
#define MAX_GIANT_BYTES 0x1p39

/* Where one period stands for the rest, each cannot have its own choice of answers. */
static bool has_one_answer(const sd_case *c, const sd_call *model) {
    if (!c->op->settle || c->form == SD_STRETCHED) return true;
    for (int o = 0; o < sd_first_output(c->op); o++) {
        const sd_tensor *tensor = &model->tensor[o];
        if (tensor->unique_axis >= 0 &&
            tensor->shape[tensor->unique_axis] > sd_unique_capacity(tensor))
            return false;
    }
    return sd_case_content(c).unique;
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
    if (c->problem.extent[slot] < (c->form == SD_STRETCHED ? 2 * SD_STRETCH_SLICES : 1))
        return false;

    sd_call model;
    int axis[SD_MAX_OPERANDS];
    if (!sd_case_model(c, call, &model, axis) || sd_call_work(&model) > MAX_WORK) return false;
    if (sd_call_largest(&model) > (c->form == SD_INDEXED ? MAX_WIDE_ELEMENTS : MAX_STAGED))
        return false;
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        const sd_layout *layout = &c->operand[o].layout;
        if (!c->operand[o].present) continue;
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
    return !sd_case_content(c).special && !sd_case_is_in_place(c) && has_one_answer(c, &model);
}

/* Whether one period of the operand, laid end to end along each axis, is a valid whole. */
static bool can_repeat(const sd_case *c, int operand, const sd_tensor *real, const sd_tensor *one) {
    const sd_layout *layout = &c->operand[operand].layout;
    const sd_operand *about = &c->op->operand[operand];
    if (real->absent) return true;
    if (real->numel == 0 || layout->flipped || layout->repeated || layout->window ||
        c->operand[operand].alias || real->range != one->range || real->least != one->least ||
        real->most != one->most)
        return false;
    unsigned repeated = 0;
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++) {
        const int axis = c->period[slot] ? sd_slot_axis(c, slot, operand) : SD_NO_AXIS;
        if (axis == SD_NO_AXIS) continue;
        if (real->shape[axis] * c->period[slot] != one->shape[axis] * c->problem.extent[slot] ||
            about->always_unique || sd_is_structured(about->holding) ||
            (c->op->settle && (real->unique_axis == axis || real->unique_axis == SD_ALL_AXES)))
            return false;
        repeated |= SD_BIT(axis);
    }
    for (int d = 0; d < real->rank; d++)
        if (real->shape[d] != one->shape[d] && !(repeated & SD_BIT(d))) return false;
    return true;
}

static bool periods_are_sound(const sd_case *c, const sd_call *call) {
    sd_call model;
    if (!sd_case_one_period(c, call, &model) || !has_one_answer(c, &model)) return false;
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
        if (c->period[slot] && !sd_can_repeat_along(c->op, &c->problem, slot)) return false;
    for (int o = 0; o < sd_operand_count(c->op); o++)
        if (!can_repeat(c, o, &call->tensor[o], &model.tensor[o])) return false;
    return true;
}

/* Whether it fits in memory is for the machine to say. */
static bool model_is_sound(const sd_case *c, const sd_call *call) {
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        const sd_tensor *tensor = &call->tensor[o];
        if (tensor->numel > SD_MOST_ELEMENTS || sd_tensor_end(tensor) > INT32_MAX ||
            (tensor->numel == 0 && !tensor->absent))
            return false;
    }
    return sd_case_reference_work(c) <= SD_MOST_MODEL_WORK &&
           (!sd_case_is_periodic(c) || periods_are_sound(c, call));
}

static bool collisions_are_few(const sd_case *c, const sd_call *call) {
    for (int o = 0; o < sd_first_output(c->op); o++) {
        const sd_tensor *index = &call->tensor[o];
        if (!index->range || index->unique_axis < 0) continue;
        const int64_t places = c->operand[o].layout.repeated ? 1 : index->range;
        if (index->shape[index->unique_axis] > MAX_COLLISIONS * places) return false;
    }
    return true;
}

static bool fits_the_host(const sd_case *c, const sd_call *call) {
    const bool wide = sd_case_is_wide(c);
    if (c->is_model_sized) return c->scale == SD_MODEL && model_is_sound(c, call);
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--) {
        const sd_tensor *tensor = &call->tensor[o];
        const sd_layout *layout = &c->operand[o].layout;
        const int64_t end = sd_tensor_end(tensor);
        if ((double)end * sd_itemsize(tensor->dtype) > MAX_GIANT_BYTES) return false;
        if (layout->far_stride && tensor->shape[layout->far_axis] > MAX_SPREAD_ROWS) return false;
        if (c->form != SD_WHOLE) continue;
        if (tensor->absent) continue;
        if (tensor->numel > (wide ? MAX_WIDE_ELEMENTS : MAX_STAGED)) return false;
        if (!can_be_staged(tensor, tensor->shape, sd_layout_is_far(layout))) return false;
        /* A reference may loop over the other axes of an empty tensor. */
        double others = 1;
        for (int d = 0; d < tensor->rank; d++) others *= (double)SD_MAX(tensor->shape[d], 1);
        if (others > MAX_STAGED) return false;
    }
    return c->form == SD_WHOLE ? sd_call_work(call) <= MAX_WORK : giant_is_sound(c, call);
}

static bool tidy_alias(sd_case *c, const sd_call *call, int in) {
    const int out = sd_case_home(c, in);
    if (sd_is_output(c->op, in) || out >= sd_operand_count(c->op) ||
        c->op->operand[out].role != SD_OUTPUT || sd_case_aliased_input(c, out) != in ||
        call->tensor[in].range || c->operand[in].dtype != c->operand[out].dtype ||
        !sd_tensor_same_shape(&call->tensor[in], &call->tensor[out]))
        return false;
    sd_layout *layout = &c->operand[out].layout;
    layout->repeated = layout->window = 0; /* which an input would keep */
    c->operand[in].layout = *layout;
    SD_EACH_OPERAND(operand, c) operand->content.zeroed = false;
    return true;
}

static bool tidy_operand(sd_case *c, const sd_call *call, int o) {
    sd_operand_case *operand = &c->operand[o];
    if (operand->present) return !operand->alias || tidy_alias(c, call, o);
    operand->layout = (sd_layout){0};
    operand->content.special = SD_NO_SPECIAL;
    operand->content.nan_around = false;
    operand->alias = 0;
    return c->op->operand[o].optional;
}

static sd_scale scale_of(const sd_case *c) {
    if (c->form != SD_WHOLE) return c->form == SD_INDEXED ? SD_WIDE : SD_HUGE;
    SD_EACH_OPERAND(operand, c)
        if (sd_layout_is_far(&operand->layout)) return SD_WIDE;
    if (c->is_model_sized) return SD_MODEL;
    for (int slot = SD_SIZE0 + sd_size_count(c->op) - 1; slot >= 0; slot--)
        if (c->problem.extent[slot] > SD_LONGEST_SMALL) return SD_LONG;
    return SD_SMALL;
}

static void tidy_values(sd_case *c) {
    for (int d = c->problem.rank; d < SD_MAX_RANK; d++) c->problem.extent[d] = 0;
    for (int p = 0, count = sd_param_count(c->op); p < count; p++) {
        double *param = &c->problem.param[p];
        if (c->op->param[p].kind == SD_PARAM_VALUE)
            *param = sd_number_of(c->dtype, sd_round(c->dtype, sd_value_of(c->dtype, *param)));
    }

    if (c->form == SD_WHOLE) c->giant_slot = 0;
}

static void tidy_periods(sd_case *c, const sd_call *call) {
    c->is_model_sized = c->is_model_sized && sd_call_work(call) >= SD_LEAST_MODEL_WORK;
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
        if (!c->is_model_sized || c->period[slot] >= c->problem.extent[slot]) c->period[slot] = 0;
}

bool sd_case_call(sd_case *c, sd_call *call) {
    tidy_values(c);
    if (!sd_case_shapes(c, call)) return false;
    if (c->is_model_sized) tidy_periods(c, call);
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--)
        if (!tidy_operand(c, call, o)) return false;
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--) {
        sd_layout *layout = &c->operand[o].layout;
        if (!sd_operand_allows(c->op, o, SD_BROADCAST)) layout->repeated = layout->window = 0;
        sd_layout_trim(layout, &call->tensor[o]);
        if (!sd_layout_apply(layout, &call->tensor[o])) return false;
    }
    c->scale = (uint8_t)scale_of(c);
    if (c->op->traits & SD_COLLIDES && !collisions_are_few(c, call)) return false;
    return fits_the_host(c, call);
}
