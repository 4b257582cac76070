/* Finds the multiple that an extent must be for a kernel not to crash, so that the sweep can go on
 * with those cases. */
#include "harness/diagnose/experiment.h"

static sd_trial try_with(sd_experiment *experiment, sd_case c, int slot, int64_t extent) {
    return sd_experiment_try_extent(experiment, c, slot, extent, 0x1p22);
}

/* Each trial that fails costs a worker, so it starts from an extent with every likely factor. */
static int64_t least_multiple(sd_experiment *experiment, int slot) {
    static const int64_t rich[] = {1024 * 105, 256 * 105, 1920, 384, 96, 16},
                         primes[] = {7, 5, 3, 2};
    const sd_case *c = &experiment->fault->smallest;
    sd_trial trial = SD_UNTRIED;
    int64_t multiple = 0;
    for (int i = 0; i < SD_COUNT(rich) && trial == SD_UNTRIED; i++)
        trial = try_with(experiment, *c, slot, multiple = rich[i]);
    if (trial != SD_PASSES) return 0;
    for (int i = 0; i < SD_COUNT(primes); i++)
        while (multiple % primes[i] == 0 &&
               try_with(experiment, *c, slot, multiple / primes[i]) == SD_PASSES)
            multiple /= primes[i];
    /* An extent that is merely long enough would pass just above it too. */
    const bool holds = c->problem.extent[slot] % multiple != 0 &&
                       try_with(experiment, *c, slot, 3 * multiple) != SD_FAILS &&
                       try_with(experiment, *c, slot, 2 * multiple + 1) == SD_FAILS;
    return holds ? multiple : 0;
}

bool sd_blame_multiple(sd_experiment *experiment) {
    sd_fault *fault = experiment->fault;
    const sd_case *c = &fault->smallest;
    int slots[SD_SLOT_COUNT];
    for (int s = sd_problem_slots(c->op, &c->problem, slots) - 1;
         s >= 0 && sd_experiment_has_time(experiment); s--) {
        const int64_t multiple =
            sd_slot_limit(c->op, slots[s]) ? 0 : least_multiple(experiment, slots[s]);
        if (multiple < 2) continue;
        fault->safe = (sd_multiple){slots[s], multiple};
        sd_experiment_record_extent(experiment, slots[s], multiple, SD_PASSES);
        return true;
    }
    return false;
}

bool sd_has_safe_extent(const sd_fault *fault, const sd_case *c) {
    int slot = fault->safe.slot;
    /* A last axis stays the last at another rank. */
    if (slot == fault->smallest.problem.rank - 1) slot = c->problem.rank - 1;
    const bool exists = slot >= SD_SIZE0 || (slot >= 0 && slot < c->problem.rank);
    return exists && c->problem.extent[slot] % fault->safe.of == 0;
}
