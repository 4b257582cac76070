#include "harness/diagnose/fault.h"

enum { MOST_ELEMENTS = 4096 /* in longer sums, random data hides other faults too */ };

static void drop_repeats(sd_case *c) {
    SD_EACH_OPERAND(operand, c) {
        if (sd_is_run(operand->content.special)) operand->content.special = SD_NO_SPECIAL;
        if (operand->layout.repeats_spelt_out) operand->layout.repeated = 0;
        if (operand->layout.windows_spelt_out) operand->layout.window = 0;
    }
}

static void untie(sd_case *c, int operand, const sd_call *call) {
    const sd_flavour flavour = sd_case_content(c).flavour;
    (void)operand;
    drop_repeats(c);
    if (flavour == SD_EXACT || flavour == SD_TIED) sd_case_set_flavour(c, SD_PLAIN);
    for (int o = 0; o < sd_first_output(c->op); o++)
        if (call->tensor[o].unique_axis != SD_NO_AXIS && !call->tensor[o].range)
            sd_case_set_unique(c, true);
}

static bool is_short(const sd_case *c) {
    sd_call call;
    return sd_case_shapes(c, &call) && sd_call_largest(&call) <= MOST_ELEMENTS;
}

/* Small integers are also whole. Ties between other values must fail too. */
static bool tie_other_values(const sd_case *removed, sd_case *control) {
    (void)removed;
    drop_repeats(control);
    sd_case_set_flavour(control, SD_TIED);
    return true;
}

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    (void)fault, (void)operand;
    sd_text_add(text, "it %s when values are equal", verb);
}

const sd_cause_kind sd_tie_cause = {"tie",
                                    untie,
                                    .applies = is_short,
                                    .add_side_effects = tie_other_values,
                                    .refines_older_causes = true,
                                    .removal = "no values are equal",
                                    .word = word};
