#include "harness/reference/reference.h"

#include <pthread.h>

sd_status sd_reference_prepare(sd_reference *reference, const sd_call *call, sd_error *err) {
    if (reference->replaced) SD_TRY(sd_reference_prepare(reference->replaced, call, err));
    if (reference->is_prepared || !reference->kind->prepare) return SD_OK;
    SD_TRY(reference->kind->prepare(reference, call, err));
    reference->is_prepared = true;
    return SD_OK;
}

bool sd_reference_compute(const sd_reference *reference, const sd_eval *eval) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const sd_reference_kind *kind = reference->kind;
    if (!kind->compute)
        return reference->replaced && sd_reference_compute(reference->replaced, eval);
    if (kind->computes_with_users_code) pthread_mutex_lock(&lock);
    kind->compute(reference, eval);
    if (kind->computes_with_users_code) pthread_mutex_unlock(&lock);
    sd_apply_numerics(eval);
    return true;
}

sd_status sd_reference_evaluate(sd_reference *reference, sd_stage *stage, sd_verdict *verdict,
                                sd_error *err) {
    sd_stage_make_inputs(stage);
    sd_reference_compute(reference, &stage->eval);
    return reference->kind->consult ? reference->kind->consult(reference, stage, verdict, err)
                                    : SD_OK;
}
