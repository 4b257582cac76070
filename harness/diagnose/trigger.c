/* The experiments of the cause table: each removes one feature of a case, and keeps the rest. */
#include "harness/diagnose/fault.h"

const char *const sd_cause_names[SD_CAUSE_COUNT] = {
    "index_overflow", "aliasing",  "alignment",  "broadcast",     "negative_stride",
    "offset",         "strides",   "empty",      "special_value", "uninitialized",
    "race",           "precision", "grid_limit", "size",          "rank",
    "logic",          "unknown"};

/* Keeps the low bits of each number, on which tails and alignment depend. */
static void bring_near(sd_case *c, int operand, const sd_call *call) {
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        sd_layout *layout = &c->layout[o];
        if (operand != SD_NO_OPERAND && operand != o) continue;
        if (layout->lead > 1 << 20) layout->lead = 256 + layout->lead % 256;
        if (layout->far_stride <= 1 << 20) continue;
        const int64_t others = sd_tensor_span(&call->tensor[o]) -
                               (call->tensor[o].shape[layout->far_axis] - 1) * layout->far_stride;
        layout->far_stride = sd_round_up(SD_MAX(others, 0) + 1, 256) + layout->far_stride % 256;
    }
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++) {
        int64_t *extent = &c->problem.extent[slot];
        const bool giant = c->form != SD_WHOLE ? slot == c->giant_slot : *extent > 1 << 24;
        if (!giant || (operand != SD_NO_OPERAND && c->form != SD_WHOLE &&
                       sd_slot_axis(c, slot, operand) == SD_NO_AXIS))
            continue;
        int64_t period = 1024;
        while (period > 32 &&
               (double)sd_call_largest(call) / (double)*extent * (double)period > 1 << 16 &&
               c->form != SD_WHOLE)
            period /= 2;
        *extent = SD_MIN(*extent, period + *extent % period);
        if (sd_case_is_huge(c) && c->form == SD_STRETCHED) c->flavour = SD_EXACT;
        c->form = SD_WHOLE;
    }
}

static void cure_layout(sd_cause cause, sd_layout *layout, const sd_tensor *tensor) {
    switch (cause) {
    case SD_CAUSE_ALIGNMENT: sd_layout_align(layout, tensor); break;
    case SD_CAUSE_BROADCAST: sd_layout_remove(layout, SD_BROADCAST, tensor); break;
    case SD_CAUSE_NEGATIVE_STRIDE: layout->flipped = 0; break;
    /* A flipped view cannot start at its buffer's start. */
    case SD_CAUSE_OFFSET: layout->lead = layout->flipped = 0; break;
    case SD_CAUSE_STRIDES: sd_layout_make_strides_dense(layout); break;
    default: break;
    }
}

/* Unique indices need room: the indexed extent grows until there is enough. */
static void make_unique(sd_case *c) {
    sd_call call;
    c->unique = true;
    for (int o = 0; o < sd_first_output(c->op) && sd_case_shapes(c, &call); o++) {
        const sd_tensor *index = &call.tensor[o];
        if (!index->range || index->unique_axis < 0) continue;
        c->layout[o].repeated = c->layout[o].window = 0;
        const int64_t count = index->shape[index->unique_axis];
        for (int slot = 0; slot < SD_SLOT_COUNT && index->range < count; slot++) {
            sd_case roomy = *c;
            sd_call grown;
            roomy.problem.extent[slot] = count;
            if (!sd_case_shapes(&roomy, &grown) || grown.tensor[o].range < count ||
                grown.tensor[o].numel != index->numel)
                continue;
            *c = roomy;
            break;
        }
    }
}

static void fill_empties(sd_case *c) {
    int slots[SD_SLOT_COUNT];
    for (int s = sd_problem_slots(c->op, &c->problem, slots) - 1; s >= 0; s--) {
        const bool may_be_zero = sd_slot_limit(c->op, slots[s]);
        if (c->problem.extent[slots[s]] == 0 && !may_be_zero) c->problem.extent[slots[s]] = 1;
    }
}

static bool has_poison(const sd_case *c) {
    return !c->in_place && sd_starts_poisoned(c->op, &c->problem, sd_first_output(c->op));
}

bool sd_remove_trigger(sd_cause cause, int operand, sd_case *c) {
    const sd_case before = *c;
    sd_call call;
    if (!sd_case_call(c, &call)) return false;
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        if (operand != SD_NO_OPERAND && operand != o) continue;
        const int home = c->in_place == o + 1 ? sd_first_output(c->op) : o;
        if (!sd_case_is_huge(c)) cure_layout(cause, &c->layout[home], &call.tensor[home]);
        if (cause == SD_CAUSE_SPECIAL_VALUE) c->special_operands &= (uint8_t)~SD_BIT(o);
    }
    switch (cause) {
    case SD_CAUSE_OVERFLOW: bring_near(c, operand, &call); break;
    case SD_CAUSE_ALIASING: c->in_place = 0; break;
    case SD_CAUSE_EMPTY: fill_empties(c); break;
    case SD_CAUSE_UNINITIALIZED: c->zeroed = has_poison(c); break;
    case SD_CAUSE_RACE:
        if (c->op->traits & SD_COLLIDES) make_unique(c);
        break;
    case SD_CAUSE_PRECISION:
        c->flavour = c->op->traits & SD_SUMS  ? SD_EXACT
                     : c->flavour == SD_EXACT ? SD_EXACT
                                              : SD_PLAIN;
        break;
    default: break;
    }
    sd_case_call(c, &call);
    return !sd_case_equal(&before, c);
}

char *sd_removal_text(sd_cause cause, const char *operand) {
    static const struct {
        bool names_operand;
        const char *text;
    } cures[SD_CAUSE_COUNT] = {
        [SD_CAUSE_OVERFLOW] = {true, "keeps its offsets small"},
        [SD_CAUSE_ALIASING] = {false, "the output is separate from the inputs"},
        [SD_CAUSE_ALIGNMENT] = {true, "has its start and rows aligned to 16 bytes"},
        [SD_CAUSE_BROADCAST] = {true, "has its stride of 0 written out"},
        [SD_CAUSE_NEGATIVE_STRIDE] = {true, "is not flipped"},
        [SD_CAUSE_OFFSET] = {true, "starts at its buffer's start"},
        [SD_CAUSE_STRIDES] = {true, "has dense strides"},
        [SD_CAUSE_EMPTY] = {false, "no extent is 0"},
        [SD_CAUSE_SPECIAL_VALUE] = {true, "holds only ordinary values"},
        [SD_CAUSE_UNINITIALIZED] = {true, "starts as zeros"},
        [SD_CAUSE_RACE] = {false, "the indices are unique"},
        [SD_CAUSE_PRECISION] = {false, "the data is of a kind that needs less precision"},
    };
    if (!cures[cause].names_operand) return sd_strdup(cures[cause].text ? cures[cause].text : "");
    return sd_format("%s %s", operand ? operand : "every operand", cures[cause].text);
}

void sd_make_plain(sd_case *c) {
    sd_remove_trigger(SD_CAUSE_OVERFLOW, SD_NO_OPERAND, c);
    memset(c->layout, 0, sizeof c->layout);
    c->special_operands = c->in_place = 0;
    if (c->flavour != SD_EXACT) c->flavour = SD_PLAIN;
}
