/* A job: one target on one device. Its cases run in order, so its findings do not depend on how
 * many jobs run at once. */
#ifndef SD_JOB_H
#define SD_JOB_H

#include "cases/generate.h"
#include "harness/diagnose/fault.h"

#include <pthread.h>

/* The counts of one dtype at one scale. */
typedef struct sd_tally {
    int64_t passed, failed, checked;
    int64_t layouts[SD_FEATURE_COUNT];
    float worst_ratio;
    cJSON *skipped; /* reason: count */
} sd_tally;

/* What all jobs of a run share. */
typedef struct sd_progress {
    _Atomic int64_t done, total; /* in a measure of time, where a long case counts for many */
    _Atomic int64_t cases, faults;
    double deadline; /* 0 for none */
} sd_progress;

typedef struct sd_job {
    const sd_target *target;
    const sd_device_info *device;
    sd_generator generator;
    int64_t quota[SD_SCALE_COUNT]; /* case numbers of each scale in one round */
    int64_t exactly;               /* if above 0, small cases make a round up to this many */
    pthread_mutex_t *memory_lock;  /* held by whichever job has a claim on the device's memory */
    sd_progress *progress;

    int64_t next[SD_SCALE_COUNT]; /* the first case number not yet run */
    int rounds;
    bool made_cases; /* in its last round */
    sd_probe probe;
    sd_faults faults;
    sd_tally tally[SD_DTYPE_COUNT][SD_SCALE_COUNT];
} sd_job;

/* Runs one round through `link`. If the probe has failed afterwards, the job is over. */
void sd_job_run_round(sd_job *job, sd_link *link);
/* A round's share of the progress total. */
int64_t sd_job_weight(const sd_job *job);
void sd_job_free(sd_job *job);

#endif
