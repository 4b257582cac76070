/* The scale `model`: the sizes and layouts of public neural networks. */
#include "cases/generate/draft.h"
#include "cases/generate/size_kinds.h"
#include "ops/custom/own.h"

typedef enum storage { DENSE, FUSED, TRANSPOSED, PITCHED, MIXED } storage;

typedef struct plan {
    int64_t tokens, width, vocabulary, heads, head_size;
    storage storage;
    bool is_off; /* each size is a little off its round value */
} plan;

/* A width of 0 makes the last axis a vocabulary. */
static const plan plans[SD_QUICK_MODEL] = {
    {4096, 4096, 128256, 32, 128, DENSE},       {1, 4096, 151936, 28, 128, TRANSPOSED},
    {300, 0, 50257, 12, 64, PITCHED},           {512, 768, 32000, 12, 64, FUSED},
    {2048, 2048, 32000, 16, 128, DENSE, true},  {16, 16384, 131072, 128, 128, TRANSPOSED},
    {256, 8192, 32768, 64, 128, PITCHED, true}, {7, 0, 262144, 8, 256, DENSE},
    {1024, 5120, 65536, 40, 128, FUSED},        {640, 11008, 49152, 32, 96, TRANSPOSED, true},
    {384, 0, 32000, 32, 80, DENSE, true},       {8192, 1024, 30522, 16, 64, FUSED, true}};

static plan drawn_plan(sd_rng *rng) {
    static const int64_t tokens[] = {1, 2, 8, 32, 128, 256, 384, 512, 1024, 2048, 4096, 8192},
                         widths[] = {0,    0,    768,  1024, 1536,  2048,  2560,  3072,  3584, 4096,
                                     5120, 6144, 7168, 8192, 11008, 12288, 13824, 14336, 16384},
                         vocabularies[] = {30522,  32000,  32768,  50257,  65536,  100352,
                                           128256, 129280, 151936, 201088, 256000, 262144},
                         heads[] = {4, 8, 12, 16, 20, 28, 32, 40, 64, 96, 128},
                         head_sizes[] = {64, 64, 80, 96, 128, 128, 192, 256};
    plan p = {SD_PICK(rng, tokens)};
    p.width = SD_PICK(rng, widths);
    p.vocabulary = SD_PICK(rng, vocabularies);
    p.heads = SD_PICK(rng, heads);
    p.head_size = SD_PICK(rng, head_sizes);
    p.storage = (storage)sd_below(rng, MIXED + 1);
    p.is_off = sd_below(rng, 2);
    return p;
}

/* The most that a case may cost. */
typedef struct budget {
    double elements;                        /* of an operand on the device */
    double period_work, period_elements;    /* that periods aim at */
    double reference_work, staged_elements; /* past which the sizes are cut */
} budget;

typedef struct sizing {
    sd_draft *draft;
    plan plan;
    budget budget;
    int count, slots[SD_SLOT_COUNT];
    sd_size_kind kind[SD_SLOT_COUNT];
} sizing;

static budget budget_of(const sd_draft *draft) {
    const sd_op *op = draft->c->op;
    const bool is_flagship = draft->number % SD_QUICK_MODEL == 0;
    const double elements = is_flagship ? 0x1p29 : 0x1.2p25;
    /* The work of an op from an example counts several passes of a framework for each element. */
    if (op->traits & SD_BY_EXAMPLE) return (budget){elements, 0x1p20, 0x1p20, 0x1p23, 0x1.2p24};
    return (budget){elements, 0x1p24, 0x1p20, is_flagship && !sd_op_is_own(op) ? 0x1p28 : 0x1p26,
                    0x1.2p24};
}

static int64_t model_extent(const sd_case *c, int slot) {
    return c->period[slot] ? c->period[slot] : c->problem.extent[slot];
}

static sd_case one_period_of(const sd_case *c) {
    sd_case one = *c;
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
        one.problem.extent[slot] = model_extent(c, slot);
    return one;
}

