/* A dense fault has a manner and a territory: a dtype and rank, the lengths past a threshold, or
 * scattered lengths. A failure outside either is another fault. */
#include "harness/diagnose/likeness.h"

#include "harness/diagnose/manner.h"
#include "harness/diagnose/trial.h"

enum { GRID_LIMIT = 65535, MOST_FALSE_LEADS = 3, FEW_ELEMENTS = 4096, MOST_WORK = 1 << 22 };
#define GROSS_ERROR 0.25F
#define GROSS_EXCESS 1000

bool sd_is_dense_fault(const sd_fault *fault) {
    sd_case cured = fault->smallest;
    if (sd_case_is_huge(&cured) || sd_causes[fault->cause]->cure || fault->keeps_state)
        return false;
    return fault->flaky || !sd_remove_trigger(fault->cause, fault->operand, &cured);
}

sd_fault *sd_find_tie_fault(const sd_faults *faults) {
    for (sd_fault *known = faults->item; known < faults->item + faults->count; known++)
        if (known->cause == SD_CAUSE_TIE) return known;
    return NULL;
}

static int64_t largest(const sd_case *c) {
    sd_call call;
    return sd_case_shapes(c, &call) ? sd_call_largest(&call) : 0;
}

static bool is_everywhere(const sd_fault *fault) {
    return fault->cause == SD_CAUSE_LOGIC || fault->cause == SD_CAUSE_RANK;
}

/* Whether short plain cases of this dtype and rank fail too. */
static bool strikes_its_like(sd_fault *fault, sd_executor *executor, const sd_case *c) {
    static const int64_t lengths[] = {2, 3, 5};
    const unsigned rank = SD_BIT(c->problem.rank);
    if (fault->struck_ranks[c->dtype] & rank) return true;
    bool passed = false;
    for (int i = 0; i < SD_COUNT(lengths); i++) {
        sd_case like = *c;
        sd_verdict verdict;
        sd_make_plain(&like);
        for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
            if (like.problem.extent[slot] > 1)
                like.problem.extent[slot] = SD_MIN(like.problem.extent[slot], lengths[i]);
        const sd_trial trial = sd_try(executor, &like, &verdict);
        passed |= trial == SD_PASSES;
        if (trial != SD_FAILS) continue;
        fault->struck_ranks[c->dtype] |= rank;
        return true;
    }
    return !passed;
}

typedef enum nearby {
    POWER_ABOVE,
    WHOLE_TILES,
    POWER_BELOW,
    ONE_LESS,
    ONE_MORE,
    NEARBY_COUNT
} nearby;

static int64_t nearby_extent(const sd_fault *fault, int64_t extent, nearby which) {
    int64_t power = 1;
    while (power < extent) power *= 2;
    switch (which) {
    case POWER_ABOVE: return power;
    case WHOLE_TILES: return SD_MAX(power, fault->tile);
    case POWER_BELOW: return power > extent ? power / 2 : power;
    case ONE_LESS: return SD_MAX(extent - 1, 1);
    default: return extent + 1;
    }
}

/* A fault at scattered lengths leaves some near this one unharmed. */
static bool has_passing_neighbour(const sd_fault *fault, sd_executor *executor, const sd_case *c) {
    int slots[SD_SLOT_COUNT];
    const int count = sd_problem_slots(c->op, &c->problem, slots);
    bool tried = false;
    for (nearby which = 0; which < NEARBY_COUNT; which++) {
        /* All extents at once, and then each alone. */
        for (int only = count - (count == 1); only >= 0; only--) {
            sd_case near = *c;
            sd_call call;
            sd_verdict verdict;
            for (int s = 0; s < count; s++) {
                int64_t *extent = &near.problem.extent[slots[s]];
                if ((only == count || only == s) && *extent > 0 && !sd_slot_limit(c->op, slots[s]))
                    *extent = nearby_extent(fault, *extent, which);
            }
            if (sd_case_equal(&near, c) || !sd_case_shapes(&near, &call) ||
                sd_call_work(&call) > MOST_WORK)
                continue;
            const sd_trial trial = sd_try(executor, &near, &verdict);
            if (trial == SD_PASSES) return true;
            tried |= trial == SD_FAILS;
        }
    }
    return !tried;
}

