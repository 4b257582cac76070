/* Tells apart the faults that plain dense cases show: by length, by rank, or everywhere. */
#include "cases/generate/fit.h"
#include "harness/diagnose/experiment.h"

enum { GRID_LIMIT = 65535, SAMPLES = 12, MOST_WORK = 1 << 17 };
#define SLIGHT_ERROR 0.02F

/* A tile may have any length if the threshold is exact; else it is taken to be a power of two. */
static bool crosses(int64_t passes, int64_t fails) {
    if (passes > 0 && passes % GRID_LIMIT == 0 && fails > passes) return true;
    for (int64_t tile = 1; tile <= 1 << 16; tile *= 2)
        if (passes <= tile * GRID_LIMIT && fails > tile * GRID_LIMIT && fails - passes < fails / 8)
            return true;
    return false;
}

bool sd_crosses_grid_limit(const sd_case *c, int slot, int64_t passes, int64_t fails) {
    sd_case low = *c, high = *c;
    sd_call below, above;
    low.problem.extent[slot] = passes;
    high.problem.extent[slot] = fails;
    bool crossed = crosses(passes, fails);
    for (int o = 0; o < sd_operand_count(c->op) && sd_case_shapes(&low, &below) &&
                    sd_case_shapes(&high, &above);
         o++)
        crossed |= crosses(below.tensor[o].numel, above.tensor[o].numel);
    return crossed;
}

static sd_trial try_extent(sd_experiment *experiment, sd_case c, int slot, int64_t extent) {
    return sd_experiment_try_extent(experiment, c, slot, extent,
                                    c.is_model_sized ? INFINITY : 64.0 * MOST_WORK);
}

/* An operand's count may pass a grid's limit by chance, as [4096, 4096] does with tiles of 256.
 * If it is the cause, as many elements also fail where another axis brings them. */
static bool passes_with_as_many_elements(sd_experiment *experiment, int slot, int64_t passes) {
    sd_case shorter = experiment->fault->smallest;
    const int64_t fails = shorter.problem.extent[slot];
    shorter.problem.extent[slot] = passes;
    int slots[SD_SLOT_COUNT];
    bool has_passed = false;
    for (int s = sd_problem_slots(shorter.op, &shorter.problem, slots) - 1; s >= 0; s--) {
        const int64_t extent = shorter.problem.extent[slots[s]];
        if (slots[s] == slot || extent < 2 || sd_slot_limit(shorter.op, slots[s])) continue;
        const int64_t wider = sd_cdiv(extent * fails, passes);
        const sd_trial trial = try_extent(experiment, shorter, slots[s], wider);
        sd_experiment_record(experiment,
                             sd_format("%s is %s, and %s is %s", sd_slot_name(&shorter, slot).text,
                                       sd_grouped(passes).text,
                                       sd_slot_name(&shorter, slots[s]).text,
                                       sd_grouped(wider).text),
                             trial);
        if (trial == SD_FAILS) return false;
        has_passed |= trial == SD_PASSES;
    }
    return has_passed;
}

/* Shrinking stopped at a long extent, so shorter ones pass. */
static bool blame_long_extent(sd_experiment *experiment) {
    sd_fault *fault = experiment->fault;
    const sd_case *c = &fault->smallest;
    const int slot = sd_longest_slot(&c->problem);
    const int64_t fails = c->problem.extent[slot];
    int64_t passes = 0;
    sd_trial trial = SD_UNTRIED;
    for (int64_t step = 1; trial == SD_UNTRIED && fails > 4 && step < fails; step *= 2)
        trial = try_extent(experiment, *c, slot, passes = fails - step);
    if (trial != SD_PASSES) return false;
    sd_experiment_record_extent(experiment, slot, passes, SD_PASSES);
    sd_experiment_record_extent(experiment, slot, fails, SD_FAILS);

    /* It is a threshold only if longer ones fail too. */
    const int64_t longer[] = {fails + (fails - passes), 2 * passes};
    bool stays = true;
    for (int i = 0; i < SD_COUNT(longer); i++) {
        trial = try_extent(experiment, *c, slot, longer[i]);
        sd_experiment_record_extent(experiment, slot, longer[i], trial);
        stays &= trial != SD_PASSES;
    }
    if (stays) {
        fault->threshold = (sd_threshold){.passes = passes, fails};
        sd_copy_text(fault->threshold.what, sizeof fault->threshold.what,
                     sd_slot_name(c, slot).text);
    }
    const bool is_grid =
        stays && sd_crosses_grid_limit(c, slot, passes, fails) &&
        (crosses(passes, fails) || !passes_with_as_many_elements(experiment, slot, passes));
    fault->cause = is_grid ? SD_CAUSE_GRID_LIMIT : SD_CAUSE_SIZE;
    return true;
}

