/* How an own op is shaped. */
#include "ops/custom/own_op.h"

#include <stdlib.h>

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
        tensor->range = most.i + (about->holding.holds == SD_HOLDS_OFFSETS);
        return tensor->range > 0;
    }
    tensor->least = least.f;
    tensor->most = most.f;
    return least.f < most.f && most.f - least.f < 0x1p62;
}

/* Whether the dtype and the range have room for what the operand is to hold. */
static bool can_hold(const sd_holding *holding, const sd_tensor *tensor) {
    const sd_dtype_info *info = &sd_dtypes[tensor->dtype];
    const bool counts = (holding->holds && holding->holds != SD_HOLDS_BITS) || holding->unique ||
                        holding->has_padding;
    if (!counts) return true;
    if (sd_is_float(tensor->dtype) || (double)sd_limit_of(tensor) - 1 > info->largest) return false;
    if (holding->has_padding &&
        sd_round(tensor->dtype, (sd_value){.i = holding->padding}).i != holding->padding)
        return false;
    const int64_t length = tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
    if (holding->holds == SD_HOLDS_OFFSETS && length == 1 && tensor->range > 1) return false;
    double distinct = holding->unique ? (double)length : 0;
    for (int d = 0; d < tensor->rank - 1 && holding->unique == SD_UNIQUE; d++)
        distinct *= (double)tensor->shape[d];
    return distinct <= (double)(sd_limit_of(tensor) - sd_least_of(tensor));
}

double sd_own_op_work(const sd_call *call) {
    sd_expr_value work;
    return sd_expr_eval(own_of(call->op)->work, call, &work, NULL) == SD_OK ? work.f : INFINITY;
}

bool sd_own_op_shape(sd_call *call) {
    const sd_own_op *own = own_of(call->op);
    for (int o = 0; o < sd_operand_count(call->op); o++) {
        const sd_own_operand *about = &own->operand[o];
        sd_tensor *tensor = &call->tensor[o];
        tensor->rank = about->rank;
        for (int d = 0; d < about->rank; d++)
            if (sd_expr_int(about->extent[d], call, &tensor->shape[d], NULL) != SD_OK) return false;
        tensor->record_bytes = (uint16_t)about->record.bytes;
        if (tensor->record_bytes) tensor->shape[tensor->rank++] = tensor->record_bytes;
        if (tensor->record_bytes && tensor->dtype != SD_U8) return false;
        if (!set_range(about, call, !about->least && !sd_is_float(tensor->dtype), tensor) ||
            !can_hold(&about->holding, tensor))
            return false;
    }
    return true;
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
    sd_expr_free(own->work);
    cJSON_Delete(own->definition);
    free(own);
}
