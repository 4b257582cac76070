#include "cases/generate/fit.h"

#include <stdlib.h>

/* For each clause in turn: single changes first, then pairs, and so on. */
enum { TRIES = 160, TRIES_PER_DEPTH = 32 };

void sd_draw_param(sd_case *c, int param, sd_rng *rng) {
    const sd_param *about = &c->op->param[param];
    if (about->kind == SD_PARAM_AXIS)
        c->problem.param[param] = sd_below(rng, SD_MAX(c->problem.rank, 1));
    else if (about->choice_count)
        sd_choose_param(c->op, &c->problem, param, sd_below(rng, about->choice_count));
}

void sd_set_rank(sd_case *c, int rank, sd_rng *rng) {
    sd_problem *problem = &c->problem;
    rank = SD_MAX(SD_MIN(rank, c->op->max_rank), c->op->min_rank);
    for (int d = problem->rank; d < rank; d++) problem->extent[d] = 1 + sd_below(rng, 3);
    /* The longest extent is what the case was drawn for, so it moves to an axis that stays. */
    for (int d = rank; d < problem->rank && rank > 0; d++)
        problem->extent[rank - 1] = SD_MAX(problem->extent[rank - 1], problem->extent[d]);
    problem->rank = rank;
    for (int p = 0; p < sd_param_count(c->op); p++)
        if (c->op->param[p].kind == SD_PARAM_AXIS && problem->param[p] >= rank)
            sd_draw_param(c, p, rng);
}

static int one_of(unsigned set, sd_rng *rng) {
    for (int skip = sd_below(rng, __builtin_popcount(set)); skip > 0; skip--) set &= set - 1;
    return __builtin_ctz(set);
}

/* A number from the clause, or a product of two of them. */
static int64_t hint(const sd_expr_uses *uses, sd_rng *rng) {
    static const int64_t usual[] = {1, 2, 4, 8, 16};
    if (uses->constant_count == 0) return SD_PICK(rng, usual);
    const int64_t first = uses->constants[sd_below(rng, uses->constant_count)];
    const int64_t second = uses->constants[sd_below(rng, uses->constant_count)];
    const bool multiply = sd_below(rng, 4) == 0 && first < 1 << 20 && second < 1 << 20;
    return SD_MIN(multiply ? first * second : first, INT64_C(1) << 36);
}

static void change_extent(sd_case *c, const sd_expr_uses *uses, sd_rng *rng) {
    int slots[SD_SLOT_COUNT];
    const int count = sd_problem_slots(c->op, &c->problem, slots);
    if (count == 0) return;
    int64_t *extent = &c->problem.extent[slots[sd_below(rng, count)]];
    if (uses->sizes && c->op->traits & SD_BY_EXAMPLE)
        extent = &c->problem.extent[SD_SIZE0 + one_of(uses->sizes, rng)];
    const int64_t other = c->problem.extent[slots[sd_below(rng, count)]], wanted = hint(uses, rng);
    int64_t power = 1;
    switch (sd_below(rng, 10)) {
    case 0: *extent = wanted; break;
    case 1: *extent = llabs(wanted + sd_below(rng, 3) - 1); break;
    case 2: *extent = other; break;
    case 3: *extent = 1 + sd_below(rng, 3); break;
    case 4: *extent = sd_scale_down(sd_random(rng), wanted + 1); break;
    case 5:
        while (power < *extent) power *= 2;
        *extent = power;
        break;
    case 6: { /* more than two others together */
        const int64_t third = c->problem.extent[slots[sd_below(rng, count)]];
        *extent = SD_MIN(other, 1 << 20) * SD_MIN(third, 1 << 20) + 1 + sd_below(rng, 4);
        break;
    }
    case 7: *extent += wanted; break;
    default: {
        /* Scaling a short extent keeps the multiples varied. */
        const int64_t unit = SD_MAX(wanted, 1);
        *extent = *extent <= 4 && sd_below(rng, 2) ? *extent * unit : sd_round_up(*extent, unit);
    }
    }
}

static void change_layout(sd_case *c, const sd_expr_uses *uses, int attempt, sd_rng *rng) {
    enum { ROUND_STRIDES = 4, DROP_A_FEATURE = 7, GENTLE_TRIES = 8 };
    const int operand = one_of(uses->laid_out, rng);
    sd_call call;
    if (!sd_case_shapes(c, &call)) return;
    const sd_tensor *tensor = &call.tensor[operand];

    sd_layout *layout = &c->operand[sd_case_home(c, operand)].layout;
    const sd_layout before = *layout;
    const int64_t hinted = hint(uses, rng), unit = SD_MAX(SD_MIN(hinted, 4096), 1);
    /* First the changes that keep most of what the case was drawn with. */
    const int gentle =
        attempt < 2 && (before.padded || before.far_stride) ? ROUND_STRIDES : DROP_A_FEATURE;
    switch (attempt < GENTLE_TRIES ? gentle : sd_below(rng, 12)) {
    case 0: *layout = (sd_layout){0}; break;
    case 1:
    case 2: *layout = (sd_layout){.lead = before.lead}; break;
    case 3: *layout = c->operand[one_of(uses->laid_out, rng)].layout; break;
    case ROUND_STRIDES:
        layout->pitch = (int32_t)unit;
        layout->pad = (int32_t)sd_round_up(layout->pad, unit);
        layout->far_stride = sd_round_up(layout->far_stride, unit);
        break;
    case 5: layout->far_axis = (uint8_t)sd_below(rng, SD_MAX(tensor->rank, 1)); break;
    case 6: sd_layout_add(layout, (sd_feature)sd_below(rng, SD_IN_PLACE), tensor, rng); break;
    default: {
        const unsigned features = sd_layout_features(layout, tensor);
        if (features) sd_layout_remove(layout, (sd_feature)one_of(features, rng), tensor);
        if (layout->repeats_spelt_out) layout->repeated = 0;
        if (layout->windows_spelt_out) layout->window = 0;
    }
    }
}

