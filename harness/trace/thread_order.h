/* How the threads of a block order their accesses. The verdicts go by what each thread has passed,
 * and so do not depend on which access came first. */
#ifndef SD_THREAD_ORDER_H
#define SD_THREAD_ORDER_H

#include "harness/trace/shadow.h"

/* What had been passed at an access. */
typedef struct sd_passed {
    uint32_t barriers;   /* by its thread */
    uint32_t warp_syncs; /* by any lanes of its warp, barriers included */
} sd_passed;

typedef struct sd_thread_order {
    const sd_access *log;
    sd_passed *passed; /* by places in the log */
} sd_thread_order;

/* Fills `passed` for the accesses of one launch, which it sorts by block. */
void sd_order_threads(const sd_access_log *log, sd_launch_part part, sd_thread_order *order);

/* Unless their threads have passed different numbers of barriers. */
bool sd_warps_are_concurrent(void *order, int32_t earlier, int32_t later);
/* False for lanes of different warps. The same lanes, making both accesses together, are taken to
 * run in step: CUDA does not promise that, but the common `volatile` reduction works by it. */
bool sd_lanes_are_concurrent(void *order, int32_t earlier, int32_t later);

#endif
