/* The C reference of an own op. */
#ifndef SD_C_REFERENCE_H
#define SD_C_REFERENCE_H

#include "ops/custom/own.h"

/* Checks the file that the op names, relative to `owner`, without compiling or running it. */
sd_status sd_c_reference_check(const sd_op *op, const char *owner, sd_error *err);
/* Compiles it into this process, once. Does nothing for an op with no C reference. */
sd_status sd_own_reference_load(const sd_call *call, const char *owner, sd_error *err);

#endif
