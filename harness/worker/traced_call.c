/* Runs a case once more under the device's tracer, with each operand far from the others so that
 * an address tells whose it is. What that run computes is ignored. */
#include "backends/targets/returned.h"
#include "harness/stage/launch.h"
#include "harness/trace/trace.h"
#include "harness/worker/watch.h"

#include <stdio.h>
#include <stdlib.h>

enum { CLEARANCE = 1 << 20 /* bytes on each side of a buffer */, MOST_CALLS = 3 };

typedef struct tracing {
    sd_runner *runner;
    const sd_stage *stage;
    sd_invocation invocation;
    sd_traced_call call;
} tracing;

static int64_t room_of(const sd_region *region) {
    return region->window_count && !region->is_far
               ? sd_round_up(region->bytes, CLEARANCE) + INT64_C(2) * CLEARANCE
               : 0;
}

static sd_status make_room(sd_runner *runner, const sd_stage *stage, sd_error *err) {
    sd_device *device = runner->memory.device;
    int64_t bytes = 0;
    for (int r = 0; r < SD_REGION_COUNT; r = sd_next_region(stage, r))
        bytes += room_of(&stage->region[r]);
    if (runner->traced.bytes >= bytes) return SD_OK;
    sd_buffer_release(device, &runner->traced);
    return device->backend->allocate(device, bytes, &runner->traced, err);
}

/* Sends each region as it was sent before, with what fits of its margins. A far one stays where it
 * is. */
static sd_status lay_out(tracing *t, sd_error *err) {
    const sd_stage *stage = t->stage;
    sd_device *device = t->runner->memory.device;
    int64_t at = CLEARANCE;
    SD_TRY(make_room(t->runner, stage, err));
    for (int r = 0; r < SD_REGION_COUNT; r = sd_next_region(stage, r)) {
        const sd_region *region = &stage->region[r];
        if (!region->window_count) continue;
        const sd_binding to = region->is_far ? region->far : (sd_binding){&t->runner->traced, at};
        *sd_region_binding(&t->invocation, r) = to;
        at += room_of(region);
        for (const sd_window *w = region->windows; w < region->windows + region->window_count;
             w++) {
            const int64_t low = region->is_far ? w->at : SD_MAX(w->at, -CLEARANCE),
                          high = SD_MIN(w->at + w->bytes,
                                        region->is_far ? INT64_MAX : region->bytes + CLEARANCE);
            SD_TRY(device->backend->write(device, to.buffer, to.at + low,
                                          stage->sent + w->image + low - w->at, high - low, err));
        }
    }
    for (int o = 0; o < stage->operand_count; o++)
        t->invocation.operand[o] = t->invocation.operand[sd_case_home(&stage->c, o)];
    return SD_OK;
}

