/* What each operand of a case starts as, and what each output must end as. */
#ifndef SD_CONTENTS_H
#define SD_CONTENTS_H

#include "harness/reference/segments.h"

typedef struct sd_contents {
    const sd_target *target, *against; /* the first is NULL while there are none */
    sd_case model;                     /* the case, with its giant extent cut to the model's */
    sd_segments initial[SD_MAX_OPERANDS], wanted[SD_MAX_OPERANDS];
} sd_contents;

/* Follows sd_stage_evaluate. */
sd_contents sd_contents_of(const sd_stage *stage, const sd_target *target,
                           const sd_target *against);
/* A tiled case has the same model as its pilot, and evaluating that can take longer than all the
 * device's work. Fits `contents` to the stage if they serve, and returns whether they do. */
bool sd_contents_reuse(sd_contents *contents, const sd_stage *stage, const sd_target *target,
                       const sd_target *against);
void sd_contents_free(sd_contents *contents);

#endif
