#include "harness/diagnose/trial.h"

#include "harness/diagnose/cause.h"

enum { TINY_WORK = 64, TINY_SEEDS = 12, SMALL_WORK = 8192, SMALL_SEEDS = 4, ISOLATED_SEEDS = 2 };

sd_trial sd_try(sd_executor *executor, sd_case *c, sd_verdict *verdict) {
    const sd_contract *contract = &executor->target->contract;
    sd_call call;
    if (sd_contract_progress(contract, c, &call) != contract->clause_count) return SD_UNTRIED;
    const double work = c->form == SD_INDEXED ? TINY_WORK : sd_call_work(&call);
    const int most = work <= TINY_WORK ? TINY_SEEDS : work <= SMALL_WORK ? SMALL_SEEDS : 1;
    const int seeds = executor->isolates ? SD_MIN(most, ISOLATED_SEEDS) : most;
    for (int i = 0; i < seeds; i++) {
        sd_case reseeded = *c;
        reseeded.seed += (uint32_t)i;
        sd_verdict result;
        sd_execute_alone(executor, &reseeded, &result, NULL);
        if (result.outcome == SD_SKIPPED) return SD_UNTRIED;
        if (result.outcome == SD_PASS) continue;
        *c = reseeded;
        *verdict = result;
        return SD_FAILS;
    }
    return SD_PASSES;
}

sd_trial sd_try_small_twin(sd_executor *executor, sd_case *c, sd_verdict *verdict) {
    sd_case twins[] = {*c, *c};
    sd_remove_trigger(SD_CAUSE_OVERFLOW, SD_NO_OPERAND, &twins[0]);
    /* The model is the one small case that has the very same data. */
    sd_geometry geometry;
    sd_case_geometry(c, &geometry);
    twins[1].problem = geometry.model->problem;
    twins[1].form = SD_WHOLE;
    sd_trial result = SD_UNTRIED;
    for (int i = 0; i < (c->form == SD_WHOLE ? 1 : 2); i++) {
        const sd_trial trial = sd_try(executor, &twins[i], verdict);
        if (trial == SD_PASSES) result = trial;
        if (trial != SD_FAILS) continue;
        *c = twins[i];
        return trial;
    }
    return result;
}

bool sd_is_giant(const sd_case *c) {
    sd_case near = *c;
    return sd_remove_trigger(SD_CAUSE_OVERFLOW, SD_NO_OPERAND, &near);
}
