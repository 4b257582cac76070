#include "backends/targets/python/perturb.h"
#include "ops/base/hash.h"

#include <math.h>

typedef struct cast {
    uint64_t odd;
    double scale;
    bool by_value;
} cast;

static cast throw_dice(sd_dice *dice) {
    return (cast){sd_hash(dice->seed, dice->throws++) | 1, dice->gain * 0x1p-63, dice->by_value};
}

static inline double chance(cast c, int64_t place, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (double)(int64_t)(c.by_value ? bits * c.odd : sd_hash(c.odd, (uint64_t)place)) * c.scale;
}

void sd_perturb_shift(sd_dice *dice, int64_t count, double *values, const double *thrown_for,
                      const double *sizes, double size) {
    const cast c = throw_dice(dice);
    for (int64_t i = 0; i < count; i++) {
        const double error = chance(c, i, thrown_for[i]) * (sizes ? sizes[i] : size);
        if (isfinite(error)) values[i] += error;
    }
}

void sd_perturb_round(sd_dice *dice, int64_t count, double *values, const sd_float_format *format) {
    const cast first = throw_dice(dice), second = throw_dice(dice);
    const sd_float_format f = *format;
    const double step = f.least_step * dice->gain,
                 once_subnormal = f.scaled_by > 1 ? f.normal * f.scaled_by : 0;
    for (int64_t i = 0; i < count; i++) {
        double value = values[i] * (1 + chance(first, i, values[i]) * f.unit);
        const double size = fabs(value);
        if (first.by_value && size < f.normal && size > 0) value = rint(value / step) * step;
        if (size < once_subnormal && size > 0)
            value += chance(second, i, value) * f.least_step * f.scaled_by / 2;
        values[i] = size > f.largest ? value * INFINITY : value;
    }
}
