/* For flavours whose elements each follow from their own random bits. It is all inlined, since most
 * of a small case's time on the host would otherwise go here. */
#ifndef SD_DRAW_H
#define SD_DRAW_H

#include "cases/data/content.h"
#include "ops/base/hash.h"

#include <math.h>

typedef double sd_draw_float(sd_dtype dtype, uint64_t bits);
typedef int64_t sd_draw_magnitude(const sd_data_source *from, uint64_t bits);

/* In [0, 1). */
static inline double sd_fraction_of(uint64_t bits) {
    return (double)(int64_t)(bits >> 11) * 0x1p-53;
}

/* Mostly positive, so that sums do not cancel. */
static inline double sd_sign_of(uint64_t bits) {
    static const double signs[] = {1, 1, 1, 1, 1, -1, -1, -1};
    return signs[bits & 7];
}

static inline int64_t sd_up_to_a_hundred(const sd_data_source *from, uint64_t bits) {
    (void)from;
    return 1 + sd_scale_down(bits, 100);
}

SD_SPECIALISED void sd_draw_floats(sd_dtype dtype, const sd_data_source *from, sd_draw_float *draw,
                                   sd_value *values) {
    const sd_domain domain = from->operand->domain;
    const uint64_t seed = from->seed;
    for (int64_t i = 0, count = from->keyed.numel; i < count; i++) {
        double x = draw(dtype, sd_hash(seed, (uint64_t)values[i].i));
        if (domain != SD_ANY) x = domain == SD_POSITIVE ? fabs(x) : x / 4;
        values[i] = sd_round(dtype, (sd_value){.f = x});
    }
}

SD_SPECIALISED void sd_draw_integers(const sd_data_source *from, sd_draw_magnitude *draw,
                                     sd_value *values) {
    const sd_dtype dtype = from->keyed.dtype;
    for (int64_t i = 0; i < from->keyed.numel; i++) {
        const uint64_t bits = sd_hash(from->seed, (uint64_t)values[i].i);
        const int64_t size = dtype == SD_BOOL ? (int64_t)(bits & 1) : draw(from, bits);
        values[i].i = sd_dtypes[dtype].is_signed && (bits & 7) < 3 ? -size : size;
    }
}

SD_SPECIALISED void sd_draw_each(const sd_data_source *from, sd_draw_float *draw_float,
                                 sd_draw_magnitude *draw_magnitude, sd_value *values) {
    if (sd_is_float(from->keyed.dtype))
        SD_FOR_DTYPE(sd_draw_floats, from->keyed.dtype, from, draw_float, values);
    else
        sd_draw_integers(from, draw_magnitude, values);
}

#endif
