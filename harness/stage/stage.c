#include "harness/stage/stage.h"

#include "cases/data/data.h"

#include <stdlib.h>

static void drop_windows(sd_stage *stage) {
    for (int r = 0; r < SD_MAX_OPERANDS; r++)
        if (stage->region[r].is_far) free(stage->region[r].windows);
    memset(stage->region, 0, sizeof stage->region);
}

void sd_stage_begin(sd_stage *stage, const sd_case *c, const sd_numerics *numerics) {
    drop_windows(stage);
    stage->c = *c;
    stage->oracle_declined = false;
    sd_case_geometry(c, &stage->geometry);
    sd_plan_reset(&stage->plan);
    stage->eval = (sd_eval){&stage->geometry.model, numerics, sd_data_is_random(c)};
}

void sd_stage_free(sd_stage *stage) {
    drop_windows(stage);
    sd_plan_free(&stage->plan);
    free(stage->memory);
    *stage = (sd_stage){0};
}

/* Each element has a value and a place; an output's also has a bound, and its first value. */
static void divide_memory(sd_stage *stage) {
    const sd_call *model = &stage->geometry.model;
    const int count = sd_operand_count(model->op);
    size_t words = 0;
    for (int o = 0; o < count; o++)
        words += (size_t)model->tensor[o].numel * (2 + (size_t)model->op->operand[o].role);
    if (!stage->memory || words > stage->capacity) {
        free(stage->memory);
        stage->memory = sd_resize(NULL, stage->capacity = words, sizeof(sd_value));
    }
    sd_value *next = stage->memory;
    for (int o = 0; o < count; o++) {
        const int64_t numel = model->tensor[o].numel;
        stage->places[o] = &next->i;
        stage->eval.value[o] = next + numel;
        stage->eval.bound[o] = &next[2 * numel].f;
        next += numel * (2 + model->op->operand[o].role);
    }
}

sd_value *sd_stage_first_values(const sd_stage *stage, int operand) {
    const bool updated = stage->c.op->operand[operand].role == SD_UPDATED;
    return stage->eval.value[operand] +
           (updated ? 2 * stage->geometry.model.tensor[operand].numel : 0);
}

void sd_stage_make_inputs(sd_stage *stage) {
    const sd_op *op = stage->c.op;
    divide_memory(stage);
    for (int o = sd_operand_count(op) - 1; o >= 0; o--) {
        const size_t bytes = (size_t)stage->geometry.model.tensor[o].numel * sizeof(sd_value);
        const sd_role role = op->operand[o].role;
        if (role == SD_OUTPUT)
            memset(stage->eval.value[o], 0, bytes);
        else
            sd_data_fill(&stage->c, &stage->geometry, o, sd_stage_first_values(stage, o));
        if (role == SD_UPDATED)
            memcpy(stage->eval.value[o], sd_stage_first_values(stage, o), bytes);
        if (role != SD_INPUT) memset(stage->eval.bound[o], 0, bytes);
    }
}

void sd_stage_evaluate(sd_stage *stage) {
    sd_stage_make_inputs(stage);
    sd_evaluate(&stage->eval);
}

int sd_stage_home(const sd_stage *stage, int operand) {
    return stage->c.in_place == operand + 1 ? sd_first_output(stage->c.op) : operand;
}

sd_dtype sd_region_dtype(const sd_stage *stage, int region) {
    return region < SD_FIRST_SCRATCH ? stage->geometry.call.tensor[region].dtype : SD_U8;
}

/* Signalling NaNs, so that a result computed from one does not look unwritten. */
SD_SPECIALISED uint64_t poison(sd_dtype dtype, sd_value want, double bound, bool is_position) {
    static const uint64_t nans[] = {0x7ff5a5a5a5a5a5a5, 0x7fa5a5a5, 0x7d5a, 0x7fa5, 0xff, 0x7d};
    if (dtype == SD_BOOL) return 0xa5;
    if (!sd_is_float(dtype))
        return sd_encode(dtype, (sd_value){.i = is_position ? -91 : want.i ^ 0x5a5a5a5a5a5a5a5a});
    const bool nan_is_right =
        isnan(want.f) || (dtype == SD_F8E4M3 && sd_accepts_float(dtype, want.f, bound, NAN));
    return nan_is_right ? sd_encode(dtype, (sd_value){.f = want.f < 0 ? 352 : -352}) : nans[dtype];
}

