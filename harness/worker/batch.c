#include "harness/worker/batch.h"

#include "backends/compile/c_reference.h"

#include <stdlib.h>

enum { GUARD_BYTE = 0xa5, KEPT_STAGE = 1 << 14 /* words that a stage keeps between batches */ };

static bool concerns_one_case(sd_status status) {
    return status == SD_SKIP || status == SD_FAILED || status == SD_DECLINED;
}

static sd_status absorb(const sd_batch *b, int64_t item, sd_status status, const sd_error *err) {
    if (!concerns_one_case(status)) return status;
    const sd_plan *plan = &sd_batch_stage(b, item)->plan;
    sd_verdict *verdict = sd_batch_verdict(b, item);
    sd_verdict_skip(verdict, err->text);
    if (status == SD_FAILED) sd_verdict_fail(verdict, SD_ERROR, plan->overflowed_operand);
    if (status == SD_DECLINED) sd_verdict_fail(verdict, SD_WAS_DECLINED, SD_NO_OPERAND);
    verdict->number_overflowed = status == SD_FAILED && plan->number_overflowed;
    return SD_OK;
}

sd_status sd_batch_absorb(const sd_batch *b, sd_status status, const sd_error *err) {
    if (!concerns_one_case(status)) return status;
    for (int i = 0; i < b->count; i++)
        if (sd_batch_is_pending(b, i)) absorb(b, i, status, err);
    return SD_OK;
}

static sd_status plan_launches(const sd_batch *b, int64_t item, sd_error *err) {
    const sd_target *target = b->runner->target;
    sd_stage *stage = sd_batch_stage(b, item);
    if (!target->kind->plan) return SD_OK;
    return absorb(
        b, item,
        target->kind->plan(target, b->runner->device, &stage->geometry.call, &stage->plan, err),
        err);
}

void sd_batch_plan(const sd_batch *b, int64_t item) {
    const sd_contract *contract = &b->runner->target->contract;
    sd_case *c = &b->runner->mailbox->cases[b->first + item];
    sd_stage *stage = sd_batch_stage(b, item);
    sd_error unreported;
    c->op = contract->op;
    sd_stage_begin(stage, c, &contract->numerics);
    *sd_batch_verdict(b, item) = (sd_verdict){.operand = SD_NO_OPERAND};
    stage->plan_is_bad = plan_launches(b, item, &unreported) != SD_OK;
}

sd_status sd_batch_prepare(const sd_batch *b, sd_error *err) {
    sd_target *target = b->runner->target;
    for (int i = 0; i < b->count; i++) {
        sd_stage *stage = sd_batch_stage(b, i);
        if (b->first + i == 0)
            SD_TRY(sd_own_reference_load(&stage->geometry.call, target->origin, err));
        if (target->kind->prepare)
            SD_TRY(absorb(b, i,
                          target->kind->prepare(target, b->runner->device, &stage->geometry.call,
                                                stage->c.unoptimised, &stage->plan, err),
                          err));
        /* The target's description is wrong: this time the error is kept. */
        if (stage->plan_is_bad && sd_batch_is_pending(b, i)) SD_TRY(plan_launches(b, i, err));
    }
    return SD_OK;
}

bool sd_batch_is_wide(const sd_batch *b, int64_t item) {
    return sd_batch_is_pending(b, item) && sd_case_is_wide(&sd_batch_stage(b, item)->c);
}

bool sd_batch_is_huge(const sd_batch *b, int64_t item) {
    return sd_batch_is_pending(b, item) && sd_case_is_huge(&sd_batch_stage(b, item)->c);
}

/* Host code may be excused for dying of a wide case, so it must be plain which one that was. */
static bool runs_alone(const sd_batch *b, int item) {
    return sd_batch_is_huge(b, item) ||
           (sd_batch_is_wide(b, item) && b->runner->target->is_host_code);
}

