/* Runs a huge case. Only one period of each operand ever passes through the host. */
#include "harness/judge/classify.h"
#include "harness/stage/launch.h"
#include "harness/worker/runner.h"

#define HOST_GUARD (INT64_C(1) << 36) /* unmapped, so that a wrapped access cannot hit the heap */
enum { MARGIN = 1 << 16, CANARY_PERIOD = 1024, POISON_BYTE = 0xff };

typedef struct huge_run {
    sd_runner *runner;
    sd_stage *stage;
    sd_verdict *verdict;
    sd_detail *detail; /* or NULL */
    sd_invocation invocation;
    bool on_host_pages;             /* which are given back afterwards */
    bool screening;                 /* checks only note whether a closer look is needed */
    int64_t bytes[SD_REGION_COUNT]; /* with margins; 0 for a region that the case lacks */
} huge_run;

static int64_t content_bytes(const huge_run *g, int region) {
    return g->bytes[region] - INT64_C(2) * MARGIN;
}

static void measure(huge_run *g) {
    const sd_call *call = &g->stage->geometry.call;
    for (int o = 0; o < sd_operand_count(call->op); o++)
        if (!call->tensor[o].absent)
            g->bytes[o] =
                call->tensor[o].numel * sd_itemsize(call->tensor[o].dtype) + INT64_C(2) * MARGIN;
    for (int s = 0; s < SD_MAX_SCRATCH && g->runner->target->scratch_name[s]; s++)
        g->bytes[SD_FIRST_SCRATCH + s] =
            SD_MIN(g->stage->plan.scratch[s], INT64_C(1) << 50) + INT64_C(2) * MARGIN;
    g->bytes[SD_TABLE] = (int64_t)g->stage->plan.table.length + INT64_C(2) * MARGIN;
}

static bool is_read_only(const huge_run *g, int region) {
    return region < SD_FIRST_SCRATCH && !sd_is_output(g->stage->c.op, region) &&
           !sd_may_overwrite(g->stage->eval.numerics, region);
}

/* SD_UNAVAILABLE if the device cannot use the host's pages. */
static sd_status claim_host_pages(huge_run *g, sd_error *err) {
    sd_runner *runner = g->runner;
    sd_device *device = runner->memory.device;
    int64_t total = 0;
    if (!device->info.is_cpu || !device->info.is_sparse) return SD_UNAVAILABLE;
    sd_memory_release(&runner->memory);
    g->on_host_pages = true;
    for (int r = 0; r < SD_REGION_COUNT; r++) {
        if (g->bytes[r] == 0) continue;
        SD_TRY(device->backend->reserve(device, g->bytes[r] + 2 * HOST_GUARD,
                                        &runner->memory.own[r], err));
        *sd_region_binding(&g->invocation, r) =
            (sd_binding){&runner->memory.own[r], HOST_GUARD + MARGIN};
        total += is_read_only(g, r) ? 0 : g->bytes[r];
        for (int i = 0; is_read_only(g, r) && i < runner->giant.initial[r].count; i++)
            total += sd_pattern_shared_bytes(&runner->giant.initial[r].item[i]);
    }
    SD_TRY(sd_memory_check_room(&runner->memory, total, err));
    for (int r = 0; r < SD_REGION_COUNT; r++)
        if (g->bytes[r])
            SD_TRY(device->backend->back(device, &runner->memory.own[r], HOST_GUARD, g->bytes[r],
                                         err));
    return SD_OK;
}

static sd_status claim(huge_run *g, sd_error *err) {
    const sd_status status = claim_host_pages(g, err);
    if (status != SD_UNAVAILABLE) return status;
    g->on_host_pages = false;
    for (int r = 0; r < SD_REGION_COUNT; r++)
        if (g->bytes[r])
            *sd_region_binding(&g->invocation, r) = (sd_binding){&g->runner->memory.own[r], MARGIN};
    SD_TRY(sd_pattern_prepare(g->runner->memory.device, err));
    return sd_memory_claim(&g->runner->memory, g->bytes, err);
}

static sd_status fill(huge_run *g, int region, sd_pattern pattern, sd_error *err) {
    const sd_binding *to = sd_region_binding(&g->invocation, region);
    pattern.at += to->at;
    return sd_pattern_fill(g->runner->memory.device, to->buffer, &pattern, is_read_only(g, region),
                           err);
}

static uint64_t lowest_wanted(const sd_pattern *pattern, int64_t i) {
    const int size = sd_itemsize(pattern->dtype);
    return sd_load_bits((const char *)pattern->low + i % pattern->period * size, size) +
           (uint64_t)(pattern->drift * (i / pattern->period));
}

/* `initial` is the same segment as it started, or NULL for a margin. */
static sd_status check(huge_run *g, int region, const sd_pattern *pattern,
                       const sd_pattern *initial, sd_error *err) {
    sd_device *device = g->runner->memory.device;
    const sd_binding *from = sd_region_binding(&g->invocation, region);
    const int size = sd_itemsize(pattern->dtype);
    sd_pattern placed = *pattern;
    sd_pattern_misses misses;
    static uint64_t got;
    placed.at += from->at;
    if (g->screening) return sd_pattern_screen(device, from->buffer, &placed, err);
    SD_TRY(sd_pattern_check(device, from->buffer, &placed, &misses, err));
    if (misses.count == 0) return SD_OK;

    got = 0;
    SD_TRY(device->backend->read(device, from->buffer, placed.at + misses.first * size, &got, size,
                                 err));
    SD_TRY(device->backend->finish(device, err));
    const sd_miss miss = {region, initial, initial && got == lowest_wanted(initial, misses.first)};
    sd_verdict_add_miss(g->verdict, &g->stage->c, miss);
    g->verdict->relative_error = 1;
    if (!g->detail) return SD_OK;
    const int64_t place = pattern->at / size + misses.first;
    const sd_cell cell = {
        place, initial ? place : SD_NOT_IN_VIEW, lowest_wanted(pattern, misses.first), got,
        true,  sd_classify(&g->stage->c, miss)};
    sd_detail_add_mismatch(g->detail, (sd_mismatch){region, cell}, misses.count);
    return SD_OK;
}

