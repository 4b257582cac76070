/* Finds stray reads. A case that has passed is run again with its operands against unreadable
 * pages, and what those runs compute is ignored. */
#include "harness/stage/launch.h"
#include "harness/trace/trace.h"
#include "harness/worker/watch.h"

#include <stdlib.h>

enum { CLEARANCE = 32 << 10 /* around what is not watched */ };

typedef struct placement {
    bool at_start;        /* or else at the end */
    bool keeps_alignment; /* since a kernel may choose its path by that */
} placement;

static const placement PLACEMENTS[] = {{false, true}, {false, false}, {true, true}, {true, false}};

static int64_t buffer_bytes(const sd_tensor *tensor) {
    return sd_tensor_end(tensor) * sd_itemsize(tensor->dtype);
}

static int64_t lead_unit(const sd_tensor *tensor) {
    return tensor->record_bytes ? tensor->record_bytes : sd_itemsize(tensor->dtype);
}

/* The multiple of `step` that brings its end nearest to an aligned address. */
static int64_t best_shift(const sd_tensor *tensor, int64_t step) {
    const int64_t size = lead_unit(tensor), end = buffer_bytes(tensor);
    int64_t best = 0, least = SD_BUFFER_ALIGN;
    for (int64_t shift = 0; shift * (size & -size) < SD_BUFFER_ALIGN; shift += step) {
        const int64_t slack = -(end + shift * size) & (SD_BUFFER_ALIGN - 1);
        if (slack < least) best = shift, least = slack;
    }
    return best;
}

static bool try_lead(const sd_contract *contract, sd_case *c, int operand, int64_t lead) {
    sd_case moved;
    if (lead == c->operand[operand].layout.lead) return true;
    sd_case_copy(&moved, c);
    for (int o = 0; o < sd_operand_count(c->op); o++)
        if (sd_case_home(c, o) == operand) moved.operand[o].layout.lead = lead;
    if (!sd_contract_admits(contract, &moved)) return false;
    sd_case_copy(c, &moved);
    return true;
}

/* A buffer's start stays aligned, so it is the view that moves within it: as near to the edge as
 * `requires` lets it. */
static void move_to_edge(const sd_stage *stage, const sd_contract *contract, placement place,
                         int operand, sd_case *c) {
    const sd_tensor *tensor = &stage->geometry.call.tensor[operand];
    const int64_t size = lead_unit(tensor), lead = c->operand[operand].layout.lead;
    const bool is_fine = !place.keeps_alignment && c->watch == SD_WATCH_ANYWHERE;
    for (int64_t bytes = is_fine ? 1 : SD_VECTOR_BYTES; bytes <= SD_BUFFER_ALIGN; bytes *= 2) {
        const int64_t step = SD_MAX(bytes / (size & -size), 1);
        if (try_lead(contract, c, operand,
                     place.at_start ? lead % step : lead + best_shift(tensor, step)))
            return;
    }
}

static bool holds_elements(const sd_stage *stage, int region) {
    return region < SD_FIRST_SCRATCH && stage->region[region].window_count &&
           stage->geometry.call.tensor[region].numel > 0;
}

/* Copies a region as it was sent, with what fits of its margins, and gives its buffer's start. */
static sd_status lay_out(sd_runner *runner, const sd_stage *stage, int r, placement place,
                         int64_t *start, sd_error *err) {
    const sd_stage *moved = &runner->watched;
    const sd_window *window = &stage->region[r].only;
    sd_guarded *guarded = &runner->guarded[r];
    const bool is_operand = r < SD_FIRST_SCRATCH;
    const int64_t bytes = is_operand     ? buffer_bytes(&moved->geometry.call.tensor[r])
                          : r < SD_TABLE ? moved->plan.scratch[r - SD_FIRST_SCRATCH]
                                         : (int64_t)moved->plan.table.length;
    SD_TRY(
        sd_guarded_make_room(runner->memory.device, guarded, bytes + INT64_C(2) * CLEARANCE, err));
    char *room = guarded->buffer.address + SD_GUARD_BYTES;
    *start = !holds_elements(stage, r) ? CLEARANCE
             : place.at_start          ? 0
                                       : guarded->room - sd_round_up(bytes, SD_BUFFER_ALIGN);
    if (r == SD_TABLE && bytes) memcpy(room + *start, moved->plan.table.chars, (size_t)bytes);
    if (!is_operand && r < SD_TABLE) memset(room + *start, 0xff, (size_t)bytes);
    if (!is_operand) return SD_OK;
    const int64_t at = *start + bytes - stage->region[r].bytes + window->at, low = SD_MAX(at, 0),
                  high = SD_MIN(at + window->bytes, guarded->room);
    if (high > low)
        memcpy(room + low, stage->sent + window->image + low - at, (size_t)(high - low));
    return SD_OK;
}

