/* Which flavour of data each operand of a draft gets. */
#include "cases/generate/draft.h"

static const sd_numerics *numerics_of(const sd_draft *draft) {
    return &draft->generator->contract->numerics;
}

static sd_flavour by_share(sd_rng *rng) {
    int shares = 0;
    for (sd_flavour flavour = 0; flavour < SD_FLAVOUR_COUNT; flavour++)
        shares += sd_flavours[flavour]->share;
    sd_flavour flavour = 0;
    for (int left = sd_below(rng, shares); (left -= sd_flavours[flavour]->share) >= 0;) flavour++;
    return flavour;
}

static sd_flavour common_flavour(sd_draft *draft) {
    const unsigned traits = draft->c->op->traits;
    const sd_flavour flavour =
        traits & SD_SUMS && sd_below(&draft->rng, 3) == 0 ? SD_EXACT : by_share(&draft->rng);
    const bool must_be_moderate = traits & SD_PLAIN_DATA || numerics_of(draft)->tolerance.is_given;
    return must_be_moderate && !sd_flavours[flavour]->is_moderate ? SD_PLAIN : flavour;
}

/* One whose values are constrained keeps the flavour of the whole case. */
static bool is_free(const sd_operand *operand) {
    const sd_holding *holding = operand->holding;
    return operand->role != SD_OUTPUT && operand->typing != SD_INDEX_TYPED &&
           !(holding && (holding->holds || holding->has_padding || sd_is_structured(holding) ||
                         isfinite(holding->least) || isfinite(holding->most)));
}

static void give(sd_case *c, int operand, sd_flavour flavour) {
    if (is_free(&c->op->operand[operand])) c->operand[operand].content.flavour = (uint8_t)flavour;
}

static void give_each_its_own(sd_draft *draft) {
    for (int o = 0; o < sd_operand_count(draft->c->op); o++) {
        const sd_flavour flavour = common_flavour(draft);
        give(draft->c, o, o > 0 && sd_flavours[flavour]->first_operand_only ? SD_PLAIN : flavour);
    }
}

static bool has_tolerance(const sd_draft *draft) {
    bool has = numerics_of(draft)->tolerance.is_given;
    for (int o = 0; o < sd_operand_count(draft->c->op); o++)
        has |= draft->c->op->operand[o].tolerance.is_given;
    return has;
}

static bool has_only_integers(const sd_case *c) {
    SD_EACH_OPERAND(operand, c)
        if (sd_is_float(operand->dtype)) return false;
    return true;
}

/* An own op may store in f16 what it sums, and long sums of products then have little room left. */
static bool is_near_overflow(const sd_case *c) {
    return c->dtype == SD_F16 && sd_first_output(c->op) > 1 &&
           c->problem.extent[sd_longest_slot(&c->problem)] > SD_LONGEST_SMALL;
}

/* What one operand of an own op may hold, while the others stay moderate. */
static sd_flavour extreme_for_own_op(sd_draft *draft, int operand) {
    static const sd_flavour flavours[] = {SD_VAST, SD_VAST, SD_LARGE, SD_FAINT};
    const sd_case *c = draft->c;
    const sd_dtype dtype = c->operand[operand].dtype;
    /* Other integers may be lengths, shifts or counts of steps. */
    if (!sd_is_float(dtype))
        return operand == 0 && c->op->operand[0].typing == SD_CASE_TYPED && has_only_integers(c)
                   ? SD_FULL
                   : SD_PLAIN;
    if (sd_itemsize(dtype) == 1 || sd_itemsize(c->dtype) == 1 || is_near_overflow(c))
        return SD_PLAIN;
    /* Its intermediates may be stored in f16, where the squares of vast values overflow. */
    const sd_flavour flavour = SD_PICK(&draft->rng, flavours);
    return flavour == SD_VAST && (dtype == SD_F16 || c->dtype == SD_F16) ? SD_LARGE : flavour;
}