/* Whether some length that fills whole tiles cures it, with no other extent trivial. */
static bool blame_tails(sd_experiment *experiment, const sd_case *grown) {
    static const int64_t tiles[] = {16, 32, 64, 128, 256, 1024};
    int slots[SD_SLOT_COUNT];
    for (int s = sd_problem_slots(grown->op, &grown->problem, slots) - 1; s >= 0; s--) {
        for (int i = 0; i < SD_COUNT(tiles) && sd_experiment_has_time(experiment); i++) {
            if (try_extent(experiment, *grown, slots[s], tiles[i]) != SD_PASSES) continue;
            sd_experiment_record_extent(experiment, slots[s], tiles[i], SD_PASSES);
            experiment->fault->tile = tiles[i];
            return true;
        }
    }
    return false;
}

typedef struct share {
    int tried, failed;
} share;

/* Dense cases of one rank, with other extents and the same parameters. */
static share sample(sd_experiment *experiment, int rank) {
    const sd_contract *contract = &experiment->executor->target->contract;
    sd_rng rng = {(uint64_t)rank, 0};
    share counted = {0, 0};
    for (int i = 0; i < SAMPLES && (counted.tried < 2 || sd_experiment_has_time(experiment)); i++) {
        sd_case c = experiment->fault->smallest;
        sd_call call;
        int slots[SD_SLOT_COUNT];
        sd_set_rank(&c, rank, &rng);
        for (int s = sd_problem_slots(c.op, &c.problem, slots) - 1; s >= 0; s--)
            if (!sd_slot_limit(c.op, slots[s]))
                c.problem.extent[slots[s]] = 2 + sd_below(&rng, rank > 3 ? 3 : 10);
        sd_experiment_avoid_crashes(experiment, &c);
        if (sd_fit(contract, &c, &call, &rng, NULL, NULL) != contract->clause_count ||
            c.problem.rank != rank)
            continue;
        const int known = experiment->known_failures;
        const sd_trial trial = sd_experiment_try(experiment, &c);
        counted.tried += trial != SD_UNTRIED || experiment->known_failures > known;
        counted.failed += trial == SD_FAILS;
        if (counted.failed >= 2 && (rank != experiment->fault->smallest.problem.rank ||
                                    sd_verdict_cost_a_worker(&experiment->last)))
            break;
    }
    if (counted.tried)
        sd_experiment_record(experiment,
                             sd_format("other dense shapes of rank %d (%d of %d fail)", rank,
                                       counted.failed, counted.tried),
                             counted.failed ? SD_FAILS : SD_PASSES);
    return counted;
}

static bool another_rank_cures(sd_experiment *experiment) {
    const sd_case *c = &experiment->fault->smallest;
    const int ranks[] = {c->problem.rank - 1, c->problem.rank + 1};
    for (int i = 0; i < SD_COUNT(ranks); i++) {
        if (ranks[i] < SD_MAX(c->op->min_rank, 1) || ranks[i] > c->op->max_rank) continue;
        const share other = sample(experiment, ranks[i]);
        if (other.tried > 0 && other.failed == 0) return true;
    }
    return false;
}

/* Where terms cancel, a large share of the result may still be little more than rounding. */
static bool is_slight(const sd_verdict *verdict) {
    return verdict->relative_error < SLIGHT_ERROR ||
           (verdict->excess > 0 && verdict->excess < SD_SLIGHT_EXCESS);
}

void sd_diagnose_dense(sd_experiment *experiment) {
    sd_fault *fault = experiment->fault;
    sd_case grown = sd_experiment_grown(experiment);
    const bool grown_fails = sd_experiment_try(experiment, &grown) == SD_FAILS;
    const sd_verdict *broad = grown_fails ? &experiment->last : &fault->verdict;
    const bool slight = sd_is_float(fault->smallest.dtype) && broad->symptom == SD_WRONG_VALUE &&
                        is_slight(broad) && is_slight(&fault->verdict) &&
                        (sd_case_content(&fault->smallest).flavour != SD_EXACT ||
                         fault->smallest.op->traits & SD_BY_EXAMPLE) &&
                        !(fault->smallest.op->traits & (SD_MOVES_DATA | SD_SELECTS));
    if (fault->verdict.only_watch_fails) {
        blame_tails(experiment, grown_fails ? &grown : &fault->smallest);
        fault->cause = SD_CAUSE_BOUNDS;
        return;
    }
    fault->cause = SD_CAUSE_SIZE;
    if (sd_verdict_cost_a_worker(&fault->verdict) && sd_blame_multiple(experiment)) return;
    if (!slight && blame_long_extent(experiment)) return;
    /* An error that all elements share shows only where there are many, so length is no cause. */
    const bool may_be_shared = slight && fault->smallest.op->traits & SD_BY_EXAMPLE;
    if (!may_be_shared && blame_tails(experiment, grown_fails ? &grown : &fault->smallest) &&
        (grown_fails || !slight))
        return;
    if (slight) {
        fault->cause = SD_CAUSE_PRECISION;
        return;
    }
    const share same = sample(experiment, fault->smallest.problem.rank);
    if (same.tried == 0)
        fault->cause = SD_CAUSE_UNKNOWN;
    else if (6 * same.failed >= 5 * same.tried)
        fault->cause = another_rank_cures(experiment) ? SD_CAUSE_RANK : SD_CAUSE_LOGIC;
}
