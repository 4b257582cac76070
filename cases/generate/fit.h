/* Changes a case as little as it can until the target's `requires` holds. */
#ifndef SD_FIT_H
#define SD_FIT_H

#include "cases/contract.h"

/* Says whether a changed case is still of the kind that the caller wants. */
typedef bool sd_keeps(const sd_case *c, const sd_call *call, const void *context);

/* Returns the progress reached, as sd_contract_progress counts it; `call` is valid if all clauses
 * hold. `keeps` may be NULL. */
int sd_fit(const sd_contract *contract, sd_case *c, sd_call *call, sd_rng *rng, sd_keeps *keeps,
           const void *context);

void sd_draw_param(sd_case *c, int param, sd_rng *rng);
void sd_set_rank(sd_case *c, int rank, sd_rng *rng);

#endif
