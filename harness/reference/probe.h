/* Bounds for a reference that gives only values, from how those move when its inputs are nudged. */
#ifndef SD_PROBE_H
#define SD_PROBE_H

#include "harness/reference/reference.h"

/* Sets the values of the outputs. */
typedef void sd_run_reference(const sd_reference *reference, const sd_eval *eval);

/* Sets values and bounds. Unless `eval` is hasty, it runs the reference many times. */
void sd_probe(const sd_reference *reference, const sd_eval *eval, sd_run_reference *run);

#endif
