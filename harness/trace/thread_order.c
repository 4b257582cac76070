#include "harness/trace/thread_order.h"

enum { MOST_THREADS = 1024 };

void sd_order_threads(const sd_access_log *log, sd_launch_part part, sd_thread_order *order) {
    sd_sort_by_block(log, part);
    for (int first = 0, end; first < part.count; first = end) {
        uint32_t barriers[MOST_THREADS] = {0}, warp_syncs[MOST_THREADS / SD_WARP] = {0};
        end = sd_end_of_block(log->item, part, first);
        for (int i = first; i < end; i++) {
            const sd_access *access = &log->item[part.at[i]];
            const int thread = access->thread % MOST_THREADS, warp = thread / SD_WARP;
            for (int lane = 0; lane < SD_WARP && access->kind == SD_ACCESS_BARRIER; lane++)
                barriers[warp * SD_WARP + lane] += access->lanes >> lane & 1;
            warp_syncs[warp] += access->kind > SD_ACCESS_ATOMIC;
            order->passed[part.at[i]] = (sd_passed){barriers[thread], warp_syncs[warp]};
        }
    }
}

bool sd_warps_are_concurrent(void *context, int32_t earlier, int32_t later) {
    const sd_thread_order *order = context;
    return order->passed[earlier].barriers == order->passed[later].barriers;
}

bool sd_lanes_are_concurrent(void *context, int32_t earlier, int32_t later) {
    const sd_thread_order *order = context;
    const sd_access *a = &order->log[earlier], *b = &order->log[later];
    return a->thread / SD_WARP == b->thread / SD_WARP && a->lanes != b->lanes && a->pc != b->pc &&
           order->passed[earlier].warp_syncs == order->passed[later].warp_syncs;
}
