#include "cases/simpler.h"

enum { MEASURES = 7 };

/* A feature weighs more than the ones that can stand in for it: a fault that shows with a flipped
 * axis, and also with a plain step, is shrunk to the step. */
static const int weights[SD_FEATURE_COUNT] = {
    [SD_OFFSET] = 1,     [SD_STEPPED] = 2,     [SD_PADDED] = 3,      [SD_PERMUTED] = 4,
    [SD_MISALIGNED] = 5, [SD_FREE_STRIDE] = 6, [SD_OVERLAPPING] = 7, [SD_FLIPPED] = 8,
    [SD_BROADCAST] = 8,  [SD_IN_PLACE] = 9};

/* Without ties there is one right answer, which a repro can hold a mended kernel to. */
static bool has_ties(const sd_case *c) {
    return c->op->settle != NULL;
}

/* Keen data has zeros, so it weighs more than a planted run that shows the same fault. */
static int flavour_weight(sd_flavour flavour) {
    if (flavour == SD_PLAIN) return 0;
    return (sd_flavours[flavour]->is_keen ? 6 : 1) + flavour_weight(sd_flavours[flavour]->milder);
}

static void measure(const sd_case *c, int64_t *m) {
    sd_call call;
    int slots[SD_SLOT_COUNT];
    int flavoured = 0;
    sd_case_shapes(c, &call);
    m[0] = c->form != SD_WHOLE;
    m[1] = sd_case_is_in_place(c) ? weights[SD_IN_PLACE] : 0;
    m[2] = sd_case_content(c).unique != has_ties(c);
    m[4] = c->problem.rank == 0 ? 2
                                : c->problem.rank; /* a scalar is a special case, not a plain one */
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        const sd_layout *layout = &c->operand[o].layout;
        const unsigned features = sd_layout_features(layout, &call.tensor[o]);
        for (int f = 0; f < SD_FEATURE_COUNT; f++) m[1] += features & SD_BIT(f) ? weights[f] : 0;
        m[0] += sd_layout_is_far(layout);
        const sd_content *content = &c->operand[o].content;
        flavoured = SD_MAX(flavoured, flavour_weight(content->flavour));
        m[6] += flavour_weight(content->flavour);
        m[2] += (layout->repeated != 0) + (layout->window != 0) + content->nan_around +
                INT64_C(4) * (content->special != SD_NO_SPECIAL) + sd_is_run(content->special) +
                INT64_C(8) * (call.tensor[o].numel == 0 && c->operand[o].present);
        m[3] += call.tensor[o].numel;
        m[6] += layout->gap + layout->pad + layout->pitch + layout->free_stride +
                SD_MIN(layout->lead, 1 << 20) + __builtin_popcount(layout->padded) +
                __builtin_popcount(layout->flipped) + __builtin_popcount(layout->repeated);
    }
    m[2] += flavoured;
    m[3] += c->problem.rank == 0 && c->op->max_rank > 0 && c->op->min_rank == 0;
    for (int s = sd_problem_slots(c->op, &c->problem, slots) - 1; s >= 0; s--)
        m[5] += c->problem.extent[slots[s]] + c->period[slots[s]];
    for (int p = 0; p < sd_param_count(c->op); p++) {
        const sd_param *param = &c->op->param[p];
        const double plainest = param->kind == SD_PARAM_VALUE && !sd_is_float(c->dtype)
                                    ? (double)(int64_t)param->choices[0]
                                    : param->choices[0];
        m[6] += sd_op_is_own(c->op) ? sd_param_choice(c->op, &c->problem, p) != 0
                                    : c->problem.param[p] != plainest;
    }
}

bool sd_is_simpler(const sd_case *a, const sd_case *b) {
    int64_t left[MEASURES] = {0}, right[MEASURES] = {0};
    measure(a, left);
    measure(b, right);
    for (int i = 0; i < MEASURES; i++)
        if (left[i] != right[i]) return left[i] < right[i];
    return false;
}

void sd_set_extent(sd_case *c, int slot, int64_t extent) {
    sd_call before, after;
    const bool had_shapes = sd_case_shapes(c, &before);
    c->problem.extent[slot] = extent;
    if (!had_shapes || !sd_case_is_wide(c) || !sd_case_shapes(c, &after)) return;
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        sd_layout *layout = &c->operand[o].layout;
        const int64_t steps = after.tensor[o].shape[layout->far_axis] - 1;
        if (layout->far_stride && steps > 0)
            layout->far_stride =
                sd_cdiv(layout->far_stride * (before.tensor[o].shape[layout->far_axis] - 1), steps);
    }
}

typedef struct search {
    const sd_case *from;
    sd_call call;
    sd_visit *visit;
    void *context;
    bool taken;
    sd_case next; /* the candidate being made */
} search;

/* Offers `next`, and makes it a fresh copy again. */
static void offer(search *s) {
    s->taken = s->taken || (!sd_case_equal(&s->next, s->from) && s->visit(&s->next, s->context));
    sd_case_copy(&s->next, s->from);
}

