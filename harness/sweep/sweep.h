/* A whole run: which jobs there are, running them, and what they add up to. */
#ifndef SD_SWEEP_H
#define SD_SWEEP_H

#include "harness/devices.h"
#include "harness/sweep/job.h"

typedef struct sd_sweep_options {
    const char *ops, *dtypes, *layouts, *scales, *backends; /* comma lists; NULL for all */
    bool nightly;
    uint64_t seed;
    int64_t cases;  /* 0 for the preset's */
    double seconds; /* 0 for one round */
    int jobs;       /* 0 to choose */
    sd_limits limits;
    const char *against; /* an origin, or NULL */
} sd_sweep_options;

/* Starts zeroed. */
typedef struct sd_sweep {
    sd_sweep_options options;
    sd_targets targets, against;
    sd_devices devices;
    sd_job *job;
    int job_count;
    sd_targets stranded; /* borrowed: those that no device here can run */
    pthread_mutex_t memory_lock[SD_MAX_BACKENDS * SD_MAX_DEVICES];
    sd_progress progress;
    double started, seconds;
    bool complete;
} sd_sweep;

/* Opens the targets, finds the devices, and makes the jobs. No origins means the built-ins. */
sd_status sd_sweep_plan(sd_sweep *sweep, char *const *origins, int count, sd_error *err);
/* Calls `show` about ten times a second, from the caller's thread. */
sd_status sd_sweep_run(sd_sweep *sweep, void (*show)(const sd_sweep *), sd_error *err);
/* The caller owns the report. */
cJSON *sd_sweep_report(const sd_sweep *sweep, const char *command);
void sd_sweep_free(sd_sweep *sweep);

cJSON *sd_device_json(const sd_device_info *device);

#endif
