#include "harness/diagnose/fault.h"

static void start_as_zeros(sd_case *c, int operand, const sd_call *call) {
    const int first = sd_first_output(c->op);
    const bool has_poison =
        !sd_case_is_in_place(c) && sd_starts_poisoned(c->op, &c->problem, first);
    (void)operand, (void)call;
    for (int o = first; o < sd_operand_count(c->op); o++) c->operand[o].content.zeroed = has_poison;
}

static int wrong_output(const sd_fault *fault) {
    return fault->verdict.operand == SD_NO_OPERAND ? sd_first_output(fault->smallest.op)
                                                   : fault->verdict.operand;
}

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    (void)fault, (void)verb;
    sd_text_add(text,
                "the result depends on what %s held before: it is right only if that was zeros",
                operand);
}

const sd_cause_kind sd_uninitialized_cause = {"uninitialized",
                                              start_as_zeros,
                                              SD_OF_THE_OUTPUTS,
                                              .may_work_by_accident = true,
                                              .blamed_operand = wrong_output,
                                              .removal = "starts as zeros",
                                              .word = word};
