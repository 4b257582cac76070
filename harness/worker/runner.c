/* A batch costs one upload, one download and one wait, however many cases it has. */
#include "harness/worker/runner.h"

#include "backends/own_reference.h"
#include "ops/core/parallel.h"

#include <stdlib.h>

enum {
    FULL_BATCH = 2 << 20,   /* bytes: no stray write within a batch goes further than this */
    SLACK = 1 << 20,        /* around the arena, so that a stray read need not cost a worker */
    LARGEST_NEAR = 1 << 30, /* one case, scratch and all */
    KEPT_STAGE = 1 << 14,   /* words that each stage may keep between batches */
};

/* Cases `first` to `first + count` of the request. */
typedef struct batch {
    sd_runner *runner;
    int first, count;
    _Atomic int bad_plan; /* a case whose plan showed the target's description to be wrong */
} batch;

static sd_verdict *verdict_of(const batch *b, int64_t item) {
    return &b->runner->mailbox->verdicts[b->first + item];
}

static sd_stage *stage_of(const batch *b, int64_t item) {
    return &b->runner->stage[b->first + item];
}

static bool concerns_one_case(sd_status status) {
    return status == SD_SKIP || status == SD_FAILED || status == SD_DECLINED;
}

/* Turns a status that concerns one case into its verdict, and passes any other on. */
static sd_status absorb(sd_status status, const sd_plan *plan, sd_verdict *verdict,
                        const sd_error *err) {
    if (!concerns_one_case(status)) return status;
    sd_verdict_skip(verdict, err->text);
    if (status == SD_FAILED) sd_verdict_fail(verdict, SD_ERROR, plan->overflowed_operand);
    if (status == SD_DECLINED) sd_verdict_fail(verdict, SD_WAS_DECLINED, SD_NO_OPERAND);
    verdict->number_overflowed = plan->number_overflowed;
    return SD_OK;
}

static sd_status plan_case(const batch *b, int64_t item, sd_error *err) {
    const sd_target *target = b->runner->target;
    sd_stage *stage = stage_of(b, item);
    if (verdict_of(b, item)->outcome != SD_PASS || !target->kind->plan) return SD_OK;
    return absorb(
        target->kind->plan(target, b->runner->device, &stage->geometry.call, &stage->plan, err),
        &stage->plan, verdict_of(b, item), err);
}

static void plan_task(void *context, int64_t item) {
    batch *b = context;
    sd_error err;
    if (plan_case(b, item, &err) != SD_OK) b->bad_plan = (int)item;
}

static void begin_task(void *context, int64_t item) {
    const batch *b = context;
    sd_case *c = &b->runner->mailbox->cases[b->first + item];
    c->op = b->runner->target->contract.op;
    sd_stage_begin(stage_of(b, item), c, &b->runner->target->contract.numerics);
    *verdict_of(b, item) = (sd_verdict){.operand = SD_NO_OPERAND};
}

static sd_status prepare_all(batch *b, sd_error *err) {
    sd_target *target = b->runner->target;
    sd_parallel_for(b->count, begin_task, b);
    SD_TRY(sd_own_reference_load(&stage_of(b, 0)->geometry.call, target->origin, err));
    for (int i = 0; i < b->count && target->kind->prepare; i++) {
        sd_stage *stage = stage_of(b, i);
        SD_TRY(absorb(target->kind->prepare(target, b->runner->device, &stage->geometry.call,
                                            stage->c.unoptimised, &stage->plan, err),
                      &stage->plan, verdict_of(b, i), err));
    }
    b->bad_plan = -1;
    sd_parallel_for(b->count, plan_task, b);
    for (int i = 0; i <= b->bad_plan; i++) SD_TRY(plan_case(b, i, err));
    return SD_OK;
}

static void write_task(void *context, int64_t item) {
    const batch *b = context;
    sd_stage *stage = stage_of(b, item);
    if (verdict_of(b, item)->outcome != SD_PASS) return;
    stage->sent = b->runner->sent;
    stage->got = b->runner->got;
    if (b->runner->lend_inputs) {
        sd_stage_make_inputs(stage);
        b->runner->lend_inputs(stage, b->runner->lender);
    } else if (!sd_runner_has_oracle(b->runner)) {
        sd_stage_evaluate(stage);
    }
    sd_stage_write(stage);
}

static sd_status consult_oracle(const batch *b, sd_error *err) {
    for (int i = 0; i < b->count && sd_runner_has_oracle(b->runner); i++) {
        if (verdict_of(b, i)->outcome != SD_PASS) continue;
        sd_stage_evaluate(stage_of(b, i));
        SD_TRY(sd_runner_consult_oracle(b->runner, stage_of(b, i), verdict_of(b, i), err));
    }
    return SD_OK;
}

