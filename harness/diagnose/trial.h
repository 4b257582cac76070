/* Whether a case fails. Private to this folder. */
#ifndef SD_TRIAL_H
#define SD_TRIAL_H

#include "harness/supervisor/executor.h"

typedef enum sd_trial { SD_PASSES, SD_FAILS, SD_UNTRIED /* not admitted, or skipped */ } sd_trial;

/* A small case gets several seeds, since a fault may pass by luck on one; `c` keeps the seed that
 * failed. */
sd_trial sd_try(sd_executor *executor, sd_case *c, sd_verdict *verdict);
/* Whether bringing its offsets and counts down would change it. */
bool sd_is_giant(const sd_case *c);
/* Tries a giant case at a small size. If that fails, `c` becomes it. */
sd_trial sd_try_small_twin(sd_executor *executor, sd_case *c, sd_verdict *verdict);

#endif
