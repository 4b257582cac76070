/* Rows of logits in which a few, the last among them, stand far above the rest: what sparse rows
 * are to a sum, these are to a softmax. */
#include "cases/data/rows.h"

#include <math.h>

static void fill(const sd_data_source *from, sd_value *values) {
    /* Deep enough to outlast attention's scale. An own op may take them for anything. */
    const double depth = sd_op_is_own(from->op) ? 16 : 2048;
    const double numbers[SD_ROW_PART_COUNT] = {-fmin(depth, sd_dtypes[from->keyed.dtype].largest),
                                               -1, -0.5, 0.5};
    sd_fill_rows(from, numbers, values);
}

const sd_flavour_kind sd_peaked_flavour = {fill, .is_keen = true, .milder = SD_VAST};
