#include "cases/generate/draft.h"

static sd_dtype nth_of(const sd_dtype *order, sd_dtype_set set, int64_t n) {
    n %= __builtin_popcount(set);
    for (int i = 0;; i++)
        if (set & SD_BIT(order[i]) && n-- == 0) return order[i];
}

static const sd_dtype plainest_first[] = {SD_F32,    SD_F64,    SD_F16, SD_BF16, SD_I64,
                                          SD_I32,    SD_U8,     SD_U32, SD_I16,  SD_I8,
                                          SD_F8E4M3, SD_F8E5M2, SD_BOOL};

void sd_draft_this_dtype(sd_draft *draft, sd_dtype dtype) {
    const sd_contract *contract = draft->generator->contract;
    sd_case *c = draft->c;
    c->dtype = (uint8_t)dtype;
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--) {
        const sd_dtype_set open = sd_contract_operand_dtypes(contract, o, dtype);
        /* A free dtype follows the case's with few variations, since each pair is a compile. */
        const bool is_free =
            c->op->operand[o].typing == SD_FREE_TYPED && !contract->operand_dtypes[o];
        const int64_t n = is_free ? 5 * (int)dtype + 4 * sd_below(&draft->rng, 3)
                                  : sd_below(&draft->rng, 1 << 20);
        c->operand[o].dtype = (uint8_t)nth_of(plainest_first, open, n);
    }
}

void sd_draft_dtype(sd_draft *draft, int64_t n) {
    sd_draft_this_dtype(draft, nth_of(plainest_first, draft->generator->dtypes, n));
}

void sd_draft_dtype_by_size(sd_draft *draft, int64_t n) {
    static const sd_dtype order[] = {SD_U8,  SD_F16, SD_BF16, SD_I8,  SD_I16, SD_F8E4M3, SD_F8E5M2,
                                     SD_F32, SD_I32, SD_U32,  SD_F64, SD_I64, SD_BOOL};
    sd_draft_this_dtype(draft, nth_of(order, draft->generator->dtypes, n));
}

/* Kernels have paths for all of their optional operands, and for none. */
static void draw_presence(sd_draft *draft) {
    sd_case *c = draft->c;
    static const int shares[] = {0, 0, 1, 2, 3};
    int thirds = -1; /* of them that are left out */
    for (int o = sd_operand_count(c->op) - 1; o >= 0; o--) {
        if (!c->op->operand[o].optional) continue;
        if (thirds < 0) thirds = SD_PICK(&draft->rng, shares);
        c->operand[o].present = sd_below(&draft->rng, 3) >= thirds;
    }
}

void sd_draft_tiny_shape(sd_draft *draft, int rank, int least, int most) {
    sd_case *c = draft->c;
    int slots[SD_SLOT_COUNT];
    c->problem.rank = SD_MAX(SD_MIN(rank, c->op->max_rank), c->op->min_rank);
    for (int s = sd_problem_slots(c->op, &c->problem, slots) - 1; s >= 0; s--) {
        const int64_t limit = sd_slot_limit(c->op, slots[s]);
        int64_t *extent = &c->problem.extent[slots[s]];
        *extent = least + sd_below(&draft->rng, most - least + 1);
        if (limit) *extent = sd_below(&draft->rng, 2) ? 0 : sd_below(&draft->rng, (int)limit + 1);
    }
    for (int p = sd_param_count(c->op) - 1; p >= 0; p--) sd_draw_param(c, p, &draft->rng);
    draw_presence(draft);
}

static bool must_be_ordinary(const sd_draft *draft) {
    const sd_op *op = draft->c->op;
    return op->traits & SD_PLAIN_DATA &&
           !(sd_op_is_own(op) && draft->generator->contract->asks_for_nan);
}

/* Returns whether it planted any. */
static bool plant_runs(sd_draft *draft, int operand) {
    const sd_operand *about = &draft->c->op->operand[operand];
    sd_operand_case *planted = &draft->c->operand[operand];
    const bool is_finite =
        must_be_ordinary(draft) || draft->generator->contract->numerics.finite_only;
    const int roll = sd_below(&draft->rng, 10);
    /* An own op's integers may be lengths or divisors. */
    if (roll > 2 || about->role == SD_OUTPUT || about->domain == SD_POSITIVE ||
        !sd_is_float(planted->dtype) || (roll > 0 && is_finite && !sd_op_is_own(draft->c->op)))
        return false;
    planted->content.special = roll > 0 && !is_finite ? SD_MASKED : SD_ZERO_ROWS;
    return true;
}

