/* Random, and of moderate size. */
#include "cases/data/draw.h"

static inline double number(sd_dtype dtype, uint64_t bits) {
    (void)dtype;
    return sd_sign_of(bits) * (0.25 + 3.75 * sd_fraction_of(bits));
}

static void fill(const sd_data_source *from, sd_value *values) {
    sd_draw_each(from, number, sd_up_to_a_hundred, values);
}

const sd_flavour_kind sd_plain_flavour = {fill, .share = 5, .is_moderate = true, .is_random = true};
