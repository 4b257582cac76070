#include "harness/diagnose/fault.h"

static void moderate(sd_case *c, int operand, const sd_call *call) {
    sd_content *content = &c->operand[operand].content;
    (void)call;
    if (!sd_flavours[content->flavour]->is_moderate) content->flavour = SD_PLAIN;
}

/* If milder data fails too, shrinking has left that, and the cause is `precision`. */
static bool has_vast_data(const sd_case *c) {
    SD_EACH_OPERAND(operand, c)
        if (sd_flavours[operand->content.flavour]->is_vast) return true;
    return false;
}

/* Large values in any operand may set off one fault, which has one id. */
static int no_operand(const sd_fault *fault) {
    (void)fault;
    return SD_NO_OPERAND;
}

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    const bool is_full = sd_case_content(&fault->smallest).flavour == SD_FULL;
    (void)operand;
    sd_text_add(text, "it %s on %s, and not on moderate ones", verb,
                sd_is_float(fault->smallest.dtype)
                    ? is_full ? "very large or very small values"
                              : "values in the hundreds or thousands"
                    : "integers that need most of their type's digits");
}

const sd_cause_kind sd_magnitude_cause = {"magnitude",
                                          moderate,
                                          SD_OF_AN_OPERAND,
                                          .applies = has_vast_data,
                                          .refines_older_causes = true,
                                          .blamed_operand = no_operand,
                                          .removal = "holds moderate values",
                                          .word = word};