/* An own op that does not state its work may loop over all of its sizes at once. */
static double reference_work(const sizing *s) {
    const sd_case *c = s->draft->c;
    const sd_case one = one_period_of(c);
    sd_call call;
    if (c->op->traits & SD_BY_EXAMPLE &&
        c->op->work) /* which counts a weight as the little that it costs */
        return sd_case_shapes(&one, &call) ? c->op->work(&call) : INFINITY;
    double product = 1;
    for (int i = 0; i < s->count; i++) product *= (double)SD_MAX(model_extent(c, s->slots[i]), 1);
    const bool is_unknown = sd_op_is_own(c->op) && !c->op->work && !sd_op_lacks_reference(c->op);
    return SD_MAX(sd_case_reference_work(c), is_unknown ? product : 0);
}

static double staged_elements(const sd_case *c) {
    const sd_case one = one_period_of(c);
    sd_call call;
    return sd_case_shapes(&one, &call) ? (double)sd_call_largest(&call) : INFINITY;
}

static bool admits_periods(const sd_draft *draft) {
    sd_case c = *draft->c, one = one_period_of(&c);
    sd_call call;
    /* With no reference, the target itself is given the one period. */
    if (sd_op_lacks_reference(c.op) && !sd_contract_admits(draft->generator->contract, &one))
        return false;
    /* Until the periods are short enough, the case may be too much work to be valid. */
    return sd_case_call(&c, &call) || sd_case_reference_work(&c) > SD_MOST_MODEL_WORK;
}

/* Above 1 while a shorter period is wanted. */
static double period_excess(const sizing *s) {
    return fmax(reference_work(s) / s->budget.period_work, 1) *
           fmax(staged_elements(s->draft->c) / s->budget.period_elements, 1);
}

/* Odd primes, so that an offset that is wrong by a tile or a head changes the phase. */
static void choose_periods(const sizing *s) {
    static const uint8_t periods[] = {251, 61, 13, 7, 3};
    sd_case *c = s->draft->c;
    bool is_settled[SD_SLOT_COUNT] = {0};
    c->is_model_sized = true;
    memset(c->period, 0, sizeof c->period);
    for (double over; (over = period_excess(s)) > 1;) {
        int longest = SD_NO_SLOT;
        for (const int *slot = s->slots; slot < s->slots + s->count; slot++)
            if (!is_settled[*slot] && sd_can_repeat_along(c->op, &c->problem, *slot) &&
                (longest == SD_NO_SLOT || model_extent(c, *slot) > model_extent(c, longest)))
                longest = *slot;
        if (longest == SD_NO_SLOT) return;
        const uint8_t before = c->period[longest];
        int next = 0;
        while (next < SD_COUNT(periods) && periods[next] >= model_extent(c, longest)) next++;
        if (next < SD_COUNT(periods)) c->period[longest] = periods[next];
        is_settled[longest] = next == SD_COUNT(periods) ||
                              (before && period_excess(s) > 0.8 * over) ||
                              !admits_periods(s->draft);
        if (is_settled[longest]) c->period[longest] = before;
    }
}

/* Each measure's share of its budget, multiplied over those that pass it: 1 if none does. */
static double excess(const sizing *s) {
    sd_call call;
    if (!sd_case_shapes(s->draft->c, &call)) return INFINITY;
    choose_periods(s);
    return fmax((double)sd_call_largest(&call) / s->budget.elements, 1) *
           fmax(reference_work(s) / s->budget.reference_work, 1) *
           fmax(staged_elements(s->draft->c) / s->budget.staged_elements, 1);
}

static bool is_listed(const sizing *s, int slot) {
    return slot >= SD_SIZE0 &&
           s->draft->generator->contract->sizes.listed & SD_BIT(slot - SD_SIZE0);
}

/* Halves the extent that is furthest above its floor, of those whose halving helps. */
static bool halve_one(const sizing *s, const int64_t *floors, double *over) {
    int64_t *extent = s->draft->c->problem.extent;
    int best = SD_NO_SLOT;
    double most_room = 0, reached = *over;
    for (const int *slot = s->slots; slot < s->slots + s->count; slot++) {
        const int64_t before = extent[*slot], floor = SD_MAX(floors[s->kind[*slot]], 1);
        const double room = (double)before / (double)floor;
        if (before / 2 < floor || room <= most_room || is_listed(s, *slot)) continue;
        extent[*slot] = before / 2;
        const double halved = excess(s);
        extent[*slot] = before;
        if (halved >= *over && !isinf(*over)) continue;
        best = *slot;
        most_room = room;
        reached = halved;
    }
    if (best != SD_NO_SLOT) extent[best] /= 2;
    *over = reached;
    return best != SD_NO_SLOT;
}

