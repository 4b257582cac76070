#include "harness/diagnose/fault.h"

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    (void)operand;
    sd_text_add(text, "it %s", verb);
    if (fault->tile)
        sd_text_add(text,
                    " at some lengths and not at others: a mask or a bounds check is missing");
    else
        sd_text_add(text, ", even where every tensor is dense");
}

const sd_cause_kind sd_bounds_cause = {"bounds", .refines_older_causes = true, .word = word};
