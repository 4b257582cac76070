/* The reference as a target: it reads and writes through the call's strides. */
#include "backends/targets/target.h"

#include <stdlib.h>

enum { MOST_ELEMENTS = 1 << 24 };

static sd_status plan_reference(const sd_target *target, const sd_device *device,
                                const sd_call *call, sd_plan *plan, sd_answer *answer,
                                sd_error *err) {
    (void)target, (void)device, (void)plan, (void)answer;
    if (sd_call_largest(call) <= MOST_ELEMENTS) return SD_OK;
    return sd_fail(err, SD_SKIP, "the reference holds whole tensors, and these are too large");
}

static sd_status run_reference(const sd_target *target, sd_device *device,
                               const sd_invocation *invocation, sd_answer *answer, sd_error *err) {
    (void)device, (void)answer, (void)err;
    const sd_call *call = invocation->call;
    const int count = sd_operand_count(call->op);
    sd_eval eval = {call, &target->contract.numerics};
    int64_t *places[SD_MAX_OPERANDS];
    char *start[SD_MAX_OPERANDS];
    for (int o = 0; o < count; o++) {
        const sd_tensor *tensor = &call->tensor[o];
        const int size = sd_itemsize(tensor->dtype);
        start[o] = tensor->absent
                       ? NULL
                       : invocation->operand[o].buffer->address + invocation->operand[o].at;
        eval.value[o] = sd_alloc((size_t)tensor->numel, sizeof(sd_value));
        eval.bound[o] = sd_alloc((size_t)tensor->numel, sizeof(double));
        sd_tensor_places(tensor, places[o] = sd_alloc((size_t)tensor->numel, sizeof(int64_t)));
        for (int64_t i = 0; start[o] && i < tensor->numel && call->op->operand[o].role != SD_OUTPUT;
             i++)
            eval.value[o][i] =
                sd_decode(tensor->dtype, sd_load_bits(start[o] + places[o][i] * size, size));
    }
    eval.call->op->reference(&eval);
    sd_apply_numerics(&eval);
    for (int o = 0; o < count; o++) {
        const sd_tensor *tensor = &call->tensor[o];
        const int size = sd_itemsize(tensor->dtype);
        for (int64_t i = 0; start[o] && i < tensor->numel && sd_is_output(call->op, o); i++)
            if (eval.bound[o][i] != SD_UNTOUCHED)
                sd_store_bits(start[o] + places[o][i] * size, size,
                              sd_encode(tensor->dtype, eval.value[o][i]));
        free(eval.value[o]);
        free(eval.bound[o]);
        free(places[o]);
    }
    return SD_OK;
}

const sd_target_kind sd_reference_kind = {.plan = plan_reference, .run = run_reference};
