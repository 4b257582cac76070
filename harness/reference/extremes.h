/* On data far from moderate, an own op is held only where its formula still means something. */
#ifndef SD_EXTREMES_H
#define SD_EXTREMES_H

#include "harness/reference/probe.h"

/* Follows the bounds, and widens them. `start` is what each operand held before the reference ran.
 */
void sd_excuse_extremes(const sd_reference *reference, const sd_eval *eval, sd_run_reference *run,
                        sd_value *const *start);

#endif
