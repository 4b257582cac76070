#include "ops/core/op.h"

#include <math.h>

/* Keeps every product of an extent, a stride and an item size inside 63 bits. */
#define MAX_ELEMENTS 0x1p40

int sd_param_choice(const sd_op *op, const sd_problem *problem, int param) {
    const sd_param *about = &op->param[param];
    const sd_param_type type = problem->param_type[param];
    for (int i = 0; i < about->choice_count; i++)
        if (about->types[i] == type &&
            (type == SD_NULL || about->choices[i] == problem->param[param]))
            return i;
    return -1;
}

const char *sd_choice_text(const sd_param *param, int choice) {
    const cJSON *item = param->listed;
    for (; item && choice > 0; choice--) item = item->next;
    return cJSON_GetStringValue(item);
}

int sd_choice_named(const sd_param *param, const char *text) {
    for (int i = 0; i < param->choice_count; i++)
        if (param->types[i] == SD_STRING && strcmp(sd_choice_text(param, i), text) == 0) return i;
    return -1;
}

const char *sd_param_text(const sd_op *op, const sd_problem *problem, int param) {
    if (problem->param_type[param] != SD_STRING) return NULL;
    return sd_choice_text(&op->param[param], (int)problem->param[param]);
}

int sd_operand_named(const sd_op *op, const char *name) {
    for (int o = 0; o < sd_operand_count(op); o++)
        if (strcmp(op->operand[o].name, name) == 0) return o;
    return -1;
}

int sd_param_named(const sd_op *op, const char *name) {
    for (int p = 0; p < sd_param_count(op); p++)
        if (strcmp(op->param[p].name, name) == 0) return p;
    return -1;
}

int sd_first_output(const sd_op *op) {
    for (int o = 0; o < sd_operand_count(op); o++)
        if (sd_is_output(op, o)) return o;
    return -1;
}

int sd_problem_slots(const sd_op *op, const sd_problem *problem, int slots[SD_SLOT_COUNT]) {
    int count = 0;
    for (int d = 0; d < problem->rank; d++) slots[count++] = d;
    for (int s = 0; s < SD_MAX_SIZES && op->size_name[s]; s++) slots[count++] = SD_SIZE0 + s;
    return count;
}

int sd_longest_slot(const sd_problem *problem) {
    int longest = 0;
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
        if (problem->extent[slot] > problem->extent[longest]) longest = slot;
    return longest;
}

static bool extents_are_sound(const int64_t *extents, int count) {
    double product = 1;
    for (int i = 0; i < count; i++) {
        if (extents[i] < 0) return false;
        product *= (double)SD_MAX(extents[i], 1);
    }
    return product <= MAX_ELEMENTS;
}

static bool problem_is_sound(const sd_op *op, const sd_problem *problem) {
    if (problem->rank < op->min_rank || problem->rank > op->max_rank) return false;
    for (int p = 0, count = sd_param_count(op); p < count; p++)
        if (op->param[p].kind == SD_PARAM_AXIS &&
            !(problem->param[p] >= 0 && problem->param[p] < problem->rank))
            return false;
    double sizes = 1;
    for (int s = 0; s < SD_MAX_SIZES && op->size_name[s]; s++) {
        if (!extents_are_sound(&problem->extent[SD_SIZE0 + s], 1)) return false;
        if (op->size_limit[s] && problem->extent[SD_SIZE0 + s] > op->size_limit[s]) return false;
        sizes *= (double)SD_MAX(problem->extent[SD_SIZE0 + s], 1);
    }
    /* The catalogue multiplies sizes unchecked, as the expressions of an own op never do. */
    return (sd_op_is_own(op) || sizes < 0x1p60) &&
           extents_are_sound(problem->extent, problem->rank);
}

