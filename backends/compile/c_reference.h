/* The C reference of an own op. */
#ifndef SD_C_REFERENCE_H
#define SD_C_REFERENCE_H

#include "ops/custom/own.h"

/* Checks the file that the op names, relative to `owner`, without compiling or running it. */
sd_status sd_c_reference_check(const sd_op *op, const char *owner, sd_error *err);
bool sd_has_c_reference(const sd_op *op);
/* Compiles it into this process. */
sd_status sd_c_reference_load(const sd_call *call, const char *owner, void **loaded, sd_error *err);
/* Reads the inputs in `eval->value`, and writes the outputs there. */
void sd_c_reference_call(void *loaded, const sd_eval *eval);

#endif
