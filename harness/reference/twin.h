/* Has a target compute a stage's model, or some slices of it, as a small case of their own. */
#ifndef SD_TWIN_H
#define SD_TWIN_H

#include "harness/reference/reference.h"

typedef struct sd_twin {
    sd_target *target;
    sd_phase phase; /* whose fault it is if it crashes */
    sd_case c;      /* which that target admits */
    int64_t first;  /* slice of the op's first size; only that may be shorter than the model's */
    int nudge;      /* unless 0, the seed by which its float inputs move a few ULPs towards 0 */
} sd_twin;

/* The model as a case of `target`: dense, unless it is to be given the very same call. */
sd_case sd_twin_case(const sd_stage *stage, const sd_target *target, bool same_layouts);
/* If the verdict is a pass, the twin's results are now the values that `whole` wants. */
sd_status sd_twin_run(sd_reference_device *lent, const sd_twin *twin, sd_stage *whole,
                      sd_verdict *verdict, sd_error *err);

#endif
