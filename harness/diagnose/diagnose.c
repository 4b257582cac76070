/* Shrinks a failing case, then removes what is left of it one feature at a time. */
#include "harness/diagnose/experiment.h"

enum { RERUNS = 6, BUDGET_SECONDS = 40, BUDGET_RUNS = 14, BUDGET_RESTARTS = 12 };

/* Padding rows to align them may also take a kernel off its dense path. The same padding, still
 * misaligned, has to fail. */
static bool alignment_is_what_cured(sd_experiment *experiment, int operand) {
    sd_case control = experiment->fault->smallest, cured = control;
    sd_remove_trigger(SD_CAUSE_ALIGNMENT, operand, &cured);
    bool padded = false;
    for (int o = 0; o < sd_operand_count(control.op); o++) {
        sd_layout *layout = &control.layout[o];
        if (cured.layout[o].pitch == layout->pitch || layout->padded) continue;
        layout->padded = UINT8_MAX;
        layout->pad = cured.layout[o].pitch;
        padded = true;
    }
    return !padded || sd_experiment_try(experiment, &control) == SD_FAILS;
}

/* On one or two elements a cure can work by accident, as zeros do for an argmax. */
static bool holds_when_grown(sd_experiment *experiment, sd_cause cause, int operand) {
    sd_case grown = sd_experiment_grown(experiment);
    if (sd_case_equal(&grown, &experiment->fault->smallest) ||
        sd_experiment_try(experiment, &grown) != SD_FAILS)
        return true;
    return sd_remove_trigger(cause, operand, &grown) &&
           sd_experiment_try(experiment, &grown) != SD_FAILS;
}

static bool cures(sd_experiment *experiment, sd_cause cause, int operand) {
    if (sd_experiment_without(experiment, cause, operand) != SD_PASSES) return false;
    if (cause == SD_CAUSE_ALIGNMENT) return alignment_is_what_cured(experiment, operand);
    return cause < SD_CAUSE_UNINITIALIZED || holds_when_grown(experiment, cause, operand);
}

static bool concerns_one_operand(sd_cause cause) {
    return (cause >= SD_CAUSE_ALIGNMENT && cause <= SD_CAUSE_STRIDES) ||
           cause == SD_CAUSE_SPECIAL_VALUE;
}

static bool blame(sd_experiment *experiment, sd_cause cause) {
    sd_fault *fault = experiment->fault;
    const sd_op *op = fault->smallest.op;
    int found = 0;
    for (int o = 0; o < sd_operand_count(op) && concerns_one_operand(cause); o++) {
        if (fault->smallest.in_place == o + 1 && cause != SD_CAUSE_SPECIAL_VALUE) continue;
        if (cures(experiment, cause, o)) fault->operand = found++ ? SD_NO_OPERAND : o;
    }
    if (cause == SD_CAUSE_UNINITIALIZED)
        found = cures(experiment, cause, sd_first_output(op));
    else if (!found && (!concerns_one_operand(cause) || sd_operand_count(op) > 1))
        found = cures(experiment, cause, SD_NO_OPERAND);
    if (found && (cause == SD_CAUSE_UNINITIALIZED || cause == SD_CAUSE_ALIASING))
        fault->operand = cause == SD_CAUSE_ALIASING || fault->verdict.operand < 0
                             ? sd_first_output(op)
                             : fault->verdict.operand;
    if (found) fault->cause = cause;
    return found;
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
    for (sd_layout *layout = ordinary.layout; layout < ordinary.layout + SD_MAX_OPERANDS; layout++)
        if (layout->far_stride)
            *layout = (sd_layout){.pad = 1, .padded = UINT8_MAX, .flipped = layout->flipped};
    sd_experiment_adopt(experiment, &near);
    if (sd_experiment_try(experiment, &ordinary) == SD_FAILS)
        sd_experiment_adopt(experiment, &ordinary);
    return true;
}

/* A case shrunk around a flip or a broadcast may be too small for a plain step to go wrong in. */
static bool a_step_fails_too(sd_experiment *experiment) {
    for (int o = 0; o < SD_MAX_OPERANDS; o++) {
        const sd_layout *layout = &experiment->fault->smallest.layout[o];
        if (!layout->flipped && (!layout->repeated || layout->repeats_spelt_out)) continue;
        sd_case stepped = sd_experiment_grown(experiment), dense = stepped;
        stepped.layout[o] = (sd_layout){.gap = 1};
        dense.layout[o] = (sd_layout){0};
        if (sd_experiment_try(experiment, &dense) == SD_FAILS ||
            sd_experiment_try(experiment, &stepped) != SD_FAILS)
            continue;
        sd_experiment_adopt(experiment, &stepped);
        return true;
    }
    return false;
}

static void find_cause(sd_experiment *experiment) {
    sd_fault *fault = experiment->fault;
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
    experiment->deadline = SD_MAX(experiment->deadline, sd_now() + BUDGET_SECONDS / 3.0);
    experiment->restarts_left = SD_MAX(experiment->restarts_left, BUDGET_RESTARTS);
    /* A read outside the buffers gives what happens to be there, so a fault of layout can be flaky
     * too; but a race passes under any change now and then, and must not be blamed on that. */
    for (sd_cause cause = SD_CAUSE_ALIASING; cause <= SD_CAUSE_PRECISION && !fault->flaky; cause++)
        if (blame(experiment, cause)) return;
    if (fault->flaky)
        fault->cause = SD_CAUSE_RACE;
    else
        sd_diagnose_dense(experiment);
}

void sd_diagnose(sd_executor *executor, const sd_case *failing, const sd_verdict *verdict,
                 sd_fault *fault) {
    *fault = (sd_fault){SD_CAUSE_UNKNOWN, SD_NO_OPERAND, *failing, *verdict,
                        .evidence = cJSON_CreateArray()};
    /* A huge case on a CPU takes seconds, and a crash leaves no time on record. */
    const double giant_run = sd_case_is_huge(failing) && executor->device->is_cpu ? 8 : 0;
    sd_experiment experiment = {executor, fault,
                                sd_now() + BUDGET_SECONDS +
                                    BUDGET_RUNS * SD_MAX(verdict->seconds, giant_run),
                                BUDGET_RESTARTS};
    fault->against = executor->against;
    find_cause(&experiment);
    if (fault->verdict.number_overflowed) {
        fault->cause = SD_CAUSE_OVERFLOW;
        if (fault->verdict.operand != SD_NO_OPERAND) fault->operand = fault->verdict.operand;
    }

    if (fault->verdict.symptom == SD_HANG) return;
    for (int i = 0; i < (fault->flaky ? 4 * RERUNS : 1) && !fault->detail; i++) {
        sd_verdict again;
        sd_execute_alone(executor, &fault->smallest, &again, &fault->detail);
        sd_copy_text(fault->said, sizeof fault->said, executor->worker->said);
        if (again.outcome == SD_FAIL) {
            fault->verdict = again;
            return;
        }
        cJSON_Delete(fault->detail);
        fault->detail = NULL;
        fault->flaky |= again.outcome == SD_PASS;
    }
}

void sd_fault_release(sd_fault *fault) {
    cJSON_Delete(fault->evidence);
    cJSON_Delete(fault->detail);
}
