#include "harness/diagnose/fault.h"

static void make_gaps_finite(sd_case *c, int operand, const sd_call *call) {
    (void)call;
    c->operand[operand].content.nan_around = false;
}

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    if (fault->keeps_state)
        sd_text_add(text,
                    "it %s after another call, and not as the first: something is kept from the "
                    "call before",
                    verb);
    else
        sd_text_add(text,
                    "it %s when the memory around %s holds NaN: it reads outside, and zero times "
                    "NaN is NaN",
                    verb, operand);
}

const sd_cause_kind sd_stale_memory_cause = {"stale_memory",
                                             make_gaps_finite,
                                             SD_OF_AN_OPERAND,
                                             .refines_older_causes = true,
                                             .removal = "has finite numbers around it",
                                             .word = word};
