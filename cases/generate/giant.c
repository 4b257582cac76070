/* The wide and huge scales. */
#include "cases/case_id.h"
#include "cases/generate/draft.h"

#define TWO_TO(power) (INT64_C(1) << (power))

/* Where an offset first leaves a signed or unsigned 32-bit range: in elements, then in bytes. */
static int64_t boundary(int64_t n, sd_dtype dtype) {
    return TWO_TO(31 + n % 2) / (n / 2 % 2 ? sd_itemsize(dtype) : 1);
}

/* One of the slots with this growth, counting round from the first. */
static int nth_growing_slot(const sd_case *c, unsigned growth, int64_t n) {
    int slots[SD_SLOT_COUNT], count = sd_problem_slots(c->op, &c->problem, slots), kept = 0;
    for (int s = 0; s < count; s++) {
        const bool limited = sd_slot_limit(c->op, slots[s]);
        if (!limited && c->op->growth(&c->problem, slots[s]) & growth) slots[kept++] = slots[s];
    }
    return kept ? slots[(n % kept + kept) % kept] : SD_NO_SLOT;
}

static bool reaches_far(const sd_case *c, const sd_call *call, const void *context) {
    (void)context;
    bool far = false;
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        const sd_tensor *tensor = &call->tensor[o];
        if (tensor->absent) continue;
        if (tensor->numel == 0) return false;
        far |= sd_tensor_end(tensor) * sd_itemsize(tensor->dtype) > TWO_TO(31) ||
               tensor->range > TWO_TO(31);
    }
    return far;
}

/* One giant stride if the axis has two rows; else strides that each fit 32 bits. */
static bool spread_rows(sd_draft *draft, int operand, int64_t limit) {
    static const int64_t extras[] = {0, 64, 4096, 1, 1027, -1};
    const sd_tensor *tensor = &draft->call->tensor[operand];
    sd_layout *layout = &draft->c->operand[operand].layout;
    const int first = draft->attempt % 2 ? 0 : sd_below(&draft->rng, SD_MAX(tensor->rank, 1));
    for (int i = 0; i < tensor->rank; i++) {
        const int axis = (first + i) % tensor->rank;
        if (tensor->shape[axis] < 2 || tensor->shape[axis] > 16) continue;
        const int64_t steps =
            sd_below(&draft->rng, 4) || tensor->shape[axis] > 3 ? tensor->shape[axis] - 1 : 1;
        layout->far_axis = (uint8_t)axis;
        layout->far_stride = sd_cdiv(limit, steps) + SD_PICK(&draft->rng, extras);
        if (sd_below(&draft->rng, 8) == 0 && draft->generator->features & SD_BIT(SD_FLIPPED))
            layout->flipped |= SD_BIT(axis);
        return true;
    }
    return false;
}

/* A kernel may widen the offset within a tile, and not that of the tile: only a row past the first
 * tiles shows it. */
static bool spread_tiles(sd_draft *draft, int operand, int64_t limit) {
    sd_case *c = draft->c;
    int slots[SD_SLOT_COUNT];
    const int64_t first_far = draft->number < sd_quick_wide_count(c->op) ? 128 : 256;
    for (int s = 0, count = sd_problem_slots(c->op, &c->problem, slots); s < count; s++) {
        if (sd_slot_limit(c->op, slots[s]) || sd_slot_axis(c, slots[s], operand) != 0) continue;
        c->problem.extent[slots[s]] = first_far + 1 + sd_below(&draft->rng, 4);
        c->operand[operand].layout.far_stride =
            limit / first_far + 64 * (int64_t)sd_below(&draft->rng, 3);
        return true;
    }
    return false;
}

/* Sets the slot so that the chosen one of the operands that grow with it just passes `limit`
 * elements: the largest, or else the smallest that leaves the largest within four times that. */
static bool grow_past(sd_draft *draft, int slot, int64_t limit, bool smallest) {
    sd_case *c = draft->c, doubled = *c;
    sd_call after;
    const int64_t base = SD_MAX(c->problem.extent[slot], 1);
    doubled.problem.extent[slot] += base;
    if (!sd_case_shapes(&doubled, &after)) return false;
    int64_t per_slice[SD_MAX_OPERANDS] = {0}, most = 0;
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        per_slice[o] = (after.tensor[o].numel - draft->call->tensor[o].numel) / base;
        most = SD_MAX(most, per_slice[o]);
    }
    if (most == 0) return false;
    int64_t chosen = most;
    for (int o = 0; o < sd_operand_count(c->op) && smallest; o++)
        if (per_slice[o] > 0 && 4 * per_slice[o] >= most) chosen = SD_MIN(chosen, per_slice[o]);
    /* Far enough past for a whole tile of work to lie beyond. */
    c->problem.extent[slot] = limit / chosen + 5 + (4099 + sd_below(&draft->rng, 64)) / chosen;
    c->giant_slot = (uint8_t)slot;
    return true;
}

