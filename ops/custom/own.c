/* How an own op is shaped and bounded. */
#include "ops/custom/own_op.h"

#include <stdlib.h>

enum { FEW_OUTPUTS = 8 };

static sd_own_op *own_of(const sd_op *op) {
    return sd_op_is_own(op) ? (sd_own_op *)op->detail : NULL;
}

bool sd_op_lacks_reference(const sd_op *op) {
    return sd_op_is_own(op) && !own_of(op)->reference_name;
}

const char *sd_own_op_reference_name(const sd_op *op) {
    return sd_op_is_own(op) ? own_of(op)->reference_name : NULL;
}

static bool set_range(const sd_own_operand *about, const sd_call *call, bool is_index,
                      sd_tensor *tensor) {
    sd_expr_value least = {0}, most = {0};
    if (!about->most) return true;
    if (sd_expr_eval(about->most, call, &most, NULL) != SD_OK ||
        (about->least && sd_expr_eval(about->least, call, &least, NULL) != SD_OK))
        return false;
    if (is_index) {
        tensor->range = most.i;
        return most.i > 0;
    }
    tensor->least = least.f;
    tensor->most = most.f;
    return least.f < most.f && most.f - least.f < 0x1p62;
}

bool sd_own_op_shape(sd_call *call) {
    const sd_own_op *own = own_of(call->op);
    for (int o = 0; o < sd_operand_count(call->op); o++) {
        const sd_own_operand *about = &own->operand[o];
        sd_tensor *tensor = &call->tensor[o];
        tensor->rank = about->rank;
        for (int d = 0; d < about->rank; d++)
            if (sd_expr_int(about->extent[d], call, &tensor->shape[d], NULL) != SD_OK) return false;
        if (!set_range(about, call, !about->least && !sd_is_float(tensor->dtype), tensor))
            return false;
    }
    return true;
}

static double largest_finite(const sd_value *values, int64_t count) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(values[i].f)) largest = fmax(largest, fabs(values[i].f));
    return largest;
}

/* The size of the inputs stands in where a few outputs may all have cancelled to near zero. */
static double input_magnitude(const sd_eval *eval) {
    double largest = 0;
    for (int o = 0; o < sd_first_output(eval->call->op); o++)
        if (sd_is_float(eval->call->tensor[o].dtype))
            largest = fmax(largest, largest_finite(eval->value[o], eval->call->tensor[o].numel));
    return largest;
}

static void bound_output(const sd_eval *eval, int operand, double relative, double tiny) {
    const sd_tensor *tensor = &eval->call->tensor[operand];
    const int axis = own_of(eval->call->op)->operand[operand].independent_axis;
    const sd_lines slices =
        axis == SD_NO_AXIS ? (sd_lines){1, 1, tensor->numel} : sd_tensor_lines(tensor, axis);
    const double floor = slices.outer * slices.inner < FEW_OUTPUTS ? input_magnitude(eval) : 0;
    for (int64_t slice = 0; slice < slices.length; slice++) {
        double magnitude = floor;
        for (int64_t outer = 0; outer < slices.outer; outer++)
            magnitude =
                fmax(magnitude, largest_finite(eval->value[operand] +
                                                   (outer * slices.length + slice) * slices.inner,
                                               slices.inner));
        for (int64_t outer = 0; outer < slices.outer; outer++) {
            const int64_t start = (outer * slices.length + slice) * slices.inner;
            for (int64_t i = start; i < start + slices.inner; i++)
                eval->bound[operand][i] = isfinite(eval->value[operand][i].f)
                                              ? relative * magnitude + tiny
                                              : SD_UNSPECIFIED;
        }
    }
}

void sd_own_op_bounds(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const sd_precision precision = sd_precision_of(eval);
    const bool first_is_independent = call->op->growth(&call->problem, SD_SIZE0) != 0;
    int64_t terms = 0; /* the most that any result is likely to sum */
    for (int slot = SD_SIZE0 + first_is_independent; slot < SD_SLOT_COUNT; slot++)
        terms = SD_MAX(terms, call->problem.extent[slot]);
    const double approximate = eval->numerics->math == SD_MATH_STRICT ? 0 : 0x1p-8;
    for (int o = sd_first_output(call->op); o < sd_operand_count(call->op); o++) {
        const sd_precision storage = sd_precision_in(eval, call->dtype);
        if (sd_is_float(call->tensor[o].dtype))
            bound_output(eval, o,
                         precision.unit * (128 + 4 * (double)terms) + 2 * storage.unit +
                             approximate,
                         storage.tiny);
    }
}

void sd_own_op_free(const sd_op *op) {
    sd_own_op *own = op ? own_of(op) : NULL;
    if (!own) return;
    for (sd_own_operand *about = own->operand; about < own->operand + SD_MAX_OPERANDS; about++) {
        for (int d = 0; d < about->rank; d++) sd_expr_free(about->extent[d]);
        sd_expr_free(about->least);
        sd_expr_free(about->most);
    }
    for (int s = 0; s < SD_MAX_SIZES; s++) free((char *)op->size_name[s]);
    cJSON_Delete(own->definition);
    free(own);
}
