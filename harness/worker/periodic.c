/* Runs a periodic case. The host holds one period of each operand, and the whole of it passes by in
 * chunks, but for dense rows that repeat, which the device fills and compares. */
#include "backends/devices/pattern.h"
#include "harness/judge/classify.h"
#include "harness/judge/fold.h"
#include "harness/stage/launch.h"
#include "harness/worker/batch.h"

#include <stdlib.h>

enum { MARGIN = 1 << 16, CHUNK_BYTES = 8 << 20, LONGEST_PERIOD = 32 << 20 /* bytes */ };

typedef struct periodic_run {
    sd_runner *runner;
    sd_stage *stage;
    sd_verdict *verdict;
    sd_invocation invocation;
    int64_t bytes[SD_REGION_COUNT]; /* with margins; 0 for a region that the case lacks */
    sd_folder folder[SD_TABLE];
} periodic_run;

static sd_status claim(periodic_run *p, sd_error *err) {
    const sd_stage *stage = p->stage;
    sd_memory *memory = &p->runner->memory;
    for (int r = 0; r < SD_REGION_COUNT; r = sd_next_region(stage, r)) {
        if (r < SD_FIRST_SCRATCH ? !stage->c.operand[r].present
                                 : !sd_region_name(p->runner->target, r))
            continue;
        const int64_t length =
            r < SD_FIRST_SCRATCH ? sd_tensor_end(&stage->geometry.call.tensor[r])
            : r < SD_TABLE ? SD_MIN(stage->plan.scratch[r - SD_FIRST_SCRATCH], INT64_C(1) << 50)
                           : (int64_t)stage->plan.table.length;
        p->bytes[r] = length * sd_itemsize(sd_region_dtype(stage, r)) + INT64_C(2) * MARGIN;
        *sd_region_binding(&p->invocation, r) = (sd_binding){&memory->own[r], MARGIN};
    }
    return sd_memory_claim(memory, p->bytes, err);
}

/* The two images take turns, so that one is worked on while the other is under way. */
static sd_chunk chunk_at(const periodic_run *p, int region, int64_t at) {
    const sd_memory *memory = &p->runner->memory;
    const int size = p->folder[region].itemsize;
    return (sd_chunk){at / CHUNK_BYTES % 2 ? memory->got : memory->sent, (at - MARGIN) / size,
                      (SD_MIN(at + CHUNK_BYTES, p->bytes[region]) - MARGIN) / size};
}

/* The bytes of a buffer that only repeat its first rows, and so need not pass through the host. */
typedef struct repeats {
    sd_pattern pattern; /* of the whole tensor; it lacks its table */
    int64_t low, high;  /* an even number of chunks, so that the images still take turns */
} repeats;

static repeats repeats_of(const periodic_run *p, int region) {
    const sd_folder *folder = &p->folder[region];
    const sd_tiling *tiling = &folder->tiling;
    const int64_t size = folder->itemsize, period = tiling->axis->period * tiling->axis->stride,
                  at = MARGIN + tiling->offset * size,
                  low = sd_round_up(at + period * size, CHUNK_BYTES),
                  pairs = (MARGIN + tiling->end * size - low) / (INT64_C(2) * CHUNK_BYTES);
    sd_device *device = p->runner->memory.device;
    sd_error ignored;
    if (region >= SD_FIRST_SCRATCH || tiling->has_gaps || pairs < 1 ||
        period * size > LONGEST_PERIOD ||
        (!p->runner->memory.own[region].on_host && sd_pattern_prepare(device, &ignored) != SD_OK))
        return (repeats){0};
    return (repeats){{sd_region_dtype(p->stage, region), at, tiling->end - tiling->offset, period},
                     low,
                     low + pairs * 2 * CHUNK_BYTES};
}

static int64_t chunk_after(int64_t at, const repeats *skipped) {
    return at + CHUNK_BYTES == skipped->low ? skipped->high : at + CHUNK_BYTES;
}

static sd_status fill_repeats(periodic_run *p, int region, repeats r, sd_error *err) {
    sd_device *device = p->runner->memory.device;
    sd_folder *folder = &p->folder[region];
    const int64_t first = folder->tiling.offset;
    char *table = sd_resize(NULL, (size_t)r.pattern.period, (size_t)folder->itemsize);
    bool unused;
    sd_fold_unfold(folder, (sd_chunk){table, first, first + r.pattern.period});
    r.pattern.low = table;
    const sd_status status =
        sd_pattern_fill(device, &p->runner->memory.own[region], &r.pattern, false, err);
    free(table);
    return status == SD_OK ? sd_pattern_wait(device, &unused, err) : status;
}

/* Unless they all equal the first rows, none is skipped. */
static sd_status check_repeats(periodic_run *p, int region, repeats *r, sd_error *err) {
    sd_device *device = p->runner->memory.device;
    const sd_buffer *buffer = &p->runner->memory.own[region];
    const int64_t bytes = r->pattern.period * p->folder[region].itemsize;
    char *table = sd_resize(NULL, (size_t)bytes, 1);
    sd_pattern pattern = r->pattern;
    sd_pattern_misses misses = {0};
    pattern.low = table;
    sd_status status = device->backend->read(device, buffer, pattern.at, table, bytes, err);
    if (status == SD_OK) status = device->backend->finish(device, err);
    if (status == SD_OK) status = sd_pattern_check(device, buffer, &pattern, &misses, err);
    if (misses.count) *r = (repeats){0};
    free(table);
    return status;
}

