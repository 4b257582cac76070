/* Races in shared memory. Two accesses of different warps are ordered if their threads have passed
 * different numbers of barriers, so the verdict does not depend on which came first. The lanes of
 * one warp are taken to run in step. */
#include "harness/trace/shadow.h"

#include <stdlib.h>

enum { WARP = 32, MOST_THREADS = 1024, MOST_SHARED = 1 << 20 /* bytes from end to end */ };

typedef struct survey {
    sd_addresses used;
    int granule;
    bool has_write;
    bool has_signals;         /* or fences, which may order what looks like a race */
    bool has_partial_barrier; /* so that counts of barriers mean nothing */
} survey;

static bool is_well_formed(const sd_access *access) {
    return access->bytes && !(access->bytes & (access->bytes - 1)) &&
           access->address % access->bytes == 0;
}

static survey survey_launch(const sd_access_log *log, sd_launch_part part,
                            const sd_traced_launch *launch) {
    survey s = {{UINT64_MAX, 0}, 8, false, launch->code && launch->code->has_block_fence};
    for (int i = 0; i < part.count; i++) {
        const sd_access *access = &log->item[part.at[i]];
        s.has_signals |= access->kind == SD_ACCESS_SIGNAL;
        s.has_partial_barrier |= access->kind == SD_ACCESS_BARRIER && access->address &&
                                 access->address < (uint64_t)launch->threads;
        if (!access->is_shared || !is_well_formed(access)) continue;
        s.used = (sd_addresses){SD_MIN(s.used.low, access->address),
                                SD_MAX(s.used.high, access->address + access->bytes)};
        s.granule = SD_MIN(s.granule, access->bytes);
        s.has_write |= access->kind == SD_ACCESS_WRITE;
    }
    return s;
}

static bool are_between_the_same_barriers(void *context, int32_t earlier, int32_t later) {
    const uint32_t *phase = context;
    return phase[earlier] == phase[later];
}

static void pass_barrier(const sd_access *barrier, uint32_t *passed) {
    uint32_t *warp = passed + (barrier->thread % MOST_THREADS & -WARP);
    for (int lane = 0; lane < WARP; lane++) warp[lane] += barrier->value[0] >> lane & 1;
}

/* The next block starts afresh, at the cost of what this one did and not of the memory's size. */
static void forget(const sd_shadow *shadow, const int32_t *at, int count) {
    for (int i = 0; i < count; i++) {
        const sd_access *access = &shadow->log[at[i]];
        if (access->is_shared && is_well_formed(access))
            memset(shadow->cell + (access->address - shadow->low) / (uint64_t)shadow->granule, 0,
                   (size_t)(access->bytes / shadow->granule) * sizeof *shadow->cell);
    }
}

static void search_blocks(const sd_shadow *shadow, sd_launch_part part, sd_race *race) {
    uint32_t *phase = shadow->context;
    for (int first = 0, end; first < part.count; first = end) {
        uint32_t passed[MOST_THREADS] = {0};
        const uint32_t block = shadow->log[part.at[first]].block;
        for (end = first; end < part.count && shadow->log[part.at[end]].block == block; end++) {
            const sd_access *access = &shadow->log[part.at[end]];
            if (access->kind == SD_ACCESS_BARRIER) pass_barrier(access, passed);
            if (!access->is_shared || !is_well_formed(access)) continue;
            phase[part.at[end]] = passed[access->thread % MOST_THREADS];
            if (sd_shadow_visit(shadow, part.at[end], race)) return;
        }
        forget(shadow, part.at + first, end - first);
    }
}

sd_race sd_find_race_of_warps(const sd_traced_call *call) {
    const sd_access_log *log = &call->log;
    sd_race race = {.operand = SD_NO_OPERAND};
    sd_launch_part *parts = sd_split_by_launch(log);
    sd_shadow shadow = {log->item, .are_concurrent = are_between_the_same_barriers,
                        sd_resize(NULL, (size_t)log->count + 1, sizeof(uint32_t))};
    for (int o = 0; o < call->operand_count; o++)
        shadow.admits_any_winner |=
            call->operand[o].is_output && call->operand[o].admits_any_winner;
    for (int l = 0; l < log->launch_count && !race.write; l++) {
        if (log->launch[l].threads <= WARP) continue;
        const survey s = survey_launch(log, parts[l], &log->launch[l]);
        if (!s.has_write) continue;
        if (s.has_partial_barrier) {
            race.unseen = "races in shared memory, where a barrier is for part of a block";
            continue;
        }
        if (s.used.high - s.used.low > MOST_SHARED) {
            race.unseen = "races in shared memory, where its addresses lie far apart";
            continue;
        }
        shadow.low = s.used.low;
        shadow.granule = s.granule;
        shadow.cell = sd_alloc((s.used.high - s.used.low) / (size_t)s.granule, sizeof *shadow.cell);
        sd_sort_by_block(log, parts[l]);
        search_blocks(&shadow, parts[l], &race);
        free(shadow.cell);
        if (race.write && s.has_signals)
            race = (sd_race){.operand = SD_NO_OPERAND,
                             .unseen = "races in shared memory, where warps wait by other means "
                                       "than a barrier"};
    }
    free(shadow.context);
    sd_launch_parts_free(parts);
    return race;
}
