/* The reference of a target that was made from examples. It runs in the kernel's own framework, and
 * may refuse a call. torch's bounds each element itself; any other is probed. */
#include "harness/reference/memo.h"
#include "harness/reference/probe.h"

#include <stdlib.h>

/* A case is computed and then consulted on one thread, before the next. */
static _Thread_local sd_bounding last;

static bool serves(const sd_target *target, const sd_target *against) {
    (void)against;
    return target->bounding_reference;
}

static void ask(const sd_reference *reference, const sd_eval *eval, sd_effort effort) {
    last = (sd_bounding){effort};
    sd_memo_ask(reference->target, eval, &last);
}

static void run(const sd_reference *reference, const sd_eval *eval) {
    ask(reference, eval, SD_HASTY);
}

static void compute(const sd_reference *reference, const sd_eval *eval) {
    if (reference->target->reference_is_opaque)
        sd_probe(reference, eval, run);
    else
        ask(reference, eval, eval->is_hasty ? SD_HASTY : SD_THOROUGH);
}

static sd_status consult(sd_reference *reference, sd_stage *stage, sd_verdict *verdict,
                         sd_error *err) {
    (void)stage, (void)err;
    sd_phase_enter(reference->lent->clock, SD_IN_REFERENCE); /* each case has its own limit */
    if (!last.refusal[0]) return SD_OK;
    sd_verdict_skip(verdict, last.refusal);
    verdict->is_no_case = true;
    return SD_OK;
}

static void widen(const sd_reference *reference, const sd_eval *eval, const sd_value *const *got,
                  bool is_surveyed, sd_widening *widening) {
    const sd_phase phase = reference->lent->clock->phase;
    sd_phase_enter(reference->lent->clock, SD_IN_REFERENCE);
    if (reference->target->reference_is_opaque) {
        sd_probe(reference, eval, run);
        sd_bounding own_error = {SD_AS_NEEDED, .got = got};
        if (got) sd_memo_ask(reference->target, eval, &own_error);
    } else {
        last = (sd_bounding){is_surveyed ? SD_THOROUGH : SD_AS_NEEDED, .got = got};
        sd_memo_ask(reference->target, eval, &last);
        *widening = last.widening;
    }
    sd_phase_enter(reference->lent->clock, phase);
}

const sd_reference_kind sd_framework_reference = {serves,
                                                  .compute = compute,
                                                  .consult = consult,
                                                  .widen = widen,
                                                  .computes_with_users_code = true,
                                                  .may_be_hasty = true};
