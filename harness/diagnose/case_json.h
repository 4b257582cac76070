/* A case and its detail, as a finding or a replay shows them. */
#ifndef SD_CASE_JSON_H
#define SD_CASE_JSON_H

#include "harness/judge/detail.h"

/* The caller owns the result. */
cJSON *sd_case_json(const sd_case *c);
/* `detail` may be NULL. */
void sd_add_detail(cJSON *finding, const sd_target *target, const sd_case *c,
                   const sd_detail *detail);
/* "x is read as if dense: its strides are ignored" */
void sd_add_explanation_text(sd_text *text, const sd_op *op, const sd_explanation *explanation);

#endif
