/* The reference is run again on scaled inputs. Far larger ones overflow in f64 wherever the real
 * ones would in the kernel's dtype, and nearly equal ones show a step or a bend within a rounding.
 */
#include "harness/reference/extremes.h"

#include "ops/base/hash.h"

#include <stdlib.h>

enum { SCATTERED_RUNS = 3 };

static bool is_large(const sd_eval *eval, int operand, const sd_value *values) {
    const sd_tensor *tensor = &eval->call->tensor[operand];
    if (!sd_is_float(tensor->dtype) || tensor->least < tensor->most ||
        eval->call->op->operand[operand].holding)
        return false;
    for (int64_t i = 0; i < tensor->numel; i++)
        if (isfinite(values[i].f) && fabs(values[i].f) > SD_MODERATE) return true;
    return false;
}

/* Each by `factor`, give or take `scatter`. Returns whether there was anything to scale. */
static bool scale_large_inputs(const sd_eval *scaled, sd_value *const *start, double factor,
                               double scatter, sd_rng *rng) {
    bool any = false;
    for (int o = 0; o < sd_operand_count(scaled->call->op); o++) {
        const int64_t count = scaled->call->tensor[o].numel;
        memcpy(scaled->value[o], start[o], (size_t)count * sizeof(sd_value));
        if (!is_large(scaled, o, start[o])) continue;
        for (int64_t i = 0; i < count; i++)
            scaled->value[o][i].f *= factor + scatter * (sd_below(rng, 2001) - 1000) / 1000;
        any = true;
    }
    return any;
}

static bool has_overflowed(const sd_eval *scaled) {
    const sd_op *op = scaled->call->op;
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        const sd_tensor *tensor = &scaled->call->tensor[o];
        for (int64_t i = 0; i < tensor->numel && sd_is_float(tensor->dtype); i++)
            if (!isfinite(scaled->value[o][i].f)) return true;
    }
    return false;
}

static void excuse_everything(const sd_eval *eval) {
    for (int o = sd_first_output(eval->call->op); o < sd_operand_count(eval->call->op); o++)
        for (int64_t i = 0; i < eval->call->tensor[o].numel; i++)
            eval->bound[o][i] = SD_UNSPECIFIED;
}

static void admit(const sd_eval *eval, const sd_eval *scaled) {
    for (int o = sd_first_output(eval->call->op); o < sd_operand_count(eval->call->op); o++) {
        const sd_tensor *tensor = &eval->call->tensor[o];
        for (int64_t i = 0; i < tensor->numel; i++) {
            const sd_value want = eval->value[o][i], other = scaled->value[o][i];
            if (want.i == other.i) continue;
            const double moved = fabs(want.f - other.f);
            eval->bound[o][i] += sd_is_float(tensor->dtype) && !isnan(moved) ? moved : INFINITY;
        }
    }
}

/* Of a few steps and the longest sum. */
static double rounding_of(const sd_eval *eval) {
    const sd_precision precision = sd_precision_of(eval);
    const sd_problem *problem = &eval->call->problem;
    return 8 * precision.unit + sd_sum_error(&precision, problem->extent[sd_longest_slot(problem)]);
}

void sd_excuse_extremes(const sd_reference *reference, const sd_eval *eval, sd_run_reference *run,
                        sd_value *const *start) {
    const int operands = sd_operand_count(eval->call->op);
    sd_eval scaled = *eval;
    for (int o = 0; o < operands; o++)
        scaled.value[o] = sd_alloc((size_t)eval->call->tensor[o].numel + 1, sizeof(sd_value));
    /* Twice the ratio of the arguments at which exp overflows. */
    const double far =
        2 * log(sd_dtypes[SD_F64].largest) / log(sd_precision_in(eval, eval->call->dtype).largest);
    const double rounding = rounding_of(eval);
    sd_rng rng = {1};
    if (scale_large_inputs(&scaled, start, far, 0, &rng)) {
        run(reference, &scaled);
        if (has_overflowed(&scaled)) excuse_everything(eval);
        for (int n = 0; n < 2 + SCATTERED_RUNS; n++) {
            if (n < 2)
                scale_large_inputs(&scaled, start, n ? 1 + rounding : 1 - rounding, 0, &rng);
            else
                scale_large_inputs(&scaled, start, 1, rounding, &rng);
            run(reference, &scaled);
            admit(eval, &scaled);
        }
    }
    for (int o = 0; o < operands; o++) free(scaled.value[o]);
}