static sd_status send(periodic_run *p, int region, sd_error *err) {
    sd_device *device = p->runner->memory.device;
    const repeats skipped = repeats_of(p, region);
    if (skipped.high) SD_TRY(fill_repeats(p, region, skipped, err));
    for (int64_t at = 0; at < p->bytes[region]; at = chunk_after(at, &skipped)) {
        const sd_chunk chunk = chunk_at(p, region, at);
        sd_fold_unfold(&p->folder[region], chunk);
        SD_TRY(device->backend->finish(device, err));
        SD_TRY(device->backend->write(device, &p->runner->memory.own[region], at, chunk.bytes,
                                      SD_MIN(CHUNK_BYTES, p->bytes[region] - at), err));
    }
    return device->backend->finish(device, err);
}

static sd_status fetch(periodic_run *p, int region, const repeats *skipped,
                       void (*take)(sd_folder *, sd_chunk), sd_error *err) {
    sd_device *device = p->runner->memory.device;
    for (int64_t last = -1, at = 0; last < p->bytes[region];
         last = at, at = chunk_after(at, skipped)) {
        if (at < p->bytes[region])
            SD_TRY(device->backend->read(device, &p->runner->memory.own[region], at,
                                         chunk_at(p, region, at).bytes,
                                         SD_MIN(CHUNK_BYTES, p->bytes[region] - at), err));
        if (at > 0) take(&p->folder[region], chunk_at(p, region, last));
        SD_TRY(device->backend->finish(device, err));
    }
    return SD_OK;
}

static sd_status call(periodic_run *p, sd_error *err) {
    sd_runner *runner = p->runner;
    sd_device *device = runner->memory.device;
    const sd_text *table = &p->stage->plan.table;
    for (int r = 0; r < SD_TABLE; r++)
        if (p->bytes[r]) SD_TRY(send(p, r, err));
    if (table->length)
        SD_TRY(device->backend->write(device, &runner->memory.own[SD_TABLE], MARGIN, table->chars,
                                      (int64_t)table->length, err));
    SD_TRY(device->backend->finish(device, err));
    sd_phase_enter(&runner->mailbox->clock, SD_IN_TARGET);
    SD_TRY(sd_invoke(&p->invocation, runner->target, device, p->verdict, err));
    SD_TRY(device->backend->finish(device, err));
    p->verdict->seconds = (float)(sd_now() - runner->mailbox->clock.start);
    sd_phase_enter(&runner->mailbox->clock, SD_PREPARING);
    return SD_OK;
}

static void count_every_copy(const sd_stage *stage, sd_verdict *verdict) {
    double in_all = 0, in_one = 0;
    for (int o = sd_first_output(stage->c.op); o < stage->operand_count; o++) {
        in_all += (double)stage->geometry.call.tensor[o].numel;
        in_one += (double)stage->geometry.model->tensor[o].numel;
    }
    verdict->checked = llround((double)verdict->checked / SD_MAX(in_one, 1) * in_all);
}

static sd_status judge(periodic_run *p, sd_error *err) {
    sd_mailbox *mailbox = p->runner->mailbox;
    for (int r = 0; r < SD_TABLE; r++) {
        if (!p->bytes[r]) continue;
        repeats skipped = repeats_of(p, r);
        if (skipped.high) SD_TRY(check_repeats(p, r, &skipped, err));
        SD_TRY(fetch(p, r, &skipped, sd_fold_in, err));
        if (p->folder[r].has_stray_write)
            sd_verdict_add_miss(p->verdict, &p->stage->c, (sd_miss){r});
    }
    sd_judge_in_tiers(p->runner, p->stage, p->verdict);
    count_every_copy(p->stage, p->verdict);
    if (!mailbox->wants_detail) return SD_OK;
    sd_detail_begin(&mailbox->detail);
    for (int r = SD_TABLE - 1; r >= 0 && p->verdict->outcome == SD_FAIL; r--) {
        p->folder[r].detail = &mailbox->detail;
        if (p->bytes[r]) SD_TRY(fetch(p, r, &(repeats){0}, sd_fold_describe, err));
    }
    return SD_OK;
}

sd_status sd_run_periodic(sd_runner *runner, sd_stage *stage, sd_verdict *verdict, sd_error *err) {
    periodic_run p = {runner, stage, verdict, {&stage->geometry.call, &stage->plan}};
    SD_TRY(claim(&p, err));
    SD_TRY(sd_memory_make_room(&runner->memory, 0, CHUNK_BYTES, err));
    SD_TRY(sd_evaluate_stand_in(runner, stage, verdict, err));
    if (verdict->outcome != SD_PASS) return SD_OK;

    const size_t bytes = (size_t)sd_stage_place_periods(stage);
    stage->sent = sd_alloc(2, bytes);
    sd_stage_write(stage);
    stage->got = memcpy(stage->sent + bytes, stage->sent, bytes);
    for (int r = 0; r < SD_TABLE; r++)
        if (p.bytes[r]) sd_fold_begin(&p.folder[r], stage, r);
    sd_status status = call(&p, err);
    if (status == SD_OK && verdict->outcome == SD_PASS) status = judge(&p, err);
    for (int r = 0; r < SD_TABLE; r++) sd_fold_end(&p.folder[r]);
    free(stage->sent);
    stage->sent = stage->got = NULL;
    return status;
}
