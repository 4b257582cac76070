/* Holds what came back of a staged case to what is wanted of it. */
#ifndef SD_JUDGE_H
#define SD_JUDGE_H

#include "harness/judge/detail.h"
#include "harness/reference/reference.h"

/* Accounts for every byte of `got`. The rest follow this. */
void sd_judge(sd_stage *stage, sd_verdict *verdict);
/* Whether an output element is right, or untouched if it has to be. */
bool sd_element_is_right(const sd_stage *stage, int operand, int64_t element, uint64_t bits);
/* Mismatches, pictures and any faulty rule that explains them. */
void sd_describe(const sd_stage *stage, sd_reference *reference, sd_detail *detail);
sd_explanation sd_explain(const sd_stage *stage, sd_reference *reference);

#endif
