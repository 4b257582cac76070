#include "ops/tests/evaluate.h"

#include "ops/catalogue/registry.h"

static sd_call call_for(const request *asked) {
    sd_call call = {.dtype = asked->dtype, .problem.rank = asked->axes.count};
    sd_error err;
    cr_assert_eq(sd_op_find(asked->op, &call.op, &err), SD_OK, "%s", err.text);
    for (int d = 0; d < asked->axes.count; d++)
        call.problem.extent[d] = (int64_t)asked->axes.item[d];
    for (int s = 0; s < asked->sizes.count; s++)
        call.problem.extent[SD_SIZE0 + s] = (int64_t)asked->sizes.item[s];
    cr_assert_eq(asked->params.count, sd_param_count(call.op), "%s: parameters", asked->op);
    for (int p = 0; p < asked->params.count; p++) call.problem.param[p] = asked->params.item[p];
    for (int o = 0; o < sd_operand_count(call.op); o++) {
        const sd_operand *operand = &call.op->operand[o];
        call.tensor[o].dtype = operand->typing == SD_INDEX_TYPED   ? SD_I64
                               : operand->typing == SD_FIXED_TYPED ? operand->dtype
                                                                   : asked->dtype;
    }
    cr_assert(sd_call_shape(&call), "%s does not define this problem", asked->op);
    cr_assert_leq(sd_call_largest(&call), MOST_TEST_ELEMENTS);
    return call;
}

answer evaluate(request asked) {
    const sd_call call = call_for(&asked);
    sd_value values[SD_MAX_OPERANDS][MOST_TEST_ELEMENTS] = {0};
    double bounds[SD_MAX_OPERANDS][MOST_TEST_ELEMENTS] = {0};
    sd_eval eval = {&call, &asked.numerics};
    for (int o = 0; o < sd_operand_count(call.op); o++) {
        eval.value[o] = values[o];
        eval.bound[o] = bounds[o];
        if (call.op->operand[o].role == SD_OUTPUT) continue;
        cr_assert_eq(asked.data[o].count, call.tensor[o].numel, "%s: operand %d", asked.op, o);
        for (int i = 0; i < asked.data[o].count; i++)
            values[o][i] = sd_value_of(call.tensor[o].dtype, asked.data[o].item[i]);
    }
    eval.call->op->reference(&eval);
    sd_apply_numerics(&eval);

    answer result = {0};
    for (int o = sd_first_output(call.op); o < sd_operand_count(call.op); o++) {
        cr_assert_leq(result.count + call.tensor[o].numel, MOST_TEST_ELEMENTS);
        for (int64_t i = 0; i < call.tensor[o].numel; i++, result.count++) {
            result.value[result.count] = sd_number_of(call.tensor[o].dtype, values[o][i]);
            result.bound[result.count] = bounds[o][i];
        }
    }
    return result;
}