uint64_t sd_stage_initial_bits(const sd_stage *stage, int operand, int64_t element) {
    const sd_tensor *tensor = &stage->geometry.model.tensor[operand];
    sd_value value = sd_stage_first_values(stage, operand)[element];
    if (stage->c.op->operand[operand].role == SD_OUTPUT)
        return stage->c.zeroed ? 0
                               : poison(tensor->dtype, value, stage->eval.bound[operand][element],
                                        tensor->range);
    if (tensor->range && stage->c.form != SD_WHOLE)
        value.i = sd_giant_index(&stage->c, &stage->geometry, operand, value.i);
    return sd_encode(tensor->dtype, value);
}

SD_SPECIALISED void write_elements(sd_dtype dtype, const sd_stage *stage, int operand) {
    const sd_tensor *tensor = &stage->geometry.model.tensor[operand];
    const int size = sd_itemsize(dtype);
    const int64_t *places = stage->places[operand], count = tensor->numel;
    const sd_value *values = sd_stage_first_values(stage, operand);
    const double *bound = stage->eval.bound[operand];
    const bool is_output = stage->c.op->operand[operand].role == SD_OUTPUT,
               is_position = tensor->range;
    char *sent = stage->sent;
    if (stage->c.zeroed || stage->c.form != SD_WHOLE)
        for (int64_t i = 0; i < count; i++)
            sd_store_bits(sent + places[i], size, sd_stage_initial_bits(stage, operand, i));
    else if (is_output)
        for (int64_t i = 0; i < count; i++)
            sd_store_bits(sent + places[i], size, poison(dtype, values[i], bound[i], is_position));
    else
        for (int64_t i = 0; i < count; i++)
            sd_store_bits(sent + places[i], size, sd_encode(dtype, values[i]));
}

void sd_stage_coordinates(const sd_stage *stage, int operand, int64_t element,
                          int64_t *coordinates) {
    const int axis = stage->geometry.giant_axis[operand];
    sd_tensor_coordinates(&stage->geometry.model.tensor[operand], element, coordinates);
    if (axis != SD_NO_AXIS)
        coordinates[axis] = sd_giant_position(&stage->c, &stage->geometry, coordinates[axis]);
}

int64_t sd_stage_image_of(const sd_stage *stage, int operand, int64_t place) {
    const sd_region *region = &stage->region[sd_stage_home(stage, operand)];
    const int64_t at = place * sd_itemsize(sd_region_dtype(stage, operand));
    for (const sd_window *window = region->windows; window < region->windows + region->window_count;
         window++)
        if (at >= window->at && at < window->at + window->bytes)
            return window->image + at - window->at;
    return -1;
}

static void find_places(sd_stage *stage, int operand) {
    const sd_region *region = &stage->region[sd_stage_home(stage, operand)];
    sd_tensor tensor = stage->geometry.call.tensor[operand];
    if (region->is_far) {
        for (int64_t i = 0; i < stage->geometry.model.tensor[operand].numel; i++) {
            int64_t coordinates[SD_MAX_RANK];
            sd_stage_coordinates(stage, operand, i, coordinates);
            stage->places[operand][i] = sd_stage_image_of(
                stage, operand, sd_rule_place(SD_RULE_TRUE, &tensor, coordinates));
        }
        return;
    }
    const int size = sd_itemsize(tensor.dtype);
    tensor.offset = region->only.image - region->only.at + tensor.offset * size;
    for (int d = 0; d < tensor.rank; d++) tensor.stride[d] *= size;
    sd_tensor_places(&tensor, stage->places[operand]);
}

void sd_stage_write(sd_stage *stage) {
    for (int r = 0; r < SD_REGION_COUNT; r++) {
        const sd_region *region = &stage->region[r];
        const int size = sd_itemsize(sd_region_dtype(stage, r));
        for (const sd_window *window = region->windows;
             window < region->windows + region->window_count; window++)
            sd_stage_canaries(stage, r, window->at / size, window->bytes / size,
                              stage->sent + window->image);
        if (r < SD_FIRST_SCRATCH || region->bytes == 0) continue;
        char *content = stage->sent + region->only.image - region->only.at;
        if (r == SD_TABLE)
            memcpy(content, stage->plan.table.chars, (size_t)region->bytes);
        else
            memset(content, 0xff, (size_t)region->bytes);
    }
    /* Backwards, so that an input that shares the output's buffer goes over the poison. */
    for (int o = sd_operand_count(stage->c.op) - 1; o >= 0; o--) {
        find_places(stage, o);
        SD_FOR_DTYPE(write_elements, sd_region_dtype(stage, o), stage, o);
    }
}
