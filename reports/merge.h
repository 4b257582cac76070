/* Adding reports together: the jobs of a run, and the shards of one. */
#ifndef SD_MERGE_H
#define SD_MERGE_H

#include "reports/shards.h"

/* Copies the coverage and findings of `part` to the end of those of `report`. */
void sd_report_append(cJSON *report, const cJSON *part);
/* Adds up the rows that count the same thing, and the findings that share an id. */
void sd_report_fold(cJSON *report);

/* Fails, naming what differs, unless the two come from the same list of cases. */
sd_status sd_report_check_same_run(const cJSON *report, const cJSON *other, sd_error *err);

/* Shards may be missing: the result then says so, and can be merged with them later. On SD_OK the
 * caller owns `*merged`. */
sd_status sd_reports_merge(char *const *paths, int count, bool is_union, cJSON **merged,
                           sd_error *err);

#endif
