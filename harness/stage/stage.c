#include "harness/stage/stage.h"

#include "cases/data/data.h"

#include <stdlib.h>

static void drop_windows(sd_stage *stage) {
    for (int r = 0; r < SD_REGION_COUNT; r = sd_next_region(stage, r)) {
        if (stage->region[r].is_far) free(stage->region[r].windows);
        stage->region[r] = (sd_region){0};
    }
}

void sd_stage_begin(sd_stage *stage, const sd_case *c, const sd_numerics *numerics) {
    if (stage->operand_count) drop_windows(stage);
    sd_case_copy(&stage->c, c);
    stage->operand_count = sd_operand_count(c->op);
    stage->reference_declined = false;
    sd_case_geometry(c, &stage->geometry);
    sd_plan_reset(&stage->plan);
    stage->eval = (sd_eval){stage->geometry.model, numerics, sd_data_is_random(c),
                            .extreme_data = sd_data_is_extreme(c)};
}

void sd_stage_free(sd_stage *stage) {
    drop_windows(stage);
    sd_plan_free(&stage->plan);
    free(stage->memory);
    *stage = (sd_stage){0};
}

/* Each element has a value and a place; an output's also has a bound, and its first value. */
size_t sd_stage_memory_bytes(const sd_stage *stage) {
    const sd_call *model = stage->geometry.model;
    size_t words = 0;
    for (int o = 0; o < stage->operand_count; o++)
        words += (size_t)model->tensor[o].numel * (2 + (size_t)model->op->operand[o].role);
    return words * sizeof(sd_value);
}

static void divide_memory(sd_stage *stage) {
    const sd_call *model = stage->geometry.model;
    const int count = sd_operand_count(model->op);
    const size_t words = sd_stage_memory_bytes(stage) / sizeof(sd_value);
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
           (updated ? 2 * stage->geometry.model->tensor[operand].numel : 0);
}

void sd_stage_make_inputs(sd_stage *stage) {
    const sd_op *op = stage->c.op;
    divide_memory(stage);
    for (int o = sd_operand_count(op) - 1; o >= 0; o--) {
        const size_t bytes = (size_t)stage->geometry.model->tensor[o].numel * sizeof(sd_value);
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

sd_value *sd_stage_results(const sd_stage *stage, int operand) {
    const sd_tensor *tensor = &stage->geometry.model->tensor[operand];
    sd_value *got = sd_alloc((size_t)tensor->numel + 1, sizeof *got);
    for (int64_t i = 0; i < tensor->numel; i++)
        got[i] = sd_decode(tensor->dtype, sd_load_bits(stage->got + stage->places[operand][i],
                                                       sd_itemsize(tensor->dtype)));
    return got;
}

void sd_stage_coordinates(const sd_stage *stage, int operand, int64_t element,
                          int64_t *coordinates) {
    const int axis = stage->geometry.giant_axis[operand];
    sd_tensor_coordinates(&stage->geometry.model->tensor[operand], element, coordinates);
    if (axis != SD_NO_AXIS)
        coordinates[axis] = sd_giant_position(&stage->c, &stage->geometry, coordinates[axis]);
}

int64_t sd_stage_real_element(const sd_stage *stage, int operand, int64_t element) {
    const sd_tensor *tensor = &stage->geometry.call.tensor[operand];
    int64_t coordinates[SD_MAX_RANK], real = 0;
    sd_stage_coordinates(stage, operand, element, coordinates);
    for (int d = 0; d < tensor->rank; d++) real = real * tensor->shape[d] + coordinates[d];
    return real;
}
