/* The target that --against names gives the values, and the reference that it replaces the bounds.
 */
#include "harness/reference/twin.h"
#include "ops/custom/bounds.h"
#include "ops/custom/own.h"

#include <stdlib.h>

static bool serves(const sd_target *target, const sd_target *against) {
    (void)target;
    return against;
}

/* The reference's bounds stand, twice over: both sides may err. */
static void widen_bounds(const sd_stage *stage) {
    const sd_op *op = stage->c.op;
    if (sd_op_lacks_reference(op)) {
        for (int o = sd_first_output(op); o < stage->operand_count; o++)
            sd_own_op_slice_bounds(&stage->eval, o);
        sd_apply_numerics(&stage->eval);
    }
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        const sd_tensor *tensor = &stage->geometry.model->tensor[o];
        const sd_precision storage = sd_precision_in(&stage->eval, tensor->dtype);
        for (int64_t i = 0; i < tensor->numel && sd_is_float(tensor->dtype); i++) {
            double *bound = &stage->eval.bound[o][i];
            const double want = stage->eval.value[o][i].f;
            if (*bound > 0)
                *bound = isfinite(want) ? 2 * *bound + sd_ulps(&storage, want, 1) : SD_UNSPECIFIED;
        }
    }
}

/* The other target may list its strings in another order. False if it lacks one. */
static bool translate_strings(const sd_op *from, sd_case *c) {
    for (int p = 0; p < sd_param_count(from); p++) {
        const char *text = sd_param_text(from, &c->problem, p);
        const int choice = text ? sd_choice_named(&c->op->param[p], text) : 0;
        if (choice < 0) return false;
        if (text) sd_choose_param(c->op, &c->problem, p, choice);
    }
    return true;
}

static bool takes(const sd_contract *contract, sd_case *c) {
    sd_call call;
    return sd_contract_progress(contract, c, &call) == contract->clause_count &&
           !(sd_case_features(c, &call) & contract->inexpressible);
}

/* Returns why it cannot be given the case, or NULL. */
static const char *make_twin(const sd_stage *stage, sd_twin *twin) {
    const sd_contract *contract = &twin->target->contract;
    twin->c = sd_twin_case(stage, twin->target, true);
    if (!sd_contract_takes_dtypes(contract, &twin->c))
        return "the --against target lacks these dtypes";
    if (!translate_strings(stage->c.op, &twin->c))
        return "the --against target lacks this value of a parameter";
    if (!takes(contract, &twin->c)) sd_case_make_dense(&twin->c);
    return takes(contract, &twin->c) ? NULL
                                     : "the --against target's \"requires\" rules the shape out";
}

static sd_status consult(sd_reference *reference, sd_stage *stage, sd_verdict *verdict,
                         sd_error *err) {
    sd_twin twin = {reference->against, SD_IN_REFERENCE};
    const char *obstacle = make_twin(stage, &twin);
    if (obstacle) {
        sd_verdict_skip(verdict, obstacle);
        return SD_OK;
    }
    SD_TRY(sd_twin_run(reference->lent, &twin, stage, verdict, err));
    if (verdict->outcome == SD_PASS) widen_bounds(stage);
    /* Whether that is a finding depends on what the target does with the case. */
    stage->reference_declined = sd_verdict_is_decline(verdict);
    if (stage->reference_declined) *verdict = (sd_verdict){.operand = SD_NO_OPERAND};
    if (verdict->outcome != SD_FAIL) return SD_OK;
    char *reason = sd_format("the --against target failed: %s", verdict->note);
    sd_verdict_skip(verdict, reason);
    free(reason);
    return SD_OK;
}

const sd_reference_kind sd_against_reference = {serves, .consult = consult};