static void drop_axis(sd_case *c, int axis) {
    int own_axis[SD_MAX_OPERANDS] = {0};
    sd_call before, after;
    sd_case_shapes(c, &before);
    for (int o = 0; o < sd_operand_count(c->op); o++) own_axis[o] = sd_slot_axis(c, axis, o);
    sd_problem *problem = &c->problem;
    memmove(&problem->extent[axis], &problem->extent[axis + 1],
            (size_t)(--problem->rank - axis) * sizeof(int64_t));
    memmove(&c->period[axis], &c->period[axis + 1], (size_t)(problem->rank - axis));
    for (int p = 0; p < sd_param_count(c->op); p++)
        if (c->op->param[p].kind == SD_PARAM_AXIS)
            problem->param[p] -= problem->param[p] > axis || problem->param[p] == problem->rank;
    c->giant_slot -= c->giant_slot > axis && c->giant_slot < SD_SIZE0;
    for (int o = 0; o < sd_operand_count(c->op) && sd_case_shapes(c, &after); o++)
        if (after.tensor[o].rank < before.tensor[o].rank)
            sd_layout_drop_axis(&c->operand[o].layout, own_axis[o] < 0 ? axis : own_axis[o]);
}

/* A run may matter only for the value in it, or for being equal values. */
static void offer_in_place_of_runs(search *s) {
    SD_EACH_OPERAND(operand, &s->next) {
        if (!sd_is_run(operand->content.special)) continue;
        operand->content.special = SD_NO_SPECIAL;
        sd_case_set_flavour(&s->next, SD_EXACT);
        offer(s);
        operand->content.special =
            operand->content.special == SD_MASKED ? SD_MINUS_INFINITY : SD_ZERO;

        offer(s);
    }
}

static void offer_milder_flavours(search *s) {
    bool is_mixed = false;
    SD_EACH_OPERAND(operand, &s->next) {
        is_mixed |= operand->content.flavour != s->from->operand[0].content.flavour;
        operand->content.flavour = (uint8_t)sd_flavours[operand->content.flavour]->milder;
    }
    offer(s);
    for (int o = 0; o < sd_operand_count(s->from->op) && is_mixed; o++) {
        sd_content *content = &s->next.operand[o].content;
        content->flavour = SD_PLAIN;
        offer(s);
        if (content->flavour != SD_SPARSE || content->special) continue;
        /* Sparse rows may matter only for their zeros, or for their small mean square. */
        *content = (sd_content){SD_PLAIN, SD_ZERO};
        offer(s);
        *content = (sd_content){SD_PLAIN, SD_ZERO_ROWS};
        offer(s);
        content->flavour = SD_FAINT;
        offer(s);
    }
}

static void offer_plainer_data(search *s) {
    SD_EACH_OPERAND(operand, &s->next) {
        operand->content.special = SD_NO_SPECIAL;
        offer(s);
        operand->content.nan_around = false;
        offer(s);
    }
    sd_case_set_flavour(&s->next, SD_PLAIN);
    offer(s);
    offer_milder_flavours(s);
    sd_case_set_unique(&s->next, has_ties(s->from));
    offer(s);
    sd_case_separate_outputs(&s->next);
    offer(s);
}

/* They make every later step quicker, and a repro shorter. */
static void offer_short_periods(search *s) {
    enum { SHORT_PERIOD = 7 };
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
        s->next.period[slot] = SD_MIN(s->next.period[slot], SHORT_PERIOD);
    offer(s);
}

/* Each step that keeps a crash costs a worker, so many operands are not made dense one by one. */
static void offer_dense_groups(search *s) {
    const int count = sd_operand_count(s->from->op);
    for (int kept = 0; kept < count; kept++) {
        sd_case_make_dense(&s->next);
        s->next.operand[kept].layout = s->from->operand[kept].layout;
        offer(s);
    }
    for (int size = (count + 1) / 2; size > 1; size /= 2) {
        for (int first = 0; first < count; first += size) {
            for (int o = first; o < SD_MIN(first + size, count); o++)
                s->next.operand[o].layout = (sd_layout){0};
            offer(s);
        }
    }
}

static void offer_fewer_operands(search *s) {
    const sd_op *op = s->from->op;
    for (int o = 0; o < sd_operand_count(op); o++)
        s->next.operand[o].present &= !op->operand[o].optional;
    offer(s);
    for (int o = 0; o < sd_operand_count(op); o++) {
        s->next.operand[o].present &= !op->operand[o].optional;
        offer(s);
    }
}

static void offer_fewer_features(search *s, int operand) {
    const sd_tensor *tensor = &s->call.tensor[operand];
    sd_layout *layout = &s->next.operand[operand].layout;
    const sd_layout before = *layout;
    const unsigned features = sd_layout_features(layout, tensor);
    *layout = (sd_layout){0};
    offer(s);
    if (before.far_stride) {
        *layout = (sd_layout){.far_stride = before.far_stride, .far_axis = before.far_axis};
        offer(s);
    }
    for (sd_feature f = 0; f < SD_IN_PLACE; f++) {
        if (!(features & SD_BIT(f))) continue;
        sd_layout_remove(layout, f, tensor);
        offer(s);
    }
    if (before.repeats_spelt_out) layout->repeated = 0;
    if (before.windows_spelt_out) layout->window = 0;
    offer(s);
}

