/* The small and long scales. */
#include "cases/generate/draft.h"

enum { SINGLE_SHAPES = 4, LEAST_SCANS = 640, MOST_PAIRS = 600, PAIR_LAPS = 4, LEAST_QUICK = 2400 };

/* 0, 1, primes, 2^k and its neighbours, and a few other multiples of common tiles. */
static const int64_t extents[] = {
    0,   1,   2,   3,   4,   5,   6,   7,    8,    9,    11,
    12,  13,  15,  16,  17,  23,  31,  32,   33,   37,   53,
    63,  64,  65,  96,  101, 127, 128, 129,  192,  251,  255,
    256, 257, 384, 509, 511, 512, 513, 1021, 1023, 1024, SD_LONGEST_SMALL};

int64_t sd_listed_extent(int64_t n) {
    return extents[n % SD_COUNT(extents)];
}

static int64_t draw_extent(sd_rng *rng, int64_t most) {
    int count = 2;
    while (count < SD_COUNT(extents) && extents[count] <= most) count++;
    return extents[1 + sd_below(rng, count - 1)];
}

/* One of the slots that may take any extent, going round from the last. */
static int nth_free_slot(const sd_case *c, int64_t n) {
    int slots[SD_SLOT_COUNT], count = sd_problem_slots(c->op, &c->problem, slots), kept = 0;
    for (int s = 0; s < count; s++)
        if (!sd_slot_limit(c->op, slots[s])) slots[kept++] = slots[s];
    return kept ? slots[kept - 1 - n % kept] : SD_NO_SLOT;
}

static bool drawn_shape(sd_draft *draft) {
    static const int ranks[] = {0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6};
    static const int64_t budgets[] = {16,  32,  32,  64,  64,  64,  128,  128,
                                      128, 128, 256, 256, 256, 512, 1100, 4400};
    sd_case *c = draft->c;
    sd_rng *rng = &draft->rng;
    sd_draft_tiny_shape(draft, SD_PICK(rng, ranks), 1, 3);
    const int64_t budget = SD_PICK(rng, budgets);
    for (int64_t left = budget; left >= 4;) {
        const int slot = nth_free_slot(c, sd_below(rng, 840));
        if (slot == SD_NO_SLOT) break;
        c->problem.extent[slot] = draw_extent(rng, left / 2);
        left /= c->problem.extent[slot] + 1;
    }
    const int emptied = nth_free_slot(c, sd_below(rng, 840));
    if (emptied != SD_NO_SLOT && sd_below(rng, 32) == 0) c->problem.extent[emptied] = 0;
    if (!sd_draft_fit(draft, NULL, NULL)) return false;
    sd_draft_limit_work(draft, 2 * (double)budget, SD_NO_SLOT);
    return true;
}

static bool tiny_shape(sd_draft *draft, int rank, bool with_unit_axis) {
    sd_draft_tiny_shape(draft, rank, 2, rank > 3 ? 3 : 5);
    const int slot = nth_free_slot(draft->c, sd_below(&draft->rng, 840));
    if (with_unit_axis && slot != SD_NO_SLOT) draft->c->problem.extent[slot] = 1;
    if (!sd_draft_fit(draft, NULL, NULL)) return false;
    sd_draft_limit_work(draft, 1024, SD_NO_SLOT); /* meeting requires may have made it large */
    return true;
}

static bool plainest(sd_draft *draft) {
    sd_case *c = draft->c;
    sd_draft_tiny_shape(draft, 2, 3, 4);
    for (int p = 0; p < sd_param_count(c->op); p++) sd_choose_param(c->op, &c->problem, p, 0);
    SD_EACH_OPERAND(operand, c) operand->present = true;
    return sd_draft_fit(draft, NULL, NULL);
}

/* `choice` numbers the (operand, feature) pairs. */
static void add_choice(sd_draft *draft, int64_t choice) {
    const int operands = sd_operand_count(draft->c->op);
    draft->c->operand[choice % operands].present = true;
    sd_draft_feature(draft, (int)(choice % operands), (sd_feature)(choice / operands));
}

