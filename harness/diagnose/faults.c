/* Keeps one record per fault. A failing case belongs to a known fault only if removing that
 * fault's trigger cures it, so a common fault cannot hide a rare one. */
#include "cases/simpler.h"
#include "harness/diagnose/experiment.h"

#include <stdlib.h>

enum { MOST_REPEATS = 10, FAULTS_PER_CASE = 4, ENOUGH_RESTARTS = 2, MOST_RESTARTS = 6 };

/* Whether plain dense cases show it, so that it has no trigger to remove. */
static bool is_dense_fault(const sd_fault *fault) {
    sd_case cured = fault->smallest;
    if (sd_case_is_huge(&cured) || sd_causes[fault->cause]->cure) return false;
    return fault->flaky || !sd_remove_trigger(fault->cause, fault->operand, &cured);
}

static bool is_same_sort(const sd_fault *fault, const sd_verdict *verdict) {
    return sd_verdict_is_decline(&fault->verdict) == sd_verdict_is_decline(verdict);
}

static bool remove_trigger(const sd_fault *fault, const sd_contract *contract, sd_case *c) {
    const sd_cause cause = sd_case_is_huge(&fault->smallest) ? SD_CAUSE_OVERFLOW : fault->cause;
    sd_case cured = *c;
    if (sd_causes[cause]->cure ? !sd_causes[cause]->cure(fault, &cured)
                               : !sd_remove_trigger(cause, fault->operand, &cured))
        return false;
    /* `requires` may tie one operand's layout to another's. */
    if (contract && !sd_contract_admits(contract, &cured) &&
        !(sd_remove_trigger(cause, SD_NO_OPERAND, &cured) && sd_contract_admits(contract, &cured)))
        return false;
    *c = cured;
    return true;
}

static bool passes(sd_executor *executor, const sd_case *c, sd_verdict *verdict) {
    sd_verdict result;
    sd_execute_alone(executor, c, &result, NULL);
    if (result.outcome == SD_FAIL) *verdict = result;
    return result.outcome != SD_FAIL;
}

/* Dense strides also cure what was put down to a flip or a broadcast of that operand, and are then
 * the narrowest change that cures every case. */
static void absorb_narrower(sd_faults *faults, sd_fault *fault) {
    int kept = 0;
    for (sd_fault *known = faults->item; known < faults->item + faults->count; known++) {
        const bool narrower = sd_causes[known->cause]->is_cured_by_dense_strides;
        if (!narrower || known->operand != fault->operand ||
            !is_same_sort(known, &fault->verdict)) {
            faults->item[kept++] = *known;
            continue;
        }
        fault->count += known->count;
        fault->symptoms |= known->symptoms;
        fault->dtypes |= known->dtypes;
        sd_fault_release(known);
    }
    faults->count = kept;
}

/* Takes `fault`, and returns the record that stands for it. */
static sd_fault *record(sd_faults *faults, sd_fault *fault) {
    if (fault->cause == SD_CAUSE_STRIDES) absorb_narrower(faults, fault);
    int at = 0;
    for (; at < faults->count && faults->item[at].cause <= fault->cause; at++) {
        sd_fault *known = &faults->item[at];
        if (known->cause != fault->cause || known->operand != fault->operand ||
            !is_same_sort(known, &fault->verdict))
            continue;
        faults->repeats++;
        known->count += fault->count;
        if (fault->is_diagnosed && sd_is_simpler(&fault->smallest, &known->smallest)) {
            fault->count = known->count;
            fault->restarts = known->restarts;
            fault->symptoms = known->symptoms;
            fault->dtypes = known->dtypes;
            const sd_fault replaced = *known;
            *known = *fault;
            *fault = replaced;
        }
        sd_fault_release(fault);
        return known;
    }
    faults->item = sd_resize(faults->item, (size_t)faults->count + 1, sizeof *fault);
    memmove(&faults->item[at + 1], &faults->item[at],
            (size_t)(faults->count++ - at) * sizeof *fault);
    faults->item[at] = *fault;
    return &faults->item[at];
}

/* Removes the known triggers from `c`, one after another. Returns the fault whose removal cured
 * it; or NULL, with `c` still failing without them. */
static sd_fault *cured_by_known(sd_faults *faults, sd_executor *executor, sd_case *c,
                                sd_verdict *verdict) {
    const sd_contract *contract = &executor->target->contract;
    /* A giant case whose small twin passes shows an overflow, though dense strides would cure it.
     */
    const bool overflows = sd_is_giant(c) && sd_try_small_twin(executor, c, verdict) != SD_FAILS;
    for (sd_fault *known = faults->item; known < faults->item + faults->count; known++) {
        const bool about_size =
            known->cause == SD_CAUSE_OVERFLOW || sd_case_is_huge(&known->smallest);
        const bool about_data = !sd_causes[known->cause]->is_about_addressing && !about_size;
        if ((about_size != overflows && !about_data) || !is_same_sort(known, verdict) ||
            !remove_trigger(known, contract, c))
            continue;
        if (passes(executor, c, verdict)) return known;
    }
    return NULL;
}