static bool is_in_territory(sd_fault *fault, sd_executor *executor, const sd_case *plain,
                            const sd_verdict *verdict) {
    if (fault->cause == SD_CAUSE_GRID_LIMIT)
        return plain->problem.extent[sd_longest_slot(&plain->problem)] > GRID_LIMIT;
    if (fault->safe.count) return !sd_extents_are_safe(&fault->safe, plain);
    if (fault->false_leads >= MOST_FALSE_LEADS) return true;
    if (is_everywhere(fault)) return strikes_its_like(fault, executor, plain);
    if (fault->cause == SD_CAUSE_PRECISION)
        return largest(plain) > FEW_ELEMENTS || verdict->relative_error < GROSS_ERROR ||
               verdict->excess < GROSS_EXCESS;
    /* Each neighbour that crashed would cost a worker. */
    if (fault->cause != SD_CAUSE_SIZE || sd_verdict_cost_a_worker(verdict)) return true;
    /* A threshold may be one of bytes. */
    if (fault->threshold.what[0])
        return largest(plain) * sd_itemsize(plain->dtype) >=
                   largest(&fault->smallest) * sd_itemsize(fault->smallest.dtype) ||
               largest(plain) >= largest(&fault->smallest);
    return has_passing_neighbour(fault, executor, plain);
}

static bool is_candidate(const sd_fault *fault, const sd_verdict *verdict) {
    return sd_verdict_is_decline(&fault->verdict) == sd_verdict_is_decline(verdict) &&
           sd_is_dense_fault(fault);
}

static sd_likeness claimed_by(sd_fault *fault, const sd_verdict *verdict) {
    fault->damage |= verdict->damage;
    return (sd_likeness){fault};
}

sd_likeness sd_find_dense_fault(sd_faults *faults, sd_executor *executor, sd_case *c,
                                sd_verdict *verdict) {
    sd_fault *const end = faults->item + faults->count, *likeliest = NULL;
    for (sd_fault *known = faults->item; known < end; known++) {
        if (!is_candidate(known, verdict)) continue;
        const bool alike = sd_fails_alike(known, c, verdict);
        if (!likeliest || (alike && known->cause != SD_CAUSE_GRID_LIMIT)) likeliest = known;
        if (known->flaky && (alike || verdict->symptom <= SD_STRAY_WRITE))
            return (sd_likeness){known};
        if (alike && known->cause == SD_CAUSE_PRECISION && executor->target->inferred &&
            verdict->excess < SD_SLIGHT_EXCESS)
            return (sd_likeness){known};
        if (alike && known->cause == SD_CAUSE_LOGIC &&
            ((sd_verdict_cost_a_worker(verdict) && known->dtypes & SD_BIT(c->dtype)) ||
             strikes_its_like(known, executor, c)))
            return (sd_likeness){known};
    }
    if (!likeliest) return (sd_likeness){0};
    sd_case plain = *c;
    sd_verdict seen = *verdict;
    sd_make_plain(&plain);
    const bool has_just_crashed = sd_verdict_cost_a_worker(verdict) && sd_case_equal(&plain, c);
    const sd_trial trial = has_just_crashed ? SD_FAILS : sd_try(executor, &plain, &seen);
    if (trial == SD_PASSES) return (sd_likeness){0};
    if (trial == SD_UNTRIED)
        return (sd_likeness){
            likeliest->cause == SD_CAUSE_GRID_LIMIT || likeliest->safe.count ? NULL : likeliest};
    for (sd_fault *known = faults->item; known < end; known++)
        if (is_candidate(known, &seen) && sd_fails_alike(known, &plain, &seen) &&
            is_in_territory(known, executor, &plain, &seen))
            return claimed_by(known, &seen);
    *c = plain;
    *verdict = seen;
    return (sd_likeness){.is_another = true};
}
