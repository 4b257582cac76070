/* Keeps one record per fault. A failing case belongs to a known fault only if removing that
 * fault's trigger cures it, so a common fault cannot hide a rare one. */
#include "cases/simpler.h"
#include "harness/diagnose/call_before.h"
#include "harness/diagnose/likeness.h"
#include "harness/diagnose/manner.h"
#include "harness/diagnose/trial.h"

#include <stdlib.h>

enum { MOST_REPEATS = 10, FAULTS_PER_CASE = 4, ENOUGH_RESTARTS = 2, MOST_RESTARTS = 6 };
enum { MOST_DEAR_REPEATS = 2 /* for a target from examples */ };
enum { MOST_OF_A_CAUSE = 6, MOST_STATE_SEARCHES = 2, STATE_CHECKS = 8 };

static bool is_same_sort(const sd_fault *fault, const sd_verdict *verdict) {
    return sd_verdict_is_decline(&fault->verdict) == sd_verdict_is_decline(verdict);
}

static bool remove_trigger(const sd_fault *fault, const sd_contract *contract, sd_case *c) {
    const sd_cause cause = sd_case_is_huge(&fault->smallest) ? SD_CAUSE_OVERFLOW : fault->cause;
    sd_case cured = *c;
    if (fault->keeps_state) return false;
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

/* A read outside an operand does no harm in some cases, and spoils the result in others. */
static bool is_same_stray_read(const sd_fault *fault, const sd_verdict *verdict) {
    return fault->cause == SD_CAUSE_STALE_MEMORY && !fault->keeps_state &&
           verdict->symptom == SD_STRAY_READ && verdict->operand == fault->operand;
}

/* What the watch sees says which fault it is, with no experiment. */
static bool is_seen_again(const sd_fault *fault, const sd_verdict *verdict) {
    if (!verdict->only_watch_fails || verdict->operand != fault->operand) return false;
    if (verdict->symptom == SD_DATA_RACE) return fault->is_traced_race;
    return is_same_stray_read(fault, verdict) ||
           (fault->cause == SD_CAUSE_BOUNDS && verdict->symptom == fault->verdict.symptom);
}

/* Dense strides also cure what was put down to a flip or a broadcast of that operand, and are then
 * the narrowest change that cures every case. A traced race explains failures that come and go. */
static bool is_narrower(const sd_fault *known, const sd_fault *fault) {
    return is_same_stray_read(fault, &known->verdict) ||
           (fault->is_traced_race && known->cause == SD_CAUSE_RACE && known->flaky &&
            !known->is_traced_race && known->operand != fault->operand) ||
           (fault->cause == SD_CAUSE_STRIDES &&
            sd_causes[known->cause]->is_cured_by_dense_strides &&
            known->operand == fault->operand && is_same_sort(known, &fault->verdict));
}

static void absorb_narrower(sd_faults *faults, sd_fault *fault) {
    int kept = 0;
    for (sd_fault *known = faults->item; known < faults->item + faults->count; known++) {
        if (!is_narrower(known, fault)) {
            faults->item[kept++] = *known;
            continue;
        }
        fault->count += known->count;
        fault->uncounted += known->uncounted;
        fault->symptoms |= known->symptoms;
        fault->dtypes |= known->dtypes;
        sd_fault_release(known);
    }
    faults->count = kept;
}

static bool has_no_trigger(const sd_fault *fault) {
    return fault->keeps_state || sd_is_dense_fault(fault);
}

static void merge(sd_faults *faults, sd_fault *known, sd_fault *fault) {
    faults->repeats++;
    known->count += fault->count;
    known->uncounted += fault->uncounted;
    /* A race that has been traced has its line. */
    if (fault->is_traced_race != known->is_traced_race
            ? fault->is_traced_race
            : fault->is_diagnosed && sd_is_simpler(&fault->smallest, &known->smallest)) {
        fault->count = known->count;
        fault->uncounted = known->uncounted;
        fault->restarts = known->restarts;
        fault->symptoms = known->symptoms;
        fault->dtypes = known->dtypes;
        fault->damage = known->damage;
        fault->false_leads = known->false_leads;
        fault->kept_id = known->kept_id;
        const sd_fault replaced = *known;
        *known = *fault;
        *fault = replaced;
    }
    sd_fault_release(fault);
}

/* Takes `fault`, and returns the record that stands for it. */
static sd_fault *record(sd_faults *faults, sd_fault *fault) {
    absorb_narrower(faults, fault);
    int at = 0, namesakes = 0;
    for (; at < faults->count && faults->item[at].cause <= fault->cause; at++) {
        sd_fault *known = &faults->item[at];
        if (known->cause != fault->cause || known->operand != fault->operand ||
            !is_same_sort(known, &fault->verdict))
            continue;
        const bool may_differ = known->keeps_state != fault->keeps_state ||
                                (has_no_trigger(known) && has_no_trigger(fault));
        if (may_differ && !sd_are_one_fault(known, fault) && ++namesakes < MOST_OF_A_CAUSE)
            continue;
        merge(faults, known, fault);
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

static sd_fault *fault_of_state(const sd_faults *faults) {
    for (sd_fault *known = faults->item; known < faults->item + faults->count; known++)
        if (known->keeps_state) return known;
    return NULL;
}

/* Shrinking must then not slip to a known dense fault, which would hide this one for good. Ties
 * come about in plain data too. */
static bool needs_its_layout(const sd_faults *faults, sd_executor *executor, sd_case c) {
    sd_verdict verdict;
    bool has_dense_fault = sd_find_tie_fault(faults) != NULL;
    for (int i = 0; i < faults->count; i++) has_dense_fault |= sd_is_dense_fault(&faults->item[i]);
    if (!has_dense_fault || sd_is_giant(&c)) return false;
    sd_remove_trigger(SD_CAUSE_STRIDES, SD_NO_OPERAND, &c);
    sd_remove_trigger(SD_CAUSE_OFFSET, SD_NO_OPERAND, &c);
    return sd_try(executor, &c, &verdict) == SD_PASSES;
}

static sd_fault *diagnose(sd_faults *faults, sd_executor *executor, const sd_case *c,
                          const sd_verdict *verdict, bool keeps_apart) {
    sd_fault found;
    if (executor->isolates || verdict->symptom == SD_HANG ||
        !sd_blame_call_before(executor, c, NULL, &found))
        sd_diagnose(executor, c, verdict, faults,
                    keeps_apart || needs_its_layout(faults, executor, *c), &found);
    if (!sd_executor_is_alive(executor))
        found.cause = SD_CAUSE_UNKNOWN; /* its experiments were cut short */
    return record(faults, &found);
}

static sd_fault *attribute(sd_faults *faults, sd_executor *executor, sd_case c,
                           sd_verdict verdict) {
    sd_fault *fault = NULL;
    for (int i = 0; i < faults->count; i++)
        if (is_seen_again(&faults->item[i], &verdict)) return &faults->item[i];
    for (int round = 0; round < FAULTS_PER_CASE && sd_executor_is_alive(executor); round++) {
        if ((fault = cured_by_known(faults, executor, &c, &verdict))) return fault;
        const sd_likeness like = sd_find_dense_fault(faults, executor, &c, &verdict);
        if (like.fault) return like.fault;
        if (faults->repeats >= MOST_REPEATS ||
            (executor->target->inferred && faults->repeats >= MOST_DEAR_REPEATS &&
             !needs_its_layout(faults, executor, c)))
            break;
        const int known = faults->count;
        fault = diagnose(faults, executor, &c, &verdict, like.is_another);
        fault->false_leads += like.is_another && faults->count == known;
        /* Shrinking may have slipped to another fault than the one that this case shows. */
        if (faults->count == known || fault->keeps_state || fault->flaky || like.is_another ||
            executor->target->inferred)
            return fault;
        sd_case plain = c;
        sd_make_plain(&plain);
        if (sd_is_dense_fault(fault) && !sd_case_equal(&plain, &c)) return fault;
    }
    if (fault) return fault;
    if (faults->count == 0)
        return record(faults, &(sd_fault){SD_CAUSE_UNKNOWN, SD_NO_OPERAND, c, verdict});
    if (executor->target->inferred && (fault = sd_find_tie_fault(faults))) return fault;
    int commonest = 0;
    for (int i = 1; i < faults->count; i++)
        if (faults->item[i].count > faults->item[commonest].count) commonest = i;
    return &faults->item[commonest];
}

/* Once calls are known to affect each other, only a new worker can show another fault. That is
 * slow, so ever fewer failures get one. */
static sd_fault *attribute_despite_state(sd_faults *faults, sd_executor *executor, const sd_case *c,
                                         sd_fault *of_state) {
    const int64_t count = of_state->count;
    sd_verdict verdict;
    if (count >= STATE_CHECKS && (count & (count - 1)) != 0) return of_state;
    sd_execute_afresh(executor, NULL, c, &verdict, NULL);
    if (verdict.outcome != SD_FAIL) return of_state;
    executor->isolates = true;
    sd_fault *fault = attribute(faults, executor, *c, verdict);
    executor->isolates = false;
    return fault;
}

static sd_fault *count_towards(sd_fault *fault, const sd_case *failing, const sd_verdict *verdict) {
    fault->count++;
    fault->symptoms |= SD_BIT(verdict->symptom);
    fault->dtypes |= SD_BIT(failing->dtype);
    if (sd_verdict_cost_a_worker(verdict))
        fault->restarts += verdict->symptom == SD_HANG || sd_case_is_huge(failing) ? 2 : 1;
    return fault;
}

sd_fault *sd_faults_explain(sd_faults *faults, sd_executor *executor, const sd_case *failing,
                            const sd_verdict *verdict) {
    sd_fault *of_state = fault_of_state(faults);
    executor->impatient |= verdict->symptom == SD_HANG;
    return count_towards(of_state ? attribute_despite_state(faults, executor, failing, of_state)
                                  : attribute(faults, executor, *failing, *verdict),
                         failing, verdict);
}

sd_fault *sd_faults_explain_after(sd_faults *faults, sd_executor *executor, const sd_case *before,
                                  const sd_case *failing, const sd_verdict *verdict) {
    sd_fault *fault = fault_of_state(faults), found;
    if (!fault && faults->state_searches < MOST_STATE_SEARCHES) {
        if (sd_blame_call_before(executor, failing, before, &found))
            fault = record(faults, &found);
        else
            faults->state_searches++;
    }
    return fault ? count_towards(fault, failing, verdict) : NULL;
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
        if (!sd_extents_are_safe(&known->safe, c)) return known;
        if (known->restarts < ENOUGH_RESTARTS) continue;
        sd_case cured = *c;
        if (!has_no_trigger(known)) {
            if (remove_trigger(known, NULL, &cured)) return known;
        } else if (known->restarts >= 2 * MOST_RESTARTS) {
            return known;
        } else if (known->safe.count || known->keeps_state) {
            continue;
        } else if (known->cause == SD_CAUSE_LOGIC) {
            if (known->dtypes & SD_BIT(c->dtype)) return known;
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

bool sd_faults_avoid(const sd_faults *faults, const sd_contract *contract, sd_case *c) {
    bool changed = false;
    for (const sd_fault *known = faults->item; known < faults->item + faults->count; known++)
        changed |= !sd_extents_are_safe(&known->safe, c) &&
                   sd_make_extents_safe(&known->safe, contract, c);
    return changed;
}

void sd_faults_free(sd_faults *faults) {
    for (int i = 0; i < faults->count; i++) sd_fault_release(&faults->item[i]);
    free(faults->item);
    *faults = (sd_faults){0};
}
