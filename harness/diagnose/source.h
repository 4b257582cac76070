/* Which access a finding is put down to, and so its line. */
#ifndef SD_DIAGNOSE_SOURCE_H
#define SD_DIAGNOSE_SOURCE_H

#include "harness/diagnose/fault.h"

/* Of a fault whose smallest case has been run in full. NULL if the trace points nowhere. */
const sd_culprit *sd_culprit_of_fault(const sd_fault *fault);
/* The same for a failure whose cause is not known. */
const sd_culprit *sd_culprit_of_failure(const sd_verdict *verdict, const sd_detail *detail);
/* Sets a finding's `source`, if the culprit has a line. Any `rule` must be there already. */
void sd_add_source(cJSON *finding, const sd_culprit *culprit);

#endif
