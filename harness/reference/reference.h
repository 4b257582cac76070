/* Whatever says what a target should give: a value and a bound for each output element. It always
 * works on a case's model; giant.h extends that to a huge case. */
#ifndef SD_REFERENCE_H
#define SD_REFERENCE_H

#include "harness/judge/verdict.h"
#include "harness/stage/memory.h"
#include "harness/worker/phase.h"

typedef struct sd_reference sd_reference;

/* A kind is one file of this folder, and a row of registry.c. Each function is optional. */
typedef struct sd_reference_kind {
    /* `against` is the target that --against names, or NULL. */
    bool (*serves)(const sd_target *target, const sd_target *against);
    /* Comes first, once. It is not timed, so this is the place to compile. */
    sd_status (*prepare)(sd_reference *reference, const sd_call *call, sd_error *err);
    /* Sets values and bounds on the host, for any inputs. Several threads may call it at once. */
    void (*compute)(const sd_reference *reference, const sd_eval *eval);
    /* Then sets or corrects them by running kernels, one case at a time. A case that cannot be
     * judged gets its verdict here. */
    sd_status (*consult)(sd_reference *reference, sd_stage *stage, sd_verdict *verdict,
                         sd_error *err);
    /* After a wrong value: widens the bounds by one more round of such runs. */
    sd_status (*reconsult)(sd_reference *reference, sd_stage *stage, int round, sd_error *err);
    /* In place of a second `compute` after a hasty one: it may stop once `got` passes. */
    void (*widen)(const sd_reference *reference, const sd_eval *eval, const sd_value *const *got,
                  bool is_surveyed, sd_widening *widening);
    bool computes_with_users_code; /* which may keep static buffers, so calls never overlap */
    bool may_be_hasty;             /* see sd_eval */
} sd_reference_kind;

/* What a worker lends to the references that run kernels. Starts zeroed, but for the first two. */
typedef struct sd_reference_device {
    sd_device *device; /* the target's */
    sd_phase_clock *clock;
    sd_memory memory;
    sd_stage stage;
} sd_reference_device;

struct sd_reference {
    const sd_reference_kind *kind;
    sd_target *target, *against;
    sd_reference *replaced; /* with `against`: the one that would serve without it */
    sd_reference_device *lent;
    bool is_prepared;
    void *state; /* the kind's own */
};

/* The first kind that serves; NULL if none does, as for a Python function outside a worker. */
const sd_reference_kind *sd_reference_kind_for(const sd_target *target, const sd_target *against);

sd_status sd_reference_prepare(sd_reference *reference, const sd_call *call, sd_error *err);
/* With what the target declares of its numerics applied. False if only kernels could tell. */
bool sd_reference_compute(const sd_reference *reference, const sd_eval *eval);
/* Makes the stage's inputs, and says what is wanted. Unless the reference runs kernels, it is safe
 * on any thread and uses neither `verdict` nor `err`. */
sd_status sd_reference_evaluate(sd_reference *reference, sd_stage *stage, sd_verdict *verdict,
                                sd_error *err);

/* Replaces hasty bounds, once the target's results are in the stage. */
sd_widening sd_reference_widen(sd_reference *reference, sd_stage *stage);

static inline bool sd_reference_runs_kernels(const sd_reference *reference) {
    return reference->kind->consult;
}

#endif
