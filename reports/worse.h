/* Whether a finding that a baseline knows has grown into one that it does not. */
#ifndef SD_WORSE_H
#define SD_WORSE_H

#include "reports/report.h"

/* How `finding` of `report` is worse than `earlier` of `baseline`, or NULL. The caller frees it. */
char *sd_how_worse(const cJSON *report, const cJSON *finding, const cJSON *baseline,
                   const cJSON *earlier);
/* Adds to the list `to[key]` the names of `from[key]` that it lacks. */
void sd_add_names(cJSON *to, const cJSON *from, const char *key);

#endif
