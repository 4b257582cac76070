/* Races between the threads of a block: in shared memory, and on an operand through which they
 * pass values to each other. */
#include "harness/trace/thread_order.h"

#include <stdlib.h>

enum { MOST_CELLS = 1 << 24 };

/* What one launch does to shared memory, or to one operand. */
typedef struct memory {
    int operand; /* SD_NO_OPERAND for shared memory */
    sd_addresses used;
    int granule;
    bool is_read, is_written;
} memory;

typedef struct search {
    const sd_traced_call *call;
    sd_launch_part part;
    sd_thread_order order;
    memory memory;
} search;

static bool counts(const search *s, const sd_access *access) {
    const int o = s->memory.operand;
    return access->bytes && !(access->bytes & (access->bytes - 1)) &&
           access->address % access->bytes == 0 &&
           (o == SD_NO_OPERAND ? access->is_shared
                               : !access->is_shared && access->kind < SD_ACCESS_ATOMIC &&
                                     sd_addresses_hold(s->call->operand[o].span, access->address));
}

static void survey(search *s, int operand) {
    memory *m = &s->memory;
    *m = (memory){operand, {UINT64_MAX, 0}, 8};
    for (int i = 0; i < s->part.count; i++) {
        const sd_access *access = &s->order.log[s->part.at[i]];
        if (!counts(s, access)) continue;
        m->used = (sd_addresses){SD_MIN(m->used.low, access->address),
                                 SD_MAX(m->used.high, access->address + access->bytes)};
        m->granule = SD_MIN(m->granule, access->bytes);
        m->is_written |= access->kind == SD_ACCESS_WRITE;
        m->is_read |= access->kind != SD_ACCESS_WRITE;
    }
}

/* Triton has several threads load an element that one of them then replaces, and the others discard
 * it. So a read is let pass if the writer's side makes that same read. */
static bool is_spare_read(const search *s, const sd_shadow *shadow, const sd_race *race) {
    const sd_access *read = race->other;
    if (s->memory.operand == SD_NO_OPERAND || read->kind != SD_ACCESS_READ) return false;
    for (int i = 0; i < s->part.count; i++) {
        const sd_access *own = &s->order.log[s->part.at[i]];
        if (own->pc == read->pc && own->address == read->address && own->block == read->block &&
            sd_agent_of(shadow, own) == sd_agent_of(shadow, race->write))
            return true;
    }
    return read->bytes > race->write->bytes; /* a vector load, of which a part may be unwanted */
}

/* Each block starts afresh, at the cost of what the last did and not of the memory's size. */
static void forget(const search *s, const sd_shadow *shadow, int first, int end) {
    for (int i = first; i < end; i++) {
        const sd_access *access = &shadow->log[s->part.at[i]];
        if (counts(s, access))
            memset(shadow->cell + (access->address - shadow->low) / (uint64_t)shadow->granule, 0,
                   (size_t)(access->bytes / shadow->granule) * sizeof *shadow->cell);
    }
}

static sd_race search_blocks(const search *s, const sd_shadow *shadow) {
    sd_race race = {.operand = s->memory.operand, .is_in_block = true};
    for (int first = 0, end; first < s->part.count && !race.write; first = end) {
        end = sd_end_of_block(shadow->log, s->part, first);
        for (int i = first; i < end && !race.write; i++)
            if (counts(s, &shadow->log[s->part.at[i]]))
                sd_shadow_visit(shadow, s->part.at[i], &race);
        forget(s, shadow, first, end);
    }
    if (race.write && is_spare_read(s, shadow, &race)) race.write = race.other = NULL;
    return race;
}

static bool admits_any_winner(const sd_traced_call *call, int operand) {
    bool admits = operand != SD_NO_OPERAND && call->operand[operand].admits_any_winner;
    for (int o = 0; o < call->operand_count; o++)
        admits |= call->operand[o].is_output && call->operand[o].admits_any_winner;
    return admits;
}

/* Warps are searched before lanes, since a cell remembers the reads of only two agents. */
static sd_race search_memory(search *s) {
    const memory *m = &s->memory;
    const uint64_t cells = (m->used.high - m->used.low) / (uint64_t)m->granule;
    if (cells > MOST_CELLS)
        return (sd_race){.unseen = "races inside a block, on addresses that lie far apart"};
    sd_shadow shadow = {s->order.log,
                        sd_alloc(cells, sizeof(sd_shadow_cell)),
                        m->used.low,
                        m->granule,
                        admits_any_winner(s->call, m->operand),
                        .are_concurrent = sd_warps_are_concurrent,
                        &s->order,
                        SD_WARP};
    sd_race race = search_blocks(s, &shadow);
    shadow.are_concurrent = sd_lanes_are_concurrent;
    shadow.threads_of_agent = 1;
    if (!race.write) race = search_blocks(s, &shadow);
    free(shadow.cell);
    return race;
}

/* Counts of barriers then mean nothing, whether or not they show a race. */
static bool has_partial_barrier(const search *s, const sd_traced_launch *launch) {
    for (int i = 0; i < s->part.count; i++) {
        const sd_access *access = &s->order.log[s->part.at[i]];
        if (access->kind == SD_ACCESS_BARRIER && access->address &&
            access->address < (uint64_t)launch->threads)
            return true;
    }
    return false;
}

/* Or fences, which may order what looks like a race. */
static bool has_signals(const search *s, const sd_kernel_code *code) {
    for (int i = 0; i < s->part.count; i++)
        if (s->order.log[s->part.at[i]].kind == SD_ACCESS_SIGNAL) return true;
    return code && (s->memory.operand == SD_NO_OPERAND ? code->has_block_fence : code->has_fence);
}

static void search_launch(search *s, const sd_traced_launch *launch, sd_race *race) {
    bool is_ordered = false;
    for (int o = SD_NO_OPERAND; o < s->call->operand_count && !race->write; o++) {
        survey(s, o);
        if (!s->memory.is_read || !s->memory.is_written) continue;
        if (!is_ordered && has_partial_barrier(s, launch)) {
            race->unseen = "races inside a block, where a barrier is for part of it";
            return;
        }
        if (!is_ordered) sd_order_threads(&s->call->log, s->part, &s->order);
        is_ordered = true;
        const sd_race found = search_memory(s);
        if (found.unseen)
            race->unseen = found.unseen;
        else if (found.write && has_signals(s, launch->code))
            race->unseen = "races inside a block, where warps wait by other means than a barrier";
        else if (found.write)
            *race = found;
    }
}

sd_race sd_find_race_of_threads(const sd_traced_call *call) {
    const sd_access_log *log = &call->log;
    sd_race race = {.operand = SD_NO_OPERAND};
    sd_launch_part *parts = sd_split_by_launch(log);
    sd_passed *passed = sd_resize(NULL, (size_t)log->count + 1, sizeof *passed);
    for (int l = 0; l < log->launch_count && !race.write; l++)
        search_launch(&(search){call, parts[l], {log->item, passed}}, &log->launch[l], &race);
    free(passed);
    sd_launch_parts_free(parts);
    return race;
}
