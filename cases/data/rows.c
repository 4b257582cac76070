#include "cases/data/rows.h"

#include "ops/base/hash.h"

static sd_row_part part_of(uint64_t row_bits, int64_t from_end, int64_t length) {
    if (from_end == 0) return SD_LAST;
    if (from_end == (int64_t)(row_bits & 7)) return SD_NEAR_END;
    return row_bits & 8 && from_end == sd_scale_down(row_bits, length) ? SD_ANYWHERE
                                                                       : SD_BACKGROUND;
}

void sd_fill_rows(const sd_data_source *from, const double numbers[SD_ROW_PART_COUNT],
                  sd_value *values) {
    const sd_tensor *keyed = &from->keyed;
    const int64_t stride = from->row_axis < 0 ? 0 : keyed->stride[from->row_axis];
    const int64_t length = stride ? keyed->shape[from->row_axis] : 1;
    sd_value elements[SD_ROW_PART_COUNT];
    for (int part = 0; part < SD_ROW_PART_COUNT; part++)
        elements[part] = sd_round(keyed->dtype, sd_value_of(keyed->dtype, numbers[part]));
    for (int64_t i = 0; i < keyed->numel; i++) {
        const int64_t key = values[i].i, at = stride ? key / stride % length : 0;
        const uint64_t row_bits = sd_hash(from->seed, (uint64_t)(key - at * stride));
        values[i] = elements[part_of(row_bits, length - 1 - at, length)];
    }
}
