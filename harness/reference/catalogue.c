/* The reference that an op of the catalogue comes with. */
#include "harness/reference/reference.h"

static bool serves(const sd_target *target, const sd_target *against) {
    (void)against;
    return !sd_op_is_own(target->contract.op);
}

static void compute(const sd_reference *reference, const sd_eval *eval) {
    (void)reference;
    eval->call->op->reference(eval);
}

const sd_reference_kind sd_catalogue_reference = {serves, .compute = compute};
