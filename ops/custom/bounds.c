#include "ops/custom/bounds.h"

#include "ops/custom/own_op.h"

enum { FEW_OUTPUTS = 8 };

typedef struct allowance {
    sd_precision accumulator;
    double terms;       /* the most that any result is likely to sum */
    double approximate; /* the relative error of declared fast maths */
    double coarse;      /* that, and the rounding of intermediates to the case's dtype */
    double tiny;
    double inputs;        /* the size of the largest */
    bool has_few_outputs; /* in a slice: they may all have cancelled to near zero */
    double summing;       /* the relative error of a few steps and a sum, in the accumulator */
} allowance;

/* A row of records may hold two for each byte. */
static int64_t numbers_along(const sd_tensor *tensor, int axis) {
    const bool is_row = tensor->record_bytes && axis == tensor->rank - 2;
    return tensor->shape[axis] * (is_row ? 2 * tensor->record_bytes : 1);
}

static allowance allowance_of(const sd_eval *eval) {
    const sd_call *call = eval->call;
    const sd_precision storage = sd_precision_in(eval, call->dtype);
    const bool first_is_independent = call->op->growth(&call->problem, SD_SIZE0) != 0;
    int64_t terms = 0;
    for (int slot = SD_SIZE0 + first_is_independent; slot < SD_SLOT_COUNT; slot++)
        terms = SD_MAX(terms, call->problem.extent[slot]);
    /* An extent may also be written as a number. */
    const sd_own_op *own = call->op->detail;
    for (int o = 0; o < sd_first_output(call->op); o++)
        for (int d = 0; d < call->tensor[o].rank; d++)
            if (d != own->operand[o].independent_axis)
                terms = SD_MAX(terms, numbers_along(&call->tensor[o], d));
    allowance a = {sd_precision_of(eval), (double)terms,
                   eval->numerics->math == SD_MATH_STRICT ? 0 : 0x1p-8, .tiny = storage.tiny};
    a.coarse = 2 * storage.unit + a.approximate;
    a.summing = 32 * a.accumulator.unit + 2 * sd_sum_error(&a.accumulator, terms);

    return a;
}

static double largest_finite(const sd_value *values, int64_t count) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(values[i].f)) largest = SD_MAX(largest, fabs(values[i].f));
    return largest;
}

double sd_input_magnitude(const sd_eval *eval) {
    double largest = 0;
    for (int o = 0; o < sd_first_output(eval->call->op); o++)
        if (sd_is_float(eval->call->tensor[o].dtype))
            largest = fmax(largest, largest_finite(eval->value[o], eval->call->tensor[o].numel));
    return largest;
}

static bool all_finite(const sd_value *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i].f)) return false;
    return true;
}

static bool inputs_are_finite(const sd_eval *eval) {
    for (int o = sd_first_output(eval->call->op) - 1; o >= 0; o--)
        if (sd_is_float(eval->call->tensor[o].dtype) &&
            !all_finite(eval->value[o], eval->call->tensor[o].numel))
            return false;
    return true;
}

typedef double rule(const allowance *a, double size, sd_noise noise, double slice);

static double by_slice(const allowance *a, double size, sd_noise noise, double slice) {
    (void)size, (void)noise;
    const bool has_cancelled = slice <= 0x1p-21 * a->inputs;
    return (a->accumulator.unit * (128 + 4 * a->terms) + a->coarse) * slice +
           (has_cancelled ? a->summing * a->inputs : 0) + a->tiny;
}

static double by_element(const allowance *a, double size, sd_noise noise, double slice) {
    /* A kernel may use another formula than its reference, which cancels where that does not. */
    const double other_formula = a->approximate / 8 * slice +
                                 a->accumulator.unit * ((a->has_few_outputs ? 128 : 16) * slice +
                                                        2 * fmin(a->inputs, 0x1p14 * slice));
    const double accumulated =
        a->summing * (size + noise.of_inputs) + 8 * a->accumulator.unit * noise.of_rounding;
    /* Narrow intermediates may cost a slice its last digit, and more only where terms cancel. */
    const double moves = noise.of_inputs + noise.of_rounding / (4 * sqrt(1 + a->terms));
    const double narrow = fmin(2 * size + 4 * moves, fmax(slice, 4 * moves - slice));
    return accumulated + other_formula + a->coarse * narrow + a->tiny;
}

bool sd_own_op_has_extreme_data(const sd_eval *eval) {
    return eval->extreme_data && eval->call->op->traits & SD_PLAIN_DATA;
}

/* Extreme data saturates a reference, so that it feels no nudge, where another formula still rounds
 * at the size of the inputs, or of 1. Past a point, a coarse rounding of large values changes which
 * of them wins a softmax, say. Then all that can be asked is a finite result. */
