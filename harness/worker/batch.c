#include "harness/worker/batch.h"

#include "harness/judge/judge.h"
#include "harness/stage/launch.h"
#include "ops/base/skip_reasons.h"
#include "ops/core/reach.h"

#include <stdlib.h>

enum { GUARD_BYTE = 0xa5, KEPT_STAGE = 1 << 14 /* words that a stage keeps between batches */ };

sd_status sd_batch_take_skip(const sd_batch *b, sd_status status, const sd_error *err) {
    if (status != SD_SKIP) return status;
    for (int i = 0; i < b->count; i++)
        if (sd_batch_is_pending(b, i)) sd_verdict_skip(sd_batch_verdict(b, i), err->text);
    return SD_OK;
}

/* The other floats keep their subnormals, which f32 holds as normal numbers or does not touch. */
static bool is_flushed(const sd_device_info *device, const sd_case *c) {
    bool has_f32_range = false;
    if (!device->flushes_f32) return false;
    SD_EACH_OPERAND(operand, c)
        has_f32_range |= operand->dtype == SD_F32 || operand->dtype == SD_BF16;
    return has_f32_range;
}

void sd_batch_plan(const sd_batch *b, int64_t item) {
    const sd_contract *contract = &b->runner->target->contract;
    sd_case c;
    sd_stage *stage = sd_batch_stage(b, item);

    sd_case_list_get(&b->runner->mailbox->cases, b->first + (int)item, &c);
    c.op = contract->op;
    sd_stage_begin(stage, &c,
                   is_flushed(&b->runner->memory.device->info, &c) ? &b->runner->flushing
                                                                   : &contract->numerics);
    const sd_reference_kind *kind = b->runner->reference->kind;
    stage->eval.is_hasty =
        kind->may_be_hasty && !sd_case_is_huge(&c) && (kind->widen || !sd_case_is_surveyed(&c));
    sd_stage_plan(stage, b->runner->target, b->runner->memory.device, sd_batch_verdict(b, item));
}

sd_status sd_batch_prepare(const sd_batch *b, sd_error *err) {
    sd_runner *runner = b->runner;
    for (int i = 0; i < b->count; i++) {
        sd_stage *stage = sd_batch_stage(b, i);
        if (b->first + i == 0)
            SD_TRY(sd_reference_prepare(runner->reference, &stage->geometry.call, err));
        SD_TRY(sd_stage_prepare(stage, runner->target, runner->memory.device,
                                sd_batch_verdict(b, i), err));
        if (stage->c.is_model_sized && sd_batch_is_pending(b, i))
            SD_TRY(sd_verdict_take_skip(sd_batch_verdict(b, i),
                                        sd_memory_check_host(&runner->memory, stage, err), err));
    }
    return SD_OK;
}

bool sd_batch_is_wide(const sd_batch *b, int64_t item) {
    return sd_batch_is_pending(b, item) && sd_case_is_wide(&sd_batch_stage(b, item)->c);
}

bool sd_batch_is_huge(const sd_batch *b, int64_t item) {
    return sd_batch_is_pending(b, item) && sd_case_is_huge(&sd_batch_stage(b, item)->c);
}

bool sd_batch_is_periodic(const sd_batch *b, int64_t item) {
    return sd_batch_is_pending(b, item) && sd_case_is_periodic(&sd_batch_stage(b, item)->c);
}

/* Host code may be excused for dying of a wide case, so it must be plain which one that was. */
static bool runs_alone(const sd_batch *b, int item) {
    return sd_batch_is_huge(b, item) || sd_batch_is_periodic(b, item) ||
           (sd_batch_is_wide(b, item) && b->runner->target->is_host_code);
}

