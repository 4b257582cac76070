/* A few small integers: sums are exact, and ties are common. */
#include "cases/data/draw.h"

/* Never zero, so that a dropped term shows. Long sums in a narrow type must not drift. */
static inline double number(sd_dtype dtype, uint64_t bits) {
    static const double leaning[] = {1, 2, 3, 1, 2, -1, -2, -3},
                        level[] = {1, 2, 1, 3, -1, -2, -1, -3};
    return (sd_itemsize(dtype) < 4 ? level : leaning)[bits & 7];
}

static int64_t magnitude(const sd_data_source *from, uint64_t bits) {
    (void)from;
    return 1 + sd_scale_down(bits, 3);
}

static void fill(const sd_data_source *from, sd_value *values) {
    sd_draw_each(from, number, magnitude, values);
}

const sd_flavour_kind sd_exact_flavour = {fill, .share = 1, .is_moderate = true};
