#include "backends/targets/plugin/call.h"

static strideck_dtype abi_dtype(sd_dtype dtype) {
    uint8_t code = sd_is_float(dtype)           ? STRIDECK_FLOAT
                   : sd_dtypes[dtype].is_signed ? STRIDECK_INT
                                                : STRIDECK_UINT;
    if (dtype == SD_BF16) code = STRIDECK_BFLOAT;
    if (dtype == SD_F8E4M3) code = STRIDECK_F8E4M3;
    if (dtype == SD_F8E5M2) code = STRIDECK_F8E5M2;
    if (dtype == SD_BOOL) code = STRIDECK_BOOL;
    return (strideck_dtype){code, (uint8_t)(8 * sd_itemsize(dtype)), 1};
}

static void fill_params(sd_abi_call *abi, const sd_call *call) {
    for (int p = 0; p < abi->call.param_count; p++) {
        const sd_param *param = &call->op->param[p];
        const double number = call->problem.param[p];
        const bool is_whole = param->kind == SD_PARAM_VALUE && !sd_is_float(call->dtype);
        abi->param_name[p] = param->name;
        abi->param_text[p] = sd_param_text(call->op, &call->problem, p);
        abi->param[p] =
            is_whole ? sd_number_of(call->dtype, sd_round(call->dtype, sd_value_of(SD_I64, number)))
                     : number;
        if (param->kind != SD_PARAM_SIZES) continue;
        abi->call.sizes = call->problem.extent;
        abi->call.size_count = call->problem.rank;
    }
}

void sd_abi_call_fill(sd_abi_call *abi, const sd_device *device, const sd_call *call,
                      const sd_invocation *invocation) {
    const sd_op *op = call->op;
    abi->message[0] = '\0';
    abi->error_kind = SD_ERRED;
    abi->call = (strideck_call){.size = sizeof abi->call,
                                .tensor_count = sd_operand_count(op),
                                .param_count = sd_param_count(op),
                                .op = op->name,
                                .tensor = abi->tensor_list,
                                .param = abi->param,
                                .param_name = abi->param_name,
                                .context = device->context,
                                .queue = device->queue,
                                .message = abi->message,
                                .message_bytes = sizeof abi->message,
                                .param_text = abi->param_text};
    fill_params(abi, call);
    for (int o = 0; o < abi->call.tensor_count; o++) {
        const sd_tensor *tensor = &call->tensor[o];
        const sd_binding *binding = invocation && !tensor->absent ? &invocation->operand[o] : NULL;
        abi->tensor_list[o] = tensor->absent ? NULL : &abi->tensor[o];
        abi->tensor[o] = (strideck_tensor){
            .size = sizeof abi->tensor[o],
            .rank = tensor->rank,
            .name = op->operand[o].name,
            .buffer =
                binding && binding->buffer->address ? binding->buffer->address + binding->at : NULL,
            .buffer_bytes = sd_tensor_end(tensor) * sd_itemsize(tensor->dtype),
            .offset = tensor->offset,
            .numel = tensor->numel,
            .shape = tensor->shape,
            .stride = tensor->stride,
            .dtype = abi_dtype(tensor->dtype),
            .is_output = sd_is_output(op, o)};
    }
}

int32_t sd_abi_call_fail(const strideck_call *call, sd_answer_kind kind, const char *why) {
    ((sd_abi_call *)call)->error_kind = kind;
    return strideck_answer(call, STRIDECK_ERROR, why);
}

sd_status sd_abi_call_answer(sd_abi_call *abi, sd_device *device, int32_t code, sd_answer *answer,
                             sd_error *err) {
    if (code == STRIDECK_OK) return SD_OK;
    abi->message[sizeof abi->message - 1] = '\0';
    const char *why = abi->message[0] ? abi->message : "the target gave no reason";
    if (code == STRIDECK_SKIP) return sd_fail(err, SD_SKIP, "%s", why);
    if (code != STRIDECK_DECLINED && code != STRIDECK_ERROR)
        return sd_fail(err, SD_BAD_INPUT,
                       "%s: the plugin answered %d, which the ABI does not define", abi->call.op,
                       code);
    /* The error may be the wake of a kernel's fault. */
    if (code == STRIDECK_ERROR) SD_TRY(device->backend->finish(device, err));
    sd_answer_set(answer, code == STRIDECK_ERROR ? abi->error_kind : SD_DECLINED, why);
    return SD_OK;
}
