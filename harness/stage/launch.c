#include "harness/stage/launch.h"

static sd_status take_answer(sd_status status, const sd_answer *answer, sd_verdict *verdict,
                             const sd_error *err) {
    if (status != SD_OK || answer->kind == SD_ACCEPTED)
        return sd_verdict_take_skip(verdict, status, err);
    static const sd_symptom symptoms[] = {[SD_DECLINED] = SD_WAS_DECLINED,
                                          [SD_ERRED] = SD_ERROR,
                                          [SD_OVERRAN] = SD_STRAY_WRITE,
                                          [SD_ABORTED] = SD_CRASH};
    const bool has_one_source = __builtin_popcount(answer->operands) == 1;
    sd_verdict_skip(verdict, answer->why);
    sd_verdict_fail(verdict, symptoms[answer->kind],
                    has_one_source ? __builtin_ctz(answer->operands) : SD_NO_OPERAND);
    verdict->number_overflowed = answer->number_overflowed;
    return SD_OK;
}

static void enter(const sd_target *target) {
    if (target->fpu_mode) fesetmode(target->fpu_mode);
}

/* The reference and the judge share the thread, and need the default mode. */
static sd_status leave(const sd_target *target, sd_status status) {
    if (!target->fpu_mode) return status;
    fegetmode(target->fpu_mode);
    fesetmode(FE_DFL_MODE);
    return status;
}

static sd_status plan(sd_stage *stage, const sd_target *target, const sd_device *device,
                      sd_verdict *verdict, sd_error *err) {
    sd_answer answer = {0};
    if (!target->kind->plan) return SD_OK;
    return take_answer(
        target->kind->plan(target, device, &stage->geometry.call, &stage->plan, &answer, err),
        &answer, verdict, err);
}

void sd_stage_plan(sd_stage *stage, const sd_target *target, const sd_device *device,
                   sd_verdict *verdict) {
    sd_error unreported;
    *verdict = (sd_verdict){.operand = SD_NO_OPERAND};
    stage->plan_is_bad = plan(stage, target, device, verdict, &unreported) != SD_OK;
}

sd_status sd_stage_prepare(sd_stage *stage, sd_target *target, sd_device *device,
                           sd_verdict *verdict, sd_error *err) {
    sd_answer answer = {0};
    if (target->kind->prepare) {
        enter(target);
        const sd_status status =
            target->kind->prepare(target, device, &stage->geometry.call, stage->c.unoptimised,
                                  &stage->plan, &answer, err);
        SD_TRY(take_answer(leave(target, status), &answer, verdict, err));
    }
    return stage->plan_is_bad && verdict->outcome == SD_PASS
               ? plan(stage, target, device, verdict, err)
               : SD_OK;
}

sd_status sd_invoke(const sd_invocation *invocation, const sd_target *target, sd_device *device,
                    sd_verdict *verdict, sd_error *err) {
    sd_answer answer = {0};
    enter(target);
    const sd_status status = target->kind->run(target, device, invocation, &answer, err);
    return take_answer(leave(target, status), &answer, verdict, err);
}

sd_status sd_fence(const sd_target *target, sd_device *device, sd_error *err) {
    sd_answer answer = {0};
    for (sd_verdict *verdict;
         target->kind->late_answer && (verdict = target->kind->late_answer(&answer));)
        take_answer(SD_OK, &answer, verdict, err);
    return target->is_host_code ? device->backend->finish(device, err) : SD_OK;
}

sd_status sd_stage_launch(const sd_stage *stage, const sd_target *target, sd_memory *memory,
                          sd_verdict *verdict, sd_error *err) {
    sd_invocation invocation = {&stage->geometry.call, &stage->plan, .ticket = verdict};
    for (int r = 0; r < SD_REGION_COUNT; r = sd_next_region(stage, r)) {
        const sd_region *region =
            &stage->region[r < SD_FIRST_SCRATCH ? sd_case_home(&stage->c, r) : r];
        if (region->window_count)
            *sd_region_binding(&invocation, r) =
                region->is_far ? region->far
                               : (sd_binding){&memory->arena, SD_ARENA_GUARD + region->only.image -
                                                                  region->only.at};
    }
    return sd_invoke(&invocation, target, memory->device, verdict, err);
}
