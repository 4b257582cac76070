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

/* `fixed` is the baseline's finding of the same id, whose case passed. Where the cause names no
 * trigger that the two could share, this marks `finding` as another fault, which stays new. */
void sd_finding_set_apart(cJSON *finding, const cJSON *fixed);

#endif
