/* Close around a large mean. */
#include "cases/data/draw.h"

static inline double number(sd_dtype dtype, uint64_t bits) {
    const int digits = sd_dtypes[dtype].digits;
    return (1 << (digits > 24 ? 26 : SD_MIN(digits - 2, 10))) + 4 * sd_fraction_of(bits);
}

static void fill(const sd_data_source *from, sd_value *values) {
    sd_draw_each(from, number, sd_up_to_a_hundred, values);
}

const sd_flavour_kind sd_shifted_flavour = {
    fill, .share = 1, .first_operand_only = true,
    .failure = "precision is lost when the data lies close around a large mean"};
