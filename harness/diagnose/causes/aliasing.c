#include "harness/diagnose/fault.h"

static void separate(sd_case *c, int operand, const sd_call *call) {
    (void)operand, (void)call;
    sd_case_separate_outputs(c);
}

static int shared_output(const sd_fault *fault) {
    return sd_first_output(fault->smallest.op);
}

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    const sd_case *c = &fault->smallest;
    sd_text_add(text, "it %s when %s is also the input %s", verb, operand,
                c->op->operand[sd_case_aliased_input(c, shared_output(fault))].name);
}

const sd_cause_kind sd_aliasing_cause = {"aliasing",
                                         separate,
                                         .is_about_addressing = true,
                                         .blamed_operand = shared_output,
                                         .removal = "the output is separate from the inputs",
                                         .word = word};
