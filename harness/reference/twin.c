/* Lets a target say what is wanted: the one that --against names, or, for an own op with no
 * reference, the target itself on small dense slices. */
#include "harness/worker/runner.h"
#include "ops/custom/own.h"

#include <stdlib.h>

enum { MOST_SLICES = 64, SMALL_SLICE = 251 };

/* Some slices of a stage's model along one slot, run as a case of their own. */
typedef struct part {
    sd_stage *whole, *twin;
    int slot; /* -1 for the whole model */
    int64_t first;
} part;

/* Copies an operand's values into the twin, or an output's back. */
static void copy_slices(const part *p, int operand, sd_value *whole, sd_value *twin, bool back) {
    const sd_tensor *all = &p->whole->geometry.model.tensor[operand],
                    *few = &p->twin->geometry.model.tensor[operand];
    int axis = 0;
    while (axis < all->rank && all->shape[axis] == few->shape[axis]) axis++;
    const bool cut = axis < all->rank;
    const sd_lines lines = cut ? sd_tensor_lines(all, axis) : (sd_lines){1, 1, all->numel};
    const int64_t first =
        cut ? p->first * (lines.length / p->whole->geometry.model.problem.extent[p->slot]) : 0;
    const int64_t count = (cut ? few->shape[axis] : 1) * lines.inner;
    for (int64_t outer = 0; outer < lines.outer; outer++) {
        sd_value *there = whole + (outer * lines.length + first) * lines.inner,
                 *here = twin + outer * count;
        memcpy(back ? there : here, back ? here : there, (size_t)count * sizeof *here);
    }
}

static void lend_inputs(sd_stage *twin, void *context) {
    const part *p = context;
    for (int o = 0; o < sd_operand_count(twin->c.op); o++)
        if (twin->c.op->operand[o].role != SD_OUTPUT)
            copy_slices(p, o, sd_stage_first_values(p->whole, o), sd_stage_first_values(twin, o),
                        false);
}

static void take_outputs(const part *p) {
    const sd_op *op = p->twin->c.op;
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        const sd_tensor *tensor = &p->twin->geometry.model.tensor[o];
        for (int64_t i = 0; i < tensor->numel; i++)
            p->twin->eval.value[o][i] =
                sd_decode(tensor->dtype, sd_load_bits(p->twin->got + p->twin->places[o][i],
                                                      sd_itemsize(tensor->dtype)));
        copy_slices(p, o, p->whole->eval.value[o], p->twin->eval.value[o], true);
    }
}

/* The model as a case: dense, unless another target is to be given the very same call. */
static sd_case twin_case(const sd_stage *stage, const sd_target *oracle, bool same_layouts) {
    sd_case c = stage->c;
    c.op = oracle->contract.op;
    c.problem = stage->geometry.model.problem;
    c.form = SD_WHOLE;
    c.in_place = 0;
    c.zeroed = c.unoptimised = false;
    if (!same_layouts || sd_case_is_wide(&stage->c)) memset(c.layout, 0, sizeof c.layout);
    return c;
}

static sd_status run_part(sd_runner *oracle, part *p, sd_case c, sd_verdict *verdict,
                          sd_error *err) {
    p->twin = &oracle->stage[0];
    oracle->mailbox->cases[0] = c;
    oracle->lend_inputs = lend_inputs;
    oracle->lender = p;
    SD_TRY(sd_runner_run(oracle, err));
    *verdict = oracle->mailbox->verdicts[0];
    if (verdict->outcome == SD_PASS) take_outputs(p);
    return SD_OK;
}

static bool admits_slices(const sd_contract *contract, sd_case c, int slot, int64_t count) {
    c.problem.extent[slot] = count;
    return count == 0 || sd_contract_admits(contract, &c);
}

/* A fault that needs many rows, or a row other than the first, does not show in a few. */
static int64_t slices_at_once(const sd_contract *contract, const sd_case *c) {
    const int64_t extent = c->problem.extent[SD_SIZE0];
    const int64_t wanted = extent <= SMALL_SLICE
                               ? sd_cdiv(extent, 4)
                               : SD_MAX(SMALL_SLICE, sd_cdiv(extent, MOST_SLICES));
    for (int64_t multiple = 1; multiple < extent && c->op->growth(&c->problem, SD_SIZE0);
         multiple *= 2) {
        const int64_t count = sd_round_up(wanted, multiple);
        if (count < extent && admits_slices(contract, *c, SD_SIZE0, count) &&
            admits_slices(contract, *c, SD_SIZE0, extent % count))
            return count;
    }
    return extent;
}

