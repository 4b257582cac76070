/* Which shards of a run a report holds. */
#ifndef SD_SHARDS_H
#define SD_SHARDS_H

#include "reports/report.h"

enum { SD_MOST_SHARDS = 65536 };

/* Its `run.shards`, or NULL. */
const cJSON *sd_report_shards(const cJSON *report);
int sd_report_shard_count(const cJSON *report);
/* Indexed from 1. A report without shards holds the only one. The caller frees it. */
bool *sd_report_held_shards(const cJSON *report);
/* "shard 2 of 4", "shards 1, 3 of 4": those that the report holds, or those that it lacks. NULL
 * if there are none. The caller frees it. */
char *sd_report_shards_text(const cJSON *report, bool held);
bool sd_report_is_whole(const cJSON *report);

#endif
