/* What the code under test, or a driver on its behalf, says to one call. An sd_status never speaks
 * of the target: a call that is turned down has still been put to it with SD_OK. */
#ifndef SD_ANSWER_H
#define SD_ANSWER_H

#include "ops/base/text.h"

typedef enum sd_answer_kind {
    SD_ACCEPTED,
    SD_DECLINED, /* it does not support this call */
    SD_ERRED,    /* it tried, and reported an error */
    SD_OVERRAN,  /* it wrote outside memory that it had allocated itself */
    SD_ABORTED,  /* it would have ended the process, which caught that and goes on */
} sd_answer_kind;

/* Zeroed, it accepts. */
typedef struct sd_answer {
    sd_answer_kind kind;
    /* A number did not fit the type that the host code passes it as. It came from these operands.
     */
    bool number_overflowed;
    unsigned operands;
    char why[216];
} sd_answer;

/* The first answer to a call stands. */
static inline void sd_answer_set(sd_answer *answer, sd_answer_kind kind, const char *why) {
    if (answer->kind != SD_ACCEPTED) return;
    answer->kind = kind;
    sd_copy_text(answer->why, sizeof answer->why, why);
}

#endif
