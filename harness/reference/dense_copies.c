/* For an own op with no reference: the target itself, on dense copies of a few slices at a time. */
#include "harness/reference/twin.h"
#include "ops/base/skip_reasons.h"
#include "ops/custom/bounds.h"
#include "ops/custom/own.h"

#include <stdlib.h>

enum { MOST_SLICES = 64, SMALL_SLICE = 251 };

static bool serves(const sd_target *target, const sd_target *against) {
    (void)against;
    return sd_op_lacks_reference(target->contract.op);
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

static sd_status run_copies(sd_reference *reference, sd_stage *stage, int nudge,
                            sd_verdict *verdict, sd_error *err) {
    const sd_contract *contract = &reference->target->contract;
    sd_twin twin = {reference->target, SD_IN_TARGET, sd_twin_case(stage, reference->target, false),
                    .nudge = nudge};
    const int64_t extent = twin.c.problem.extent[SD_SIZE0],
                  count = slices_at_once(contract, &twin.c);
    do {
        twin.c.problem.extent[SD_SIZE0] = SD_MIN(count, extent - twin.first);
        if (!sd_contract_admits(contract, &twin.c)) {
            sd_verdict_skip(verdict, SD_SKIP_NO_DENSE_COPY " to compare with");
            return SD_OK;
        }
        SD_TRY(sd_twin_run(reference->lent, &twin, stage, verdict, err));
    } while (verdict->outcome == SD_PASS && (twin.first += count) < extent);
    return SD_OK;
}

/* Where terms cancel, a right kernel differs from layout to layout by about as much as it does when
 * its inputs move by a rounding. */
static sd_status reconsult(sd_reference *reference, sd_stage *stage, int round, sd_error *err) {
    sd_verdict verdict = {.operand = SD_NO_OPERAND};
    sd_eval wanted = stage->eval;
    if (wanted.numerics->exact) return SD_OK;
    for (int o = sd_first_output(stage->c.op); o < stage->operand_count; o++) {
        const size_t count = (size_t)wanted.call->tensor[o].numel;
        wanted.value[o] = memcpy(sd_alloc(count + 1, sizeof(sd_value)), stage->eval.value[o],
                                 count * sizeof(sd_value));
    }
    const sd_status status = run_copies(reference, stage, 1 + round, &verdict, err);
    for (int o = sd_first_output(stage->c.op); o < stage->operand_count; o++) {
        if (status == SD_OK && verdict.outcome == SD_PASS)
            sd_own_op_allow_moves(&wanted, o, stage->eval.value[o]);
        memcpy(stage->eval.value[o], wanted.value[o],
               (size_t)wanted.call->tensor[o].numel * sizeof(sd_value));
        free(wanted.value[o]);
    }
    return status;
}

static sd_status consult(sd_reference *reference, sd_stage *stage, sd_verdict *verdict,
                         sd_error *err) {
    const sd_contract *contract = &reference->target->contract;
    SD_TRY(run_copies(reference, stage, 0, verdict, err));
    if (verdict->outcome != SD_PASS) return SD_OK;

    for (int o = sd_first_output(contract->op); o < stage->operand_count; o++)
        sd_own_op_slice_bounds(&stage->eval, o);
    sd_apply_numerics(&stage->eval);
    /* Poison that a dense copy left, or spread, must not be accepted as its answer. */
    for (int o = sd_first_output(contract->op); o < stage->operand_count; o++) {
        const sd_tensor *tensor = &stage->geometry.model->tensor[o];
        for (int64_t i = 0; i < tensor->numel && sd_is_float(tensor->dtype); i++)
            if (isnan(stage->eval.value[o][i].f)) stage->eval.bound[o][i] = 0;
    }
    /* These are judged only once. */
    const bool is_large = sd_case_is_huge(&stage->c) || sd_case_is_periodic(&stage->c);
    return is_large ? reconsult(reference, stage, 0, err) : SD_OK;
}

const sd_reference_kind sd_dense_copies_reference = {serves, .consult = consult,
                                                     .reconsult = reconsult};
