/* Nudges are so small that the reference is linear over them. So f(x + a) - f(x) shows how an
 * element hangs on the inputs, and f(x + a + b) - f(x + a) - f(x + b) + f(x) is nothing but the
 * reference's own rounding, which shows where terms cancel inside it. */
#include "harness/reference/probe.h"

#include "cases/data/record.h"
#include "harness/reference/extremes.h"
#include "harness/reference/quantiser.h"
#include "ops/base/hash.h"
#include "ops/custom/bounds.h"

#include <stdlib.h>

enum { NUDGES = 6, NO_NUDGE = -1 };
/* These follow, and move equal numbers apart, as a row of one value needs. A tie may be a kink in
 * the function, so they say nothing of rounding. */
enum { UNTYING_NUDGES = 3 };
#define NUDGE 0x1p-34
#define F64_UNIT 0x1p-53
/* Noise of more than this many times the data's size is a step in the function. */
#define STEEPEST 0x1p20

typedef struct probe {
    const sd_reference *reference;
    const sd_eval *eval;
    sd_run_reference *run;
    sd_eval nudged;
    sd_value *start[SD_MAX_OPERANDS];
    double *moved[SD_MAX_OPERANDS]; /* by each nudge alone */
    sd_noise *noise[SD_MAX_OPERANDS];
    double magnitude;
} probe;

static double share_of(uint64_t bits) {
    return (double)(bits >> 11) * 0x1p-52;
}

/* Equal numbers stay equal, and none moves towards zero, so that ties and whole parts hold. */
static double nudged(double x, int first, int second) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    const double share = share_of(sd_hash((uint64_t)first, bits)) +
                         (second == NO_NUDGE ? 0 : share_of(sd_hash((uint64_t)second, bits)));
    /* The last digit is left to chance, or a sum of two might be exact in every run. */
    const double dither =
        (double)(sd_hash((uint64_t)NUDGES * (uint64_t)(first + 1) + (uint64_t)second + 1, bits) &
                 1);
    return x + x * (NUDGE * share + dither * F64_UNIT);
}

static bool is_float(const probe *p, int operand) {
    return sd_is_float(p->eval->call->tensor[operand].dtype);
}

static void run_nudged(probe *p, int first, int second) {
    for (int o = 0; o < SD_MAX_OPERANDS && p->start[o]; o++) {
        const int64_t count = p->eval->call->tensor[o].numel;
        sd_value *value = memcpy(p->nudged.value[o], p->start[o], (size_t)count * sizeof *value);
        for (int64_t i = 0; i < count && is_float(p, o); i++) {
            const double x = value[i].f;
            if (x == 0 || !isfinite(x)) continue;
            value[i].f =
                first < NUDGES
                    ? nudged(x, first, second)
                    : x + x * NUDGE *
                              share_of(sd_hash(sd_hash((uint64_t)first, (uint64_t)o), (uint64_t)i));
        }
    }
    p->run(p->reference, &p->nudged);
}

static void keep_most(double *most, double seen, double size) {
    if (seen > *most && seen <= STEEPEST * size) *most = seen;
}

static void note(probe *p, int output, int first, int second) {
    const int64_t count = p->eval->call->tensor[output].numel;
    for (int64_t i = 0; i < count; i++) {
        const double want = p->eval->value[output][i].f,
                     moved = p->nudged.value[output][i].f - want;
        double *alone = p->moved[output] + i * NUDGES;
        const double size = fabs(want) + p->magnitude;
        sd_noise *noise = &p->noise[output][i];
        if (first >= NUDGES) {
            keep_most(&noise->of_inputs, fabs(moved - alone[0]) / (2 * NUDGE), size);
            continue;
        }
        if (second == NO_NUDGE) {
            alone[first] = moved;
            continue;
        }
        /* All nudges lean one way, and a difference takes that out. */
        keep_most(&noise->of_inputs, fabs(alone[first] - alone[second]) / (2 * NUDGE), size);
        keep_most(&noise->of_rounding, fabs(moved - alone[first] - alone[second]) / F64_UNIT, size);
    }
}

