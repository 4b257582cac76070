#include "harness/stage/tiling.h"

sd_tiling sd_tiling_of(const sd_tensor *real, const sd_tensor *table) {
    sd_tiling tiling = {0, real->offset, sd_tensor_end(real), sd_tensor_span(real) > real->numel};
    for (int d = 0; d < real->rank; d++) {
        if (real->shape[d] == 1) continue;
        int at = tiling.rank++;
        for (; at > 0 && tiling.axis[at - 1].stride < real->stride[d]; at--)
            tiling.axis[at] = tiling.axis[at - 1];
        tiling.axis[at] = (struct sd_tiled_axis){real->stride[d], real->shape[d], table->shape[d],
                                                 table->stride[d]};
    }
    if (tiling.rank == 0) tiling.axis[tiling.rank++] = (struct sd_tiled_axis){1, 1, 1, 1};
    return tiling;
}

void sd_tiling_each_run(const sd_tiling *tiling, int64_t low, int64_t high,
                        void (*visit)(void *context, sd_tile_run run), void *context) {
    const int outer = tiling->rank - 1;
    const struct sd_tiled_axis *axis = tiling->axis, *row = &axis[outer];
    int64_t at[SD_MAX_RANK], rest = SD_MAX(low - tiling->offset, 0);
    for (int d = 0; d < outer; d++) {
        at[d] = SD_MIN(rest / axis[d].stride, axis[d].extent - 1);
        rest -= at[d] * axis[d].stride;
    }
    for (int moved = 0; moved >= 0;) {
        int64_t place = tiling->offset, cell = 0;
        bool is_first_copy = true;
        for (int d = 0; d < outer; d++) {
            place += at[d] * axis[d].stride;
            cell += at[d] % axis[d].period * axis[d].cell_stride;
            is_first_copy &= at[d] < axis[d].period;
        }
        if (place >= high) return;
        const int64_t end = SD_MIN(sd_cdiv(high - place, row->stride), row->extent);
        int64_t j = sd_cdiv(SD_MAX(low - place, 0), row->stride);
        for (int64_t phase = j % row->period, count; j < end; j += count, phase = 0) {
            count = SD_MIN(row->period - phase, end - j);
            visit(context, (sd_tile_run){place + j * row->stride, row->stride, cell + phase, count,
                                         is_first_copy && j < row->period});
        }
        for (moved = outer - 1; moved >= 0 && ++at[moved] == axis[moved].extent; moved--)
            at[moved] = 0;
    }
}
