/* A function that was loaded with the target, as a Python one is. */
#include "harness/reference/probe.h"

static bool serves(const sd_target *target, const sd_target *against) {
    (void)against;
    return target->reference;
}

static void run(const sd_reference *reference, const sd_eval *eval) {
    reference->target->reference(reference->target, eval);
}

static void compute(const sd_reference *reference, const sd_eval *eval) {
    sd_probe(reference, eval, run);
}

const sd_reference_kind sd_callback_reference = {
    serves, .compute = compute, .computes_with_users_code = true, .may_be_hasty = true};
