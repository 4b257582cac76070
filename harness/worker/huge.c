/* Runs a huge case. Only one period of each operand ever passes through the host. */
#include "harness/worker/runner.h"

#include <stdlib.h>

#define HOST_GUARD (INT64_C(1) << 36) /* unmapped, so that a wrapped access cannot hit the heap */
enum { MARGIN = 1 << 16, CANARY_PERIOD = 1024, POISON_BYTE = 0xff };

typedef struct giant {
    sd_runner *runner;
    sd_stage *stage;
    sd_verdict *verdict;
    cJSON *mismatches, *counts; /* NULL unless detail is wanted */
    sd_invocation invocation;
    bool screening;                 /* checks only note whether a closer look is needed */
    int64_t bytes[SD_REGION_COUNT]; /* with margins; 0 for a region that the case lacks */
} giant;

static int64_t content_bytes(const giant *g, int region) {
    return g->bytes[region] - INT64_C(2) * MARGIN;
}

static void measure(giant *g) {
    const sd_call *call = &g->stage->geometry.call;
    for (int o = 0; o < sd_operand_count(call->op); o++)
        g->bytes[o] =
            call->tensor[o].numel * sd_itemsize(call->tensor[o].dtype) + INT64_C(2) * MARGIN;
    for (int s = 0; s < SD_MAX_SCRATCH && g->runner->target->scratch_name[s]; s++)
        g->bytes[SD_FIRST_SCRATCH + s] =
            SD_MIN(g->stage->plan.scratch[s], INT64_C(1) << 50) + INT64_C(2) * MARGIN;
    g->bytes[SD_TABLE] = (int64_t)g->stage->plan.table.length + INT64_C(2) * MARGIN;
}

static bool is_read_only(const giant *g, int region) {
    return region < SD_FIRST_SCRATCH && !sd_is_output(g->stage->c.op, region);
}

/* SD_UNAVAILABLE if the device cannot use the host's pages. */
static sd_status claim_host_pages(giant *g, sd_error *err) {
    sd_runner *runner = g->runner;
    sd_device *device = runner->device;
    int64_t total = 0;
    if (!device->info.is_cpu || !device->info.is_sparse) return SD_UNAVAILABLE;
    sd_runner_release(runner);
    for (int r = 0; r < SD_REGION_COUNT; r++) {
        if (g->bytes[r] == 0) continue;
        SD_TRY(
            device->backend->reserve(device, g->bytes[r] + 2 * HOST_GUARD, &runner->own[r], err));
        *sd_region_binding(&g->invocation, r) = (sd_binding){&runner->own[r], HOST_GUARD + MARGIN};
        total += is_read_only(g, r) ? 0 : g->bytes[r];
        for (int i = 0; is_read_only(g, r) && i < runner->contents.initial[r].count; i++)
            total += sd_pattern_shared_bytes(&runner->contents.initial[r].item[i]);
    }
    SD_TRY(sd_runner_check_room(runner, total, err));
    for (int r = 0; r < SD_REGION_COUNT; r++)
        if (g->bytes[r])
            SD_TRY(device->backend->back(device, &runner->own[r], HOST_GUARD, g->bytes[r], err));
    return SD_OK;
}

static sd_status claim(giant *g, sd_error *err) {
    const sd_status status = claim_host_pages(g, err);
    if (status != SD_UNAVAILABLE) return status;
    for (int r = 0; r < SD_REGION_COUNT; r++)
        *sd_region_binding(&g->invocation, r) = (sd_binding){&g->runner->own[r], MARGIN};
    SD_TRY(sd_pattern_prepare(g->runner->device, err));
    return sd_runner_claim(g->runner, g->bytes, err);
}

static sd_status fill(giant *g, int region, sd_pattern pattern, sd_error *err) {
    const sd_binding *to = sd_region_binding(&g->invocation, region);
    pattern.at += to->at;
    return sd_pattern_fill(g->runner->device, to->buffer, &pattern, is_read_only(g, region), err);
}

static sd_word element_text(const sd_pattern *pattern, const void *table, int64_t i) {
    const int size = sd_itemsize(pattern->dtype);
    const uint64_t bits = sd_load_bits((const char *)table + i % pattern->period * size, size);
    sd_value value = sd_decode(pattern->dtype, bits);
    value.i += pattern->drift * (i / pattern->period);
    return sd_value_text(pattern->dtype, value);
}

static void describe_miss(const giant *g, int region, const sd_pattern *pattern,
                          const sd_pattern_misses *misses, uint64_t got, sd_symptom symptom) {
    static const char *const kinds[] = {"wrong", "unwritten", "changed", "stray"};
    sd_json_add_to(g->counts, kinds[symptom], misses->count);
    if (cJSON_GetArraySize(g->mismatches) >= 8) return;
    const int64_t place = pattern->at / sd_itemsize(pattern->dtype) + misses->first;
    const sd_tensor *tensors = g->stage->geometry.call.tensor;
    const int rank = symptom == SD_STRAY_WRITE ? 0 : tensors[region].rank;
    int64_t coordinates[SD_MAX_RANK];
    if (rank > 0) sd_tensor_coordinates(&tensors[region], place, coordinates);
    cJSON *json = sd_json_append_object(g->mismatches);
    sd_json_set_text(json, "operand",
                     region < SD_FIRST_SCRATCH
                         ? g->stage->geometry.call.op->operand[region].name
                         : g->runner->target->scratch_name[region - SD_FIRST_SCRATCH]);
    sd_json_set_int(json, "position", place);
    sd_json_set_list(json, "index", coordinates, rank);
    sd_json_set_text(json, "want", element_text(pattern, pattern->low, misses->first).text);
    sd_json_set_text(json, "got",
                     sd_value_text(pattern->dtype, sd_decode(pattern->dtype, got)).text);
    sd_json_set_text(json, "kind", kinds[symptom]);
}

