/* Shrinks a failing case, then removes what is left of it one feature at a time. */
#include "harness/diagnose/experiment.h"
#include "harness/diagnose/likeness.h"
#include "harness/diagnose/source.h"

#include <stdlib.h>

enum { RERUNS = 6, BUDGET_SECONDS = 40, BUDGET_RUNS = 14, BUDGET_RESTARTS = 12 };

/* A trial of a target from examples is dearest near the edge of its bounds, where it tells least.
 */
static double budget_of(const sd_executor *executor) {
    return executor->target->inferred ? BUDGET_SECONDS / 4.0 : BUDGET_SECONDS;
}

static bool is_no_side_effect(sd_experiment *experiment, sd_cause cause, int operand) {
    sd_case control = experiment->fault->smallest, removed = control;
    sd_remove_trigger(cause, operand, &removed);
    return !sd_causes[cause]->add_side_effects(&removed, &control) ||
           sd_experiment_try(experiment, &control) == SD_FAILS;
}

static bool holds_when_grown(sd_experiment *experiment, sd_cause cause, int operand) {
    sd_case grown = sd_experiment_grown(experiment);
    if (sd_case_equal(&grown, &experiment->fault->smallest) ||
        sd_experiment_try(experiment, &grown) != SD_FAILS)
        return true;
    return sd_remove_trigger(cause, operand, &grown) &&
           sd_experiment_try(experiment, &grown) != SD_FAILS;
}

static bool is_trigger(sd_experiment *experiment, sd_cause cause, int operand) {
    const sd_cause_kind *kind = sd_causes[cause];
    return sd_experiment_without(experiment, cause, operand) == SD_PASSES &&
           (!kind->add_side_effects || is_no_side_effect(experiment, cause, operand)) &&
           (!kind->may_work_by_accident || holds_when_grown(experiment, cause, operand));
}

static bool blame(sd_experiment *experiment, sd_cause cause) {
    const sd_cause_kind *kind = sd_causes[cause];
    sd_fault *fault = experiment->fault;
    const sd_op *op = fault->smallest.op;
    const bool of_each = kind->scope == SD_OF_AN_OPERAND || kind->scope == SD_OF_A_BUFFER;
    if (kind->find && kind->find(experiment)) {
        fault->cause = cause;
        return true;
    }
    if (!kind->remove || kind->scope == SD_OF_A_GIANT ||
        (kind->applies && !kind->applies(&fault->smallest)))
        return false;
    int found = 0;
    for (int o = 0; o < sd_operand_count(op) && of_each; o++) {
        if (fault->smallest.operand[o].alias && kind->scope == SD_OF_A_BUFFER) continue;
        if (is_trigger(experiment, cause, o)) fault->operand = found++ ? SD_NO_OPERAND : o;
    }
    if (!found && (!of_each || sd_operand_count(op) > 1))
        found = is_trigger(experiment, cause,
                           kind->scope == SD_OF_THE_OUTPUTS ? sd_first_output(op) : SD_NO_OPERAND);
    if (!found) return false;
    if (kind->blamed_operand) fault->operand = kind->blamed_operand(fault);
    fault->cause = cause;
    return true;
}

/* The same case and seed, again and again. */
static bool is_flaky(sd_experiment *experiment) {
    const sd_fault *fault = experiment->fault;
    const int reruns =
        sd_verdict_cost_a_worker(&fault->verdict) || fault->verdict.seconds > 0.2F ? 1 : RERUNS;
    for (int i = 0; i < reruns; i++) {
        sd_verdict again;
        sd_execute_alone(experiment->executor, &fault->smallest, &again, NULL);
        if (again.outcome != SD_PASS) continue;
        sd_experiment_record(experiment, sd_strdup("the same case is run again"), SD_PASSES);
        return true;
    }
    return false;
}