static double on_extreme_data(const allowance *a, sd_dtype dtype, double slice, bool is_probed) {
    if (a->inputs > 4 * SD_MODERATE && (a->coarse > 0x1p-20 || !is_probed))
        return sd_dtypes[dtype].largest / 2;
    return a->accumulator.unit * fmax(a->inputs, 1) * (256 + 4 * slice) + 2 * a->coarse;
}

/* Where the reference divides 0 by 0, say, and converts that; or where extreme data leaves it with
 * a result that does not fit. */
static void excuse_undefined_integers(const sd_eval *eval, int output) {
    const sd_tensor *tensor = &eval->call->tensor[output];
    const bool must_fit = sd_own_op_has_extreme_data(eval) && tensor->dtype != SD_BOOL;
    for (int64_t i = 0; i < tensor->numel; i++) {
        const sd_value want = eval->value[output][i];
        const bool overflows = must_fit && sd_round(tensor->dtype, want).i != want.i;
        eval->bound[output][i] = want.i == INT64_MIN || overflows ? SD_UNSPECIFIED : 0;
    }
}

static sd_lines slices_of(const sd_eval *eval, int output) {
    const sd_tensor *tensor = &eval->call->tensor[output];
    const int axis = ((const sd_own_op *)eval->call->op->detail)->operand[output].independent_axis;
    return axis == SD_NO_AXIS ? (sd_lines){1, 1, tensor->numel} : sd_tensor_lines(tensor, axis);
}

SD_SPECIALISED void bound_output(const sd_eval *eval, int output, const sd_noise *noise,
                                 rule *bound) {
    const sd_tensor *tensor = &eval->call->tensor[output];
    if (!sd_is_float(tensor->dtype)) {
        excuse_undefined_integers(eval, output);
        return;
    }
    allowance a = allowance_of(eval);
    const sd_value *want = eval->value[output];
    const sd_lines slices = slices_of(eval, output);
    /* Where the reference divides by zero, say, there is no right answer. */
    const double if_not_finite =
        all_finite(want, tensor->numel) || inputs_are_finite(eval) ? SD_UNSPECIFIED : 0;
    a.inputs = sd_input_magnitude(eval);
    a.has_few_outputs = slices.outer * slices.inner < FEW_OUTPUTS;
    for (int64_t slice = 0; slice < slices.length; slice++) {
        double magnitude = a.has_few_outputs ? a.inputs : 0;
        for (int64_t outer = 0; outer < slices.outer; outer++)
            magnitude = fmax(magnitude,
                             largest_finite(want + (outer * slices.length + slice) * slices.inner,
                                            slices.inner));
        const double more = sd_own_op_has_extreme_data(eval)
                                ? on_extreme_data(&a, tensor->dtype, magnitude, bound == by_element)
                                : 0;
        for (int64_t outer = 0; outer < slices.outer; outer++) {
            const int64_t start = (outer * slices.length + slice) * slices.inner;
            for (int64_t i = start; i < start + slices.inner; i++)
                eval->bound[output][i] =
                    isfinite(want[i].f)
                        ? bound(&a, fabs(want[i].f), noise ? noise[i] : (sd_noise){0}, magnitude) +
                              more
                        : if_not_finite;
        }
    }
}

void sd_own_op_bounds(const sd_eval *eval, int output, const sd_noise *noise) {
    bound_output(eval, output, noise, by_element);
}

void sd_own_op_slice_bounds(const sd_eval *eval, int output) {
    bound_output(eval, output, NULL, by_slice);
}

void sd_own_op_allow_moves(const sd_eval *eval, int output, const sd_value *nudged) {
    enum { MARGIN = 4 };
    const sd_dtype dtype = eval->call->tensor[output].dtype;
    if (!sd_is_float(dtype)) return;
    const sd_lines slices = slices_of(eval, output);
    const sd_value *want = eval->value[output];
    const int64_t count = slices.outer * slices.inner;
    const double unit = sd_precision_in(eval, dtype).unit, inputs = sd_input_magnitude(eval);
    /* Products of large inputs may cancel exactly in one layout, however they are nudged. */
    const double excess = pow(fmax(inputs / (4 * SD_MODERATE), 1), 3) - 1,
                 least = sd_precision_of(eval).unit * pow(4 * SD_MODERATE, 3) * excess;
    const double most = fmin(0x1p12 * unit, 0x1p-7) * (1 + excess); /* more may be a race */
    for (int64_t slice = 0; slice < slices.length; slice++) {
        double move = 0, size = inputs;
        for (int64_t k = 0; k < count; k++) {
            const int64_t i = sd_line_start(slices, k) + slice * slices.inner;
            if (!isfinite(nudged[i].f - want[i].f)) continue;
            move = fmax(move, fabs(nudged[i].f - want[i].f));
            size = fmax(size, fabs(want[i].f));
        }
        for (int64_t k = 0; k < count; k++) {
            const int64_t i = sd_line_start(slices, k) + slice * slices.inner;
            if (isfinite(want[i].f))
                eval->bound[output][i] += least + fmin(MARGIN * move, most * size);
        }
    }
}
