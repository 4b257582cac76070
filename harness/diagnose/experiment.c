#include "harness/diagnose/experiment.h"

#include "harness/diagnose/likeness.h"

#include <stdlib.h>

/* A neighbour whose small twin fails too shows some other fault, and says nothing of this one. */
static bool shows_another_fault(sd_experiment *experiment, sd_case c) {
    sd_verdict twin;
    if (!experiment->about_size || !sd_is_giant(&c) ||
        sd_try_small_twin(experiment->executor, &c, &twin) != SD_FAILS)
        return false;
    experiment->restarts_left -= sd_verdict_cost_a_worker(&twin);
    return true;
}

/* Plain data may hold ties, so a known one looks like a dense fault. */
static bool shows_a_known_tie(const sd_experiment *experiment, sd_case c) {
    sd_verdict verdict;
    if (!experiment->executor->target->inferred || !sd_find_tie_fault(experiment->known))
        return false;
    sd_case_make_dense(&c);
    return sd_try(experiment->executor, &c, &verdict) == SD_FAILS;
}

static bool shows_a_known_fault(sd_experiment *experiment, sd_case c) {
    sd_verdict verdict = experiment->last;
    const bool shows =
        experiment->keeps_apart &&
        (shows_a_known_tie(experiment, c) ||
         sd_find_dense_fault(experiment->known, experiment->executor, &c, &verdict).fault);
    experiment->known_failures += shows;
    return shows;
}

void sd_experiment_avoid_crashes(const sd_experiment *experiment, sd_case *c) {
    for (int i = 0; i < experiment->known->count; i++)
        sd_make_extents_safe(&experiment->known->item[i].safe,
                             &experiment->executor->target->contract, c);
}

/* Merging the axes of a periodic case may leave the reference all of it to work out. */
static bool is_far_dearer(const sd_case *c, const sd_case *than) {
    return c->is_model_sized &&
           sd_case_reference_work(c) > 4 * fmax(sd_case_reference_work(than), SD_LEAST_MODEL_WORK);
}

sd_trial sd_experiment_try(sd_experiment *experiment, sd_case *c) {
    enum { GRACE_SECONDS = 8 }; /* for a target from examples, one of whose trials may take that */
    if (experiment->executor->target->inferred && sd_now() > experiment->deadline + GRACE_SECONDS)
        return SD_UNTRIED;
    if (is_far_dearer(c, &experiment->fault->smallest)) return SD_UNTRIED;
    for (int i = 0; i < experiment->known->count; i++)
        if (!sd_extents_are_safe(&experiment->known->item[i].safe, c)) return SD_UNTRIED;
    const sd_trial trial = sd_try(experiment->executor, c, &experiment->last);
    experiment->restarts_left -= trial == SD_FAILS && sd_verdict_cost_a_worker(&experiment->last);
    if (trial == SD_FAILS &&
        (shows_another_fault(experiment, *c) || shows_a_known_fault(experiment, *c)))
        return SD_UNTRIED;
    /* A refusal and a wrong result are never the same fault. */
    return trial == SD_FAILS && sd_verdict_is_decline(&experiment->last) !=
                                    sd_verdict_is_decline(&experiment->fault->verdict)
               ? SD_PASSES
               : trial;
}

void sd_experiment_adopt(sd_experiment *experiment, const sd_case *c) {
    experiment->fault->smallest = *c;
    experiment->fault->verdict = experiment->last;
}

bool sd_experiment_has_time(const sd_experiment *experiment) {
    return experiment->restarts_left > 0 && sd_now() < experiment->deadline &&
           sd_executor_is_alive(experiment->executor);
}

void sd_experiment_record(sd_experiment *experiment, char *change, sd_trial trial) {
    sd_fault *fault = experiment->fault;
    if (trial == SD_UNTRIED) {
        free(change);
        return;
    }
    fault->evidence =
        sd_resize(fault->evidence, (size_t)fault->evidence_count + 1, sizeof *fault->evidence);
    fault->evidence[fault->evidence_count++] = (sd_evidence){change, trial == SD_PASSES};
}