static void make_one_extreme(sd_draft *draft) {
    static const sd_flavour flavours[] = {SD_VAST, SD_VAST, SD_LARGE, SD_FAINT};
    sd_case *c = draft->c;
    const int operand = sd_below(&draft->rng, SD_MAX(sd_first_output(c->op), 1));
    if (sd_accumulates_narrowly(numerics_of(draft))) return;
    if (sd_op_is_own(c->op))
        give(c, operand, extreme_for_own_op(draft, operand));
    else if (c->op->operand[operand].traits & SD_OF_ANY_SIZE)
        give(c, operand, SD_PICK(&draft->rng, flavours));
}

static bool takes_full_range(const sd_draft *draft) {
    const unsigned traits = draft->c->op->traits;
    return !sd_is_float(draft->c->dtype) || traits & SD_SELECTS ||
           (traits & SD_POINTWISE && !numerics_of(draft)->has_accumulate);
}

/* The first operand gets the flavour, and each other one may. */
static void give_to_some(sd_draft *draft, sd_flavour flavour) {
    for (int o = 0; o < sd_operand_count(draft->c->op); o++)
        if (o == 0 || sd_below(&draft->rng, 2)) give(draft->c, o, flavour);
}

static void make_extreme(sd_draft *draft) {
    if (has_tolerance(draft)) return;
    if (draft->c->op->traits & SD_PLAIN_DATA)
        make_one_extreme(draft);
    else if (takes_full_range(draft) && sd_below(&draft->rng, 4))
        give_to_some(draft, SD_FULL);
    else
        give_to_some(draft, SD_FAINT);
}

static void make_own_op_keen(sd_draft *draft) {
    sd_case *c = draft->c;
    const int operand = sd_below(&draft->rng, SD_MAX(sd_first_output(c->op), 1));
    if (!sd_is_float(c->operand[operand].dtype)) return;
    const bool must_be_moderate = has_tolerance(draft) || is_near_overflow(c);
    give(c, operand, must_be_moderate || sd_below(&draft->rng, 2) ? SD_SPARSE : SD_PEAKED);
}

bool sd_draft_keen_data(sd_draft *draft) {
    sd_case *c = draft->c;
    if (c->op->traits & (SD_POINTWISE | SD_MOVES_DATA)) return false;
    sd_case_set_flavour(c, c->op->traits & SD_SUMS ? SD_EXACT : SD_PLAIN);
    sd_case_set_unique(c, false);
    if (sd_op_is_own(c->op)) {
        make_own_op_keen(draft);
        return true;
    }
    for (int o = 0; o < sd_first_output(c->op); o++) {
        const sd_operand *operand = &c->op->operand[o];
        if (operand->traits & SD_LOGITS && !has_tolerance(draft))
            give(c, o, SD_PEAKED);
        else if (o == 0 || (operand->domain != SD_POSITIVE && sd_below(&draft->rng, 2)))
            give(c, o, SD_SPARSE);
    }
    return true;
}

bool sd_draft_needs_keen_data(const sd_draft *draft) {
    enum { LONGEST_BITING = 16 /* terms, of any data, in bf16 */ };
    const sd_problem *problem = &draft->c->problem;
    return sd_accumulates_narrowly(numerics_of(draft)) &&
           problem->extent[sd_longest_slot(problem)] > LONGEST_BITING;
}

void sd_draft_flavours(sd_draft *draft) {
    sd_case_set_flavour(draft->c, common_flavour(draft));
    const int roll = sd_below(&draft->rng, 16);
    /* These ops get their extreme data in no other way. */
    const int extremes = draft->c->op->traits & SD_PLAIN_DATA ? 4 : 2;
    if (roll < extremes)
        make_extreme(draft);
    else if (roll < extremes + 3)
        give_each_its_own(draft);
    else if (roll == extremes + 3)
        sd_draft_keen_data(draft);
}
