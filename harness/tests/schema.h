/* Holds a report to reports/report.schema.json, fast enough to do so after every command. */
#ifndef SD_TEST_SCHEMA_H
#define SD_TEST_SCHEMA_H

#include "ops/base/json.h"

/* The error names the first place that does not fit. */
sd_status check_against_schema(const cJSON *report, sd_error *err);
void expect_valid_report(const cJSON *report);

#endif
