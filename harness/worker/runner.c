/* Cuts a request into batches. While one is launched, other threads judge the last, write the next,
 * and plan the one after. Batches are short, so that all four stay in the processor's cache. */
#include "harness/worker/batch.h"
#include "ops/base/parallel.h"

typedef struct relay {
    sd_batch last, now, next, ahead;
} relay;

static int group_of(const sd_runner *runner) {
    return runner->stages_in_use / SD_BATCHES_AT_ONCE;
}

static void host_task(void *context, int64_t item) {
    const relay *r = context;
    if (item < r->next.count)
        sd_batch_write(&r->next, item);
    else if ((item -= r->next.count) < r->last.count)
        sd_batch_judge(&r->last, item);
    else
        sd_batch_plan(&r->ahead, item - r->last.count);
}

static void start_host_work(relay *r) {
    sd_parallel_start(r->next.count + r->last.count + r->ahead.count, host_task, r);
}

static void do_host_work(relay r) {
    start_host_work(&r);
    sd_parallel_finish();
}

/* The cases still to be planned, if a whole group from `first` on is to be ready. */
static sd_batch claim_unplanned(sd_runner *runner, int first) {
    const int end = SD_MIN(first + group_of(runner), runner->mailbox->cases.count);
    const sd_batch ahead = {runner, runner->planned, SD_MAX(end - runner->planned, 0)};
    runner->planned += ahead.count;
    return ahead;
}

static sd_status gather(sd_runner *runner, int first, sd_batch *b, sd_error *err) {
    do_host_work((relay){.ahead = claim_unplanned(runner, first)});
    SD_TRY(sd_batch_prepare(
        &(sd_batch){runner, runner->prepared, runner->planned - runner->prepared}, err));
    runner->prepared = runner->planned;
    *b = sd_batch_gather(runner, first, SD_MIN(first + group_of(runner), runner->planned));
    return SD_OK;
}

static bool prepare_window_copy(const sd_batch *b, int64_t image_bytes) {
    sd_window_copy_begin(b->bytes, image_bytes);
    for (int i = 0; i < b->count; i++)
        for (int o = 0; o < sd_batch_stage(b, i)->operand_count; o++) {
            sd_region *region = &sd_batch_stage(b, i)->region[o];
            if (region->is_far)
                region->first_listed = sd_window_copy_list(region->windows, region->window_count);
        }
    return sd_window_copy_prepare(b->runner->memory.device);
}

/* Cuts the batch short where its cases can no longer share the far buffers. */
static sd_status place_wide(sd_batch *b, int64_t *image_bytes, sd_error *err) {
    enum { ENOUGH_IMAGE = 4 << 20 };
    sd_memory *memory = &b->runner->memory;
    const int64_t margin = b->runner->mailbox->margin;
    const int gathered = b->count;
    b->count = 1;
    SD_TRY(sd_memory_place_far(memory, sd_batch_stage(b, 0), margin, image_bytes, err));
    while (b->count < gathered && *image_bytes < ENOUGH_IMAGE &&
           sd_memory_join_far(memory, sd_batch_stage(b, b->count), margin, image_bytes))
        b->count++;
    b->copies_by_kernel = b->count > 1 && prepare_window_copy(b, *image_bytes);
    return SD_OK;
}

/* Finds memory for a batch that follows no other, and writes it. */
static sd_status lead_off(sd_batch *b, sd_error *err) {
    sd_runner *runner = b->runner;
    int64_t image_bytes = b->bytes;
    if (sd_batch_is_wide(b, 0)) SD_TRY(place_wide(b, &image_bytes, err));
    SD_TRY(sd_memory_make_room(&runner->memory, b->bytes, image_bytes, err));
    sd_phase_enter(&runner->mailbox->clock, SD_IN_REFERENCE);
    for (int i = 0; i < b->count && sd_reference_runs_kernels(runner->reference); i++)
        if (sd_batch_is_pending(b, i))
            SD_TRY(sd_reference_evaluate(runner->reference, sd_batch_stage(b, i),
                                         sd_batch_verdict(b, i), err));
    if (sd_batch_is_ordinary(b)) b->image_at = SD_ARENA_GUARD;
    do_host_work((relay){.next = *b});
    sd_phase_enter(&runner->mailbox->clock, SD_PREPARING);
    return SD_OK;
}

