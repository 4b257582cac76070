/* A job: one target on one device. Its cases run in order, so its findings do not depend on how
 * many jobs run at once. */
#ifndef SD_JOB_H
#define SD_JOB_H

#include "cases/generate/generate.h"
#include "harness/diagnose/fault.h"
#include "harness/supervisor/sweep/lanes.h"
#include "harness/supervisor/sweep/scouts.h"

#include <pthread.h>

/* A job has a fault for each cause and operand, or parameter, one more for a refusal, and a few
 * that have no trigger. Most causes have no operand, so this is ample. */
enum { SD_MOST_FAULTS = 1200 };

/* The counts of one dtype at one scale. */
typedef struct sd_tally {
    int64_t passed, failed, checked, allowed_tf32, watched;
    int64_t layouts[SD_FEATURE_COUNT];
    float worst_ratio;
    float sensitivity[SD_MAX_OPERANDS];
    cJSON *skipped, *unseen; /* reason: count. The second is what the watch could not see */
} sd_tally;

/* What all jobs of a run share. */
typedef struct sd_progress {
    _Atomic int64_t done, total; /* in a measure of time, where a long case counts for many */
    _Atomic int64_t cases, faults;
    _Atomic double deadline; /* 0 for none, and infinite until the clock starts */
    double seconds_left;     /* of --time, as it starts */
    /* Optional: is given each new finding once it is diagnosed, on any thread. */
    void (*announce)(const cJSON *finding);
} sd_progress;

/* At the first verdict, so that --time is not spent on importing and compiling. */
void sd_progress_start_clock(sd_progress *progress);

/* How far a job has come. With its faults and counts, this is what the journal keeps. */
typedef struct sd_position {
    int64_t next[SD_SCALE_COUNT];   /* the first case number not yet run */
    int64_t misses[SD_SCALE_COUNT]; /* numbers in a row that had no case */
    int64_t slice[SD_SCALE_COUNT];  /* under --time: numbers in its next time slice; 0 before the
                                       first */
    int64_t microseconds[SD_SCALE_COUNT];
    int64_t made;           /* cases, those of other parts included */
    bool replayed_baseline; /* the baseline's cases have been run */
    bool runs_all;          /* it also runs the cases of other parts, without counting them */
} sd_position;

typedef struct sd_job {
    const sd_target *target;
    const sd_device_info *device;
    sd_generator generator;
    int64_t quota[SD_SCALE_COUNT]; /* case numbers of each scale */
    int64_t exactly;               /* if above 0, further cases make the job up to this many */
    pthread_mutex_t *memory_lock;  /* held by whichever job has a claim on the device's memory */
    sd_progress *progress;
    int part, parts;       /* of every `parts` cases, this shard has one; 0 parts for all */
    const cJSON *baseline; /* or NULL */
    bool is_watched_in_runs;

    sd_position at;
    double pace[SD_SCALE_COUNT]; /* seconds for a case, of late */
    cJSON *earlier;              /* the journal's record of it, after --resume */
    cJSON *unseen;               /* the baseline's findings that are fixed, or could not be run */
    sd_lanes *lanes;             /* during a time slice */
    sd_scouts *scouts;           /* or NULL */
    sd_executor executor;
    sd_faults faults;
    int announced; /* faults; a shard that starts over finds them again */
    sd_tally tally[SD_DTYPE_COUNT][SD_SCALE_COUNT];
} sd_job;

bool sd_job_has_time_slice(const sd_job *job);
/* Whether it goes on until --time is spent. */
bool sd_job_is_endless(const sd_job *job);
/* Each failure of a target from examples costs dozens of runs of its reference. So a scale is left
 * after a few, unless --time, a baseline or shards ask for the whole sweep. */
bool sd_job_has_failed_enough(const sd_job *job, sd_scale scale);
/* Whether cases of this scale take real gigabytes, and so hold `memory_lock`. */
bool sd_job_claims_memory(const sd_job *job, sd_scale scale);
bool sd_job_next_slice_claims_memory(const sd_job *job);
/* Runs a slice of one scale through `lanes`. If the executor has failed afterwards, the job is
 * over. */
void sd_job_run_time_slice(sd_job *job, sd_lanes *lanes);
/* Runs the next `numbers` case numbers, but `most` cases at most. A new fault ends it early. */
void sd_job_run_cases(sd_job *job, sd_scale scale, int64_t numbers, int64_t most);
/* Runs the cases that the baseline has for this target, op and backend. */
void sd_job_replay_baseline(sd_job *job);
/* Finds the fault of a failing case. With `before`, only if that call is why it failed; else NULL.
 */
sd_fault *sd_job_explain(sd_job *job, const sd_case *before, const sd_case *c,
                         const sd_verdict *verdict, bool counts);
/* As sd_generate, and marks the case if it is one of those that are watched. */
bool sd_job_draw(const sd_job *job, sd_scale scale, int64_t number, sd_case *c, sd_call *call);
bool sd_is_watched_in_runs(const sd_target *target, const sd_device_info *device);
/* How its cases are watched, when they are. */
sd_watch sd_job_watch(const sd_job *job);
/* Reads a case of a finding, if the target still accepts it. */
sd_status sd_job_read_case(const sd_job *job, const cJSON *json, sd_case *c, sd_error *err);

/* The job's position, coverage and findings. The caller owns it. */
cJSON *sd_job_record(const sd_job *job);
sd_status sd_job_restore(sd_job *job, const cJSON *record, sd_error *err);

/* The share of the progress total that so many numbers of each scale have. */
int64_t sd_weight_of(const int64_t numbers[SD_SCALE_COUNT]);
void sd_job_free(sd_job *job);

#endif
