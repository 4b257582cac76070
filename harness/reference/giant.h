/* Extends what a reference says of a model to the case that it stands for: what each operand starts
 * as, and what each output must end as. */
#ifndef SD_GIANT_H
#define SD_GIANT_H

#include "harness/reference/reference.h"
#include "harness/reference/segments.h"

typedef struct sd_giant {
    const sd_reference *reference; /* NULL while it is empty */
    sd_case model;                 /* the case, with its giant extent cut to the model's */
    sd_segments initial[SD_MAX_OPERANDS], wanted[SD_MAX_OPERANDS];
} sd_giant;

/* Follows sd_reference_evaluate. */
sd_giant sd_giant_of(const sd_stage *stage, const sd_reference *reference);
/* A tiled case has the same model as its pilot, and evaluating that can take longer than all the
 * device's work. Fits `giant` to the stage if it serves, and returns whether it does. */
bool sd_giant_reuse(sd_giant *giant, const sd_stage *stage, const sd_reference *reference);
void sd_giant_free(sd_giant *giant);

#endif
