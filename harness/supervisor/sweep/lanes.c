#include "harness/supervisor/sweep/lanes.h"

#include "backends/targets/loader.h"

#include <math.h>
#include <stdlib.h>

bool sd_can_use_lanes(const sd_target *target) {
    char *source = sd_origin_source(target->origin);
    const bool is_python = sd_loader_of(source) == &sd_python_loader;
    free(source);
    return is_python;
}

void sd_lanes_start(sd_lanes *lanes, int wanted, const sd_executor *executor) {
    static sd_case_list none;
    for (int lane = 1; lane < wanted; lane++) {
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
    if (!sd_worker_processes_watch(worker, 1, INFINITY, false)) return SD_LANE_STARTING;
    if (sd_worker_process_wait(worker, 0, &ignored) == SD_ANSWERED &&
        worker->mailbox->status == SD_OK)
        return SD_LANE_READY;
    sd_worker_process_end(worker);
    return SD_LANE_FAILED;
}

bool sd_lane_is_ready(sd_lanes *lanes, int lane) {
    if (lanes->state[lane] == SD_LANE_STARTING)
        lanes->state[lane] = state_after_starting(&lanes->worker[lane]);
    return lane == 0 || lanes->state[lane] == SD_LANE_READY;
}

bool sd_lanes_move(sd_lanes *from, sd_lanes *to) {
    if (from->count == 0 || to->count == SD_MOST_LANES) return false;
    to->worker[to->count] = from->worker[--from->count];
    to->state[to->count++] = from->state[from->count];
    return true;
}

void sd_lanes_release_memory(sd_lanes *lanes, int count) {
    sd_error ignored;
    bool is_asked[SD_MOST_LANES];
    for (int lane = 0; lane < count; lane++)
        is_asked[lane] =
            sd_lane_is_ready(lanes, lane) && lanes->worker[lane].pid &&
            sd_worker_process_post(&lanes->worker[lane], SD_RELEASE_MEMORY, &ignored) == SD_OK;
    for (int lane = 0; lane < count; lane++)
        if (is_asked[lane]) sd_worker_process_wait(&lanes->worker[lane], 0, &ignored);
}

void sd_lanes_retire(sd_lanes *lanes) {
    for (int lane = 0; lane < lanes->count; lane++) {
        if (lane > 0 && lanes->state[lane] != SD_LANE_READY) continue;
        sd_worker_process_retire(&lanes->worker[lane]);
        lanes->state[lane] = SD_LANE_UNUSED;
    }
}

void sd_lanes_close(sd_lanes *lanes) {
    /* A driver takes a while to let a process go, so they all begin at once. */
    for (int lane = 0; lane < lanes->count; lane++)
        if (lanes->worker[lane].pid) kill(-lanes->worker[lane].pid, SIGKILL);
    for (int lane = 0; lane < lanes->count; lane++) sd_worker_process_close(&lanes->worker[lane]);
    lanes->count = 0;
}
