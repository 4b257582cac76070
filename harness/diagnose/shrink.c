#include "cases/simpler.h"
#include "harness/diagnose/lab.h"

#include <stdlib.h>

enum { REMEMBERED = 256 };

typedef struct shrinker {
    sd_lab *lab;
    int passed_count;
    sd_case passed[REMEMBERED]; /* neighbours come round again, and need not run again */
} shrinker;

static bool take_if_failing(sd_case *candidate, void *context) {
    shrinker *s = context;
    sd_lab *lab = s->lab;
    if (!sd_lab_has_time(lab) || !sd_contract_admits(&lab->probe->target->contract, candidate) ||
        !sd_is_simpler(candidate, &lab->fault->smallest))
        return false;
    for (int i = 0; i < SD_MIN(s->passed_count, REMEMBERED); i++)
        if (sd_case_equal(&s->passed[i], candidate)) return false;
    if (sd_lab_try(lab, candidate) != SD_FAILS) {
        s->passed[s->passed_count++ % REMEMBERED] = *candidate;
        return false;
    }
    sd_lab_adopt(lab, candidate);
    return true;
}

/* Faults in tails come and go with the length, so short ones are tried in order before bisecting.
 */
static bool shorten(shrinker *s, int slot) {
    static const int64_t usual[] = {4,  5,   6,   7,   8,   9,   16,  17,   32,   33,    64,
                                    65, 128, 129, 256, 257, 512, 513, 1024, 1025, 65535, 65536};
    const int64_t before = s->lab->fault->smallest.problem.extent[slot];
    int64_t passes = 3, fails = before;
    for (int i = 0; i < SD_COUNT(usual) && usual[i] < fails; i++) {
        sd_case candidate = s->lab->fault->smallest;
        sd_set_extent(&candidate, slot, usual[i]);
        *(take_if_failing(&candidate, s) ? &fails : &passes) = usual[i];
    }
    sd_lab_bisect(s->lab, sd_set_extent, slot, &passes, &fails);
    return fails < before;
}

void sd_shrink(sd_lab *lab) {
    shrinker *s = sd_alloc(1, sizeof *s);
    const sd_case *c = &lab->fault->smallest;
    s->lab = lab;
    for (bool shortened = true; shortened && sd_lab_has_time(lab);) {
        while (sd_each_simpler(c, take_if_failing, s)) continue;
        shortened = false;
        for (int slot = 0; slot < SD_SLOT_COUNT; slot++) {
            const int64_t extent = c->problem.extent[slot];
            const bool giant = c->form != SD_WHOLE ? slot == c->giant_slot : extent > 1 << 24;
            if (extent > 4 && !giant) shortened |= shorten(s, slot);
        }
    }
    free(s);
}
