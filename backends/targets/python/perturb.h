/* The inner loops of a reference's noisy runs, which strideck/_examples/perturb.py calls. */
#ifndef SD_PERTURB_H
#define SD_PERTURB_H

#include <stdbool.h>
#include <stdint.h>

/* Gives each element a chance from -gain to gain. Each call throws anew. */
typedef struct sd_dice {
    uint64_t seed, throws;
    double gain;
    bool by_value; /* equal numbers get one chance, as they round alike on one route */
} sd_dice;

typedef struct sd_float_format {
    double unit, normal, least_step, largest;
    double scaled_by; /* above 1 if a subnormal may have been stored, and then scaled by this */
} sd_float_format;

/* Adds chance * size to each value, where that is finite. The chance is that of the element of
 * `thrown_for`. With no `sizes`, all have `size`. */
void sd_perturb_shift(sd_dice *dice, int64_t count, double *values, const double *thrown_for,
                      const double *sizes, double size);
/* Errs as storing each value in the format might, and overflows as that would. */
void sd_perturb_round(sd_dice *dice, int64_t count, double *values, const sd_float_format *format);

#endif
