/* Stages a finding's case on the host alone, for its target to write out as a program. */
#ifndef SD_HARNESS_REPRO_H
#define SD_HARNESS_REPRO_H

#include "backends/repro/repro.h"

/* With `may_compile`, an own op's C reference is run; without, what is wanted comes from the
 * finding. `commands` gets the line that builds and runs the program. */
sd_status sd_write_repro(const sd_target *target, const sd_case *c, const cJSON *finding,
                         const char *folder, bool may_compile, sd_text *commands, sd_error *err);

#endif
