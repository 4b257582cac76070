#ifndef SD_SPEC_CALL_REPRO_H
#define SD_SPEC_CALL_REPRO_H

#include "backends/repro/c_program.h"
#include "backends/targets/spec/spec.h"

/* Saves the files that include the user's, says how to compile them, and gives the program
 * repro_call(args, store). */
sd_status sd_call_repro_begin(const sd_spec *spec, const sd_repro *repro, sd_c_program *program,
                              sd_error *err);

#endif
