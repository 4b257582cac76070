/* Has a target write out a finding's case as a program. */
#ifndef SD_HARNESS_REPRO_H
#define SD_HARNESS_REPRO_H

#include "backends/repro/repro.h"
#include "harness/stage/stage.h"

/* The stage holds the inputs and what is wanted. `commands` gets the line that builds and runs the
 * program. */
sd_status sd_write_repro(const sd_target *target, sd_stage *stage, const cJSON *finding,
                         const char *folder, sd_text *commands, sd_error *err);

#endif
