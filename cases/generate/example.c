/* The small and long scales of an op that was described from an example. Its cases are dear, so the
 * kinds take turns from the start; and they are larger, as a call costs more than its elements. */
#include "cases/generate/draft.h"

enum { EXAMPLE_WORK = 1 << 17, SCAN_WORK = 1 << 14, TINY_WORK = 1 << 11, LONG_WORK = 1 << 18 };

static int64_t *size_of(sd_draft *draft, int64_t n) {
    return &draft->c->problem.extent[SD_SIZE0 + n % SD_MAX(sd_size_count(draft->c->op), 1)];
}

static bool has_sizes(const sd_draft *draft) {
    return draft->c->op->size_name[0];
}

/* Cuts one size after another, each to the nearest that the contract admits. */
static bool fit_within(sd_draft *draft, double limit, const int64_t *kept) {
    const int sizes = sd_size_count(draft->c->op);
    for (int tries = 6 * sizes; tries > 0; tries--) {
        const bool is_call = sd_case_shapes(draft->c, draft->call);
        if (is_call && sd_call_work(draft->call) <= limit) break;
        int64_t *size = size_of(draft, sd_below(&draft->rng, sizes));
        if (size != kept && *size > 2) *size = SD_MAX(*size / 4, 2);
    }
    if (!sd_draft_fit(draft, NULL, NULL)) return false;
    sd_draft_limit_work(draft, limit, kept ? (int)(kept - draft->c->problem.extent) : SD_NO_SLOT);
    return true;
}

static bool the_example(sd_draft *draft) {
    sd_case *c = draft->c;
    for (int s = 0; s < sd_size_count(c->op); s++) *size_of(draft, s) = c->op->example_size[s];
    for (int p = 0; p < sd_param_count(c->op); p++) sd_choose_param(c->op, &c->problem, p, 0);
    return fit_within(draft, EXAMPLE_WORK, NULL);
}

static int nth_given_operand(const sd_op *op, int64_t n, int *count) {
    int given[SD_MAX_OPERANDS] = {0};
    *count = 0;
    for (int o = 0; o < sd_operand_count(op); o++)
        if (op->operand[o].role != SD_OUTPUT) given[(*count)++] = o;
    *count = SD_MAX(*count, 1);
    return given[n % *count];
}

/* One feature on one operand. Every other lap has an axis of length 1. */
static bool one_layout(sd_draft *draft, int64_t n) {
    int count;
    const int operand = nth_given_operand(draft->c->op, n, &count);
    const sd_feature feature = (sd_feature)(n / count % SD_IN_PLACE);
    sd_draft_tiny_shape(draft, 0, 2, 5);
    if (has_sizes(draft) && (feature == SD_FREE_STRIDE || n / count / SD_IN_PLACE % 2))
        *size_of(draft, sd_below(&draft->rng, 840)) = 1;
    draft->c->operand[operand].present = true;
    if (!fit_within(draft, TINY_WORK, NULL)) return false;
    sd_draft_feature(draft, operand, feature);
    return sd_draft_fit(draft, NULL, NULL);
}

/* Dense: each listed extent on each size, in an order that soon has short and long ones. */
static bool scan(sd_draft *draft, int64_t n) {
    enum { STEP = 17 /* shares no factor with the number of extents */ };
    const int64_t lap = n / SD_MAX(sd_size_count(draft->c->op), 1);
    sd_draft_tiny_shape(draft, 0, 1, 3);
    int64_t *size = size_of(draft, n);
    if (has_sizes(draft)) *size = sd_listed_extent(lap * STEP + 26);
    return fit_within(draft, SCAN_WORK, size);
}

static bool takes(const sd_operand *operand, sd_special special) {
    static const unsigned flags[SD_SPECIAL_COUNT] = {
        [SD_NAN] = SD_TAKES_NAN,           [SD_MINUS_INFINITY] = SD_TAKES_MINUS_INFINITY,
        [SD_INFINITY] = SD_TAKES_INFINITY, [SD_MASKED] = SD_TAKES_MINUS_INFINITY,
        [SD_ZERO] = SD_TAKES_ZERO,         [SD_ZERO_ROWS] = SD_TAKES_ZERO};
    return flags[special] & (operand->holding ? operand->holding->specials : ~0U);
}

static bool plant_special(sd_draft *draft) {
    /* NaN comes often, since it shows "zero times garbage" only where no result may read it. */
    static const sd_special specials[] = {SD_NAN,    SD_NAN,  SD_NAN,       SD_INFINITY,
                                          SD_MASKED, SD_ZERO, SD_ZERO_ROWS, SD_MINUS_INFINITY};
    sd_case *c = draft->c;
    int count;
    const int operand = nth_given_operand(c->op, sd_below(&draft->rng, 1 << 20), &count);
    const sd_special special = SD_PICK(&draft->rng, specials);
    const bool is_zero = special == SD_ZERO || special == SD_ZERO_ROWS;
    const bool fits = sd_is_float(c->operand[operand].dtype) &&
                      takes(&c->op->operand[operand], special) &&
                      (is_zero || !draft->generator->contract->numerics.finite_only);
    if (fits) c->operand[operand].content.special = (uint8_t)special;
    return fits;
}