/* Hundreds of rows and a long axis are kept together for as long as they can be. */
static void cut_to_budget(const sizing *s) {
    static const int64_t floors[][SD_SIZE_KIND_COUNT] = {
        {1, 1, 256, 8192, 65536, 128, 256, 8, 256, 56, 1 << 24},
        {[SD_TOKENS] = 256, 2048, 2048, 8, 64, 2, 64, 28, 1 << 20},
        {[SD_TOKENS] = 128, 768, 768, 2, 64, 1, 16, 14, 1 << 20},
        {[SD_TOKENS] = 1, 768, 768, 1, 64, 1, 8, 7, 1 << 16},
        {0}};
    double over = excess(s);
    for (int i = 0; i < SD_COUNT(floors); i++)
        while (over > 1 && halve_one(s, floors[i], &over)) continue;
}

/* How many elements of an axis each unit of the slot makes: 2 for the h of [rows, 2h]. */
static int64_t elements_per_unit(const sd_case *c, int slot) {
    sd_case doubled = *c;
    sd_call call, grown;
    int64_t most = 1;
    doubled.problem.extent[slot] *= 2;
    if (!sd_case_shapes(c, &call) || !sd_case_shapes(&doubled, &grown)) return 1;
    for (int o = 0; o < sd_operand_count(c->op); o++)
        for (int d = 0; d < call.tensor[o].rank; d++)
            most = SD_MAX(most, (grown.tensor[o].shape[d] - call.tensor[o].shape[d]) /
                                    SD_MAX(c->problem.extent[slot], 1));
    return most;
}

static int64_t usual_extent(const sizing *s, sd_size_kind kind, bool is_repeat) {
    static const int64_t batches[] = {1, 1, 2, 3, 4, 8}, groups[] = {1, 2, 4, 4, 7, 8},
                         channels[] = {3, 64, 128, 256, 320, 512, 1024},
                         pixels[] = {14, 28, 56, 64, 112, 224}, widths[] = {1024, 4096, 14336};
    const plan *p = &s->plan;
    sd_rng *rng = &s->draft->rng;
    const bool varies = is_repeat && s->draft->number > 0 && sd_below(rng, 2);
    switch (kind) {
    case SD_BATCH: return s->draft->number == 0 ? 1 : SD_PICK(rng, batches);
    case SD_TOKENS: return varies || (is_repeat && p->tokens < 32) ? 2048 : p->tokens;
    case SD_WIDTH:
        if (!p->width) return is_repeat ? 1024 : p->vocabulary;
        return varies ? SD_PICK(rng, widths) : p->width;
    case SD_VOCABULARY: return p->vocabulary;
    case SD_HEADS: return p->heads;
    case SD_HEAD_SIZE: return p->head_size;
    case SD_CHANNELS: return SD_PICK(rng, channels);
    case SD_PIXELS: return SD_PICK(rng, pixels);
    case SD_ELEMENTS: return p->tokens * SD_MAX(p->width, 4096);
    default: return SD_PICK(rng, groups);
    }
}

static void set_sizes(sizing *s) {
    sd_draft *draft = s->draft;
    sd_case *c = draft->c;
    const sd_case tiny = *c;
    const sd_reading reading = {draft->number > 0 && sd_below(&draft->rng, 3) == 0,
                                sd_below(&draft->rng, 2)};
    int slots[SD_SLOT_COUNT], of_kind[SD_SIZE_KIND_COUNT] = {0};
    bool has_groups = false;
    for (int i = 0, count = sd_problem_slots(c->op, &c->problem, slots); i < count; i++) {
        if (sd_slot_limit(c->op, slots[i])) continue;
        s->slots[s->count++] = slots[i];
        s->kind[slots[i]] = sd_size_kind_of(&tiny, slots[i], reading);
        has_groups |= s->kind[slots[i]] == SD_GROUP;
    }
    for (int i = s->count - 1; i >= 0; i--) {
        const int slot = s->slots[i];
        const sd_size_kind kind = s->kind[slot];
        const int64_t usual = usual_extent(s, kind, of_kind[kind]++ > 0);
        const int64_t per_unit = kind == SD_HEADS ? 1 + 3 * has_groups
                                 : kind == SD_WIDTH || (kind == SD_HEAD_SIZE && c->op->size_kind[0])
                                     ? elements_per_unit(&tiny, slot)
                                     : 1;
        c->problem.extent[slot] = SD_MAX(usual / per_unit, 1);
    }
    /* Later attempts give up more and more of the plan, for what the contract is known to admit. */
    for (int i = 0; i < s->count; i++)
        if (sd_below(&draft->rng, 16) < draft->attempt - 2)
            c->problem.extent[s->slots[i]] = tiny.problem.extent[s->slots[i]];
    sd_sizes_draw(&draft->generator->contract->sizes, &c->problem, &draft->rng);
}