static bool index_into_giant(sd_draft *draft, int64_t limit) {
    sd_case *c = draft->c;
    int slot = nth_growing_slot(c, SD_CAN_INDEX, sd_below(&draft->rng, 8));
    if (slot != SD_NO_SLOT) {
        c->form = SD_INDEXED;
        return grow_past(draft, slot, limit, sd_below(&draft->rng, 2));
    }
    slot = nth_growing_slot(c, SD_CAN_GROW, sd_below(&draft->rng, 8));
    if (slot != SD_NO_SLOT)
        c->problem.extent[slot] = (sd_below(&draft->rng, 2) ? limit : limit / 2) + 1027;
    return slot != SD_NO_SLOT;
}

/* Each operand needs 20 for every kind at every boundary. */
int64_t sd_quick_wide_count(const sd_op *op) {
    return 32 * SD_MAX(sd_operand_count(op), SD_FEW);
}

bool sd_draft_wide(sd_draft *draft) {
    enum { ONE_STRIDE, MANY_ROWS, INDEXED, ALL_OPERANDS, FAR_START, KINDS };
    /* Each of its rows needs pages of its own, which makes it a hundred times as dear. */
    enum { LATE_ROW_PERIOD = 256 * KINDS };
    static const int ranks[] = {2, 1, 2, 3};
    sd_case *c = draft->c;
    sd_rng *rng = &draft->rng;
    const int operands = sd_operand_count(c->op);
    if (operands == 0) return false;
    const int operand = (int)(draft->number % operands);
    if (!sd_operand_allows(c->op, operand, SD_PADDED)) return false;
    const int64_t n = draft->number / operands;
    const int kind = (int)((n + draft->attempt / 2) % KINDS);
    /* Each dtype costs another compile and only changes the item size, so `quick` takes two. */
    if (draft->number >= sd_quick_wide_count(c->op))
        sd_draft_dtype(draft, sd_below(rng, 1 << 20));
    else if (sd_below(rng, 3))
        sd_draft_dtype(draft, 0);
    else
        sd_draft_dtype_by_size(draft, 0);
    c->unoptimised = true;
    sd_case_set_unique(c, c->op->traits & SD_COLLIDES && sd_below(rng, 2));
    sd_draft_tiny_shape(draft, SD_PICK(rng, ranks), kind == MANY_ROWS ? 3 : 2,
                        kind == MANY_ROWS ? 5 : 3);
    c->operand[operand].present = true;
    if (!sd_draft_fit(draft, NULL, NULL)) return false;

    const int64_t limit = boundary(n / KINDS, c->operand[operand].dtype);
    bool made = true;
    if (kind == INDEXED) {
        made = index_into_giant(draft, limit);
    } else if (n % LATE_ROW_PERIOD == MANY_ROWS && draft->attempt == 0) {
        made = spread_tiles(draft, operand, limit);
    } else if (kind == FAR_START) {
        c->operand[operand].layout.lead = limit + INT64_C(256) * sd_below(rng, 3);
    } else {
        made = spread_rows(draft, operand, limit);
        for (int o = 0; o < operands && kind == ALL_OPERANDS; o++)
            if (o != operand && sd_operand_allows(c->op, o, SD_PADDED))
                spread_rows(draft, o, limit);
    }
    return made && sd_draft_fit(draft, reaches_far, NULL);
}

static bool passes_limit(const sd_case *c, const sd_call *call, const void *limit) {
    const int64_t largest = sd_call_largest(call), wanted = *(const int64_t *)limit;
    return sd_case_is_huge(c) && largest > wanted && largest < 5 * wanted;
}

static bool take_named_shape(sd_draft *draft) {
    for (const sd_named_case *named = sd_named_cases; named->name; named++) {
        if (strcmp(named->op, draft->c->op->name) != 0) continue;
        sd_case c = *draft->c;
        sd_named_case_apply(named, &c);
        if (!sd_contract_admits(draft->generator->contract, &c)) continue;
        *draft->c = c;
        return sd_case_call(draft->c, draft->call);
    }
    return false;
}