static int compare_positions(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Rising. The caller frees them. */
static int64_t *positions_of(const sd_stage *stage, int o, int64_t count) {
    const sd_tensor *tensor = &stage->geometry.call.tensor[o];
    int64_t *positions = sd_alloc((size_t)count, sizeof *positions);
    if (count == tensor->numel) sd_tensor_places(tensor, positions);
    for (int64_t i = 0; i < count && count != tensor->numel; i++) {
        int64_t coordinates[SD_MAX_RANK];
        sd_stage_coordinates(stage, o, i, coordinates);
        positions[i] = sd_rule_place(SD_RULE_TRUE, tensor, coordinates);
    }
    qsort(positions, (size_t)count, sizeof *positions, compare_positions);
    return positions;
}

/* Equal indices may name one element, and what an input is overwritten with is nobody's concern. */
static bool admits_any_winner(const sd_stage *stage, int o) {
    const sd_op *op = stage->c.op;
    bool admits = op->settle || !sd_is_output(op, o);
    for (int i = 0; i < sd_first_output(op) && sd_op_is_own(op); i++)
        admits |= stage->geometry.call.tensor[i].range > 0;
    for (int64_t i = 0; !admits && i < stage->geometry.model->tensor[o].numel; i++)
        admits = stage->eval.bound[o][i] == SD_UNSPECIFIED;
    return admits;
}

static sd_traced_operand operand_of(const tracing *t, int o) {
    const sd_stage *stage = t->stage;
    const sd_region *region = &stage->region[o];
    const sd_tensor *tensor = &stage->geometry.call.tensor[o];
    const sd_binding *binding = &t->invocation.operand[o];
    if (!region->window_count || tensor->numel == 0) return (sd_traced_operand){0};
    const int size = sd_itemsize(tensor->dtype);
    const uint64_t base = (uint64_t)binding->buffer->address, buffer = base + (uint64_t)binding->at,
                   end = buffer + (uint64_t)region->bytes;
    const sd_returned returned = sd_returned_for(buffer + (uint64_t)(tensor->offset * size));
    const int64_t count = stage->geometry.model->tensor[o].numel;
    return (sd_traced_operand){stage->c.op->operand[o].name,
                               buffer,
                               {end - (uint64_t)(sd_tensor_span(tensor) * size), end},
                               region->is_far
                                   ? (sd_addresses){base, base + (uint64_t)binding->buffer->bytes}
                                   : (sd_addresses){buffer - CLEARANCE, end + CLEARANCE},
                               {returned.address, returned.address + returned.bytes},
                               size,
                               sd_is_output(stage->c.op, o),
                               !sd_is_float(tensor->dtype),
                               admits_any_winner(stage, o),
                               sd_tensor_contiguous(tensor) ? NULL : positions_of(stage, o, count),
                               count};
}

/* SD_SKIP if the target turns the call down this time. */
static sd_status run(tracing *t, sd_error *err) {
    sd_runner *runner = t->runner;
    sd_device *device = runner->memory.device;
    const sd_tracer *tracer = device->backend->tracer;
    sd_verdict answer = {0};
    sd_error ending;
    SD_TRY(lay_out(t, err));
    /* Such a case crashes unless it is traced. */
    SD_TRY(tracer->begin(device, t->stage->c.watch == SD_WATCH_ONLY, err));
    sd_phase_enter(&runner->mailbox->clock, SD_IN_TARGET);
    sd_returned_listen(true);
    const sd_status status = sd_invoke(&t->invocation, runner->target, device, &answer, err),
                    ended = tracer->end(device, &t->call.log, &ending);
    sd_returned_listen(false);
    sd_phase_enter(&runner->mailbox->clock, SD_PREPARING);
    SD_TRY(status);
    if (ended != SD_OK) return sd_fail(err, ended, "%s", ending.text);
    if (answer.outcome == SD_SKIPPED || sd_verdict_is_decline(&answer))
        return sd_fail(err, SD_SKIP, "the target turned its second call down");
    return SD_OK;
}

static sd_race find_race(const sd_traced_call *call) {
    sd_race race = sd_find_race_of_threads(call);
    const char *unseen = race.unseen;
    if (!race.write) race = sd_find_race_of_blocks(call);
    if (!race.unseen) race.unseen = unseen;
    return race;
}

static void judge(const tracing *t, sd_verdict *verdict, sd_culprit *culprit) {
    const sd_traced_call *call = &t->call;
    const sd_stray stray = sd_find_stray(call);
    const sd_race race = stray.access ? (sd_race){0} : find_race(call);
    const char *unseen = call->log.unseen ? call->log.unseen : race.unseen;
    verdict->was_watched = true;
    sd_copy_text(verdict->note, sizeof verdict->note, unseen ? unseen : "");
    if (stray.access) {
        sd_describe_stray(call, &stray, culprit);
        sd_verdict_add_stray(verdict, t->stage->c.op, stray.operand,
                             stray.access->kind == SD_ACCESS_WRITE, stray.distance);
    } else if (race.write) {
        sd_describe_race(call, &race, culprit);
        sd_verdict_fail(verdict, SD_DATA_RACE, race.operand);
        verdict->only_watch_fails = true;
        snprintf(verdict->note, sizeof verdict->note, "it %.200s", culprit->deed);
    }
}

static void find_culprits(const tracing *t, sd_detail *detail) {
    const sd_race race = find_race(&t->call);
    if (race.write) sd_describe_race(&t->call, &race, &detail->race);
    detail->race_operand = race.operand;
    for (int o = 0; o < t->call.operand_count; o++)
        if (t->call.operand[o].name)
            sd_find_culprit(&t->call, o, &detail->explanation, &detail->culprit[o]);
}

sd_status sd_watch_by_tracer(sd_runner *runner, const sd_stage *stage, sd_verdict *verdict,
                             sd_error *err) {
    sd_detail *detail = &runner->mailbox->detail;
    tracing t = {runner, stage, {&stage->geometry.call, &stage->plan}};
    sd_culprit unwanted;
    int calls = 0;
    do SD_TRY(run(&t, err));
    while (t.call.log.wants_another_call && ++calls < MOST_CALLS);
    t.call.operand_count = stage->operand_count;
    for (int o = 0; o < stage->operand_count; o++) t.call.operand[o] = operand_of(&t, o);
    if (verdict->outcome == SD_PASS)
        judge(&t, verdict, runner->mailbox->wants_detail ? &detail->watched : &unwanted);
    else
        find_culprits(&t, detail);
    for (int o = 0; o < t.call.operand_count; o++) free((int64_t *)t.call.operand[o].positions);
    return SD_OK;
}
