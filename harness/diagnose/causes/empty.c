#include "harness/diagnose/fault.h"

static void fill_empties(sd_case *c, int operand, const sd_call *call) {
    (void)operand, (void)call;
    int slots[SD_SLOT_COUNT];
    for (int s = sd_problem_slots(c->op, &c->problem, slots) - 1; s >= 0; s--) {
        const bool may_be_zero = sd_slot_limit(c->op, slots[s]);
        if (c->problem.extent[slots[s]] == 0 && !may_be_zero) c->problem.extent[slots[s]] = 1;
    }
}

const sd_cause_kind sd_empty_cause = {"empty", fill_empties, .removal = "no extent is 0",
                                      "it %s when an extent is 0"};