/* Returns whether a small twin fails too, and has taken the giant case's place. */
static bool is_not_about_size(sd_experiment *experiment) {
    sd_case near = experiment->fault->smallest;
    if (!sd_is_giant(&near)) return true;
    if (sd_try_small_twin(experiment->executor, &near, &experiment->last) != SD_FAILS) return false;
    /* A stride that is no longer giant is ordinary padding, which shrinking can work on. */
    sd_case ordinary = near;
    SD_EACH_OPERAND(operand, &ordinary)
        if (operand->layout.far_stride)
            operand->layout =
                (sd_layout){.pad = 1, .padded = UINT8_MAX, .flipped = operand->layout.flipped};
    sd_experiment_adopt(experiment, &near);
    if (sd_experiment_try(experiment, &ordinary) == SD_FAILS)
        sd_experiment_adopt(experiment, &ordinary);
    return true;
}

/* A case shrunk around a flip or a broadcast may be too small for a plain step to go wrong in. */
static bool a_step_fails_too(sd_experiment *experiment) {
    for (int o = 0; o < sd_operand_count(experiment->fault->smallest.op); o++) {
        const sd_layout *layout = &experiment->fault->smallest.operand[o].layout;
        if (!layout->flipped && (!layout->repeated || layout->repeats_spelt_out)) continue;
        sd_case stepped = sd_experiment_grown(experiment), dense = stepped;
        stepped.operand[o].layout = (sd_layout){.gap = 1};
        dense.operand[o].layout = (sd_layout){0};
        if (sd_experiment_try(experiment, &dense) == SD_FAILS ||
            sd_experiment_try(experiment, &stepped) != SD_FAILS)
            continue;
        sd_experiment_adopt(experiment, &stepped);
        return true;
    }
    return false;
}

/* A fault stands far outside the bounds of f32, so that a few runs of the reference settle it. */
static void prefer_f32(sd_experiment *experiment) {
    sd_case c = experiment->fault->smallest;
    if (experiment->executor->target->inferred && !sd_is_giant(&c) &&
        sd_experiment_in_f32(experiment, &c) && sd_experiment_try(experiment, &c) == SD_FAILS)
        sd_experiment_adopt(experiment, &c);
}

static void find_cause(sd_experiment *experiment) {
    sd_fault *fault = experiment->fault;
    prefer_f32(experiment);
    const bool about_size = experiment->about_size = !is_not_about_size(experiment);
    if (!about_size || !sd_case_is_huge(&fault->smallest)) sd_shrink(experiment);
    /* Its twin may have passed by luck, in which case shrinking has made it small. */
    if (about_size && sd_is_giant(&fault->smallest)) {
        experiment->restarts_left = SD_MAX(experiment->restarts_left, BUDGET_RESTARTS);
        sd_diagnose_giant(experiment);
        /* A rare race needs many tries to show, and so looks like a matter of size. */
        if (!fault->threshold.limit[0] && (fault->flaky = is_flaky(experiment))) {
            fault->cause = SD_CAUSE_RACE;
            fault->operand = SD_NO_OPERAND;
            fault->threshold = (sd_threshold){0};
        }
        return;
    }
    if (a_step_fails_too(experiment)) sd_shrink(experiment);
    fault->flaky = is_flaky(experiment);
    experiment->deadline =
        SD_MAX(experiment->deadline, sd_now() + budget_of(experiment->executor) / 3);
    experiment->restarts_left = SD_MAX(experiment->restarts_left, BUDGET_RESTARTS);
    /* A read outside the buffers gives what happens to be there, so a fault of layout can be flaky
     * too; but a race passes under any change now and then, and must not be blamed on that. */
    for (sd_cause cause = 0; cause < SD_CAUSE_COUNT && !fault->flaky; cause++)
        if (blame(experiment, cause)) return;
    if (fault->flaky || fault->verdict.symptom == SD_DATA_RACE)
        fault->cause = SD_CAUSE_RACE;
    else
        sd_diagnose_dense(experiment);
}

static void run_in_full(sd_executor *executor, sd_fault *fault) {
    for (int i = 0; i < (fault->flaky ? 4 * RERUNS : 1) && !fault->detail; i++) {
        sd_verdict again;
        sd_execute_alone(executor, &fault->smallest, &again, &fault->detail);
        sd_copy_text(fault->said, sizeof fault->said, executor->worker->said);
        if (again.outcome == SD_FAIL) {
            fault->verdict = again;
            return;
        }
        free(fault->detail);
        fault->detail = NULL;
        fault->flaky |= again.outcome == SD_PASS;
    }
}