static sd_status consult_itself(sd_runner *oracle, sd_stage *stage, sd_verdict *verdict,
                                sd_error *err) {
    sd_case c = twin_case(stage, oracle->target, false);
    const int64_t extent = c.problem.extent[SD_SIZE0],
                  count = slices_at_once(&oracle->target->contract, &c);
    part p = {stage, .slot = SD_SIZE0};
    do {
        c.problem.extent[SD_SIZE0] = SD_MIN(count, extent - p.first);
        if (!sd_contract_admits(&oracle->target->contract, &c)) {
            sd_verdict_skip(verdict, "\"requires\" admits no small dense copy to compare with");
            return SD_OK;
        }
        SD_TRY(run_part(oracle, &p, c, verdict, err));
    } while (verdict->outcome == SD_PASS && (p.first += count) < extent);
    if (verdict->outcome != SD_PASS) return SD_OK;
    sd_own_op_bounds(&stage->eval);
    sd_apply_numerics(&stage->eval);
    /* Poison that a dense copy left, or spread, must not be accepted as its answer. */
    for (int o = sd_first_output(c.op); o < sd_operand_count(c.op); o++)
        for (int64_t i = 0;
             i < stage->geometry.model.tensor[o].numel && sd_is_float(c.operand_dtype[o]); i++)
            if (isnan(stage->eval.value[o][i].f)) stage->eval.bound[o][i] = 0;
    return SD_OK;
}

/* The reference's bounds stand, twice over: both sides may err. */
static void widen_bounds(const sd_stage *stage) {
    const sd_op *op = stage->c.op;
    if (sd_op_lacks_reference(op)) sd_own_op_bounds(&stage->eval);
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        const sd_tensor *tensor = &stage->geometry.model.tensor[o];
        const sd_precision storage = sd_precision_in(&stage->eval, tensor->dtype);
        for (int64_t i = 0; i < tensor->numel && sd_is_float(tensor->dtype); i++) {
            double *bound = &stage->eval.bound[o][i];
            const double want = stage->eval.value[o][i].f;
            if (*bound > 0)
                *bound = isfinite(want) ? 2 * *bound + sd_ulps(&storage, want, 1) : SD_UNSPECIFIED;
        }
    }
}

static sd_status consult_other(sd_runner *oracle, sd_stage *stage, sd_verdict *verdict,
                               sd_error *err) {
    const sd_contract *contract = &oracle->target->contract;
    sd_case c = twin_case(stage, oracle->target, true);
    if (!sd_contract_takes_dtypes(contract, &c)) {
        sd_verdict_skip(verdict, "the --against target lacks these dtypes");
        return SD_OK;
    }
    if (!sd_contract_admits(contract, &c)) c = twin_case(stage, oracle->target, false);
    if (!sd_contract_admits(contract, &c)) {
        sd_verdict_skip(verdict, "the --against target's \"requires\" rules the shape out");
        return SD_OK;
    }
    SD_TRY(run_part(oracle, &(part){stage, .slot = -1}, c, verdict, err));
    if (verdict->outcome == SD_PASS) widen_bounds(stage);
    /* Whether that is a finding depends on what the target does with the case. */
    stage->oracle_declined = verdict->outcome == SD_FAIL && verdict->symptom == SD_WAS_DECLINED;
    if (verdict->outcome == SD_FAIL && !stage->oracle_declined)
        sd_error_set(err, "the --against target failed: %s", verdict->note);
    if (stage->oracle_declined)
        *verdict = (sd_verdict){.operand = SD_NO_OPERAND};
    else if (verdict->outcome == SD_FAIL)
        sd_verdict_skip(verdict, err->text);
    return SD_OK;
}

static sd_status open_oracle(sd_runner *runner, sd_target *target, sd_error *err) {
    if (!runner->oracle) {
        runner->oracle = sd_alloc(1, sizeof *runner->oracle);
        runner->oracle->mailbox = sd_alloc(1, sizeof(sd_mailbox));
        runner->oracle->mailbox->count = 1;
        runner->oracle->mailbox->margin = 4096;
    }
    sd_runner *oracle = runner->oracle;
    oracle->target = target;
    if (oracle->device && sd_target_runs_on(target, &oracle->device->info)) return SD_OK;
    if (oracle->device) sd_buffer_release(oracle->device, &oracle->arena);
    oracle->device = runner->device;
    if (sd_target_runs_on(target, &runner->device->info)) return SD_OK;
    const sd_backend *backend;
    SD_TRY(sd_backend_find(target->backend ? target->backend : "opencl", &backend, err));
    oracle->device = NULL;
    return backend->open(0, &oracle->device, err);
}

sd_status sd_runner_consult_oracle(sd_runner *runner, sd_stage *stage, sd_verdict *verdict,
                                   sd_error *err) {
    SD_TRY(open_oracle(runner, runner->against ? runner->against : runner->target, err));
    runner->oracle->reports_to = runner->mailbox;
    runner->oracle->running_phase = runner->against ? SD_IN_REFERENCE : SD_IN_TARGET;
    SD_TRY((runner->against ? consult_other : consult_itself)(runner->oracle, stage, verdict, err));
    if (verdict->outcome == SD_PASS) *verdict = (sd_verdict){.operand = SD_NO_OPERAND};
    return SD_OK;
}

bool sd_runner_has_oracle(const sd_runner *runner) {
    return !runner->lend_inputs &&
           (runner->against || sd_op_lacks_reference(runner->target->contract.op));
}
