/* A whole run: which jobs there are, running them, and what they add up to. */
#ifndef SD_SWEEP_H
#define SD_SWEEP_H

#include "backends/targets/collection.h"
#include "harness/supervisor/devices.h"
#include "harness/supervisor/sweep/job.h"

typedef struct sd_sweep_options {
    const char *ops, *dtypes, *layouts, *scales, *backends; /* comma lists; NULL for all */
    bool nightly;
    uint64_t seed;
    int64_t cases;  /* 0 for the preset's */
    double seconds; /* 0 for no limit */
    int jobs;       /* 0 to choose */
    sd_limits limits;
    const char *against;           /* an origin, or NULL */
    int shard, shards;             /* counted from 1; 0 shards for the whole run */
    const cJSON *baseline;         /* or NULL */
    const char *command, *journal; /* the path may be NULL */
    bool strict, resumes;
    const char *sizes; /* "d=64,128", or NULL */
    bool dry_run;      /* so a CUDA device is imagined if there is none */
} sd_sweep_options;

/* Starts zeroed. */
typedef struct sd_sweep {
    sd_sweep_options options;
    sd_targets targets, against;
    sd_collection collection;
    sd_devices devices;
    sd_job *job;
    int job_count;
    sd_targets stranded; /* borrowed: those that no device here can run */
    pthread_mutex_t memory_lock[SD_MAX_BACKENDS * SD_MAX_DEVICES];
    sd_progress progress;
    cJSON *plan;     /* what the shards of one run have in common */
    cJSON **records; /* of each job, after its last whole time slice; NULL before the first */
    sd_word date;
    char journal_error[512]; /* empty unless a write of it failed */
    double started, seconds;
    bool complete;
} sd_sweep;

/* Opens the targets, finds the devices, and makes the jobs. No origins means the built-ins. */
sd_status sd_sweep_plan(sd_sweep *sweep, char *const *origins, int count, sd_error *err);
/* Describes the whole run in `plan`, then keeps this shard's jobs. */
void sd_sweep_divide(sd_sweep *sweep);
/* Continues from the journal, which must be of the same run. */
sd_status sd_sweep_resume(sd_sweep *sweep, sd_error *err);
/* Calls `show` about ten times a second, from the caller's thread. */
sd_status sd_sweep_run(sd_sweep *sweep, void (*show)(const sd_sweep *), sd_error *err);
/* The caller owns these two. The journal is a report too, and also has the jobs' records. */
cJSON *sd_sweep_report(const sd_sweep *sweep);
cJSON *sd_sweep_journal(const sd_sweep *sweep);
void sd_sweep_free(sd_sweep *sweep);

/* Opens nothing unless the origins are a collection. */
sd_status sd_sweep_open_members(sd_sweep *sweep, char *const *origins, int count, sd_error *err);
/* Removes the descriptions that were kept for --resume. */
void sd_sweep_forget_members(const sd_sweep *sweep);
/* Whether it is a member whose reference has failed, which does not stop the others. */
bool sd_sweep_has_given_up(const sd_sweep *sweep, const sd_job *job);
bool sd_sweep_has_several_solutions(const sd_sweep *sweep);

/* Adds to the report, and to `json`, which is the target's entry in it. */
void sd_describe_inferred(cJSON *report, cJSON *json, const sd_target *target);
cJSON *sd_device_json(const sd_device_info *device);
/* Marks the names that a comma list of globs selects; NULL selects all. `alias` may rename a word.
 * A word that selects nothing is an error. */
sd_status sd_select_names(const char *list, const char *flag, const char *const *names, int count,
                          bool *chosen, const char *(*alias)(const char *), sd_error *err);

#endif
