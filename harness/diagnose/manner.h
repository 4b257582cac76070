/* How a case fails, as far as that tells faults apart where no trigger does. */
#ifndef SD_MANNER_H
#define SD_MANNER_H

#include "harness/diagnose/fault.h"

/* Whether the fault could have given this verdict on this case. */
bool sd_fails_alike(const sd_fault *fault, const sd_case *c, const sd_verdict *verdict);
/* Of two faults that have no trigger and the same cause. */
bool sd_are_one_fault(const sd_fault *known, const sd_fault *found);
/* Differs between those that are not. The caller frees it. */
char *sd_manner_text(const sd_fault *fault);

#endif
