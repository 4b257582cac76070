/* A report for other readers. Each lists the findings in the order that they have, and treats
 * every name and message as text. The caller frees the result. */
#ifndef SD_FORMATS_H
#define SD_FORMATS_H

#include "reports/report.h"

char *sd_report_html(const cJSON *report);
char *sd_report_junit(const cJSON *report);
char *sd_report_markdown(const cJSON *report);
char *sd_report_annotations(const cJSON *report);

#endif
