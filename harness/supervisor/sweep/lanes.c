#include "harness/supervisor/sweep/lanes.h"

#include "backends/targets/loader.h"

#include <poll.h>
#include <stdlib.h>

static bool can_use_lanes(const sd_executor *executor) {
    char *source = sd_origin_source(executor->target->origin);
    const bool is_python = sd_loader_of(source) == &sd_python_loader;
    free(source);
    return is_python;
}

void sd_lanes_start(sd_lanes *lanes, const sd_executor *executor) {
    static sd_case_list none;
    for (int lane = 1; lane < lanes->count && can_use_lanes(executor); lane++) {
        if (lanes->state[lane] != SD_LANE_UNUSED) continue;
        sd_executor starter = *executor;
        starter.worker = &lanes->worker[lane];
        sd_executor_post(&starter, &none);
        lanes->state[lane] = sd_executor_is_alive(&starter) ? SD_LANE_STARTING : SD_LANE_FAILED;
    }
}

/* A device may have no room for one more process, and the run then goes on without it. */
static sd_lane_state state_after_starting(sd_worker_process *worker) {
    sd_error ignored;
    struct pollfd news[] = {{worker->doorbell, POLLIN, 0}};
    if (poll(news, SD_COUNT(news), 0) <= 0) return SD_LANE_STARTING;
    if (sd_worker_process_wait(worker, 0, &ignored) == SD_ANSWERED &&
        worker->mailbox->status == SD_OK)
        return SD_LANE_READY;
    sd_worker_process_end(worker);
    return SD_LANE_FAILED;
}

bool sd_lane_is_ready(sd_lanes *lanes, int lane, const sd_executor *executor) {
    if (lanes->state[lane] == SD_LANE_STARTING)
        lanes->state[lane] = state_after_starting(&lanes->worker[lane]);
    return lane == 0 || (lanes->state[lane] == SD_LANE_READY && can_use_lanes(executor));
}

void sd_lanes_close(sd_lanes *lanes) {
    for (int lane = 0; lane < lanes->count; lane++) sd_worker_process_close(&lanes->worker[lane]);
}
