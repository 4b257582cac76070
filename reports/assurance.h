/* What a run without findings is worth: how fine an error it would have seen, and what it missed.
 */
#ifndef SD_ASSURANCE_H
#define SD_ASSURANCE_H

#include "reports/report.h"

/* Joins the "sensitivity_by_output" of `from` into that of `row`, and restates its "sensitivity".
 */
void sd_add_sensitivity(cJSON *row, const cJSON *from);
/* The coverage with one row for each target, op and dtype. The caller owns it. */
cJSON *sd_report_sensitivities(const cJSON *report);
/* "0.004", or "none". */
sd_word sd_sensitivity_text(const cJSON *row);

/* {"target", "op", "dtype", "reason", "at_fault"} for each declared dtype that had no element
 * checked. "at_fault" says that the target or its description is why. The caller owns the list. */
cJSON *sd_report_unchecked(const cJSON *report);
/* Fails if such a target is at fault or, if `strict`, if the machine lacked anything. */
sd_status sd_report_check_tested(const cJSON *report, bool strict, sd_error *err);

#endif