sd_batch sd_batch_gather(sd_runner *runner, int first, int end) {
    const int64_t align = SD_MAX(runner->memory.device->info.pointer_align, SD_BUFFER_ALIGN);
    sd_batch b = {runner, first};
    for (bool alone = false; sd_batch_end(&b) < end && !alone; b.count++) {
        sd_stage *stage = sd_batch_stage(&b, b.count);
        alone = runs_alone(&b, b.count);
        if (b.count > 0 && (alone || sd_batch_is_wide(&b, b.count) != sd_batch_is_wide(&b, 0)))
            break;
        if (!sd_batch_is_pending(&b, b.count) || sd_case_is_huge(&stage->c) ||
            sd_case_is_periodic(&stage->c))
            continue;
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
           !sd_batch_is_periodic(b, 0) && !sd_batch_is_wide(b, 0) &&
           !sd_reference_runs_kernels(b->runner->reference);
}

void sd_batch_write(const sd_batch *b, int64_t item) {
    sd_runner *runner = b->runner;
    sd_stage *stage = sd_batch_stage(b, item);
    if (!sd_batch_is_pending(b, item)) return;
    stage->sent = runner->memory.sent + b->image_at;
    stage->got = runner->memory.got + b->image_at;

    if (!sd_reference_runs_kernels(runner->reference))
        sd_reference_evaluate(runner->reference, stage, NULL, NULL);
    sd_stage_write(stage);
}

static sd_status move(const sd_batch *b, sd_binding to, const sd_window *window, bool back,
                      sd_error *err) {
    sd_device *device = b->runner->memory.device;
    const int64_t image = b->image_at + window->image;
    if (window->bytes == 0) return SD_OK;
    if (back)
        return device->backend->read(device, to.buffer, to.at + window->at,
                                     b->runner->memory.got + image, window->bytes, err);
    return device->backend->write(device, to.buffer, to.at + window->at,
                                  b->runner->memory.sent + image, window->bytes, err);
}

static sd_status move_near(const sd_batch *b, bool back, sd_error *err) {
    const sd_span span = back ? b->down : b->up;
    return move(b, (sd_binding){&b->runner->memory.arena, SD_ARENA_GUARD},
                &(sd_window){span.low, span.high - span.low, span.low}, back, err);
}

static sd_status move_windows(const sd_batch *b, const sd_region *region, bool back,
                              sd_error *err) {
    if (b->copies_by_kernel)
        return sd_window_copy_carry(b->runner->memory.device, region->far.buffer, region->far.at,
                                    region->first_listed, region->window_count, back, err);
    for (int i = 0; i < region->window_count; i++)
        SD_TRY(move(b, region->far, &region->windows[i], back, err));
    return SD_OK;
}

static sd_status move_far(const sd_batch *b, int item, bool back, sd_error *err) {
    const sd_stage *stage = sd_batch_stage(b, item);
    for (const sd_region *region = stage->region; region < stage->region + stage->operand_count;
         region++)
        if (region->is_far) SD_TRY(move_windows(b, region, back, err));
    return SD_OK;
}

static sd_status fence(const sd_batch *b, sd_error *err) {
    return sd_fence(b->runner->target, b->runner->memory.device, err);
}

sd_status sd_batch_send(const sd_batch *b, sd_error *err) {
    char *sent = b->runner->memory.sent + b->image_at;
    memset(sent + b->up.low, GUARD_BYTE, (size_t)-b->up.low);
    memset(sent + b->bytes, GUARD_BYTE, (size_t)(b->up.high - b->bytes));
    SD_TRY(move_near(b, false, err));
    if (b->copies_by_kernel) SD_TRY(sd_window_copy_load(b->runner->memory.device, sent, err));
    SD_TRY(fence(b, err));
    for (int i = 0; i < b->count; i++) {
        if (!sd_batch_is_pending(b, i) || sd_batch_stage(b, i)->c.watch == SD_WATCH_ONLY) continue;
        /* Wide cases take turns in the same far buffers. */
        const bool is_wide = sd_batch_is_wide(b, i);
        SD_TRY(move_far(b, i, false, err));
        if (is_wide) SD_TRY(fence(b, err));
        SD_TRY(sd_stage_launch(sd_batch_stage(b, i), b->runner->target, &b->runner->memory,
                               sd_batch_verdict(b, i), err));
        if (is_wide) SD_TRY(fence(b, err));
        SD_TRY(move_far(b, i, true, err));
    }
    SD_TRY(fence(b, err));
    if (b->copies_by_kernel)
        SD_TRY(sd_window_copy_unload(b->runner->memory.device, b->runner->memory.got + b->image_at,
                                     err));
    return move_near(b, true, err);
}

/* With --against, a decline by just one side is the finding, and by both a skip. */
static void compare_declines(const sd_stage *stage, sd_verdict *verdict) {
    if (!stage->reference_declined || verdict->outcome == SD_SKIPPED) return;
    const bool both = sd_verdict_is_decline(verdict);
    sd_verdict_skip(verdict, both
                                 ? SD_SKIP_BOTH_DECLINED
                                 : "the --against target declines this case, and this one runs it");
    if (!both) sd_verdict_fail(verdict, SD_WAS_DECLINED, SD_NO_OPERAND);
}

void sd_judge_in_tiers(const sd_runner *runner, sd_stage *stage, sd_verdict *verdict) {
    const sd_verdict before = *verdict;
    const bool is_surveyed = sd_case_is_surveyed(&stage->c);
    sd_judge(stage, verdict);
    if (!stage->eval.is_hasty) return;
    memset(verdict->sensitivity, 0, sizeof verdict->sensitivity);
    if (verdict->outcome == SD_FAIL
            ? verdict->symptom != SD_WRONG_VALUE && !runner->mailbox->wants_detail
            : !is_surveyed)
        return;
    *verdict = before;
    const sd_widening widening = sd_reference_widen(runner->reference, stage);
    if (widening.gave_up) {
        sd_verdict_skip(verdict, "its bounds would take too many runs of the reference");
        return;
    }
    sd_judge(stage, verdict);
    verdict->allowed_tf32 = widening.allowed_tf32;
    /* Bounds that were widened only as far as needed are not all that would have passed. */
    for (int o = 0; o < stage->operand_count && runner->reference->kind->widen; o++)
        verdict->sensitivity[o] =
            is_surveyed ? sd_keener(verdict->sensitivity[o], widening.scale_bound[o]) : 0;
}

void sd_batch_judge(const sd_batch *b, int64_t item) {
    sd_runner *runner = b->runner;
    sd_stage *stage = sd_batch_stage(b, item);
    if (sd_batch_is_pending(b, item)) {
        sd_judge_in_tiers(runner, stage, sd_batch_verdict(b, item));
        if (runner->mailbox->wants_detail && b->first + item == 0 && !stage->reference_declined)
            sd_describe(stage, runner->reference, &runner->mailbox->detail);
    }
    compare_declines(stage, sd_batch_verdict(b, item));
}

sd_status sd_batch_reconsider(const sd_batch *b, sd_error *err) {
    enum { ROUNDS = 8 };
    sd_reference *reference = b->runner->reference;
    for (int i = 0; i < b->count && reference->kind->reconsult; i++) {
        sd_verdict *verdict = sd_batch_verdict(b, i);
        for (int round = 0;
             round < ROUNDS && verdict->outcome == SD_FAIL && verdict->symptom == SD_WRONG_VALUE;
             round++) {
            SD_TRY(reference->kind->reconsult(reference, sd_batch_stage(b, i), round, err));
            *verdict = (sd_verdict){.operand = SD_NO_OPERAND, .seconds = verdict->seconds};
            sd_batch_judge(b, i);
        }
    }
    return SD_OK;
}

static bool guard_is_intact(const sd_batch *b, int64_t low, int64_t high) {
    if (low == high) return true;
    const char *got = b->runner->memory.got + b->image_at + low;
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
    if (b->count > 0) b->runner->mailbox->done = sd_batch_end(b);
}

void sd_batch_release(const sd_batch *b) {
    for (int i = 0; i < b->count; i++) {
        sd_stage *stage = sd_batch_stage(b, i);
        if (stage->capacity <= KEPT_STAGE) continue;
        free(stage->memory);
        stage->memory = NULL;
    }
}