static void offer_stand_ins(search *s, int operand) {
    const int rank = s->call.tensor[operand].rank;
    const sd_layout stand_ins[] = {
        {.lead = SD_BUFFER_ALIGN / sd_itemsize(s->call.tensor[operand].dtype)},
        {.gap = 1},
        {.pad = 1, .padded = UINT8_MAX},
        {.depth = {7, 6, 5, 4, 3, 2, 1, 0}},
    };
    for (int i = 0; i < SD_COUNT(stand_ins) && !sd_layout_is_far(&s->from->operand[operand].layout);
         i++) {
        s->next.operand[operand].layout = stand_ins[i];
        offer(s);
        /* Gaps between rows, and another order, need a second long axis to exist. */
        for (int d = 0; d < s->from->problem.rank && i >= 2 && rank > 1; d++) {
            if (s->from->problem.extent[d] != 1) continue;
            s->next.operand[operand].layout = stand_ins[i];
            s->next.problem.extent[d] = 2;
            offer(s);
        }
    }
}

static void offer_milder_features(search *s, int operand) {
    sd_layout *layout = &s->next.operand[operand].layout;
    const sd_layout before = *layout;
    const int64_t aligned = SD_BUFFER_ALIGN / sd_itemsize(s->call.tensor[operand].dtype);
    layout->gap = SD_MIN(before.gap, 1);
    offer(s);
    layout->pad = SD_MIN(before.pad, 1);
    offer(s);
    if (!sd_layout_is_far(&before))
        layout->lead = SD_MIN(before.lead, before.lead % aligned ? 1 : aligned);
    offer(s);
    for (int d = 0; d < s->call.tensor[operand].rank; d++) {
        layout->padded &= (uint8_t)~SD_BIT(d);
        offer(s);
        layout->flipped &= (uint8_t)~SD_BIT(d);
        offer(s);
        layout->repeated &= (uint8_t)~SD_BIT(d);
        offer(s);
    }
}

static void offer_smaller_shapes(search *s) {
    const sd_problem *problem = &s->from->problem;
    int slots[SD_SLOT_COUNT];
    const int count = sd_problem_slots(s->from->op, problem, slots);
    for (int most = 1; most <= 3; most++) {
        for (int i = 0; i < count; i++)
            if (problem->extent[slots[i]] > most &&
                (s->from->form == SD_WHOLE || slots[i] != s->from->giant_slot))
                sd_set_extent(&s->next, slots[i], most);
        offer(s);
    }
    for (int d = 0; d < problem->rank && !s->taken; d++) {
        drop_axis(&s->next, d);
        offer(s);
    }
    for (int i = 0; i < count; i++) {
        const bool may_vanish = sd_slot_limit(s->from->op, slots[i]);
        for (int extent = !may_vanish; extent <= 3 && !s->taken; extent++) {
            sd_set_extent(&s->next, slots[i], extent);
            offer(s);
        }
    }
    for (int d = 0; d + 1 < problem->rank && !s->taken; d++) {
        s->next.problem.extent[d + 1] *= problem->extent[d];
        s->next.problem.extent[d] = 1;
        drop_axis(&s->next, d);
        offer(s);
    }
    /* Two long axes may be needed only because one of them carries the layout. */
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < count && problem->extent[slots[i]] > 2 && !s->taken; j++) {
            if (problem->extent[slots[j]] != 1) continue;
            sd_set_extent(&s->next, slots[j], 2);
            sd_set_extent(&s->next, slots[i], 2);
            offer(s);
        }
    }
    if (problem->rank == 0) s->next.problem.rank = (int)(s->next.problem.extent[0] = 1);
    offer(s);
}

bool sd_each_simpler(const sd_case *c, sd_visit *visit, void *context) {
    const sd_case from = *c; /* the visitor may change `c` */
    const int operands = sd_operand_count(c->op);
    search s = {&from, .visit = visit, context, .next = from};
    sd_case_shapes(&from, &s.call);
    sd_case_make_dense(&s.next);
    offer(&s);
    offer_short_periods(&s);
    if (operands > SD_FEW) offer_dense_groups(&s);
    offer_fewer_operands(&s);
    offer_plainer_data(&s);
    offer_in_place_of_runs(&s);
    for (int o = 0; o < operands; o++) offer_fewer_features(&s, o);
    offer_smaller_shapes(&s);
    for (int o = 0; o < operands; o++) offer_stand_ins(&s, o);
    for (int o = 0; o < operands; o++) offer_milder_features(&s, o);
    const int params = sd_param_count(c->op);
    for (int p = 0; p < params && params > SD_FEW; p++)
        sd_choose_param(from.op, &s.next.problem, p, 0);
    offer(&s);
    for (int p = 0; p < params; p++) {
        sd_choose_param(from.op, &s.next.problem, p, 0);
        offer(&s);
    }
    return s.taken;
}