sd_batch sd_batch_gather(sd_runner *runner, int first, int end) {
    const int64_t align = SD_MAX(runner->device->info.pointer_align, SD_BUFFER_ALIGN);
    sd_batch b = {runner, first};
    for (bool alone = false; sd_batch_end(&b) < end && !alone; b.count++) {
        sd_stage *stage = sd_batch_stage(&b, b.count);
        alone = runs_alone(&b, b.count);
        if (b.count > 0 && (alone || sd_batch_is_wide(&b, b.count) != sd_batch_is_wide(&b, 0)))
            break;
        if (!sd_batch_is_pending(&b, b.count) || sd_case_is_huge(&stage->c)) continue;
        const int64_t bytes =
            sd_stage_place_near(stage, runner->target, b.bytes, runner->mailbox->margin, align);
        if (bytes > SD_SHARED_ROOM && b.count > 0) break;
        b.bytes = bytes;
        alone |= bytes > SD_SHARED_ROOM;
    }
    b.up = b.down = (sd_span){0, b.bytes};
    return b;
}

bool sd_batch_is_ordinary(const sd_batch *b) {
    return b->count > 0 && b->bytes <= SD_SHARED_ROOM && !sd_batch_is_huge(b, 0) &&
           !sd_batch_is_wide(b, 0) && !sd_runner_has_oracle(b->runner);
}

void sd_batch_write(const sd_batch *b, int64_t item) {
    sd_runner *runner = b->runner;
    sd_stage *stage = sd_batch_stage(b, item);
    if (!sd_batch_is_pending(b, item)) return;
    stage->sent = runner->sent + b->image_at;
    stage->got = runner->got + b->image_at;
    if (runner->lend_inputs) {
        sd_stage_make_inputs(stage);
        runner->lend_inputs(stage, runner->lender);
    } else if (!sd_runner_has_oracle(runner)) {
        sd_stage_evaluate(stage);
    }
    sd_stage_write(stage);
}

static sd_status launch_case(const sd_batch *b, int item, sd_error *err) {
    sd_runner *runner = b->runner;
    const sd_stage *stage = sd_batch_stage(b, item);
    sd_invocation invocation = {&stage->geometry.call, &stage->plan};
    for (int r = 0; r < SD_REGION_COUNT; r++) {
        const sd_region *region = &stage->region[r];
        if (region->window_count)
            *sd_region_binding(&invocation, r) =
                region->is_far ? region->far
                               : (sd_binding){&runner->arena, SD_ARENA_GUARD + region->only.image -
                                                                  region->only.at};
    }
    if (stage->c.in_place)
        invocation.operand[stage->c.in_place - 1] =
            invocation.operand[sd_first_output(stage->c.op)];
    return absorb(b, item,
                  runner->target->kind->run(runner->target, runner->device, &invocation, err), err);
}

static sd_status move(const sd_batch *b, sd_binding to, const sd_window *window, bool back,
                      sd_error *err) {
    sd_device *device = b->runner->device;
    const int64_t image = b->image_at + window->image;
    if (window->bytes == 0) return SD_OK;
    if (back)
        return device->backend->read(device, to.buffer, to.at + window->at, b->runner->got + image,
                                     window->bytes, err);
    return device->backend->write(device, to.buffer, to.at + window->at, b->runner->sent + image,
                                  window->bytes, err);
}

static sd_status move_near(const sd_batch *b, bool back, sd_error *err) {
    const sd_span span = back ? b->down : b->up;
    return move(b, (sd_binding){&b->runner->arena, SD_ARENA_GUARD},
                &(sd_window){span.low, span.high - span.low, span.low}, back, err);
}

static sd_status move_windows(const sd_batch *b, const sd_region *region, bool back,
                              sd_error *err) {
    if (b->copies_by_kernel)
        return sd_window_copy_carry(b->runner->device, region->far.buffer, region->far.at,
                                    region->first_listed, region->window_count, back, err);
    for (int i = 0; i < region->window_count; i++)
        SD_TRY(move(b, region->far, &region->windows[i], back, err));
    return SD_OK;
}

