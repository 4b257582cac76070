/* Where the copies of a periodic operand's one period lie in its buffer. */
#ifndef SD_TILING_H
#define SD_TILING_H

#include "ops/core/tensor.h"

/* Its axes are in order of falling stride. A cell is an element's place in the period's table. */
typedef struct sd_tiling {
    int rank;
    int64_t offset, end;
    bool has_gaps;
    struct sd_tiled_axis {
        int64_t stride, extent, period, cell_stride;
    } axis[SD_MAX_RANK];
} sd_tiling;

/* Elements of one row, and of one period. Their cells are consecutive if the table's axes are in
 * the buffer's order. */
typedef struct sd_tile_run {
    int64_t place, step, cell, count;
    bool is_first_copy;
} sd_tile_run;

sd_tiling sd_tiling_of(const sd_tensor *real, const sd_tensor *table);
/* Visits the elements whose places are in [low, high), in order. */
void sd_tiling_each_run(const sd_tiling *tiling, int64_t low, int64_t high,
                        void (*visit)(void *context, sd_tile_run run), void *context);

#endif