sd_trial sd_experiment_without(sd_experiment *experiment, sd_cause cause, int operand) {
    const sd_cause_kind *kind = sd_causes[cause];
    sd_case c = experiment->fault->smallest;
    if (!sd_remove_trigger(cause, operand, &c)) return SD_UNTRIED;
    const sd_trial trial = sd_experiment_try(experiment, &c);
    const char *who = operand == SD_NO_OPERAND ? "every operand" : c.op->operand[operand].name;
    sd_experiment_record(experiment,
                         kind->scope == SD_OF_THE_CASE ? sd_strdup(kind->removal)
                                                       : sd_format("%s %s", who, kind->removal),
                         trial);
    return trial;
}

void sd_experiment_bisect(sd_experiment *experiment, sd_set_value *set, int which, int64_t *passes,
                          int64_t *fails) {
    /* Where `requires` refuses the middle, rounder numbers near it are tried. */
    for (int64_t multiple = 1;
         multiple <= 1 << 14 && *fails - *passes > 1 && sd_experiment_has_time(experiment);) {
        const int64_t middle = *passes + (*fails - *passes) / 2,
                      below = middle / multiple * multiple;
        const int64_t value = below > *passes ? below : below + multiple;
        sd_case c = experiment->fault->smallest;
        set(&c, which, value);
        const sd_trial trial = value < *fails ? sd_experiment_try(experiment, &c) : SD_UNTRIED;
        multiple = trial == SD_UNTRIED ? 2 * multiple : 1;
        if (trial == SD_PASSES) *passes = value;
        if (trial != SD_FAILS) continue;
        *fails = value;
        sd_experiment_adopt(experiment, &c);
    }
}

sd_word sd_slot_name(const sd_case *c, int slot) {
    sd_call call;
    sd_word name;
    sd_case_shapes(c, &call);
    char *text =
        slot < SD_SIZE0 ? sd_format("axis %d", slot) : sd_strdup(c->op->size_name[slot - SD_SIZE0]);
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--) {
        const int axis = sd_slot_axis(c, slot, o);
        if (axis == SD_NO_AXIS || call.tensor[o].absent ||
            call.tensor[o].shape[axis] != c->problem.extent[slot])
            continue;
        free(text);
        text = sd_format("%s.shape[%d]", c->op->operand[o].name, axis);
    }
    sd_copy_text(name.text, sizeof name.text, text);
    free(text);
    return name;
}

sd_case sd_experiment_grown(const sd_experiment *experiment) {
    sd_case grown = experiment->fault->smallest;
    int slots[SD_SLOT_COUNT];
    for (int s = sd_problem_slots(grown.op, &grown.problem, slots) - 1; s >= 0; s--) {
        const int slot = slots[s];
        sd_case next = grown;
        next.problem.extent[slot] = 3;
        const bool limited = sd_slot_limit(grown.op, slot);
        if (!limited && grown.problem.extent[slot] < 3 &&
            sd_contract_admits(&experiment->executor->target->contract, &next))
            grown = next;
    }
    return grown;
}

bool sd_experiment_in_f32(const sd_experiment *experiment, sd_case *c) {
    sd_case other = *c;
    for (int o = 0; o < sd_operand_count(c->op); o++)
        if (c->op->operand[o].typing == SD_CASE_TYPED) other.operand[o].dtype = SD_F32;
    other.dtype = SD_F32;
    if (c->dtype == SD_F32 ||
        !sd_contract_takes_dtypes(&experiment->executor->target->contract, &other))
        return false;
    *c = other;
    return true;
}

sd_trial sd_experiment_try_extent(sd_experiment *experiment, sd_case c, int slot, int64_t extent,
                                  double most_work) {
    sd_call call;
    c.problem.extent[slot] = extent;
    if (!sd_case_shapes(&c, &call) || sd_call_work(&call) > most_work) return SD_UNTRIED;
    return sd_experiment_try(experiment, &c);
}

void sd_experiment_record_extent(sd_experiment *experiment, int slot, int64_t extent,
                                 sd_trial trial) {
    sd_experiment_record(experiment,
                         sd_format("%s is %s",
                                   sd_slot_name(&experiment->fault->smallest, slot).text,
                                   sd_grouped(extent).text),
                         trial);
}