void sd_draft_data(sd_draft *draft) {
    const sd_numerics *numerics = &draft->generator->contract->numerics;
    sd_case *c = draft->c;
    sd_rng *rng = &draft->rng;
    sd_draft_flavours(draft);
    sd_case_set_unique(c, sd_below(rng, 3) == 0 && (c->op->settle || c->op->traits & SD_COLLIDES));
    const int inputs = sd_first_output(c->op);
    const bool nan_around = sd_below(rng, 6) == 0;
    for (int o = 0; o < inputs; o++)
        c->operand[o].content.nan_around = nan_around && sd_is_float(c->operand[o].dtype);
    for (int o = 0; o < inputs && !numerics->finite_only; o++)
        if (c->op->operand[o].traits & SD_MASK && sd_below(rng, 3))
            c->operand[o].content.special = SD_MASKED;
    if ((inputs && plant_runs(draft, sd_below(rng, inputs))) || must_be_ordinary(draft)) return;

    const int operand = sd_below(rng, sd_operand_count(c->op));
    const sd_special special = (sd_special)(1 + sd_below(rng, SD_SUBNORMAL));
    if (sd_below(rng, 3) != 0 || c->op->operand[operand].role == SD_OUTPUT) return;
    if (c->op->operand[operand].typing == SD_INDEX_TYPED) return;
    if (sd_op_is_own(c->op) &&
        (!sd_is_float(c->operand[operand].dtype) ||
         draft->call->tensor[operand].least < draft->call->tensor[operand].most))
        return;
    if (special == SD_SUBNORMAL ? numerics->ftz || draft->generator->avoids_subnormals
                                : special != SD_ZERO && numerics->finite_only)
        return;
    c->operand[operand].content.special = (uint8_t)special;
}

void sd_draft_feature(sd_draft *draft, int operand, sd_feature feature) {
    sd_case *c = draft->c;
    if (!(draft->generator->features & SD_BIT(feature)) ||
        !sd_operand_allows(c->op, operand, feature))
        return;
    if (feature == SD_IN_PLACE) {
        if (!draft->generator->contract->in_place) return;
        sd_case shared;
        sd_case_copy(&shared, c);
        sd_case_separate_outputs(&shared);
        shared.operand[operand].alias = (uint8_t)(sd_first_output(c->op) + 1);
        if (sd_case_call(&shared, draft->call))
            sd_case_copy(c, &shared);
        else
            sd_case_shapes(c, draft->call);
        return;
    }
    sd_layout_add(&c->operand[operand].layout, feature, &draft->call->tensor[operand], &draft->rng);
}

void sd_draft_mixed_layouts(sd_draft *draft) {
    sd_case *c = draft->c;
    const int count = sd_operand_count(c->op);
    /* Of many operands, a few are not dense as often as most are: 1, 2, 4 and so on, or all. */
    const int laid_out = count > SD_FEW ? 1 << sd_below(&draft->rng, 6) : count;
    for (int o = 0, left = laid_out; o < count; o++) {
        if (laid_out < count && sd_below(&draft->rng, count - o) >= left) continue;
        left--;
        for (int features = laid_out < count ? 1 + sd_below(&draft->rng, 3)
                                             : sd_below(&draft->rng, 5);
             features > 0; features--)
            sd_draft_feature(draft, o, (sd_feature)sd_below(&draft->rng, SD_DENSE));
    }
    /* Many kernels have a path for operands that share one layout. */
    if (sd_below(&draft->rng, 8) == 0)
        for (int o = 0; o < count - 1; o++)
            if (sd_tensor_same_shape(&draft->call->tensor[o], &draft->call->tensor[count - 1]))
                c->operand[o].layout = c->operand[count - 1].layout;
}

bool sd_draft_fit(sd_draft *draft, sd_keeps *keeps, const void *context) {
    const sd_contract *contract = draft->generator->contract;
    const int progress = sd_fit(contract, draft->c, draft->call, &draft->rng, keeps, context);
    draft->best_progress = SD_MAX(draft->best_progress, progress);
    return progress == contract->clause_count && (!keeps || keeps(draft->c, draft->call, context));
}

void sd_draft_limit_work(sd_draft *draft, double limit, int kept_slot) {
    const sd_contract *contract = draft->generator->contract;
    int slots[SD_SLOT_COUNT];
    const int count = sd_problem_slots(draft->c->op, &draft->c->problem, slots);
    for (int tries = 8 * count; tries > 0 && sd_call_work(draft->call) > limit; tries--) {
        const int slot = slots[sd_below(&draft->rng, count)];
        if (slot == kept_slot || draft->c->problem.extent[slot] <= (slot < SD_SIZE0)) continue;
        sd_case smaller;
        sd_case_copy(&smaller, draft->c);
        sd_call call;
        int64_t *extent = &smaller.problem.extent[slot];
        const bool may_vanish = sd_slot_limit(smaller.op, slot);
        /* A small case keeps two rows where it can, or there would be no layout left to test. */
        const int64_t least =
            may_vanish ? 0 : SD_MIN(*extent, sd_call_work(draft->call) < 1e5 ? 2 : 1);
        *extent = *extent > 6 ? 2 + sd_below(&draft->rng, 2) : SD_MAX(*extent / 2, least);
        if (sd_contract_progress(contract, &smaller, &call) != contract->clause_count) continue;
        sd_case_copy(draft->c, &smaller);
        sd_call_copy(draft->call, &call);
    }
}
