#include "cases/simpler.h"
#include "harness/diagnose/experiment.h"

#include <stdlib.h>

enum { REMEMBERED = 256 };

typedef struct shrinker {
    sd_experiment *experiment;
    int passed_count;
    sd_case passed[REMEMBERED]; /* neighbours come round again, and need not run again */
} shrinker;

static bool take_if_failing(sd_case *candidate, void *context) {
    shrinker *s = context;
    sd_experiment *experiment = s->experiment;
    sd_experiment_avoid_crashes(experiment, candidate);
    if (!sd_experiment_has_time(experiment) ||
        !sd_contract_admits(&experiment->executor->target->contract, candidate) ||
        !sd_is_simpler(candidate, &experiment->fault->smallest))
        return false;
    for (int i = 0; i < SD_MIN(s->passed_count, REMEMBERED); i++)
        if (sd_case_equal(&s->passed[i], candidate)) return false;
    if (sd_experiment_try(experiment, candidate) != SD_FAILS) {
        s->passed[s->passed_count++ % REMEMBERED] = *candidate;
        return false;
    }
    sd_experiment_adopt(experiment, candidate);
    return true;
}

/* Faults in tails come and go with the length, so short ones are tried in order before bisecting.
 */
static bool shorten(shrinker *s, int slot) {
    static const int64_t usual[] = {4,  5,   6,   7,   8,   9,   16,  17,   32,   33,    64,
                                    65, 128, 129, 256, 257, 512, 513, 1024, 1025, 65535, 65536};
    const int64_t before = s->experiment->fault->smallest.problem.extent[slot];
    int64_t passes = 3, fails = before;
    for (int i = 0; i < SD_COUNT(usual) && usual[i] < fails; i++) {
        sd_case candidate = s->experiment->fault->smallest;
        sd_set_extent(&candidate, slot, usual[i]);
        if (take_if_failing(&candidate, s))
            fails = candidate.problem.extent[slot];
        else
            passes = usual[i];
    }
    sd_experiment_bisect(s->experiment, sd_set_extent, slot, &passes, &fails);
    return fails < before;
}

static bool divide(shrinker *s, int slot, int64_t divisor) {
    const int64_t before = s->experiment->fault->smallest.problem.extent[slot];
    for (int64_t multiple = 1; multiple <= before / divisor; multiple *= 2) {
        sd_case candidate = s->experiment->fault->smallest;
        candidate.problem.extent[slot] = sd_round_up(before / divisor, multiple);
        if (sd_contract_admits(&s->experiment->executor->target->contract, &candidate))
            return take_if_failing(&candidate, s);
    }
    return false;
}

/* Each trial of a model-sized case is dear, so it is first cut down in a few long steps: along what
 * the reference works out in full, and then along what repeats. */
static void cut_down(shrinker *s) {
    const sd_case *c = &s->experiment->fault->smallest;
    for (int64_t divisor = 64; divisor > 1; divisor /= 4)
        for (int repeats = 0; repeats < 2; repeats++)
            for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
                while (c->is_model_sized && (c->period[slot] > 0) == repeats &&
                       divide(s, slot, divisor))
                    continue;
}

void sd_shrink(sd_experiment *experiment) {
    shrinker *s = sd_alloc(1, sizeof *s);
    const sd_case *c = &experiment->fault->smallest;
    s->experiment = experiment;
    cut_down(s);
    for (bool shortened = true; shortened && sd_experiment_has_time(experiment);) {
        while (sd_each_simpler(c, take_if_failing, s)) continue;
        shortened = false;
        for (int slot = 0; slot < SD_SLOT_COUNT; slot++) {
            const int64_t extent = c->problem.extent[slot];
            const bool giant = sd_slot_is_giant(c, slot);
            if (extent > 4 && !giant) shortened |= shorten(s, slot);
        }
    }
    free(s);
}
