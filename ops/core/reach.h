/* How much an output's bounds would catch. */
#ifndef SD_REACH_H
#define SD_REACH_H

#include "ops/core/eval.h"

typedef struct sd_reach {
    int64_t checked;   /* elements whose bound admits neither anything nor a wrong zero */
    float sensitivity; /* the least relative error, common to all elements, that fails; or 0 */
} sd_reach;

/* Of the elements from `first` up to `end`. */
sd_reach sd_reach_of(const sd_eval *eval, int output, int64_t first, int64_t end);

/* Of two sensitivities, where 0 is none. */
static inline float sd_keener(float a, float b) {
    return a == 0 || (b != 0 && b < a) ? b : a;
}

#endif
