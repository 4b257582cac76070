/* Bounds for outputs that are records. */
#ifndef SD_QUANTISER_H
#define SD_QUANTISER_H

#include "harness/reference/probe.h"

bool sd_has_record_output(const sd_op *op);
/* Leaves out each byte of them that a rounding of the inputs, which `start` holds, could change. */
void sd_excuse_close_calls(const sd_reference *reference, const sd_eval *eval,
                           sd_run_reference *run, sd_value *const *start);

#endif