static sd_status move_far(const sd_batch *b, int item, bool back, sd_error *err) {
    const sd_region *regions = sd_batch_stage(b, item)->region;
    for (const sd_region *region = regions; region < regions + SD_MAX_OPERANDS; region++)
        if (region->is_far) SD_TRY(move_windows(b, region, back, err));
    return SD_OK;
}

sd_status sd_batch_send(const sd_batch *b, sd_error *err) {
    char *sent = b->runner->sent + b->image_at;
    memset(sent + b->up.low, GUARD_BYTE, (size_t)-b->up.low);
    memset(sent + b->bytes, GUARD_BYTE, (size_t)(b->up.high - b->bytes));
    SD_TRY(move_near(b, false, err));
    if (b->copies_by_kernel) SD_TRY(sd_window_copy_load(b->runner->device, sent, err));
    for (int i = 0; i < b->count; i++) {
        if (!sd_batch_is_pending(b, i)) continue;
        /* Wide cases take turns in the same far buffers. */
        SD_TRY(move_far(b, i, false, err));
        SD_TRY(launch_case(b, i, err));
        SD_TRY(move_far(b, i, true, err));
    }
    if (b->copies_by_kernel)
        SD_TRY(sd_window_copy_unload(b->runner->device, b->runner->got + b->image_at, err));
    return move_near(b, true, err);
}

/* With --against, a decline by just one side is the finding, and by both a skip. */
static void compare_declines(const sd_stage *stage, sd_verdict *verdict) {
    if (!stage->oracle_declined || verdict->outcome == SD_SKIPPED) return;
    const bool both = sd_verdict_is_decline(verdict);
    sd_verdict_skip(verdict, both
                                 ? "both targets declined it"
                                 : "the --against target declines this case, and this one runs it");
    if (!both) sd_verdict_fail(verdict, SD_WAS_DECLINED, SD_NO_OPERAND);
}

void sd_batch_judge(const sd_batch *b, int64_t item) {
    sd_runner *runner = b->runner;
    sd_stage *stage = sd_batch_stage(b, item);
    if (sd_batch_is_pending(b, item) && !runner->lend_inputs) {
        sd_stage_judge(stage, sd_batch_verdict(b, item));
        if (runner->mailbox->detail && b->first + item == 0 && !stage->oracle_declined)
            sd_runner_post_detail(runner, sd_stage_describe(stage, runner->target));
    }
    compare_declines(stage, sd_batch_verdict(b, item));
}

static bool guard_is_intact(const sd_batch *b, int64_t low, int64_t high) {
    if (low == high) return true;
    const char *got = b->runner->got + b->image_at + low;
    return (uint8_t)got[0] == GUARD_BYTE && memcmp(got, got + 1, (size_t)(high - low - 1)) == 0;
}

void sd_batch_retire(const sd_batch *b) {
    bool spoilt =
        !guard_is_intact(b, b->down.low, 0) || !guard_is_intact(b, b->bytes, b->down.high);
    /* Any case so far may have done it. One takes the blame, and the supervisor finds the writer.
     */
    for (int i = b->count - 1; spoilt && b->first + i >= 0; i--) {
        spoilt = !sd_batch_is_pending(b, i);
        if (!spoilt) sd_verdict_fail(sd_batch_verdict(b, i), SD_STRAY_WRITE, SD_NO_OPERAND);
    }
    /* An oracle's outputs are still to be collected. */
    for (int i = 0; i < b->count && !b->runner->lend_inputs; i++) {
        sd_stage *stage = sd_batch_stage(b, i);
        if (stage->capacity <= KEPT_STAGE) continue;
        free(stage->memory);
        stage->memory = NULL;
    }
    if (b->count > 0) b->runner->mailbox->done = sd_batch_end(b);
}
