/* The workers of one thread of the supervisor. A Python target is slow, and compiles as it goes, so
 * its batches run side by side. They are still settled in order, and so find the same faults. */
#ifndef SD_LANES_H
#define SD_LANES_H

#include "harness/supervisor/executor.h"

enum { SD_MOST_LANES = 16 };

typedef enum sd_lane_state {
    SD_LANE_UNUSED,
    SD_LANE_STARTING,
    SD_LANE_READY,
    SD_LANE_FAILED
} sd_lane_state;

/* Starts zeroed, but for `count`. The first lane serves every target, and is always ready. */
typedef struct sd_lanes {
    int count;
    sd_worker_process worker[SD_MOST_LANES];
    sd_lane_state state[SD_MOST_LANES];
} sd_lanes;

/* Has the other lanes load the executor's target, if it can use them, and does not wait. */
void sd_lanes_start(sd_lanes *lanes, const sd_executor *executor);
/* Whether the lane would take a batch of this executor at once, if it has none. */
bool sd_lane_is_ready(sd_lanes *lanes, int lane, const sd_executor *executor);
void sd_lanes_close(sd_lanes *lanes);

#endif
