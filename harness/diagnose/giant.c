/* Finds where a wide or huge case starts to fail, and which operand meets which limit there. */
#include "harness/diagnose/experiment.h"

#include <stdio.h>
#include <stdlib.h>

/* The likeliest first: where two are reached together, the earlier is named. */
static const struct {
    int power;
    bool in_bytes;
} limits[] = {{31, false}, {32, false}, {31, true}, {32, true}, {30, false}};

/* The one number that makes the case giant. */
typedef struct knob {
    sd_set_value *set;
    int which;
    int64_t near, far;
} knob;

static void set_extent(sd_case *c, int slot, int64_t value) {
    c->problem.extent[slot] = value;
}

static void set_stride(sd_case *c, int operand, int64_t value) {
    c->operand[operand].layout.far_stride = value;
}

static void set_lead(sd_case *c, int operand, int64_t value) {
    c->operand[operand].layout.lead = value;
}

static knob find_knob(const sd_case *c, sd_threshold *threshold) {
    sd_case near = *c;
    sd_remove_trigger(SD_CAUSE_OVERFLOW, SD_NO_OPERAND, &near);
    for (int o = sd_operand_count(c->op) - 1; o >= 0 && c->form == SD_WHOLE; o--) {
        const sd_layout *layout = &c->operand[o].layout;
        if (layout->far_stride > 1 << 20) {
            snprintf(threshold->what, sizeof threshold->what, "%.30s.stride[%d]",
                     c->op->operand[o].name, layout->far_axis);
            return (knob){set_stride, o, near.operand[o].layout.far_stride, layout->far_stride};
        }
        if (layout->lead > 1 << 20) {
            snprintf(threshold->what, sizeof threshold->what, "%.30s.offset",
                     c->op->operand[o].name);
            return (knob){set_lead, o, near.operand[o].layout.lead, layout->lead};
        }
    }
    const int slot = sd_growing_slot(c);
    sd_copy_text(threshold->what, sizeof threshold->what, sd_slot_name(c, slot).text);
    return (knob){set_extent, slot, near.problem.extent[slot], c->problem.extent[slot]};
}

/* How far the operand's elements, or the positions that it holds, reach with the knob at `value`.
 */
static int64_t reach(const sd_case *from, const knob *k, int64_t value, int operand) {
    sd_case c = *from;
    sd_call call;
    k->set(&c, k->which, value);
    if (!sd_case_shapes(&c, &call)) return 0;
    sd_layout_trim(&c.operand[operand].layout, &call.tensor[operand]);
    sd_layout_apply(&c.operand[operand].layout, &call.tensor[operand]);
    const bool nothing_grows = c.form == SD_WHOLE && k->set == set_extent;
    return nothing_grows ? call.tensor[operand].range : sd_tensor_end(&call.tensor[operand]);
}

/* The least value at which the operand has an element at or past the limit; 0 if there is none. */
static int64_t crossing(const sd_case *c, const knob *k, int operand, int limit) {
    const int64_t elements = (INT64_C(1) << limits[limit].power) /
                             (limits[limit].in_bytes ? sd_itemsize(c->operand[operand].dtype) : 1);
    int64_t below = k->near, above = k->far;
    if (reach(c, k, above, operand) <= elements || reach(c, k, below, operand) > elements) return 0;
    while (above - below > 1) {
        const int64_t middle = below + (above - below) / 2;
        *(reach(c, k, middle, operand) > elements ? &above : &below) = middle;
    }
    return above;
}

