#include "harness/diagnose/experiment.h"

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

/* Plain data may hold ties too: by chance in 16 bits, or by a rule, as a row of one probability is
 * always 1. Neither holds of a grown case in f32. */
static bool find_hidden_tie(sd_experiment *experiment) {
    enum { TRIES = 4 /* the rule undoes most ties */, SEEDS_APART = 16 };
    if (!experiment->executor->target->inferred) return false;
    sd_case untied = sd_experiment_grown(experiment);
    sd_experiment_in_f32(experiment, &untied);
    if (!is_short(&untied) || sd_case_equal(&untied, &experiment->fault->smallest)) return false;
    sd_case tied = untied;
    sd_remove_trigger(SD_CAUSE_TIE, SD_NO_OPERAND, &untied);
    tie_other_values(&untied, &tied);
    if (sd_experiment_try(experiment, &untied) != SD_PASSES) return false;
    for (int i = 0; i < TRIES; i++, tied.seed += SEEDS_APART) {
        if (sd_experiment_try(experiment, &tied) != SD_FAILS) continue;
        sd_experiment_adopt(experiment, &tied);
        sd_experiment_without(experiment, SD_CAUSE_TIE, SD_NO_OPERAND);
        return true;
    }
    return false;
}

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    (void)fault, (void)operand;
    sd_text_add(text, "it %s when values are equal", verb);
}

const sd_cause_kind sd_tie_cause = {"tie",
                                    untie,
                                    .applies = is_short,
                                    .add_side_effects = tie_other_values,
                                    .find = find_hidden_tie,
                                    .refines_older_causes = true,
                                    .removal = "no values are equal",
                                    .word = word};