void sd_runner_compare_declines(const sd_stage *stage, sd_verdict *verdict) {
    if (!stage->oracle_declined || verdict->outcome == SD_SKIPPED) return;
    const bool both = verdict->outcome == SD_FAIL && verdict->symptom == SD_WAS_DECLINED;
    sd_verdict_skip(verdict, both
                                 ? "both targets declined it"
                                 : "the --against target declines this case, and this one runs it");
    if (!both) sd_verdict_fail(verdict, SD_WAS_DECLINED, SD_NO_OPERAND);
}

static void judge_task(void *context, int64_t item) {
    const batch *b = context;
    if (verdict_of(b, item)->outcome == SD_PASS && !b->runner->lend_inputs)
        sd_stage_judge(stage_of(b, item), verdict_of(b, item));
    sd_runner_compare_declines(stage_of(b, item), verdict_of(b, item));
}

static sd_status make_room(sd_runner *runner, int64_t near_bytes, int64_t image_bytes,
                           sd_error *err) {
    sd_device *device = runner->device;
    if (runner->arena.bytes < near_bytes + INT64_C(2) * SLACK) {
        const int64_t bytes = sd_round_up(near_bytes, INT64_C(8) * FULL_BATCH) + INT64_C(2) * SLACK;
        sd_buffer_release(device, &runner->arena);
        if (runner->mailbox->max_memory && near_bytes > runner->mailbox->max_memory)
            SD_TRY(sd_runner_check_room(runner, near_bytes, err));
        SD_TRY(device->backend->allocate(device, bytes, &runner->arena, err));
    }
    if (runner->image_bytes >= image_bytes) return SD_OK;
    if (runner->sent && device->backend->pin) device->backend->pin(device, runner->sent, 0);
    free(runner->sent);
    runner->image_bytes = sd_round_up(image_bytes, INT64_C(4) * FULL_BATCH);
    runner->sent = sd_alloc(2, (size_t)runner->image_bytes);
    runner->got = runner->sent + runner->image_bytes;
    if (device->backend->pin) device->backend->pin(device, runner->sent, 2 * runner->image_bytes);
    return SD_OK;
}

sd_binding *sd_region_binding(sd_invocation *invocation, int region) {
    if (region < SD_FIRST_SCRATCH) return &invocation->operand[region];
    return region < SD_TABLE ? &invocation->scratch[region - SD_FIRST_SCRATCH] : &invocation->table;
}

/* `invocation` has the far operands' bindings already. */
static sd_status launch_case(const batch *b, int item, sd_invocation invocation, sd_error *err) {
    sd_runner *runner = b->runner;
    const sd_stage *stage = stage_of(b, item);
    if (verdict_of(b, item)->outcome != SD_PASS) return SD_OK;
    invocation.call = &stage->geometry.call;
    invocation.plan = &stage->plan;
    for (int r = 0; r < SD_REGION_COUNT; r++) {
        const sd_region *region = &stage->region[r];
        if (region->window_count && !region->is_far)
            *sd_region_binding(&invocation, r) =
                (sd_binding){&runner->arena, SLACK + region->only.image - region->only.at};
    }
    if (stage->c.in_place)
        invocation.operand[stage->c.in_place - 1] =
            invocation.operand[sd_first_output(stage->c.op)];
    return absorb(runner->target->kind->run(runner->target, runner->device, &invocation, err),
                  &stage->plan, verdict_of(b, item), err);
}

static sd_status move(sd_runner *runner, sd_binding to, const sd_window *window, bool back,
                      sd_error *err) {
    sd_device *device = runner->device;
    if (back)
        return device->backend->read(device, to.buffer, to.at + window->at,
                                     runner->got + window->image, window->bytes, err);
    return device->backend->write(device, to.buffer, to.at + window->at,
                                  runner->sent + window->image, window->bytes, err);
}

static sd_status transfer(const batch *b, int64_t near_bytes, const sd_invocation *far, bool back,
                          sd_error *err) {
    SD_TRY(move(b->runner, (sd_binding){&b->runner->arena, SLACK}, &(sd_window){0, near_bytes, 0},
                back, err));
    for (int o = 0; o < SD_MAX_OPERANDS; o++) {
        const sd_region *region = &stage_of(b, 0)->region[o];
        for (int i = 0; i < region->window_count && far->operand[o].buffer; i++)
            SD_TRY(move(b->runner, far->operand[o], &region->windows[i], back, err));
    }
    return SD_OK;
}

