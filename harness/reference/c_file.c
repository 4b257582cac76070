/* The C file that an own op names. */
#include "backends/compile/c_reference.h"
#include "harness/reference/probe.h"

static bool serves(const sd_target *target, const sd_target *against) {
    (void)against;
    return sd_has_c_reference(target->contract.op);
}

static sd_status prepare(sd_reference *reference, const sd_call *call, sd_error *err) {
    return sd_c_reference_load(call, reference->target->origin, &reference->state, err);
}

static void run(const sd_reference *reference, const sd_eval *eval) {
    sd_c_reference_call(reference->state, eval);
}

static void compute(const sd_reference *reference, const sd_eval *eval) {
    sd_probe(reference, eval, run);
}

const sd_reference_kind sd_c_file_reference = {
    serves, prepare, compute, .computes_with_users_code = true, .may_be_hasty = true};
