/* A few values that are not small integers, the same in every operand. */
#include "cases/data/draw.h"

static inline double number(sd_dtype dtype, uint64_t bits) {
    static const double values[] = {0.7, 1.3, 2.9, -1.9};
    (void)dtype;
    return values[bits & 3];
}

static int64_t magnitude(const sd_data_source *from, uint64_t bits) {
    (void)from;
    return bits >> 63 ? 17 : 42;
}

static void fill(const sd_data_source *from, sd_value *values) {
    sd_draw_each(from, number, magnitude, values);
}

const sd_flavour_kind sd_tied_flavour = {fill, .share = 1, .is_moderate = true, .milder = SD_EXACT};