static sd_status run_placed(batch *b, int64_t near_bytes, sd_error *err) {
    sd_runner *runner = b->runner;
    sd_mailbox *mailbox = runner->mailbox;
    sd_invocation far = {0};
    int64_t image_bytes = near_bytes;
    if (near_bytes > LARGEST_NEAR)
        return sd_fail(err, SD_SKIP, "needs %s of scratch and guards for a small case",
                       sd_bytes(near_bytes).text);
    if (sd_case_is_wide(&stage_of(b, 0)->c))
        SD_TRY(sd_runner_place_far(runner, stage_of(b, 0), &image_bytes, &far, err));
    SD_TRY(make_room(runner, near_bytes, image_bytes, err));
    sd_mailbox *watched = runner->reports_to ? runner->reports_to : mailbox;
    sd_mailbox_enter(watched, SD_IN_REFERENCE);
    SD_TRY(consult_oracle(b, err));
    sd_parallel_for(b->count, write_task, b);

    sd_mailbox_enter(watched, runner->reports_to ? runner->running_phase : SD_IN_TARGET);
    SD_TRY(transfer(b, near_bytes, &far, false, err));
    for (int i = 0; i < b->count; i++) SD_TRY(launch_case(b, i, far, err));
    SD_TRY(transfer(b, near_bytes, &far, true, err));
    SD_TRY(runner->device->backend->finish(runner->device, err));
    const float seconds = (float)(sd_now() - watched->phase_start);

    sd_mailbox_enter(watched, SD_PREPARING);
    const bool describe = mailbox->detail && b->first == 0 &&
                          verdict_of(b, 0)->outcome == SD_PASS && !stage_of(b, 0)->oracle_declined;
    sd_parallel_for(b->count, judge_task, b);
    for (int i = 0; i < b->count; i++) verdict_of(b, i)->seconds = seconds;
    if (describe) sd_runner_post_detail(runner, sd_stage_describe(stage_of(b, 0), runner->target));
    return SD_OK;
}

/* Takes cases from `b->first` on while they fit together, and sets `b->count`. */
static sd_status run_next_batch(batch *b, int left, sd_error *err) {
    sd_runner *runner = b->runner;
    const int64_t align = SD_MAX(runner->device->info.pointer_align, SD_BUFFER_ALIGN);
    b->count = 1;
    if (verdict_of(b, 0)->outcome != SD_PASS) return SD_OK;
    if (sd_case_is_huge(&stage_of(b, 0)->c))
        return sd_runner_run_huge(runner, stage_of(b, 0), verdict_of(b, 0), err);
    int64_t bytes =
        sd_stage_place_near(stage_of(b, 0), runner->target, 0, runner->mailbox->margin, align);
    for (; b->count < left && bytes < FULL_BATCH && !sd_case_is_wide(&stage_of(b, 0)->c);
         b->count++) {
        sd_stage *stage = stage_of(b, b->count);
        if (sd_case_is_wide(&stage->c) || sd_case_is_huge(&stage->c)) break;
        if (verdict_of(b, b->count)->outcome != SD_PASS) continue;
        const int64_t end =
            sd_stage_place_near(stage, runner->target, bytes, runner->mailbox->margin, align);
        if (end > FULL_BATCH) break;
        bytes = end;
    }
    return run_placed(b, bytes, err);
}

void sd_runner_post_detail(sd_runner *runner, cJSON *json) {
    if (!cJSON_PrintPreallocated(json, runner->mailbox->text, sizeof runner->mailbox->text, false))
        runner->mailbox->text[0] = '\0';
    cJSON_Delete(json);
}

sd_status sd_runner_run(sd_runner *runner, sd_error *err) {
    sd_mailbox *mailbox = runner->mailbox;
    batch b = {runner, 0, mailbox->count};
    SD_TRY(prepare_all(&b, err));
    for (; b.first < mailbox->count; mailbox->done = b.first += b.count) {
        const sd_status status = run_next_batch(&b, mailbox->count - b.first, err);
        for (int i = 0; i < b.count; i++) {
            sd_stage *stage = stage_of(&b, i);
            if (verdict_of(&b, i)->outcome == SD_PASS)
                SD_TRY(absorb(status, &stage->plan, verdict_of(&b, i), err));
            /* An oracle's outputs are still to be collected. */
            if (stage->capacity <= KEPT_STAGE || runner->lend_inputs) continue;
            free(stage->memory);
            stage->memory = NULL;
        }
        if (!concerns_one_case(status)) SD_TRY(status);
    }
    return SD_OK;
}
