/* Writes the image of a case that goes to the device. */
#include "harness/stage/stage.h"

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
    const sd_tensor *tensor = &stage->geometry.model->tensor[operand];
    sd_value value = sd_stage_first_values(stage, operand)[element];
    if (stage->c.op->operand[operand].role == SD_OUTPUT)
        return stage->c.operand[operand].content.zeroed
                   ? 0
                   : poison(tensor->dtype, value, stage->eval.bound[operand][element],
                            tensor->range);
    if (tensor->range && stage->c.form != SD_WHOLE)
        value.i = sd_giant_index(&stage->c, &stage->geometry, operand, value.i);
    return sd_encode(tensor->dtype, value);
}

SD_SPECIALISED void write_elements(sd_dtype dtype, const sd_stage *stage, int operand) {
    const sd_tensor *tensor = &stage->geometry.model->tensor[operand];
    const int size = sd_itemsize(dtype);
    const int64_t *places = stage->places[operand], count = tensor->numel;
    const sd_value *values = sd_stage_first_values(stage, operand);
    const double *bound = stage->eval.bound[operand];
    const bool is_output = stage->c.op->operand[operand].role == SD_OUTPUT,
               is_position = tensor->range;
    char *sent = stage->sent;
    if (stage->c.operand[operand].content.zeroed || stage->c.form != SD_WHOLE)
        for (int64_t i = 0; i < count; i++)
            sd_store_bits(sent + places[i], size, sd_stage_initial_bits(stage, operand, i));
    else if (is_output)
        for (int64_t i = 0; i < count; i++)
            sd_store_bits(sent + places[i], size, poison(dtype, values[i], bound[i], is_position));
    else
        for (int64_t i = 0; i < count; i++)
            sd_store_bits(sent + places[i], size, sd_encode(dtype, values[i]));
}

int64_t sd_stage_image_of(const sd_stage *stage, int operand, int64_t place) {
    const sd_region *region = &stage->region[sd_case_home(&stage->c, operand)];
    const int64_t at = place * sd_itemsize(sd_region_dtype(stage, operand));
    for (const sd_window *window = region->windows; window < region->windows + region->window_count;
         window++)
        if (at >= window->at && at < window->at + window->bytes)
            return window->image + at - window->at;
    return -1;
}

static void find_places(sd_stage *stage, int operand) {
    const sd_region *region = &stage->region[sd_case_home(&stage->c, operand)];
    const sd_geometry *geometry = &stage->geometry;
    sd_tensor tensor =
        (sd_case_is_periodic(&stage->c) ? geometry->model : &geometry->call)->tensor[operand];
    if (region->is_far) {
        for (int64_t i = 0; i < stage->geometry.model->tensor[operand].numel; i++) {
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
    for (int r = 0; r < SD_REGION_COUNT; r = sd_next_region(stage, r)) {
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