/* `poison` is the same segment as it started, if it started as poison. */
static sd_status check(giant *g, int region, const sd_pattern *pattern, const sd_pattern *poison,
                       sd_symptom symptom, sd_error *err) {
    sd_device *device = g->runner->device;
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
    if (poison &&
        got == sd_load_bits((const char *)poison->low + misses.first % poison->period * size, size))
        symptom = SD_UNWRITTEN;
    sd_verdict_fail(g->verdict, symptom, region < SD_FIRST_SCRATCH ? region : SD_NO_OPERAND);
    g->verdict->relative_error = 1;
    if (g->mismatches) describe_miss(g, region, pattern, &misses, got, symptom);
    return SD_OK;
}

static sd_status guard_margins(giant *g, int region, bool checking, sd_error *err) {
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
        SD_TRY(checking ? check(g, region, &margin, NULL, SD_STRAY_WRITE, err)
                        : fill(g, region, margin, err));
    }
    return SD_OK;
}

static sd_status fill_region(giant *g, int region, sd_error *err) {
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
    for (int i = 0; i < g->runner->contents.initial[region].count; i++)
        SD_TRY(fill(g, region, g->runner->contents.initial[region].item[i], err));
    return SD_OK;
}

static sd_status check_region(giant *g, int region, sd_error *err) {
    SD_TRY(guard_margins(g, region, true, err));
    if (region >= SD_FIRST_SCRATCH) return SD_OK;
    const sd_segments *initial = &g->runner->contents.initial[region];
    if (is_read_only(g, region)) {
        for (int i = 0; i < initial->count; i++)
            SD_TRY(check(g, region, &initial->item[i], NULL, SD_INPUT_CHANGED, err));
        return SD_OK;
    }
    const bool poisoned = g->stage->c.op->operand[region].role == SD_OUTPUT && !g->stage->c.zeroed;
    const sd_segments *wanted = &g->runner->contents.wanted[region];
    for (int i = 0; i < wanted->count; i++)
        SD_TRY(check(g, region, &wanted->item[i], poisoned ? &initial->item[i] : NULL,
                     SD_WRONG_VALUE, err));
    if (g->screening)
        g->verdict->checked += g->stage->geometry.call.tensor[region].numel - wanted->loose;
    return SD_OK;
}

static sd_status check_all(giant *g, bool screening, sd_error *err) {
    g->screening = screening;
    for (int r = SD_TABLE - 1; r >= 0; r--)
        if (g->bytes[r]) SD_TRY(check_region(g, r, err));
    return SD_OK;
}

static sd_status run(giant *g, sd_error *err) {
    sd_runner *runner = g->runner;
    bool missed;
    SD_TRY(claim(g, err));
    for (int r = 0; r < SD_REGION_COUNT; r++)
        if (g->bytes[r]) SD_TRY(fill_region(g, r, err));
    SD_TRY(sd_pattern_wait(runner->device, &missed, err));
    sd_mailbox_enter(runner->mailbox, SD_IN_TARGET);
    SD_TRY(runner->target->kind->run(runner->target, runner->device, &g->invocation, err));
    SD_TRY(runner->device->backend->finish(runner->device, err));
    g->verdict->seconds = (float)(sd_now() - runner->mailbox->phase_start);
    sd_mailbox_enter(runner->mailbox, SD_PREPARING);
    SD_TRY(check_all(g, true, err));
    SD_TRY(sd_pattern_wait(runner->device, &missed, err));
    return missed ? check_all(g, false, err) : SD_OK;
}

/* The verdict stays a pass if the case can be judged. */
static sd_status make_contents(sd_runner *runner, sd_stage *stage, sd_verdict *verdict,
                               sd_error *err) {
    sd_contents_free(&runner->contents);
    sd_mailbox_enter(runner->mailbox, SD_IN_REFERENCE);
    sd_stage_evaluate(stage);
    if (sd_runner_has_oracle(runner)) SD_TRY(sd_runner_consult_oracle(runner, stage, verdict, err));
    if (stage->oracle_declined) sd_verdict_skip(verdict, "the --against target declined it");
    sd_mailbox_enter(runner->mailbox, SD_PREPARING);
    if (verdict->outcome == SD_PASS)
        runner->contents = sd_contents_of(stage, runner->target, runner->against);
    return SD_OK;
}

sd_status sd_runner_run_huge(sd_runner *runner, sd_stage *stage, sd_verdict *verdict,
                             sd_error *err) {
    sd_contents *contents = &runner->contents;
    const bool reused = sd_contents_reuse(contents, stage, runner->target, runner->against);
    if (!reused) SD_TRY(make_contents(runner, stage, verdict, err));
    if (verdict->outcome != SD_PASS) return SD_OK;
    giant g = {runner, stage, verdict, .invocation = {&stage->geometry.call, &stage->plan}};
    cJSON *detail = runner->mailbox->detail ? cJSON_CreateObject() : NULL;
    if (detail) {
        g.mismatches = cJSON_AddArrayToObject(detail, "mismatches");
        g.counts = cJSON_AddObjectToObject(detail, "counts");
    }
    measure(&g);
    const sd_status status = run(&g, err);
    if (runner->own[0].on_host) sd_runner_release(runner);
    if (reused || stage->c.form != SD_TILED) sd_contents_free(contents);
    if (detail) sd_runner_post_detail(runner, detail);
    return status;
}
