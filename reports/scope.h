/* Whether a benchmark's solution fails within what its problem asks of it, or only beyond. */
#ifndef SD_SCOPE_H
#define SD_SCOPE_H

#include "reports/report.h"

/* Gives a `scope` to each finding whose target has `shapes_are_owed`. */
void sd_report_set_scopes(cJSON *report);
/* As a phrase; NULL if it has none. */
const char *sd_scope_text(const cJSON *finding);

#endif
