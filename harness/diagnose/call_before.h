/* Private to this folder. */
#ifndef SD_CALL_BEFORE_H
#define SD_CALL_BEFORE_H

#include "harness/diagnose/fault.h"

/* Whether the case fails only after another call; then `fault` is that fault, and the caller
 * releases it. `before` is a call that did come before it, or NULL. */
bool sd_blame_call_before(sd_executor *executor, const sd_case *failing, const sd_case *before,
                          sd_fault *fault);

#endif
