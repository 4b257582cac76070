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

bool sd_can_use_lanes(const sd_target *target);
/* Has the first `wanted` lanes load the executor's target, and does not wait. */
void sd_lanes_start(sd_lanes *lanes, int wanted, const sd_executor *executor);
/* Whether the lane would take a batch at once, if it has none. */
bool sd_lane_is_ready(sd_lanes *lanes, int lane);
/* Hands the last lane over with its worker. False if there is none, or no room for it. */
bool sd_lanes_move(sd_lanes *from, sd_lanes *to);
/* Of the first `count`, none of which may have a batch. */
void sd_lanes_release_memory(sd_lanes *lanes, int count);
/* Those that have run cases get new workers when they are next needed. */
void sd_lanes_retire(sd_lanes *lanes);
void sd_lanes_close(sd_lanes *lanes);

#endif