static void change_something(sd_case *c, const sd_expr_uses *uses, int attempt, sd_rng *rng) {
    if (uses->presence && sd_below(rng, 2)) {
        const int operand = one_of(uses->presence, rng);
        c->operand[operand].present =
            !c->operand[operand].present || !c->op->operand[operand].optional;
        return;
    }
    /* A clause on layout is first met by the layout alone: an empty tensor is contiguous too. */
    if (uses->laid_out && (attempt < TRIES_PER_DEPTH || sd_below(rng, 2))) {
        change_layout(c, uses, attempt, rng);
    } else if (uses->params && sd_below(rng, uses->extents ? 4 : 2) == 0) {
        sd_draw_param(c, one_of(uses->params, rng), rng);
    } else if (uses->rank ? !uses->extents || sd_below(rng, 2)
                          : attempt >= TRIES_PER_DEPTH && !sd_below(rng, 4)) {
        if (uses->params && attempt < TRIES_PER_DEPTH / 2)
            sd_draw_param(c, one_of(uses->params, rng), rng);
        else
            sd_set_rank(c, sd_below(rng, 7), rng);
    } else {
        change_extent(c, uses, rng);
    }
}

/* A clause on many operands may need more changes at once than chance would make. So they all
 * become dense, and then each gets its layout back if the clause can bear it. */
static void keep_layouts_that_pass(const sd_contract *contract, sd_case *c, int clause,
                                   sd_call *call) {
    const unsigned operands = sd_expr_uses_of(contract->clause[clause])->laid_out;
    const sd_case drawn = *c;
    for (unsigned rest = operands; rest; rest &= rest - 1)
        c->operand[sd_case_home(c, __builtin_ctz(rest))].layout = (sd_layout){0};
    if (sd_contract_progress(contract, c, call) <= clause) return;
    for (unsigned rest = operands; rest; rest &= rest - 1) {
        const int o = sd_case_home(c, __builtin_ctz(rest));
        if (!memcmp(&c->operand[o].layout, &drawn.operand[o].layout, sizeof(sd_layout))) continue;
        c->operand[o].layout = drawn.operand[o].layout;
        if (sd_contract_progress(contract, c, call) <= clause)
            c->operand[o].layout = (sd_layout){0};
    }
}

static unsigned empty_operands(const sd_call *call) {
    unsigned empty = 0;
    for (int o = sd_operand_count(call->op) - 1; o >= 0; o--)
        if (call->tensor[o].numel == 0 && !call->tensor[o].absent) empty |= SD_BIT(o);
    return empty;
}

int sd_fit(const sd_contract *contract, sd_case *c, sd_call *call, sd_rng *rng, sd_keeps *keeps,
           const void *context) {
    const sd_expr_uses op_uses = {.params = SD_BIT(sd_param_count(c->op)) - 1, .extents = true};
    sd_sizes_draw(&contract->sizes, &c->problem, rng);
    int progress = sd_contract_progress(contract, c, call);
    unsigned empty = progress == SD_NOT_A_CALL ? 0 : empty_operands(call);
    for (int attempt = 0; progress < contract->clause_count && attempt < TRIES; attempt++) {
        const sd_expr_uses *uses =
            progress == SD_NOT_A_CALL ? &op_uses : sd_expr_uses_of(contract->clause[progress]);
        sd_case changed;
        sd_case_copy(&changed, c);
        if (attempt == 0 && sd_operand_count(c->op) > SD_FEW &&
            __builtin_popcount(uses->laid_out) > 1)
            keep_layouts_that_pass(contract, &changed, progress, call);
        else
            for (int depth = 0; depth <= attempt / TRIES_PER_DEPTH; depth++)
                change_something(&changed, uses, attempt, rng);
        const int reached = sd_contract_progress(contract, &changed, call);
        if (reached <= progress || (keeps && !keeps(&changed, call, context))) continue;
        /* An extent of 0 meets most clauses, and tests nothing: it is the last resort. */
        if (empty_operands(call) & ~empty && attempt < TRIES - TRIES_PER_DEPTH) continue;
        empty = empty_operands(call);
        sd_case_copy(c, &changed);
        progress = reached;
        attempt = -1;
    }
    return progress;
}
