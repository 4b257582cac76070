/* The report is a JSON tree, so that keys from other releases pass through untouched. */
#ifndef SD_REPORT_H
#define SD_REPORT_H

#include "ops/core/json.h"
#include "ops/core/text.h"

#define SD_VERSION "0.1.0"
enum { SD_REPORT_FORMAT = 1 };

/* The caller owns the results of these two. */
cJSON *sd_report_new(void);
sd_status sd_report_load(const char *path, cJSON **report, sd_error *err);

/* Takes `finding`. One with the same id, as from a second device, is added into the first. */
void sd_report_add_finding(cJSON *report, cJSON *finding);
/* Sets the summary from the coverage rows. */
void sd_report_total(cJSON *report, double seconds);
int sd_report_count_new(const cJSON *report);
/* By id, or by the start of just one. */
sd_status sd_report_find(const cJSON *report, const char *id, const cJSON **finding, sd_error *err);

/* `operand` may be NULL. */
sd_word sd_finding_id(const char *target, const char *backend, const char *op, const char *cause,
                      const char *operand);
/* The sum of an object's numbers, such as a row's skips. */
int64_t sd_json_total(const cJSON *counts);

#endif