static sd_status guard_margins(huge_run *g, int region, bool checking, sd_error *err) {
    const sd_dtype dtype = sd_region_dtype(g->stage, region);
    sd_value table[CANARY_PERIOD];
    sd_stage_canaries(g->stage, region, 0, CANARY_PERIOD, (char *)table);
    for (int side = 0; side < 2; side++) {
        const sd_pattern margin = {dtype,
                                   side ? content_bytes(g, region) : -MARGIN,
                                   MARGIN / sd_itemsize(dtype),
                                   CANARY_PERIOD,
                                   0,
                                   table};
        SD_TRY(checking ? check(g, region, &margin, NULL, err) : fill(g, region, margin, err));
    }
    return SD_OK;
}

static sd_status fill_region(huge_run *g, int region, sd_error *err) {
    static const uint8_t poison = POISON_BYTE;
    const int64_t bytes = content_bytes(g, region);
    if (region == SD_TABLE)
        return bytes
                   ? fill(g, region,
                          (sd_pattern){SD_U8, 0, bytes, bytes, 0, g->stage->plan.table.chars}, err)
                   : SD_OK;
    SD_TRY(guard_margins(g, region, false, err));
    if (region >= SD_FIRST_SCRATCH)
        return bytes ? fill(g, region, (sd_pattern){SD_U8, 0, bytes, 1, 0, &poison}, err) : SD_OK;
    for (int i = 0; i < g->runner->giant.initial[region].count; i++)
        SD_TRY(fill(g, region, g->runner->giant.initial[region].item[i], err));
    return SD_OK;
}

static sd_status check_region(huge_run *g, int region, sd_error *err) {
    SD_TRY(guard_margins(g, region, true, err));
    if (region >= SD_FIRST_SCRATCH || sd_may_overwrite(g->stage->eval.numerics, region))
        return SD_OK;
    const sd_segments *initial = &g->runner->giant.initial[region],
                      *wanted =
                          is_read_only(g, region) ? initial : &g->runner->giant.wanted[region];
    for (int i = 0; i < wanted->count; i++)
        SD_TRY(check(g, region, &wanted->item[i], &initial->item[i], err));
    if (g->screening && wanted != initial)
        g->verdict->checked += g->stage->geometry.call.tensor[region].numel - wanted->loose;
    g->verdict->sensitivity[region] = wanted->sensitivity;
    return SD_OK;
}

static sd_status check_all(huge_run *g, bool screening, sd_error *err) {
    g->screening = screening;
    for (int r = SD_TABLE - 1; r >= 0; r--)
        if (g->bytes[r]) SD_TRY(check_region(g, r, err));
    return SD_OK;
}

static sd_status run(huge_run *g, sd_error *err) {
    sd_runner *runner = g->runner;
    bool missed;
    SD_TRY(claim(g, err));
    for (int r = 0; r < SD_REGION_COUNT; r++)
        if (g->bytes[r]) SD_TRY(fill_region(g, r, err));
    SD_TRY(sd_pattern_wait(runner->memory.device, &missed, err));
    sd_phase_enter(&runner->mailbox->clock, SD_IN_TARGET);
    SD_TRY(sd_invoke(&g->invocation, runner->target, runner->memory.device, g->verdict, err));
    if (g->verdict->outcome != SD_PASS) return SD_OK;
    SD_TRY(runner->memory.device->backend->finish(runner->memory.device, err));
    g->verdict->seconds = (float)(sd_now() - runner->mailbox->clock.start);
    sd_phase_enter(&runner->mailbox->clock, SD_PREPARING);
    SD_TRY(check_all(g, true, err));
    SD_TRY(sd_pattern_wait(runner->memory.device, &missed, err));
    return missed ? check_all(g, false, err) : SD_OK;
}

static sd_status evaluate(sd_runner *runner, sd_stage *stage, sd_verdict *verdict, sd_error *err) {
    sd_giant_free(&runner->giant);
    SD_TRY(sd_evaluate_stand_in(runner, stage, verdict, err));
    if (verdict->outcome == SD_PASS) runner->giant = sd_giant_of(stage, runner->reference);
    return SD_OK;
}

sd_status sd_run_huge(sd_runner *runner, sd_stage *stage, sd_verdict *verdict, sd_error *err) {

    const bool reused = sd_giant_reuse(&runner->giant, stage, runner->reference);
    if (!reused) SD_TRY(evaluate(runner, stage, verdict, err));
    if (verdict->outcome != SD_PASS) return SD_OK;
    huge_run g = {runner, stage, verdict, .invocation = {&stage->geometry.call, &stage->plan}};
    if (runner->mailbox->wants_detail) sd_detail_begin(g.detail = &runner->mailbox->detail);
    measure(&g);
    const sd_status status = run(&g, err);
    if (g.on_host_pages) sd_memory_release(&runner->memory);
    if (reused || stage->c.form != SD_TILED) sd_giant_free(&runner->giant);

    return status;
}
