/* Holding a report against an earlier one. */
#ifndef SD_BASELINE_H
#define SD_BASELINE_H

#include "reports/report.h"

/* Sets each finding's status, carries notes and links over, and adds as `not_run` those of the
 * baseline that the report does not mention. One that the baseline calls `fixed` is new again. */
void sd_report_apply_baseline(cJSON *report, const cJSON *baseline);

/* A baseline's finding as a later report lists it, if that did not see it fail. `reason` may be
 * NULL. The caller owns the result. */
cJSON *sd_finding_unseen(const cJSON *finding, sd_standing standing, const char *reason);

#endif
