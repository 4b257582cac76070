/* Finds the multiples that extents must be for a kernel not to crash, so that the sweep can go on
 * with those cases. Each trial that fails costs a worker, so each has many factors at once. */
#include "harness/diagnose/experiment.h"

#include <stdlib.h>

enum { LONGEST = 1 << 17, LARGEST_MULTIPLE = 1024, LARGEST_POWER = 4096, LARGEST_STEP = 64 };
enum { MODEST = 256, QUICK_TRIALS = 5, MOST_TRIALS = 28, MOST_ELEMENTS = 1 << 20 };
#define MOST_WORK 0x1p24

/* Gives one extent, or several, ever other factors. */
typedef struct search {
    int slot_count;
    const int *slots;
    int64_t longest; /* that may be admitted */
    int failed_count;
    int64_t failed[MOST_TRIALS];
} search;

static sd_trial try_with(sd_experiment *experiment, const sd_case *c, int slot, int64_t extent) {
    sd_case changed = *c;
    sd_call call;
    changed.problem.extent[slot] = extent;
    if (!sd_case_shapes(&changed, &call) || sd_call_largest(&call) > MOST_ELEMENTS)
        return SD_UNTRIED;
    return sd_experiment_try_extent(experiment, changed, slot, extent, MOST_WORK);
}

static bool is_ruled_out(const search *s, int64_t multiple) {
    for (int i = 0; i < s->failed_count; i++)
        if (s->failed[i] % multiple == 0) return true;
    return false;
}

/* Takes in the open candidates with this odd part, while they fit. */
static int64_t with_factors(const search *s, int64_t extent, int64_t odd) {
    for (int64_t k = odd; k <= (odd == 1 ? LARGEST_POWER : LARGEST_MULTIPLE); k *= 2) {
        const int64_t common = extent / sd_gcd(extent, k) * k;
        if (common <= s->longest && !is_ruled_out(s, k)) extent = common;
    }
    return extent;
}

/* A multiple of `step` and of as many open candidates as fit, the rounder first; or 0. */
static int64_t next_extent(const search *s, int64_t step) {
    static const int64_t roundest[] = {1, 3, 5, 7, 9, 25, 15, 125};
    int64_t extent = step;
    for (int i = 0; i < SD_COUNT(roundest); i++) extent = with_factors(s, extent, roundest[i]);
    for (int64_t odd = 1; odd < LARGEST_MULTIPLE; odd += 2) extent = with_factors(s, extent, odd);
    return extent == step ? 0 : extent;
}

/* On success `c` has the extents that passed. */
static bool find_passing(sd_experiment *experiment, search *s, sd_case *c, int trials) {
    /* Shrinking stopped at the least extent that `requires` admits, which may be its own step. */
    const int64_t least = c->problem.extent[s->slots[0]];
    const int64_t step = least > 0 && least <= LARGEST_STEP ? least : 1;
    while (s->failed_count < trials && sd_now() < experiment->deadline) {
        const int64_t extent = next_extent(s, step);
        if (extent == 0) break;
        sd_case rich = *c;
        for (int i = 0; i < s->slot_count; i++) rich.problem.extent[s->slots[i]] = extent;
        const sd_trial trial = try_with(experiment, &rich, s->slots[0], extent);
        if (trial == SD_UNTRIED) s->longest = extent - 1 - extent / 64;
        if (trial == SD_FAILS) s->failed[s->failed_count++] = extent;
        if (trial != SD_PASSES) continue;
        *c = rich;
        return true;
    }
    return false;
}

/* Where `requires` wants a longer extent, another prime makes it so. */
static bool passes_without(sd_experiment *experiment, const sd_case *c, int slot, int64_t multiple,
                           int64_t prime) {
    static const int64_t stretches[] = {1, 7, 37, 257};
    sd_trial trial = SD_UNTRIED;
    for (int i = 0; i < SD_COUNT(stretches) && trial == SD_UNTRIED; i++)
        if (stretches[i] != prime)
            trial = try_with(experiment, c, slot, multiple / prime * stretches[i]);
    return trial == SD_PASSES;
}

/* The least multiple on one slot of a passing case; 1 if it needs none, and 0 if that is not it. */
static int64_t least_multiple(sd_experiment *experiment, const sd_case *c, int slot,
                              int64_t failing) {
    int64_t multiple = c->problem.extent[slot], primes[16];
    int count = 0;
    for (int64_t prime = 2, rest = multiple; rest > 1; prime++) {
        if (rest % prime == 0) primes[count++] = prime;
        while (rest % prime == 0) rest /= prime;
    }
    while (count-- > 0)
        while (multiple % primes[count] == 0 &&
               passes_without(experiment, c, slot, multiple, primes[count]))
            multiple /= primes[count];
    if (failing % multiple == 0) return 1;
    /* An extent that is merely long enough would pass just above it too. */
    sd_trial above = try_with(experiment, c, slot, 2 * multiple + failing);
    if (above == SD_UNTRIED) above = try_with(experiment, c, slot, multiple + failing);
    return above != SD_PASSES && try_with(experiment, c, slot, 3 * multiple) != SD_FAILS ? multiple
                                                                                         : 0;
}

