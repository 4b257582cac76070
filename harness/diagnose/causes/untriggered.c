/* The causes of faults that plain dense cases show, so that there is nothing to remove. */
#include "harness/diagnose/experiment.h"

static void word_grid_limit(sd_text *text, const sd_fault *fault, const char *verb,
                            const char *operand) {
    (void)operand;
    sd_text_add(text, "it %s once the work needs more than %s on an axis", verb,
                fault->threshold.limit[0] ? fault->threshold.limit : "65,535 blocks");
}

static void word_size(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    const int count = fault->is_diagnosed ? fault->safe.count : 0;
    (void)operand;
    sd_text_add(text, count ? "it %s unless " : "it %s at some lengths and not at others", verb);
    for (int i = 0; i < count; i++)
        sd_text_add(text, "%s%s is a multiple of %s", i ? " and " : "",
                    sd_multiple_name(&fault->smallest, &fault->safe.item[i]).text,
                    sd_grouped(fault->safe.item[i].of).text);
}

static void word_rank(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    (void)operand;
    sd_text_add(text, "it %s at rank %d, and not at a neighbouring rank", verb,
                fault->smallest.problem.rank);
}

const sd_cause_kind sd_grid_limit_cause = {"grid_limit", .word = word_grid_limit};
const sd_cause_kind sd_size_cause = {"size", .word = word_size};
const sd_cause_kind sd_rank_cause = {"rank", .word = word_rank};
const sd_cause_kind sd_logic_cause = {"logic", .message = "it %s on nearly every dense case"};
const sd_cause_kind sd_unknown_cause = {"unknown",
                                        .message = "it %s, and no experiment showed why"};