void sd_draft_data_by_example(sd_draft *draft) {
    sd_draft_data(draft);
    SD_EACH_OPERAND(operand, draft->c) operand->content.special = SD_NO_SPECIAL;
    for (int tries = 3 * sd_below(&draft->rng, 2); tries > 0 && !plant_special(draft);) tries--;
}

static bool drawn(sd_draft *draft) {
    static const int64_t budgets[] = {1 << 9, 1 << 11, 1 << 11, 1 << 13, 1 << 13, 1 << 15};
    sd_rng *rng = &draft->rng;
    sd_draft_tiny_shape(draft, 0, 1, 4);
    for (int s = 0; s < sd_size_count(draft->c->op); s++) {
        const int roll = sd_below(rng, 5);
        if (roll == 0) *size_of(draft, s) = draft->c->op->example_size[s];
        if (roll == 1) *size_of(draft, s) = SD_MAX(sd_listed_extent(sd_below(rng, 840)), 1);
    }
    if (!fit_within(draft, (double)SD_PICK(rng, budgets), NULL)) return false;
    sd_draft_data_by_example(draft);
    if (sd_below(rng, 2)) sd_draft_mixed_layouts(draft);
    return sd_draft_fit(draft, NULL, NULL);
}

bool sd_draft_other_layouts(sd_draft *draft) {
    enum { TRIES = 6 };
    sd_case *c = draft->c;
    const sd_case before = *c;
    for (int tries = 0; tries < TRIES; tries++) {
        sd_case_make_dense(c);
        sd_draft_mixed_layouts(draft);
        for (int o = 0; o < sd_operand_count(c->op); o++) {
            c->operand[o].layout.repeated = before.operand[o].layout.repeated;
            c->operand[o].layout.window = before.operand[o].layout.window;
        }
        if (!sd_draft_fit(draft, NULL, NULL)) return false;
        if (!sd_case_equal(c, &before) && sd_case_features(c, draft->call) != SD_BIT(SD_DENSE))
            return true;
    }
    return false;
}

bool sd_draft_small_by_example(sd_draft *draft) {
    enum { KINDS = 4 };
    const int64_t dtypes = __builtin_popcount(draft->generator->dtypes), n = draft->number - dtypes;
    sd_draft_dtype(draft, n < 0 ? draft->number : sd_below(&draft->rng, 840));
    if (n < 0 && draft->attempt < 3) return the_example(draft);
    /* Later ones come in groups with many layouts, whose first numbers are all of one remainder. */
    const int64_t kind =
        draft->number < SD_QUICK_BY_EXAMPLE ? n % KINDS : 1 + sd_below(&draft->rng, KINDS);
    if (kind == 0 && draft->attempt < 2) return one_layout(draft, n / KINDS);
    if (kind == 1 && draft->attempt < 2)
        return scan(draft, draft->number < SD_QUICK_BY_EXAMPLE ? n / KINDS
                                                               : sd_below(&draft->rng, 1 << 20));
    return drawn(draft);
}

bool sd_draft_long_by_example(sd_draft *draft) {
    /* Seven, so that lengths and sizes do not go round in step. */
    static const int64_t lengths[] = {4097, 65537, 2049, 16384, 5003, 131072, 32769};
    const sd_contract *contract = draft->generator->contract;
    sd_draft_dtype(draft, sd_below(&draft->rng, 840));
    sd_draft_tiny_shape(draft, 0, 1, 2 + (draft->attempt == 0));
    if (!has_sizes(draft) || !sd_draft_fit(draft, NULL, NULL)) return false;
    int64_t *size = size_of(draft, draft->number + draft->attempt / 2);
    for (int64_t length = lengths[draft->number % SD_COUNT(lengths)]; length > SD_LONGEST_SMALL;
         length = (length + 1) / 2) {
        for (int64_t multiple = 1; multiple <= 1024; multiple *= 2) {
            *size = sd_round_up(length, multiple);
            if (sd_contract_progress(contract, draft->c, draft->call) != contract->clause_count ||
                sd_call_work(draft->call) > LONG_WORK * (length < 4098 ? 4 : 1))
                continue;
            if (sd_below(&draft->rng, 2)) sd_draft_data_by_example(draft);
            if (sd_below(&draft->rng, 3) == 0) sd_draft_mixed_layouts(draft);
            return sd_draft_fit(draft, NULL, NULL) && draft->c->scale == SD_LONG;
        }
    }
    return false;
}