static bool is_sizeable(const sd_case *c, const sd_call *call, const void *context) {
    enum { LEAST_WIDTH = 768 };
    (void)c, (void)context;
    return sd_call_largest(call) >= LEAST_WIDTH;
}

/* By the least step that the contract admits. */
static void step_off(const sizing *s) {
    static const int64_t steps[] = {1, 2, 8, 16, 32, 64, 128};
    sd_draft *draft = s->draft;
    for (const int *slot = s->slots; slot < s->slots + s->count; slot++) {
        const int64_t round = draft->c->problem.extent[*slot],
                      sign = sd_below(&draft->rng, 3) ? 1 : -1;
        for (int i = 0; i < SD_COUNT(steps) && 4 * steps[i] <= round; i++) {
            sd_case off = *draft->c;
            off.problem.extent[*slot] += sign * steps[i];
            if (!sd_contract_admits(draft->generator->contract, &off)) continue;
            *draft->c = off;
            break;
        }
    }
    sd_case_call(draft->c, draft->call);
}

static int token_axis(const sizing *s, int operand) {
    for (const int *slot = s->slots; slot < s->slots + s->count; slot++) {
        const int axis = sd_slot_axis(s->draft->c, *slot, operand);
        if (s->kind[*slot] == SD_TOKENS && axis != SD_NO_AXIS) return axis;
    }
    return SD_NO_AXIS;
}

static void swap_axes(sd_layout *layout, int rank, int first) {
    for (int d = 0; d < rank; d++)
        layout->depth[d] = (uint8_t)(d + (d == first) - (d == first + 1));
}

/* One third of each token's row, as a query is of a fused projection. */
static void fuse(sd_layout *layout, const sd_tensor *tensor, int tokens, int third) {
    const bool heads_first = tensor->rank == 4 && tokens == 2;
    const int64_t row =
        sd_tensor_lines(tensor, tokens).inner * (heads_first ? tensor->shape[1] : 1);
    if (tokens == tensor->rank - 1 || row > 1 << 19) return;
    *layout =
        (sd_layout){third * row, .pad = (int32_t)(2 * row), .padded = (uint8_t)SD_BIT(tokens)};
    if (heads_first) swap_axes(layout, tensor->rank, 1);
}

static void lay_out(const sizing *s, int operand, bool has_weights) {
    sd_draft *draft = s->draft;
    const sd_tensor *tensor = &draft->call->tensor[operand];
    sd_layout *layout = &draft->c->operand[operand].layout;
    const int rank = tensor->rank, tokens = token_axis(s, operand);
    const bool is_picked = operand == 0 || sd_below(&draft->rng, 2);
    if (rank < 2 || !sd_operand_allows(draft->c->op, operand, SD_PADDED)) return;
    if (s->plan.storage == FUSED && is_picked)
        fuse(layout, tensor, tokens == SD_NO_AXIS ? rank - 2 : tokens, (operand + 1) % 3);
    if (s->plan.storage == PITCHED && is_picked) layout->pitch = 128;
    if (s->plan.storage != TRANSPOSED || !(has_weights ? tokens == SD_NO_AXIS : is_picked)) return;
    if (rank == 4 && tokens == SD_NO_AXIS)
        layout->depth[1] = 1; /* channels last */
    else
        swap_axes(layout, rank, rank == 4 ? 1 : rank - 2);
}

static void lay_all_out(const sizing *s) {
    sd_draft *draft = s->draft;
    bool has_weights = false;
    if (s->plan.storage == MIXED) sd_draft_mixed_layouts(draft);
    for (int o = 0; o < sd_first_output(draft->c->op); o++)
        has_weights |= draft->call->tensor[o].rank > 1 && token_axis(s, o) == SD_NO_AXIS;
    for (int o = 0; o < sd_operand_count(draft->c->op); o++) lay_out(s, o, has_weights);
    if (!sd_case_is_periodic(draft->c)) return;
    sd_case_separate_outputs(draft->c);
    SD_EACH_OPERAND(operand, draft->c)
        operand->layout.flipped = operand->layout.repeated = operand->layout.window = 0;
}

