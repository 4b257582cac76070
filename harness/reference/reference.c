#include "harness/reference/reference.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* around users' code */

sd_status sd_reference_prepare(sd_reference *reference, const sd_call *call, sd_error *err) {
    if (reference->replaced) SD_TRY(sd_reference_prepare(reference->replaced, call, err));
    if (reference->is_prepared || !reference->kind->prepare) return SD_OK;
    SD_TRY(reference->kind->prepare(reference, call, err));
    reference->is_prepared = true;
    return SD_OK;
}

bool sd_reference_compute(const sd_reference *reference, const sd_eval *eval) {
    const sd_reference_kind *kind = reference->kind;
    if (!kind->compute)
        return reference->replaced && sd_reference_compute(reference->replaced, eval);
    if (kind->computes_with_users_code) pthread_mutex_lock(&lock);
    kind->compute(reference, eval);
    if (kind->computes_with_users_code) pthread_mutex_unlock(&lock);
    sd_apply_numerics(eval);
    return true;
}

static void make_inputs(const sd_target *target, sd_stage *stage) {
    sd_stage_make_inputs(stage);
    if (!target || !target->make_inputs) return;
    pthread_mutex_lock(&lock);
    target->make_inputs(target, &stage->eval, stage->c.seed);
    pthread_mutex_unlock(&lock);
    for (int o = 0; o < stage->operand_count; o++) {
        const sd_holding *holding = stage->c.op->operand[o].holding;
        const sd_tensor *tensor = &stage->geometry.model->tensor[o];
        sd_value *made = stage->eval.value[o], *first = sd_stage_first_values(stage, o);
        for (int64_t i = 0; i < tensor->numel && holding && holding->is_made; i++)
            first[i] = made[i] = sd_round(tensor->dtype, made[i]);
    }
}

sd_widening sd_reference_widen(sd_reference *reference, sd_stage *stage) {
    sd_widening widening = {0};
    sd_value *got[SD_MAX_OPERANDS] = {0};
    stage->eval.is_hasty = false;
    make_inputs(reference->target, stage);
    if (!reference->kind->widen) {
        sd_reference_compute(reference, &stage->eval);
        return widening;
    }
    for (int o = sd_first_output(stage->c.op); o < stage->operand_count; o++)
        got[o] = sd_stage_results(stage, o);
    pthread_mutex_lock(&lock);
    reference->kind->widen(reference, &stage->eval, (const sd_value *const *)got,
                           sd_case_is_surveyed(&stage->c), &widening);
    pthread_mutex_unlock(&lock);
    sd_apply_numerics(&stage->eval);
    for (int o = 0; o < stage->operand_count; o++) free(got[o]);
    return widening;
}

sd_status sd_reference_evaluate(sd_reference *reference, sd_stage *stage, sd_verdict *verdict,
                                sd_error *err) {
    make_inputs(reference->target, stage);
    sd_reference_compute(reference, &stage->eval);
    return reference->kind->consult ? reference->kind->consult(reference, stage, verdict, err)
                                    : SD_OK;
}