static bool with_choices(sd_draft *draft, int rank, int64_t first, int64_t second) {
    const int operands = sd_operand_count(draft->c->op);
    if (!tiny_shape(draft, rank,
                    first / operands == SD_FREE_STRIDE || second / operands == SD_FREE_STRIDE))
        return false;
    add_choice(draft, first);
    if (second != first) add_choice(draft, second);
    return sd_draft_fit(draft, NULL, NULL);
}

/* Dense: each listed extent on each slot in turn, at each rank. */
static bool scan(sd_draft *draft, int64_t n) {
    static const int ranks[] = {1, 2, 2, 3, 3, 3, 1, 2, 2, 4, 4, 5, 6, 3, 0};
    const int64_t lap = n / SD_COUNT(extents);
    sd_draft_tiny_shape(draft, ranks[lap % SD_COUNT(ranks)], 1, 3);
    const int slot = nth_free_slot(draft->c, lap);
    if (slot != SD_NO_SLOT) draft->c->problem.extent[slot] = extents[n % SD_COUNT(extents)];
    if (!sd_draft_fit(draft, NULL, NULL)) return false;
    sd_draft_limit_work(draft, 3100, slot);
    if (sd_below(&draft->rng, 2)) sd_draft_data(draft);
    return true;
}

/* At least one lap of the extents for each size. */
static int64_t scan_count(const sd_op *op) {
    return SD_MAX(LEAST_SCANS, SD_COUNT(extents) * (int64_t)sd_size_count(op));
}

/* Pair number `n` of numbers that differ, of which `second` is the lower. */
static void nth_pair(int64_t n, int64_t *first, int64_t *second) {
    for (*first = 1, *second = n; *second >= *first; ++*first) *second -= *first;
}

/* Each operand is paired with itself too. */
static int64_t operand_pairs(int64_t operands) {
    return operands * (operands + 1) / 2;
}

/* Of the pairs of choices, how many come before any case is drawn. */
static int64_t pair_count(int64_t operands) {
    const int64_t choices = operands * SD_DENSE;
    return operands > SD_FEW ? PAIR_LAPS * operand_pairs(operands)
                             : SD_MIN(choices * (choices - 1) / 2, MOST_PAIRS);
}

/* Few operands get an even sample of all pairs of choices. Many get lap after lap of every pair of
 * operands, each lap with its own two features, and alike ones first. */
static bool with_pair(sd_draft *draft, int64_t n) {
    const int64_t operands = sd_operand_count(draft->c->op), choices = operands * SD_DENSE;
    int64_t first, second;
    if (operands <= SD_FEW) {
        nth_pair(n * (choices * (choices - 1) / 2) / pair_count(operands), &first, &second);
    } else {
        const int64_t lap = n / operand_pairs(operands);
        nth_pair(n % operand_pairs(operands), &first, &second);
        first += lap % SD_DENSE * operands - 1;
        second += (lap + lap / SD_DENSE) % SD_DENSE * operands;
    }
    return with_choices(draft, 2 + sd_below(&draft->rng, 2), first, second);
}

int64_t sd_quick_small_count(const sd_generator *generator) {
    const sd_op *op = generator->contract->op;
    const int64_t operands = sd_operand_count(op), choices = operands * SD_DENSE;
    return LEAST_QUICK + (SINGLE_SHAPES + 1) * choices * __builtin_popcount(generator->dtypes) +
           scan_count(op) - LEAST_SCANS + SD_MAX(pair_count(operands) - MOST_PAIRS, 0);
}

