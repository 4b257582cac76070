/* What every format says about a report: the order of its findings, and its totals. */
#ifndef SD_DIGEST_H
#define SD_DIGEST_H

#include "reports/report.h"

/* Sorts the findings: new before known, silent corruption before what announces itself. */
void sd_report_rank(cJSON *report);

/* The caller owns the results of all that follow. */

/* Adds up the coverage rows that agree in `keys`, a list that ends at NULL. */
cJSON *sd_report_sums(const cJSON *report, const char *const *keys);
/* The coverage, with one row for each target, op and device. Its "scales" counts cases that ran. */
cJSON *sd_report_jobs(const cJSON *report);
/* {"target", "op", "reason"} for each target of which no case ran. */
cJSON *sd_report_untested(const cJSON *report);
/* Reason: count, over the whole run. */
cJSON *sd_report_skips(const cJSON *report);
/* What the watch did not see, and why: a list of sentences. */
cJSON *sd_report_unseen(const cJSON *report);
/* "2 new findings", "No findings". */
char *sd_report_headline(const cJSON *report);
/* " in 2,700 cases, 1.5 s; 1 known. The run is incomplete." */
char *sd_report_totals(const cJSON *report);
/* "strides of out" */
char *sd_cause_text(const cJSON *finding);

#endif