/* The first of several batches lays the guard, and the last fetches all of it. Each one between
 * restores what the last used of it, and fetches what the next will overwrite. */
static void choose_spans(relay *r) {
    static const sd_span whole = {-SD_ARENA_GUARD, SD_SHARED_ROOM + SD_ARENA_GUARD};
    sd_batch *now = &r->now;
    if (r->last.count == 0 && r->next.count == 0) return;
    now->up = r->last.count ? (sd_span){0, SD_MAX(now->bytes, r->last.bytes)} : whole;
    now->down = r->next.count ? (sd_span){0, SD_MAX(now->bytes, r->next.bytes)} : whole;
    r->next.image_at = (now->image_at + SD_GUARDED_ROOM) % ((int64_t)SD_IMAGES * SD_GUARDED_ROOM);
}

static sd_status run_leg(relay *r, sd_error *err) {
    sd_runner *runner = r->now.runner;
    sd_phase_enter(&runner->mailbox->clock, SD_IN_TARGET);
    start_host_work(r);
    sd_status status = sd_batch_send(&r->now, err);
    sd_parallel_finish();
    sd_batch_retire(&r->last);
    if (status == SD_OK)
        status = runner->memory.device->backend->finish(runner->memory.device, err);
    if (status != SD_OK) return status;
    const float seconds = (float)(sd_now() - runner->mailbox->clock.start);
    for (int i = 0; i < r->now.count; i++) sd_batch_verdict(&r->now, i)->seconds = seconds;
    sd_phase_enter(&runner->mailbox->clock, SD_PREPARING);
    SD_TRY(sd_batch_watch(&r->last, err));
    sd_batch_release(&r->last);
    return SD_OK;
}

/* Runs `r->now`, and the ordinary batches after it. If that fails, `r->now` is the one that did. */
static sd_status run_relay(relay *r, sd_error *err) {
    sd_runner *runner = r->now.runner;
    SD_TRY(lead_off(&r->now, err));
    for (;; r->last = r->now, r->now = r->next) {
        SD_TRY(gather(runner, sd_batch_end(&r->now), &r->next, err));
        if (!sd_batch_is_ordinary(&r->now) || !sd_batch_is_ordinary(&r->next)) r->next.count = 0;
        r->ahead = claim_unplanned(runner, sd_batch_end(&r->next));
        choose_spans(r);
        SD_TRY(run_leg(r, err));
        if (r->next.count == 0) break;
    }
    do_host_work((relay){.last = r->now});
    return sd_batch_reconsider(&r->now, err);
}

sd_status sd_runner_run(sd_runner *runner, sd_error *err) {
    /* A GPU's transfers have a higher fixed cost. */
    runner->stages_in_use =
        runner->memory.device->info.is_cpu ? SD_MOST_STAGES / 2 : SD_MOST_STAGES;
    runner->planned = runner->prepared = 0;
    runner->flushing = runner->target->contract.numerics;
    runner->flushing.ftz = true;
    for (int first = 0; first < runner->mailbox->cases.count;) {
        relay r = {{runner}};
        SD_TRY(gather(runner, first, &r.now, err));
        sd_stage *stage = sd_batch_stage(&r.now, 0);
        sd_verdict *verdict = sd_batch_verdict(&r.now, 0);
        const sd_status status =
            sd_batch_is_huge(&r.now, 0)       ? sd_run_huge(runner, stage, verdict, err)
            : sd_batch_is_periodic(&r.now, 0) ? sd_run_periodic(runner, stage, verdict, err)
                                              : run_relay(&r, err);
        SD_TRY(sd_batch_take_skip(&r.now, status, err));
        if (status != SD_OK) r.now.down = (sd_span){0, r.now.bytes};
        sd_batch_retire(&r.now);
        SD_TRY(sd_batch_watch(&r.now, err));
        sd_batch_release(&r.now);
        first = sd_batch_end(&r.now);
    }
    return SD_OK;
}
