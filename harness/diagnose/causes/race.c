#include "harness/diagnose/fault.h"

/* Unique indices need room: the indexed extent grows until there is enough. */
static void make_unique(sd_case *c, int operand, const sd_call *before) {
    (void)operand, (void)before;
    if (!(c->op->traits & SD_COLLIDES)) return;
    sd_call call;
    sd_case_set_unique(c, true);
    for (int o = 0; o < sd_first_output(c->op) && sd_case_shapes(c, &call); o++) {
        const sd_tensor *index = &call.tensor[o];
        if (!index->range || index->unique_axis < 0) continue;
        c->operand[o].layout.repeated = c->operand[o].layout.window = 0;
        const int64_t count = index->shape[index->unique_axis];
        for (int slot = 0; slot < SD_SLOT_COUNT && index->range < count; slot++) {
            sd_case roomy = *c;
            sd_call grown;
            roomy.problem.extent[slot] = count;
            if (!sd_case_shapes(&roomy, &grown) || grown.tensor[o].range < count ||
                grown.tensor[o].numel != index->numel)
                continue;
            *c = roomy;
            break;
        }
    }
}

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    if (fault->is_traced_race && fault->operand == SD_NO_OPERAND)
        sd_text_add(text, "its threads race on shared memory: a barrier is missing");
    else if (fault->is_traced_race)
        sd_text_add(text, "its threads race on %s: nothing orders their accesses", operand);
    else
        sd_text_add(text, "it %s %s", verb,
                    fault->flaky ? "on some runs of the same case and not on others"
                                 : "when indices are equal: updates are lost");
}

const sd_cause_kind sd_race_cause = {"race", make_unique, .may_work_by_accident = true,
                                     .removal = "the indices are unique", .word = word};