typedef enum rows { SHORT_ROWS, TINY_ROWS, LONG_ROWS, ONE_AXIS } rows;

/* Widens the last slot that is not the giant one, as far as the contract lets it. */
static void set_row_length(sd_draft *draft, int giant_slot, int64_t length) {
    int slots[SD_SLOT_COUNT];
    sd_case *c = draft->c;
    const sd_case before = *c;
    const int count = sd_problem_slots(c->op, &c->problem, slots);
    for (int s = count - 1; s >= 0; s--) {
        const int axis = sd_slot_axis(c, slots[s], 0);
        if (slots[s] == giant_slot || axis == SD_NO_AXIS || axis != draft->call->tensor[0].rank - 1)
            continue;
        if (sd_slot_limit(c->op, slots[s])) continue;
        c->problem.extent[slots[s]] = length;
        if (sd_draft_fit(draft, NULL, NULL) && c->problem.rank == before.problem.rank) return;
        *c = before;
        sd_case_call(c, draft->call);
    }
}

bool sd_draft_huge(sd_draft *draft) {
    static const struct {
        int power;
        rows rows;
    } plans[SD_QUICK_HUGE] = {{31, SHORT_ROWS}, {32, SHORT_ROWS}, {31, ONE_AXIS},
                              {32, ONE_AXIS},   {31, TINY_ROWS},  {32, LONG_ROWS},
                              {30, SHORT_ROWS}, {32, TINY_ROWS}};
    static const int64_t short_lengths[] = {96, 128, 520, 1024};
    sd_case *c = draft->c;
    sd_rng *rng = &draft->rng;
    const int64_t n = draft->number, limit = TWO_TO(plans[n % SD_QUICK_HUGE].power);
    const rows style = draft->attempt < 8 ? plans[n % SD_QUICK_HUGE].rows : LONG_ROWS;
    sd_draft_dtype_by_size(draft,
                           n / SD_QUICK_HUGE + (draft->attempt > 11 ? draft->attempt - 11 : 0));
    c->unoptimised = n % SD_QUICK_HUGE == 2;
    sd_case_set_unique(c, c->op->settle != NULL);
    sd_case_set_flavour(c, c->op->traits & SD_SUMS ? SD_EXACT : SD_PLAIN);
    if (n % SD_QUICK_HUGE == 6 && take_named_shape(draft)) return true;

    /* Only with rows of one element do all operands pass 2^32 within a GPU's memory. */
    const int tiny = limit > TWO_TO(31) && draft->attempt < 4 ? 1 : 2;
    sd_draft_tiny_shape(draft, style == ONE_AXIS ? 1 + (int)(n + draft->attempt) % 2 : 2,
                        style == TINY_ROWS ? tiny : 2, style == TINY_ROWS ? tiny : 3);
    for (int s = 0; s < SD_MAX_SIZES; s++)
        if (c->op->size_limit[s]) c->problem.extent[SD_SIZE0 + s] = 0;
    if (!sd_draft_fit(draft, NULL, NULL)) return false;

    const bool can_tile = nth_growing_slot(c, SD_CAN_TILE, 0) != SD_NO_SLOT;
    int slot = !can_tile || (style == ONE_AXIS && draft->attempt < 4)
                   ? nth_growing_slot(c, SD_CAN_STRETCH, -1)
                   : SD_NO_SLOT;
    const sd_form form = slot == SD_NO_SLOT ? SD_TILED : SD_STRETCHED;
    if (slot == SD_NO_SLOT)
        slot = nth_growing_slot(c, SD_CAN_TILE,
                                style == ONE_AXIS ? -1 - draft->attempt / 2
                                                  : draft->attempt / 2 + (style == LONG_ROWS));
    if (slot == SD_NO_SLOT) return false;
    if (style == SHORT_ROWS)
        set_row_length(draft, slot, SD_PICK(rng, short_lengths) >> (draft->attempt / 4 * 3));
    if (style == LONG_ROWS) set_row_length(draft, slot, 65540 >> (draft->attempt % 4 * 4));
    c->form = (uint8_t)form;
    if (!grow_past(draft, slot, limit, style == TINY_ROWS)) return false;
    /* A dtype that holds positions, as arange's does, must be able to count this far. */
    for (int wider = 1; wider < SD_DTYPE_COUNT && !sd_case_call(c, draft->call); wider++)
        sd_draft_dtype_by_size(draft, n / SD_QUICK_HUGE + wider);
    return sd_draft_fit(draft, passes_limit, &limit);
}