static int compare_values(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* A giant case may take seconds, so the values around each limit are searched before any other. */
static void search_limits(sd_experiment *experiment, const knob *k, int64_t *passes,
                          int64_t *fails) {
    enum { AROUND = 3 };
    int64_t values[SD_MAX_OPERANDS * SD_COUNT(limits) * AROUND];
    int count = 0, kept = 0;
    for (int o = 0; o < sd_operand_count(experiment->fault->smallest.op); o++)
        for (int limit = 0; limit < SD_COUNT(limits); limit++)
            for (int64_t at = crossing(&experiment->fault->smallest, k, o, limit), i = 0;
                 i < AROUND && at; i++)
                values[count++] = at - 1 + i;
    qsort(values, (size_t)count, sizeof *values, compare_values);
    for (int i = 0; i < count; i++)
        if (values[i] < *fails && (kept == 0 || values[i] != values[kept - 1]))
            values[kept++] = values[i];
    for (int low = 0, high = kept; low < high && sd_experiment_has_time(experiment);) {
        const int middle = (low + high) / 2;
        sd_case c = experiment->fault->smallest;
        k->set(&c, k->which, values[middle]);
        const sd_trial trial = sd_experiment_try(experiment, &c);
        if (trial == SD_FAILS) {
            *fails = values[high = middle];
            sd_experiment_adopt(experiment, &c);
        } else {
            if (trial == SD_PASSES) *passes = values[middle];
            low = middle + 1;
        }
    }
}

/* Of the operands that reach a limit at the threshold, the symptom may single one out. */
static int blame(const sd_fault *fault, unsigned operands) {
    const sd_op *op = fault->smallest.op;
    const unsigned inputs = SD_BIT(sd_first_output(op)) - 1;
    const sd_symptom symptom = fault->verdict.symptom;
    if (__builtin_popcount(operands) > 1 && symptom == SD_WRONG_VALUE) operands &= inputs;
    if (__builtin_popcount(operands) > 1 && (symptom == SD_UNWRITTEN || symptom == SD_STRAY_WRITE))
        operands &= ~inputs;
    return __builtin_popcount(operands) == 1 ? __builtin_ctz(operands) : SD_NO_OPERAND;
}

static bool name_the_limit(sd_fault *fault, const sd_case *far, const knob *k) {
    sd_threshold *threshold = &fault->threshold;
    const int64_t slack = threshold->fails / 64;
    for (int limit = 0; limit < SD_COUNT(limits); limit++) {
        unsigned operands = 0;
        for (int o = 0; o < sd_operand_count(far->op); o++) {
            const int64_t at = crossing(far, k, o, limit);
            if (at && at > threshold->passes - slack && at <= threshold->fails + slack)
                operands |= SD_BIT(o);
        }
        if (!operands) continue;
        if (threshold->fails - threshold->passes <= slack)
            snprintf(threshold->limit, sizeof threshold->limit, "2^%d %s", limits[limit].power,
                     limits[limit].in_bytes ? "bytes" : "elements");
        fault->operand = blame(fault, operands);
        return true;
    }
    return false;
}

/* Host code that is refused at 2^31 along one axis, however many elements that makes, has met the
 * limit of a grid's first axis. */
static bool is_refused_for_its_extent(sd_experiment *experiment, int slot) {
    const sd_fault *fault = experiment->fault;
    const int64_t limit = INT64_C(1) << 31;
    sd_case wider = fault->smallest;
    int slots[SD_SLOT_COUNT];
    if (fault->verdict.symptom != SD_ERROR || fault->verdict.number_overflowed ||
        fault->threshold.passes >= limit || fault->threshold.fails < limit)
        return false;
    wider.problem.extent[slot] = limit - 1;
    for (int s = sd_problem_slots(wider.op, &wider.problem, slots) - 1; s >= 0; s--) {
        if (slots[s] == slot || sd_slot_limit(wider.op, slots[s])) continue;
        wider.problem.extent[slots[s]]++;
        const sd_trial trial = sd_experiment_try(experiment, &wider);
        sd_experiment_record(experiment,
                             sd_format("%s is %s, and %s is longer", fault->threshold.what,
                                       sd_grouped(limit - 1).text,
                                       sd_slot_name(&wider, slots[s]).text),
                             trial);
        return trial == SD_PASSES;
    }
    return false;
}

/* An operand may happen to reach a limit just where a grid does. Only the grid still does so when
 * another axis is far shorter. */
static bool fails_when_narrower(sd_experiment *experiment, int slot) {
    const sd_fault *fault = experiment->fault;
    sd_case narrower = fault->smallest;
    sd_problem others = narrower.problem;
    others.extent[slot] = 0;
    const int other = sd_longest_slot(&others);
    if (others.extent[other] < 8 || sd_slot_limit(narrower.op, other)) return false;
    narrower.problem.extent[other] = INT64_C(1) << (61 - __builtin_clzll(others.extent[other]));
    const sd_trial trial = sd_experiment_try(experiment, &narrower);
    sd_experiment_record_extent(experiment, other, narrower.problem.extent[other], trial);
    return trial == SD_FAILS && experiment->last.symptom == fault->verdict.symptom;
}

void sd_diagnose_giant(sd_experiment *experiment) {
    sd_fault *fault = experiment->fault;
    sd_threshold *threshold = &fault->threshold;

    const sd_case far = fault->smallest;
    knob k = find_knob(&far, threshold);
    threshold->passes = k.near;
    threshold->fails = k.far;
    search_limits(experiment, &k, &threshold->passes, &threshold->fails);
    sd_experiment_bisect(experiment, k.set, k.which, &threshold->passes, &threshold->fails);
    sd_experiment_record(experiment,
                         sd_format("%s is %s", threshold->what, sd_grouped(threshold->passes).text),
                         SD_PASSES);
    sd_experiment_record(experiment,
                         sd_format("%s is %s", threshold->what, sd_grouped(threshold->fails).text),
                         SD_FAILS);

    fault->cause = SD_CAUSE_OVERFLOW;
    k.far += k.far / 64; /* a signed counter overflows a little before the limit */
    const bool at_a_limit = name_the_limit(fault, &far, &k);
    if (k.set != set_extent) fault->operand = k.which;
    /* No integer type ends below 2^15: such a stride matters only for not being the dense one. */
    if (k.set == set_stride && threshold->fails < 1 << 15) fault->cause = SD_CAUSE_STRIDES;
    if (!sd_case_is_huge(&far)) return;
    if (is_refused_for_its_extent(experiment, k.which)) {
        fault->cause = SD_CAUSE_GRID_LIMIT;
        fault->operand = SD_NO_OPERAND;
        sd_copy_text(threshold->limit, sizeof threshold->limit, "2^31 - 1 blocks");
        return;
    }
    sd_call call;
    sd_case_shapes(&fault->smallest, &call);
    if (sd_crosses_grid_limit(&far, k.which, threshold->passes, threshold->fails) &&
        (!at_a_limit || fails_when_narrower(experiment, k.which))) {
        fault->cause = SD_CAUSE_GRID_LIMIT;
        fault->operand = SD_NO_OPERAND;
        threshold->limit[0] = '\0';
    } else if (!at_a_limit && sd_call_largest(&call) < 1 << 28 &&
               !fault->verdict.number_overflowed) {
        fault->cause = SD_CAUSE_SIZE;
    }
}