/* Shrinking takes any failure, so it may end at a case that hardly ever fails. */
static void fall_back_on(sd_executor *executor, const sd_case *failing, sd_fault *fault) {
    const sd_case shrunk = fault->smallest;
    if (sd_is_giant(failing) || failing->is_model_sized || sd_case_equal(failing, &shrunk)) return;
    fault->smallest = *failing;
    run_in_full(executor, fault);
    if (!fault->detail) fault->smallest = shrunk;
}

/* A race that strikes looks like a matter of size, or of chance. Blocks that collide in every dense
 * case may only be indexed wrongly. */
static void blame_traced_race(sd_fault *fault) {
    const bool is_seen = fault->verdict.symptom == SD_DATA_RACE;
    if (!is_seen && !(fault->detail && fault->detail->race.deed[0])) return;
    const int operand = is_seen ? fault->verdict.operand : fault->detail->race_operand;
    const bool is_vague =
        fault->flaky ||
        (sd_is_dense_fault(fault) && (operand == SD_NO_OPERAND || fault->cause == SD_CAUSE_SIZE));
    if (fault->cause != SD_CAUSE_RACE && !is_vague) return;
    /* Where unique indices cure it, that says more. */
    if (!is_seen && !sd_is_dense_fault(fault)) return;
    fault->cause = SD_CAUSE_RACE;
    fault->operand = operand;
    fault->is_traced_race = true;
}

/* The traced call stops a warp before a misaligned access, and so outlives it. */
static void trace_crash(sd_executor *executor, sd_fault *fault) {
    sd_case c = fault->smallest;
    sd_verdict ignored;
    sd_detail *detail;
    c.watch = SD_WATCH_ONLY;
    sd_execute_alone(executor, &c, &ignored, &detail);
    for (int o = 0; detail && o < SD_MAX_OPERANDS; o++)
        if (detail->culprit[o].is_misaligned &&
            (!fault->culprit.is_misaligned || o == fault->operand))
            fault->culprit = detail->culprit[o];
    free(detail);
}

void sd_diagnose(sd_executor *executor, const sd_case *failing, const sd_verdict *verdict,
                 sd_faults *known, bool keeps_apart, sd_fault *fault) {
    *fault = (sd_fault){SD_CAUSE_UNKNOWN, SD_NO_OPERAND, *failing, *verdict, .is_diagnosed = true};
    /* A huge case on a CPU takes seconds, and a crash leaves no time on record. */
    const double giant_run = sd_case_is_huge(failing) && executor->device->is_cpu ? 8
                             : failing->is_model_sized
                                 ? 4 + verdict->seconds /* most of it the reference's */
                                 : 0;
    sd_experiment experiment = {executor,
                                fault,
                                sd_now() + budget_of(executor) +
                                    BUDGET_RUNS * SD_MAX(verdict->seconds, giant_run),
                                BUDGET_RESTARTS,
                                .known = known,
                                keeps_apart};
    fault->against = executor->against;
    find_cause(&experiment);
    if (fault->verdict.only_watch_fails && fault->operand == SD_NO_OPERAND &&
        sd_is_dense_fault(fault))
        fault->operand = fault->verdict.operand;
    if (!fault->verdict.only_watch_fails) fault->smallest.watch = SD_UNWATCHED;
    if (fault->verdict.number_overflowed) {
        fault->cause = SD_CAUSE_OVERFLOW;
        if (fault->verdict.operand != SD_NO_OPERAND) fault->operand = fault->verdict.operand;
    }

    if (fault->verdict.symptom == SD_HANG) return;
    run_in_full(executor, fault);
    if (fault->flaky && !fault->detail) fall_back_on(executor, failing, fault);
    blame_traced_race(fault);
    const sd_culprit *culprit = sd_culprit_of_fault(fault);
    if (culprit) fault->culprit = *culprit;
    if (fault->verdict.symptom == SD_CRASH && strstr(fault->verdict.note, "misaligned") &&
        fault->smallest.scale <= SD_LONG && executor->device->has_tracer &&
        executor->limits.trace != SD_TRACE_OFF)
        trace_crash(executor, fault);
}

void sd_fault_release(sd_fault *fault) {
    for (int i = 0; i < fault->evidence_count; i++) free(fault->evidence[i].change);
    free(fault->evidence);
    free(fault->detail);
}