/* Three cases in four have the dtypes that models run in. */
static void choose_dtype(sd_draft *draft) {
    static const sd_dtype usual[] = {SD_F16, SD_BF16, SD_F32};
    const int64_t n = draft->number;
    const sd_dtype_set declared = draft->generator->dtypes;
    sd_dtype_set others = declared & ~(SD_BIT(SD_F16) | SD_BIT(SD_BF16) | SD_BIT(SD_F32));
    if (others && n % 4 == 3) {
        for (int64_t skipped = n / 4 % __builtin_popcount(others); skipped > 0; skipped--)
            others &= others - 1;
        sd_draft_this_dtype(draft, (sd_dtype)__builtin_ctz(others));
        return;
    }
    for (int i = 0; i < SD_COUNT(usual); i++) {
        const sd_dtype dtype = usual[(n + i) % SD_COUNT(usual)];
        if (!(declared & SD_BIT(dtype))) continue;
        sd_draft_this_dtype(draft, dtype);
        return;
    }
    sd_draft_dtype(draft, n);
}

static bool start_tiny(sd_draft *draft) {
    sd_case *c = draft->c;
    const int64_t n = draft->number;
    sd_draft_tiny_shape(draft, n % 3 == 2 ? 3 : 2, 2, 3);
    for (int p = 0; p < sd_param_count(c->op) && draft->attempt == 0; p++) {
        if (n == 0) sd_choose_param(c->op, &c->problem, p, 0);
        if (c->op->param[p].kind == SD_PARAM_AXIS && n % 4 != 3)
            c->problem.param[p] = c->problem.rank - 1;
    }
    for (int s = 0; s < SD_MAX_SIZES; s++)
        if (c->op->size_limit[s]) c->problem.extent[SD_SIZE0 + s] = 0;
    sd_case_set_unique(c, c->op->settle != NULL);
    c->is_model_sized = true;
    sd_case fitted = *c;
    const sd_contract *contract = draft->generator->contract;
    if (sd_fit(contract, &fitted, draft->call, &draft->rng, NULL, NULL) == contract->clause_count)
        *c = fitted;
    return sd_case_shapes(c, draft->call);
}

static void choose_data(sd_draft *draft) {
    sd_case *c = draft->c;
    if (!(c->op->traits & SD_BY_EXAMPLE))
        sd_draft_long_data(draft, c->problem.extent[sd_longest_slot(&c->problem)]);
    else if (draft->number >= SD_QUICK_MODEL && sd_below(&draft->rng, 2))
        sd_draft_data_by_example(draft);
    if (c->op->settle && sd_case_is_periodic(c)) sd_case_set_unique(c, true);
    if (c->op->settle && sd_case_is_periodic(c)) sd_case_clear_specials(c);
}

bool sd_draft_model(sd_draft *draft) {
    enum { LEEWAY = 2 /* over the budget, for meeting the contract */ };
    const bool is_planned = draft->number < SD_QUICK_MODEL;
    sizing s = {draft, is_planned ? plans[draft->number] : drawn_plan(&draft->rng),
                budget_of(draft)};
    if (draft->attempt > 1 && sd_below(&draft->rng, 2))
        s.plan.storage = (storage)sd_below(&draft->rng, MIXED + 1);
    choose_dtype(draft);
    if (!start_tiny(draft)) return false;
    set_sizes(&s);
    cut_to_budget(&s);
    choose_periods(&s);
    const int rank = draft->c->problem.rank;
    if (!sd_draft_fit(draft, is_sizeable, NULL) || draft->c->problem.rank != rank) return false;
    if (s.plan.is_off) step_off(&s);
    /* A description that admits only large shapes gets the first that can be found, at last. */
    const bool takes_any = draft->generator->contract->admits_only_large && draft->attempt > 7;
    if (excess(&s) > LEEWAY && !takes_any) return false;
    choose_data(draft);
    lay_all_out(&s);
    return sd_draft_fit(draft, is_sizeable, NULL) &&
           (takes_any || reference_work(&s) <= LEEWAY * s.budget.reference_work);
}
