/* Of very different sizes. */
#include "cases/data/draw.h"

static inline double number(sd_dtype dtype, uint64_t bits) {
    static const double halvings[] = {0x1p-1, 0x1p-2, 0x1p-3, 0x1p-4,
                                      0x1p-5, 0x1p-6, 0x1p-7, 0x1p-8};
    const double fraction = sd_fraction_of(bits);
    (void)dtype;
    /* A table, since a branch on a random bit is mispredicted every other time. */
    const double sizes[] = {(1 + fraction) * halvings[bits >> 4 & 7], 1 + 119 * fraction};
    return sd_sign_of(bits) * sizes[bits >> 3 & 1];
}

static int64_t magnitude(const sd_data_source *from, uint64_t bits) {
    const sd_dtype dtype = from->keyed.dtype;
    if (from->op->traits & SD_SELECTS) return (int64_t)(bits >> (64 - sd_dtypes[dtype].digits));
    return dtype == SD_I64 ? (int64_t)(bits >> 45) : sd_up_to_a_hundred(from, bits);
}

static void fill(const sd_data_source *from, sd_value *values) {
    sd_draw_each(from, number, magnitude, values);
}

const sd_flavour_kind sd_large_flavour = {
    fill, .share = 1,
    .failure = "an intermediate overflows or loses precision on very large or small data"};
