/* What a finding says that its case should give, for when the reference may not be run. */
#ifndef SD_REPORTED_H
#define SD_REPORTED_H

#include "harness/stage/stage.h"

/* Makes the stage's inputs, and wants the values that the finding holds; any other element may be
 * anything. `unknown` gets their number. An error if the fault would not show without them. */
sd_status sd_stage_want_as_reported(sd_stage *stage, const cJSON *finding, int64_t *unknown,
                                    sd_error *err);

#endif
