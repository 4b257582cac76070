/* Races between the blocks of one launch, on the bytes of an operand. */
#include "harness/trace/flags.h"

#include <stdlib.h>

enum { MOST_CELLS = 1 << 26 };

/* What a launch does to one range of memory. */
typedef struct survey {
    sd_addresses written;
    int granule;
} survey;

/* A wider atomic leaves the rest of its word as it finds it. */
static bool counts(const sd_block_order *order, int o, sd_addresses range,
                   const sd_access *access) {
    return sd_addresses_hold(range, access->address) && sd_data_accessed(order, access) == o &&
           access->bytes && access->address % access->bytes == 0 &&
           (access->kind != SD_ACCESS_ATOMIC || access->bytes <= order->call->operand[o].itemsize);
}

static survey survey_range(const sd_block_order *order, int o, sd_addresses range) {
    survey s = {{UINT64_MAX, 0}, 8};
    for (int i = 0; i < order->part.count; i++) {
        const sd_access *access = &order->call->log.item[order->part.at[i]];
        if (!counts(order, o, range, access)) continue;
        s.granule = SD_MIN(s.granule, access->bytes);
        if (access->kind == SD_ACCESS_WRITE)
            s.written = (sd_addresses){SD_MIN(s.written.low, access->address),
                                       SD_MAX(s.written.high, access->address + access->bytes)};
    }
    return s;
}

static bool search_range(sd_block_order *order, int o, sd_addresses range, sd_race *race) {
    enum { WIDEST_ACCESS = UINT8_MAX + 1 };
    const sd_access *log = order->call->log.item;
    const survey s = survey_range(order, o, range);
    if (s.written.high == 0) return false;
    const sd_addresses near = {s.written.low & -(uint64_t)WIDEST_ACCESS, s.written.high};
    const uint64_t cells = (near.high - near.low + WIDEST_ACCESS) / (uint64_t)s.granule;
    if (cells > MOST_CELLS) {
        race->unseen = "races on an operand whose elements lie far apart";
        return false;
    }
    const sd_shadow shadow = {log,
                              sd_alloc(cells, sizeof(sd_shadow_cell)),
                              near.low,
                              s.granule,
                              order->call->operand[o].admits_any_winner,
                              true,
                              sd_blocks_are_concurrent,
                              order};
    for (int i = 0; i < order->part.count && !race->write; i++) {
        const int32_t at = order->part.at[i];
        if (sd_addresses_hold(near, log[at].address) && counts(order, o, range, &log[at]) &&
            sd_shadow_visit(&shadow, at, race))
            race->operand = o;
    }
    free(shadow.cell);
    return race->write;
}

/* A framework's allocator may have lent the same memory to something else before, so it counts as
 * the result's only in the last launch that writes it. */
static int last_writer(const sd_access_log *log, sd_addresses range) {
    int launch = -1;
    for (const sd_access *a = log->item; a < log->item + log->count && range.high; a++)
        if (!a->is_shared && (a->kind == SD_ACCESS_WRITE || a->kind == SD_ACCESS_ATOMIC) &&
            sd_addresses_hold(range, a->address))
            launch = SD_MAX(launch, a->launch);
    return launch;
}

sd_race sd_find_race_of_blocks(const sd_traced_call *call) {
    sd_race race = {.operand = SD_NO_OPERAND};
    sd_launch_part *parts = sd_split_by_launch(&call->log);
    int maker[SD_MAX_OPERANDS] = {0};
    for (int o = 0; o < call->operand_count; o++)
        maker[o] = last_writer(&call->log, call->operand[o].returned);
    for (int l = 0; l < call->log.launch_count && !race.write; l++) {
        sd_block_order order = {call, parts[l]};
        for (int o = 0; o < call->operand_count; o++)
            order.returned |= maker[o] == l ? SD_BIT(o) : 0;
        for (int o = 0; o < call->operand_count && !race.write; o++)
            if (!search_range(&order, o, call->operand[o].span, &race) && maker[o] == l)
                race.is_returned = search_range(&order, o, call->operand[o].returned, &race);
        sd_block_order_free(&order);
    }
    sd_launch_parts_free(parts);
    return race;
}