static void measure(probe *p) {
    const sd_op *op = p->eval->call->op;
    for (int first = 0; first < NUDGES + UNTYING_NUDGES; first++) {
        for (int second = NO_NUDGE; second < (first < NUDGES ? first : 0); second++) {
            run_nudged(p, first, second);
            for (int o = sd_first_output(op); o < sd_operand_count(op); o++)
                if (is_float(p, o)) note(p, o, first, second);
        }
    }
}

/* A record is too coarse to be nudged. But with other records of the same magnitude, a result is
 * about as large as the terms that make it, which is what a nudge would have shown. */
static void scramble_records(probe *p) {
    enum { SCRAMBLES = 8 };
    const sd_op *op = p->eval->call->op;
    const int first_output = sd_first_output(op), operands = sd_operand_count(op);
    bool has_records = false;
    for (int o = 0; o < first_output; o++) has_records |= op->operand[o].record != NULL;
    for (uint64_t round = 0; round < SCRAMBLES && has_records; round++) {
        for (int o = 0; o < operands; o++) {
            const int64_t count = p->eval->call->tensor[o].numel;
            memcpy(p->nudged.value[o], p->start[o], (size_t)count * sizeof(sd_value));
            if (o < first_output && op->operand[o].record)
                sd_scramble_records(op->operand[o].record, sd_hash(round, (uint64_t)o), p->nudged.value[o], count);
        }
        p->run(p->reference, &p->nudged);
        for (int o = first_output; o < operands; o++)
            for (int64_t i = 0; i < p->eval->call->tensor[o].numel && is_float(p, o); i++) {
                const double moved = fabs(p->nudged.value[o][i].f - p->eval->value[o][i].f) / 2;
                if (isfinite(moved)) keep_most(&p->noise[o][i].of_inputs, moved, INFINITY);
            }
    }
}

/* A reference that works in f32, or on integers alone, does not feel a nudge. */
static bool has_moved(const probe *p, int output) {
    for (int64_t i = 0; i < p->eval->call->tensor[output].numel; i++)
        if (p->noise[output][i].of_inputs > 0) return true;
    return false;
}

void sd_probe(const sd_reference *reference, const sd_eval *eval, sd_run_reference *run) {
    const sd_op *op = eval->call->op;
    const int first_output = sd_first_output(op), operands = sd_operand_count(op);
    probe p = {reference, eval, run, *eval};
    bool has_floats = false;
    for (int o = first_output; o < operands; o++) has_floats |= is_float(&p, o);
    const bool quantises = sd_has_record_output(op);
    if (eval->is_hasty || !(has_floats || quantises || sd_own_op_has_extreme_data(eval))) {
        run(reference, eval);
        for (int o = first_output; o < operands; o++) sd_own_op_bounds(eval, o, NULL);
        return;
    }
    for (int o = 0; o < operands; o++) {
        const size_t count = (size_t)eval->call->tensor[o].numel;
        p.start[o] =
            memcpy(sd_alloc(count + 1, sizeof(sd_value)), eval->value[o], count * sizeof(sd_value));
        p.nudged.value[o] = sd_alloc(count + 1, sizeof(sd_value));
        if (o < first_output) continue;
        p.moved[o] = sd_alloc(NUDGES * count + 1, sizeof(double));
        p.noise[o] = sd_alloc(count + 1, sizeof(sd_noise));
    }
    p.magnitude = 1 + sd_input_magnitude(eval);
    run(reference, eval);
    if (has_floats) {
        measure(&p);
        scramble_records(&p);
    }
    for (int o = first_output; o < operands; o++) {
        if (has_moved(&p, o))
            sd_own_op_bounds(eval, o, p.noise[o]);
        else
            sd_own_op_slice_bounds(eval, o);
    }
    if (sd_own_op_has_extreme_data(eval)) sd_excuse_extremes(reference, eval, run, p.start);
    if (quantises) sd_excuse_close_calls(reference, eval, run, p.start);
    for (int o = 0; o < operands; o++) {
        free(p.start[o]);
        free(p.nudged.value[o]);
        free(p.moved[o]);
        free(p.noise[o]);
    }
}
