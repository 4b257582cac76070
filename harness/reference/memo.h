/* The last answers of a reference that is dear to ask. A sweep runs each set of values in several
 * layouts, and a diagnosis in many. Only one thread may use it. */
#ifndef SD_MEMO_H
#define SD_MEMO_H

#include "backends/targets/target.h"

/* Has the same effect as the target's `bounding_reference`. */
void sd_memo_ask(const sd_target *target, const sd_eval *eval, sd_bounding *bounding);

#endif
