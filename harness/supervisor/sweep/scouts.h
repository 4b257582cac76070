/* A few large cases each take many seconds, and would keep most lanes waiting when their turn came.
 * So scouts run them early, on workers of their own. Only passes are kept: a failure is left to be
 * met in its turn, and so findings are the same with scouts as without. */
#ifndef SD_SCOUTS_H
#define SD_SCOUTS_H

#include "harness/supervisor/executor.h"

typedef struct sd_scouts sd_scouts;

/* Copies the executor and the cases, which are begun in order. Each function below takes NULL for
 * no scouts. */
sd_scouts *sd_scouts_send(const sd_executor *executor, const sd_case_list *cases, int count);
int sd_scouts_at_work(const sd_scouts *scouts);
/* True if this very case has passed, and then gives its verdict; one that is under way is waited
 * for. From now on they begin no more. */
bool sd_scouts_recall(sd_scouts *scouts, const sd_case *c, sd_verdict *verdict);
void sd_scouts_free(sd_scouts *scouts);

#endif