static bool has_long_extent(const sd_case *c) {
    return c->problem.extent[sd_longest_slot(&c->problem)] > 65535;
}

static sd_fault *shown_when_plain(sd_faults *faults, sd_executor *executor, const sd_case *c,
                                  const sd_verdict *seen) {
    sd_fault *match = NULL;
    for (sd_fault *known = faults->item; known < faults->item + faults->count; known++) {
        const bool possible = known->cause != SD_CAUSE_GRID_LIMIT || has_long_extent(c);
        if (possible && is_same_sort(known, seen) && is_dense_fault(known) &&
            (!match || match->cause != SD_CAUSE_GRID_LIMIT))
            match = known;
    }
    if (!match) return NULL;
    if (match->flaky || match->cause == SD_CAUSE_LOGIC) return match;
    sd_case plain = *c;
    sd_verdict verdict;
    sd_make_plain(&plain);
    if (sd_try(executor, &plain, &verdict) == SD_PASSES) return NULL;
    /* A launch limit may lie behind a fault in tails: a few long cases get a look of their own. */
    const bool worth_a_look = match->cause != SD_CAUSE_GRID_LIMIT && has_long_extent(c) &&
                              faults->repeats < 2 && verdict.symptom != match->verdict.symptom;
    return worth_a_look ? NULL : match;
}

static sd_fault *attribute(sd_faults *faults, sd_executor *executor, sd_case c,
                           sd_verdict verdict) {
    sd_fault *fault = NULL;
    for (int round = 0; round < FAULTS_PER_CASE && sd_executor_is_alive(executor); round++) {
        if ((fault = cured_by_known(faults, executor, &c, &verdict)) ||
            (fault = shown_when_plain(faults, executor, &c, &verdict)))
            return fault;
        if (faults->repeats >= MOST_REPEATS) break;
        sd_fault found;
        sd_diagnose(executor, &c, &verdict, &found);
        if (!sd_executor_is_alive(executor))
            found.cause = SD_CAUSE_UNKNOWN; /* its experiments were cut short */
        const int known = faults->count;
        fault = record(faults, &found);
        /* Shrinking may have slipped to another fault than the one that this case shows. */
        if (faults->count == known || is_dense_fault(fault)) return fault;
    }
    if (fault) return fault;
    for (sd_fault *known = faults->item; known < faults->item + faults->count; known++)
        if (!fault || known->count > fault->count) fault = known;
    return fault ? fault : record(faults, &(sd_fault){SD_CAUSE_UNKNOWN, SD_NO_OPERAND, c, verdict});
}

const sd_fault *sd_faults_explain(sd_faults *faults, sd_executor *executor, const sd_case *failing,
                                  const sd_verdict *verdict) {
    executor->impatient |= verdict->symptom == SD_HANG;
    sd_fault *fault = attribute(faults, executor, *failing, *verdict);
    fault->count++;
    fault->symptoms |= SD_BIT(verdict->symptom);
    fault->dtypes |= SD_BIT(failing->dtype);
    if (sd_verdict_cost_a_worker(verdict))
        fault->restarts += verdict->symptom == SD_HANG || sd_case_is_huge(failing) ? 2 : 1;
    return fault;
}

void sd_faults_add_flaky(sd_faults *faults, const sd_case *failing, const sd_verdict *verdict) {
    const int repeats = faults->repeats;
    sd_fault *fault = record(
        faults, &(sd_fault){SD_CAUSE_RACE, SD_NO_OPERAND, *failing, *verdict, .flaky = true});
    faults->repeats = repeats;
    fault->count++;
}

const sd_fault *sd_faults_foresee(const sd_faults *faults, const sd_case *c) {
    for (const sd_fault *known = faults->item; known < faults->item + faults->count; known++) {
        if (known->restarts < ENOUGH_RESTARTS) continue;
        sd_case cured = *c;
        if (!is_dense_fault(known)) {
            if (remove_trigger(known, NULL, &cured)) return known;
        } else if (known->cause == SD_CAUSE_LOGIC || known->restarts >= 2 * MOST_RESTARTS) {
            return known;
        } else if (known->safe.of) {
            if (!sd_has_safe_extent(known, c)) return known;
        } else if (known->cause == SD_CAUSE_RANK) {
            if (c->problem.rank == known->smallest.problem.rank ||
                (c->problem.rank > 2 && c->problem.rank > known->smallest.problem.rank &&
                 known->smallest.problem.rank > 1))
                return known;
        } else {
            sd_call call, smallest;
            sd_case_shapes(c, &call);
            sd_case_shapes(&known->smallest, &smallest);
            /* Until it has struck at other lengths, only its own is known to set it off. */
            const int64_t longer = sd_call_largest(&call) - sd_call_largest(&smallest);
            if (longer == 0 ||
                (longer > 0 && (known->restarts >= MOST_RESTARTS || known->threshold.what[0])))
                return known;
        }
    }
    return NULL;
}

void sd_faults_free(sd_faults *faults) {
    for (int i = 0; i < faults->count; i++) sd_fault_release(&faults->item[i]);
    free(faults->item);
    *faults = (sd_faults){0};
}