/* The first operand whose guard was touched takes the blame. */
static void blame(const sd_runner *runner, const sd_invocation *invocation, sd_verdict *verdict) {
    for (int o = 0; o < runner->watched.operand_count; o++) {
        const sd_guarded *guarded = &runner->guarded[o];
        const sd_tensor *tensor = &invocation->call->tensor[o];
        if (!guarded->touched) continue;
        const int64_t at = guarded->touched - guarded->buffer.address - invocation->operand[o].at,
                      first = runner->watched.c.operand[o].layout.lead * lead_unit(tensor);
        const int64_t strayed = at < first ? at - first : at - buffer_bytes(tensor) + 1;
        const int64_t room_at = SD_GUARD_BYTES - invocation->operand[o].at;
        sd_verdict_add_stray(verdict, invocation->call->op, o, guarded->was_written, strayed);
        verdict->slack =
            strayed < 0 ? first - room_at : room_at + guarded->room - buffer_bytes(tensor);
        return;
    }
}

/* The target may turn the moved case down, which is no finding here. */
static sd_status run_placed(sd_runner *runner, const sd_stage *stage, const sd_case *c,
                            placement place, sd_verdict *verdict, sd_error *err) {
    sd_stage *moved = &runner->watched;
    sd_device *device = runner->memory.device;
    sd_verdict answer;
    sd_phase_enter(&runner->mailbox->clock, SD_PREPARING);
    sd_stage_begin(moved, c, stage->eval.numerics);
    sd_stage_plan(moved, runner->target, device, &answer);
    SD_TRY(sd_stage_prepare(moved, runner->target, device, &answer, err));
    if (answer.outcome != SD_PASS) return SD_OK;

    sd_invocation invocation = {&moved->geometry.call, &moved->plan};
    for (int r = 0; r < SD_REGION_COUNT; r = sd_next_region(stage, r)) {
        int64_t start;
        if (!stage->region[r].window_count) continue;
        SD_TRY(lay_out(runner, stage, r, place, &start, err));
        *sd_region_binding(&invocation, r) =
            (sd_binding){&runner->guarded[r].buffer, SD_GUARD_BYTES + start};
    }
    for (int o = 0; o < stage->operand_count; o++)
        invocation.operand[o] = invocation.operand[sd_case_home(c, o)];

    sd_phase_enter(&runner->mailbox->clock, SD_IN_TARGET);
    sd_guards_arm(runner->guarded, SD_REGION_COUNT);
    sd_status status = sd_invoke(&invocation, runner->target, device, &answer, err);
    if (status == SD_OK) status = device->backend->finish(device, err);
    sd_guards_disarm();
    verdict->was_watched |= status == SD_OK && answer.outcome == SD_PASS;
    blame(runner, &invocation, verdict);
    return status;
}

sd_status sd_watch_by_guard_pages(sd_runner *runner, const sd_stage *stage, sd_verdict *verdict,
                                  sd_error *err) {
    sd_case c, last;
    for (int p = 0; p < SD_COUNT(PLACEMENTS) && verdict->outcome == SD_PASS; p++) {
        sd_case_copy(&c, &stage->c);
        for (int o = 0; o < stage->operand_count && c.watch != SD_WATCH_IN_PLACE; o++)
            if (holds_elements(stage, o))
                move_to_edge(stage, &runner->target->contract, PLACEMENTS[p], o, &c);
        if (p % 2 == 1 && sd_case_equal(&c, &last)) continue;
        SD_TRY(run_placed(runner, stage, &c, PLACEMENTS[p], verdict, err));
        if (!verdict->was_watched && verdict->outcome == SD_PASS)
            SD_TRY(run_placed(runner, stage, &stage->c, PLACEMENTS[p], verdict, err));
        sd_case_copy(&last, &c);
    }
    if (verdict->outcome == SD_PASS) verdict->note[0] = '\0';
    return SD_OK;
}
