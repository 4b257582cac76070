/* For an own op with no reference: the target itself, on dense copies of a few slices at a time. */
#include "harness/reference/twin.h"
#include "ops/base/skip_reasons.h"
#include "ops/custom/bounds.h"
#include "ops/custom/own.h"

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

static sd_status consult(sd_reference *reference, sd_stage *stage, sd_verdict *verdict,
                         sd_error *err) {
    const sd_contract *contract = &reference->target->contract;
    sd_twin twin = {reference->target, SD_IN_TARGET, sd_twin_case(stage, reference->target, false)};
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
    return SD_OK;
}

const sd_reference_kind sd_dense_copies_reference = {serves, .consult = consult};
