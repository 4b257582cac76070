/* The bounds of an own op, whose reference gives only values. ops/README.md explains them. */
#ifndef SD_OWN_BOUNDS_H
#define SD_OWN_BOUNDS_H

#include "ops/core/eval.h"

/* How far one output element moves, for each unit of relative error. */
typedef struct sd_noise {
    double of_inputs;   /* in every input */
    double of_rounding; /* in every step of the reference */
} sd_noise;

/* Each element's bound follows from its size and its noise. `noise` may be NULL, which gives the
 * tightest bounds that any noise could. */
void sd_own_op_bounds(const sd_eval *eval, int output, const sd_noise *noise);
/* For values whose making cannot be probed: a slice's largest sets the bound of all. */
void sd_own_op_slice_bounds(const sd_eval *eval, int output);
/* Widens each slice's bounds by how far its results moved when the inputs were nudged. */
void sd_own_op_allow_moves(const sd_eval *eval, int output, const sd_value *nudged);
/* Whether the bounds allow for inputs that are far from moderate. */
bool sd_own_op_has_extreme_data(const sd_eval *eval);
/* The largest finite number in any float input. */
double sd_input_magnitude(const sd_eval *eval);

#endif
