#include "harness/diagnose/fault.h"

static void ease_data(sd_case *c, int operand, const sd_call *call) {
    const sd_flavour flavour = sd_case_content(c).flavour;
    const bool exact = c->op->traits & SD_SUMS || flavour == SD_EXACT || flavour == SD_TIED;
    (void)operand, (void)call;
    if (!sd_case_is_keen(c)) sd_case_set_flavour(c, exact ? SD_EXACT : SD_PLAIN);
}

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    const char *failure = sd_flavours[sd_case_content(&fault->smallest).flavour]->failure;
    (void)verb, (void)operand;
    sd_text_add(text, "%s",
                failure ? failure
                        : "results are off by more than rounding explains (if that is meant, "
                          "declare \"accumulate\", \"math\" or \"tolerance\")");
}

const sd_cause_kind sd_precision_cause = {
    "precision", ease_data, .may_work_by_accident = true,
    .removal = "the data is of a kind that needs less precision", .word = word};