/* Moves the extent to another axis, to see what it goes with. */
static sd_multiple anchored(sd_experiment *experiment, const sd_case *c, int slot, int64_t of) {
    const int rank = c->problem.rank, other = slot == 0 ? rank - 1 : 0;
    if (slot >= SD_SIZE0) return (sd_multiple){SD_AT_SLOT, slot, of};
    sd_case moved = *c;
    moved.problem.extent[slot] = c->problem.extent[other];
    const bool can_move = rank > 1 && c->problem.extent[other] % of != 0;
    if (can_move && try_with(experiment, &moved, other, of) == SD_PASSES)
        return (sd_multiple){SD_OF_ALL_AXES, 0, of};
    for (int p = 0; p < sd_param_count(c->op) && can_move; p++) {
        if (c->op->param[p].kind != SD_PARAM_AXIS || c->problem.param[p] != slot) continue;
        moved.problem.param[p] = other;
        if (try_with(experiment, &moved, other, of) == SD_PASSES)
            return (sd_multiple){SD_AT_AXIS_PARAM, p, of};
    }
    return slot == 0 && rank > 1 ? (sd_multiple){SD_AT_SLOT, 0, of}
                                 : (sd_multiple){SD_FROM_LAST_AXIS, rank - 1 - slot, of};
}

static bool find_multiples(sd_experiment *experiment, search *s, const sd_case *failing,
                           int trials) {
    sd_safe_extents safe = {0};
    sd_case c = *failing;
    int needy[SD_MOST_MULTIPLES];
    if (!find_passing(experiment, s, &c, trials)) return false;
    for (int i = 0; i < s->slot_count; i++) {
        const int slot = s->slots[i];
        const int64_t least = failing->problem.extent[slot],
                      multiple = least_multiple(experiment, &c, slot, least);
        if (multiple == 0 || (multiple > 1 && safe.count == SD_MOST_MULTIPLES)) return false;
        c.problem.extent[slot] = sd_round_up(least, multiple);
        if (multiple == 1) continue;
        needy[safe.count] = slot;
        safe.item[safe.count++].of = multiple;
    }
    for (int i = 0; i < safe.count; i++) {
        safe.item[i] = anchored(experiment, &c, needy[i], safe.item[i].of);
        sd_experiment_record(experiment,
                             sd_format("%s is %s", sd_multiple_name(&c, &safe.item[i]).text,
                                       sd_grouped(c.problem.extent[needy[i]]).text),
                             SD_PASSES);
    }
    experiment->fault->safe = safe;
    return safe.count > 0;
}

/* With two axes, the first, the last and their product can be told apart. */
static sd_case with_more_axes(sd_experiment *experiment) {
    const sd_case *smallest = &experiment->fault->smallest;
    for (int rank = SD_MIN(2, smallest->op->max_rank); rank > smallest->problem.rank; rank--) {
        sd_case c = *smallest;
        for (int d = c.problem.rank; d < rank; d++) c.problem.extent[d] = 1;
        c.problem.rank = rank;
        if (sd_experiment_try(experiment, &c) == SD_FAILS) return c;
    }
    return *smallest;
}

bool sd_blame_multiple(sd_experiment *experiment) {
    const sd_case c = with_more_axes(experiment);
    int all[SD_SLOT_COUNT], slots[SD_SLOT_COUNT], count = 0;
    for (int i = sd_problem_slots(c.op, &c.problem, all) - 1; i >= 0; i--)
        if (!sd_slot_limit(c.op, all[i])) slots[count++] = all[i];
    /* Each extent alone, and then all together. */
    const int searches = count + (count > 1);
    search *s = sd_alloc((size_t)searches, sizeof *s);
    for (int i = 0; i < searches; i++)
        s[i] = i < count ? (search){1, &slots[i], LONGEST} : (search){count, slots, LONGEST};
    /* Most multiples are small powers of two, and a long extent may meet some other limit. */
    bool found = false;
    for (int i = 0; i < searches && !found; i++)
        found = find_multiples(experiment, &(search){s[i].slot_count, s[i].slots, MODEST}, &c, 1);
    for (int i = 0; i < searches && !found; i++)
        found = find_multiples(experiment, &s[i], &c, QUICK_TRIALS);
    /* Odd multiples take many trials, and are worth them only if no short case passes. */
    const bool always = c.problem.extent[sd_longest_slot(&c.problem)] <= LARGEST_STEP / 4;
    for (int i = 0; i < searches && !found && always; i++)
        if (s[i].failed_count == QUICK_TRIALS)
            found = find_multiples(experiment, &s[i], &c, MOST_TRIALS / (i == 0 ? 1 : 2));
    free(s);
    return found;
}

sd_word sd_multiple_name(const sd_case *c, const sd_multiple *multiple) {
    const int rank = c->problem.rank;
    const bool has_one_rank = c->op->min_rank == c->op->max_rank;
    const char *operand = c->op->operand[0].name;
    sd_word name;
    char *text;
    if (multiple->anchor == SD_AT_SLOT && multiple->at >= SD_SIZE0)
        text = sd_strdup(c->op->size_name[multiple->at - SD_SIZE0]);
    else if (multiple->anchor == SD_AT_SLOT)
        text = sd_format("%s.shape[%d]", operand, multiple->at);
    else if (multiple->anchor == SD_AT_AXIS_PARAM)
        text = sd_format("%s.shape[%s]", operand, c->op->param[multiple->at].name);
    else if (multiple->anchor == SD_OF_ALL_AXES)
        text = sd_format("%s.numel", operand);
    else
        text = sd_format("%s.shape[%d]", operand, (has_one_rank ? rank : 0) - 1 - multiple->at);
    sd_copy_text(name.text, sizeof name.text, text);
    free(text);
    return name;
}
