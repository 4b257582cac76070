/* A huge operand as a few patterns, each made from a slice of the model. */
#ifndef SD_SEGMENTS_H
#define SD_SEGMENTS_H

#include "backends/devices/pattern.h"
#include "harness/stage/stage.h"

typedef struct sd_segments {
    int count;
    sd_pattern *item; /* `at` counts from the start of the operand's buffer */
    char *low, *high;
    int64_t loose;       /* elements that are held only to the range of their whole run */
    int64_t unspecified; /* elements of the model that may be anything */
    float sensitivity;
} sd_segments;

/* What the operand starts as, or with `wanted` what an output must end as. Follows
 * sd_reference_evaluate. */
sd_segments sd_segments_of(const sd_stage *stage, int operand, bool wanted);
/* Fits them to a tiled case with the same model as theirs, which need not be evaluated. */
void sd_segments_retile(sd_segments *segments, const sd_stage *stage, int operand);
void sd_segments_free(sd_segments *segments);

#endif