static bool nth_small(sd_draft *draft) {
    static const int single_ranks[SINGLE_SHAPES] = {2, 1, 3, 4};
    const sd_op *op = draft->c->op;
    const int64_t dtypes = __builtin_popcount(draft->generator->dtypes);
    const int64_t operands = sd_operand_count(op), choices = operands * SD_DENSE;
    /* After a few failed attempts the number has no case of its own, and gets a drawn one. */
    int64_t n = draft->attempt < 3 ? draft->number : INT64_MAX / 2;
    sd_draft_dtype(draft, draft->number);
    if (n < dtypes) return plainest(draft);
    if ((n -= dtypes) < dtypes * choices * SINGLE_SHAPES) {
        const int64_t choice = n / dtypes % choices;
        return with_choices(draft, single_ranks[n / dtypes / choices], choice, choice);
    }
    if ((n -= dtypes * choices * SINGLE_SHAPES) < scan_count(op)) return scan(draft, n);
    if ((n -= scan_count(op)) < pair_count(operands)) return with_pair(draft, n);
    /* The remaining laps take turns with drawn cases, a round of the dtypes at a time. */
    n -= pair_count(operands);
    const int64_t later = pair_count(operands) + n / (3 * dtypes) * dtypes + n % dtypes;
    if (operands > SD_FEW && n / dtypes % 3 == 0 &&
        later < SD_DENSE * SD_DENSE * operand_pairs(operands))
        return with_pair(draft, later);

    if (!drawn_shape(draft)) return false;
    sd_draft_data(draft);
    sd_draft_mixed_layouts(draft);
    return sd_draft_fit(draft, NULL, NULL);
}

static void turn_keen(sd_draft *draft) {
    if (sd_draft_keen_data(draft)) sd_case_clear_specials(draft->c);
}

bool sd_draft_small(sd_draft *draft) {
    if (!nth_small(draft)) return false;
    if (sd_draft_needs_keen_data(draft) && sd_below(&draft->rng, 2)) turn_keen(draft);
    return true;
}

static bool has_long_axis(const sd_case *c, const sd_call *call, const void *context) {
    (void)context;
    for (int o = 0; o < sd_operand_count(c->op); o++)
        for (int d = 0; d < call->tensor[o].rank; d++)
            if (call->tensor[o].shape[d] > SD_LONGEST_SMALL && call->tensor[o].numel) return true;
    return false;
}

void sd_draft_long_data(sd_draft *draft, int64_t longest) {
    sd_case *c = draft->c;
    sd_rng *rng = &draft->rng;
    if (sd_below(rng, 2)) sd_draft_data(draft);
    /* A bound on rounding hides a dropped term in a long sum; exact data does not. */
    const bool is_longest_sum = c->op->traits & SD_SUMS && longest > 1 << 17;
    if (is_longest_sum || (c->op->traits & SD_SUMS && sd_below(rng, 3))) {
        sd_case_set_flavour(c, SD_EXACT);
        sd_case_clear_specials(c);
    }
    if (sd_draft_needs_keen_data(draft) ? sd_below(rng, 3) != 0
                                        : !is_longest_sum && sd_below(rng, 3) == 0)
        turn_keen(draft);
}

bool sd_draft_long(sd_draft *draft) {
    /* Thirteen, so that lengths, slots and dtypes do not go round in step. */
    static const int64_t lengths[] = {65537, 4097,  (1 << 20) + 3, 2049,  70001, 65536, 8193,
                                      65535, 32769, 262147,        16384, 66560, 5003};
    static const int ranks[] = {1, 2, 2, 3, 2};
    sd_case *c = draft->c;
    sd_rng *rng = &draft->rng;
    const int64_t n = draft->number;
    sd_draft_dtype(draft, n + n / SD_COUNT(lengths));
    sd_draft_tiny_shape(draft, ranks[n % SD_COUNT(ranks)], 1, 3);
    if (!sd_draft_fit(draft, NULL, NULL)) return false;
    const int slot = nth_free_slot(c, n + draft->attempt);
    if (slot == SD_NO_SLOT) return false;
    c->problem.extent[slot] = lengths[n % SD_COUNT(lengths)];
    if (!sd_draft_fit(draft, has_long_axis, NULL)) return false;
    sd_draft_limit_work(draft, 4e5, slot);
    while (sd_call_work(draft->call) > 0x1p24 || sd_call_largest(draft->call) > 1 << 22) {
        c->problem.extent[slot] /= 2;
        if (c->problem.extent[slot] < 1024 || !sd_draft_fit(draft, has_long_axis, NULL))
            return false;
    }

    sd_draft_long_data(draft, c->problem.extent[slot]);
    if (sd_below(rng, 2) || draft->attempt > 2) sd_draft_mixed_layouts(draft);
    return sd_draft_fit(draft, has_long_axis, NULL);
}