bool sd_call_shape(sd_call *call) {
    const int count = sd_operand_count(call->op);
    for (int o = 0; o < count; o++)
        call->tensor[o] = (sd_tensor){.dtype = call->tensor[o].dtype,
                                      .unique_axis = SD_NO_AXIS,
                                      .absent = call->tensor[o].absent};
    if (!problem_is_sound(call->op, &call->problem) || !call->op->shape(call)) return false;
    for (int o = 0; o < count; o++) {
        sd_tensor *tensor = &call->tensor[o];
        if (!extents_are_sound(tensor->shape, tensor->rank)) return false;
        tensor->numel = !tensor->absent;
        for (int d = 0; d < tensor->rank; d++) tensor->numel *= tensor->shape[d];
        const sd_dtype_info *info = &sd_dtypes[tensor->dtype];
        if (!sd_is_float(tensor->dtype) && (double)tensor->range - 1 > info->largest) return false;
        if (tensor->holes && !info->is_signed) return false;
        const bool is_index = call->op->operand[o].typing == SD_INDEX_TYPED;
        if (is_index && tensor->numel > 0 && sd_limit_of(tensor) == sd_least_of(tensor))
            return false;
    }
    return true;
}

int64_t sd_call_largest(const sd_call *call) {
    int64_t largest = 0;
    for (int o = sd_operand_count(call->op) - 1; o >= 0; o--)
        largest = SD_MAX(largest, call->tensor[o].numel);
    return largest;
}

double sd_call_work(const sd_call *call) {
    const double elements = (double)sd_call_largest(call);
    const double work = call->op->work ? call->op->work(call) : 0;
    return SD_MAX(work, elements);
}

bool sd_shape_all_alike(sd_call *call) {
    for (int o = sd_operand_count(call->op) - 1; o >= 0; o--)
        sd_tensor_shape(&call->tensor[o], call->problem.rank, call->problem.extent);
    return true;
}

bool sd_shape_reduced(sd_call *call) {
    sd_shape_all_alike(call);
    call->tensor[sd_first_output(call->op)].shape[sd_int_param(call, 0)] = 1;
    return true;
}

bool sd_shape_reduced_nonempty(sd_call *call) {
    return sd_shape_reduced(call) && call->problem.extent[sd_int_param(call, 0)] > 0;
}

bool sd_can_repeat_along(const sd_op *op, const sd_problem *problem, int slot) {
    return op->growth(problem, slot) & SD_CAN_TILE || (slot > 0 && slot == op->also_independent);
}

unsigned sd_tile_any(const sd_problem *problem, int slot) {
    (void)problem;
    (void)slot;
    return SD_CAN_TILE;
}

unsigned sd_stretch_any(const sd_problem *problem, int slot) {
    (void)problem;
    (void)slot;
    return SD_CAN_STRETCH;
}

unsigned sd_tile_first_size(const sd_problem *problem, int slot) {
    (void)problem;
    return slot == SD_SIZE0 ? SD_CAN_TILE : 0;
}

unsigned sd_tile_but_dim(const sd_problem *problem, int slot) {
    return slot < SD_SIZE0 && slot != (int)problem->param[0] ? SD_CAN_TILE : 0;
}

unsigned sd_tile_or_stretch(const sd_problem *problem, int slot) {
    return slot == (int)problem->param[0] ? SD_CAN_STRETCH : SD_CAN_TILE;
}

sd_status sd_tolerance_parse(const cJSON *json, sd_tolerance *tolerance, sd_error *err) {
    static const char *const keys[] = {"rtol", "atol"};
    *tolerance = (sd_tolerance){0};
    SD_TRY(sd_json_check_keys(json, keys, SD_COUNT(keys), err));
    for (const cJSON *item = json->child; item; item = item->next) {
        if (!cJSON_IsNumber(item) || !(item->valuedouble >= 0) || isinf(item->valuedouble))
            return sd_fail(err, SD_BAD_INPUT, "%s: expected a number, 0 or more", item->string);
        *(item->string[0] == 'r' ? &tolerance->rtol : &tolerance->atol) = item->valuedouble;
    }
    tolerance->is_given = true;
    return SD_OK;
}
