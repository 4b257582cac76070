/* A report, a finding and a case, as text. */
#ifndef SD_TERMINAL_H
#define SD_TERMINAL_H

#include "reports/report.h"
#include "reports/screen.h"

/* A row for each op and device, the reasons for skips, the findings, and the totals. */
void sd_print_report(const sd_screen *screen, const cJSON *report);
/* What was skipped, and which targets did not run at all. */
void sd_print_gaps(const sd_screen *screen, const cJSON *report);
void sd_print_totals(const sd_screen *screen, const cJSON *report);

/* Two lines; and everything, with pictures and evidence. */
void sd_print_finding_briefly(const sd_screen *screen, const cJSON *finding, bool with_status);
void sd_print_finding_in_full(const sd_screen *screen, const cJSON *finding);
/* A finding with its smallest case, as a run prints it. The caller frees it. */
char *sd_finding_text(const cJSON *finding);

void sd_print_case(const sd_screen *screen, const cJSON *c);
/* These take a finding, or anything with its "case", "mismatches", "values" and "buffers". */
void sd_print_mismatches(const sd_screen *screen, const cJSON *finding);
/* Each tensor as a grid, and each buffer with its gaps. */
void sd_draw_case(const sd_screen *screen, const cJSON *finding);

#endif
