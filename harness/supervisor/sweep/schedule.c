/* Each thread of the supervisor drives its own workers, and takes one job after another. */
#include "harness/supervisor/head_start.h"
#include "harness/supervisor/sweep/sweep.h"
#include "ops/base/parallel.h"

#include <stdlib.h>
#include <time.h>

enum { MOST_DEFAULT_WORKERS = 8, MOST_THREADS = 8, ABORTED = -1 };
enum { SWITCH_MICROSECONDS = 2000000 }; /* how far behind a job on another device may fall */
#define JOURNAL_SECONDS 0.25
#define JOURNAL_SHARE 0.02 /* of one core's time, at most */

typedef struct crew {
    sd_sweep *sweep;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool *taken;
    int started, working, running;
    int lanes;      /* of each thread, at first */
    sd_lanes spare; /* those of threads that have no job left */
    bool hands_on_lanes;
    sd_worker_process first_worker;
    int claimants[SD_MAX_BACKENDS * SD_MAX_DEVICES]; /* that hold or await each memory lock */
    bool one_for_each_device;
    bool keeps_targets_apart;     /* a solution may change anything in its process */
    bool has_news, has_new_fault; /* since the journal was written */
} crew;

static bool is_waiting(const crew *c, int index) {
    const sd_job *job = &c->sweep->job[index];
    const double deadline = c->sweep->progress.deadline;
    return !c->taken[index] && job->executor.status == SD_OK && sd_job_has_time_slice(job) &&
           (deadline == 0 || sd_now() < deadline);
}

static int lock_of(const crew *c, const sd_job *job) {
    return (int)(job->memory_lock - c->sweep->memory_lock);
}

/* Time slices that claim a device's memory go one at a time, and so decide how long a run takes.
 * One starts as soon as it can, and no worker waits for its chance while there is other work. */
static int delay_for_memory(const crew *c, const sd_job *job) {
    if (!sd_job_next_slice_claims_memory(job)) return 0;
    return c->claimants[lock_of(c, job)] ? 3 : -1;
}

/* The lower, the sooner. Under --time every job first gets a time slice at each scale, and from
 * then on the one that has had the least time is next. A change of device costs a new worker. */
static double place_in_queue(const crew *c, const sd_job *job, const sd_job *last,
                             const sd_device_info *device) {
    const bool elsewhere = job->device != device;
    if (c->sweep->progress.deadline == 0)
        return (job != last) + 2 * elsewhere + 2 * delay_for_memory(c, job);
    double spent = elsewhere * SWITCH_MICROSECONDS;
    int begun = 0, untried = 0;
    for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++) {
        spent += (double)job->at.microseconds[scale];
        begun += job->at.slice[scale] > 0;
        untried += job->quota[scale] > 0 && job->at.slice[scale] == 0;
    }
    const int stage = untried ? begun : SD_SCALE_COUNT;
    return spent + 0x1p44 * stage + 0x1p48 * (elsewhere && c->one_for_each_device);
}

static sd_job *take_job(crew *c, const sd_job *last, const sd_device_info *device) {
    sd_job *jobs = c->sweep->job, *best = NULL;
    for (int i = 0; i < c->sweep->job_count && !sd_stop_signal; i++)
        if (is_waiting(c, i) && (!best || place_in_queue(c, &jobs[i], last, device) <
                                              place_in_queue(c, best, last, device)))
            best = &jobs[i];
    if (best) c->taken[best - jobs] = true;
    return best;
}

/* A time slice that was cut short leaves no record, so that --resume takes it again. */
static void run_time_slice(crew *c, sd_job *job, sd_lanes *lanes) {
    sd_sweep *sweep = c->sweep;
    const int faults = job->faults.count;
    const bool claims = sd_job_next_slice_claims_memory(job);
    c->claimants[lock_of(c, job)] += claims;
    pthread_mutex_unlock(&c->lock);
    if (c->keeps_targets_apart && lanes->worker->mailbox &&
        strcmp(lanes->worker->mailbox->origin, job->target->origin) != 0)
        sd_worker_process_retire(lanes->worker);
    sd_job_run_time_slice(job, lanes);
    cJSON *record =
        sweep->options.journal && sd_executor_is_alive(&job->executor) ? sd_job_record(job) : NULL;
    pthread_mutex_lock(&c->lock);
    c->taken[job - sweep->job] = false;
    c->claimants[lock_of(c, job)] -= claims;
    if (job->executor.status == SD_BAD_INPUT && !sd_stop_signal &&
        !sd_sweep_has_given_up(sweep, job))
        sd_stop_signal = ABORTED;
    if (!record) return;
    cJSON_Delete(sweep->records[job - sweep->job]);
    sweep->records[job - sweep->job] = record;
    c->has_news = true;
    c->has_new_fault |= job->faults.count > faults;
    if (c->has_new_fault) pthread_cond_broadcast(&c->ended);
}

static void take_spare_lanes(crew *c, const sd_job *job, sd_lanes *lanes) {
    if (c->spare.count == 0 || !sd_can_use_lanes(job->target)) return;
    for (int64_t share = sd_cdiv(c->spare.count, c->working); share > 0; share--)
        sd_lanes_move(&c->spare, lanes);
}

static void *drive(void *context) {
    crew *c = context;
    sd_lanes lanes = {c->lanes};
    pthread_mutex_lock(&c->lock);
    const sd_device_info *device = &c->sweep->devices.item[c->started++ % c->sweep->devices.count];
    if (c->started == 1) lanes.worker[0] = c->first_worker;
    for (sd_job *job = NULL; (job = take_job(c, job, device)); device = job->device) {
        take_spare_lanes(c, job, &lanes);
        run_time_slice(c, job, &lanes);
    }
    const bool is_last = --c->working == 0;
    while (!is_last && c->hands_on_lanes && sd_lanes_move(&lanes, &c->spare)) continue;
    pthread_mutex_unlock(&c->lock);
    sd_lanes_close(&lanes);
    if (is_last) sd_lanes_close(&c->spare);
    pthread_mutex_lock(&c->lock);
    c->running--;
    pthread_cond_broadcast(&c->ended);
    /* A worker dies with the thread that started it. */
    while (c->running > 0) pthread_cond_wait(&c->ended, &c->lock);
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

/* Returns when the next one is due. A journal that cannot be written does not end the run. */
static double write_journal(crew *c) {
    sd_sweep *sweep = c->sweep;
    const double start = sd_now();
    sd_error err;
    sweep->seconds = start - sweep->started;
    c->has_news = c->has_new_fault = false;
    cJSON *journal = sd_sweep_journal(sweep);
    pthread_mutex_unlock(&c->lock);
    if (sd_json_save(sweep->options.journal, journal, &err) != SD_OK)
        sd_copy_text(sweep->journal_error, sizeof sweep->journal_error, err.text);
    cJSON_Delete(journal);
    pthread_mutex_lock(&c->lock);
    return start + SD_MAX(JOURNAL_SECONDS, (sd_now() - start) / JOURNAL_SHARE);
}

static void watch(crew *c, void (*show)(const sd_sweep *)) {
    for (double due = sd_now() + JOURNAL_SECONDS; c->running > 0;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += 100000000;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&c->ended, &c->lock, &until);
        if (show && c->running > 0) show(c->sweep);
        if (c->has_new_fault || (c->has_news && sd_now() >= due)) due = write_journal(c);
    }
}

/* The user's mistake outranks the machine's. */
static sd_status first_failure(sd_sweep *sweep, sd_error *err) {
    const sd_executor *worst = NULL;
    for (const sd_job *job = sweep->job; job < sweep->job + sweep->job_count; job++)
        if (job->executor.status != SD_OK && !sd_sweep_has_given_up(sweep, job) &&
            (!worst || job->executor.status < worst->status))
            worst = &job->executor;
    sweep->complete = !worst && !sd_stop_signal;
    if (!worst) return SD_OK;
    if (worst->status == SD_BAD_INPUT) return sd_fail(err, SD_BAD_INPUT, "%s", worst->error.text);
    return sd_fail(err, SD_UNAVAILABLE, "%s:%d: %s", worst->device->backend, worst->device->index,
                   worst->error.text);
}

/* No GPU stays idle for want of a core. */
static int default_workers(const sd_sweep *sweep, int cores) {
    int gpus = 0;
    for (int i = 0; i < sweep->job_count; i++)
        if (sweep->job[i].device->is_exclusive) return 1;
    for (int d = 0; d < sweep->devices.count; d++) gpus += !sweep->devices.item[d].is_cpu;
    return SD_MAX(SD_MIN(cores, SD_MAX(MOST_DEFAULT_WORKERS, 2 * gpus)), gpus);
}

/* Python and its compilers can use every core. Each lane has a context on the device, of about half
 * a gigabyte. */
static int default_lanes(const sd_sweep *sweep, int cores, int workers) {
    enum { GIB_OF_A_LANE = 4 };
    int64_t most = SD_MIN(cores, SD_MOST_LANES);
    for (const sd_job *job = sweep->job; job < sweep->job + sweep->job_count; job++)
        most = job->device->is_exclusive
                   ? 1
                   : SD_MIN(most, (job->device->memory >> 30) / GIB_OF_A_LANE);
    return (int)SD_MAX(most, workers);
}

/* On one device, so that any worker can serve any job. */
static bool has_only_python(const sd_sweep *sweep) {
    for (const sd_job *job = sweep->job; job < sweep->job + sweep->job_count; job++)
        if (job->device != sweep->job->device || !sd_can_use_lanes(job->target)) return false;
    return true;
}

sd_status sd_sweep_run(sd_sweep *sweep, void (*show)(const sd_sweep *), sd_error *err) {
    const int cores = sd_core_count(), asked = sweep->options.jobs;
    const int allowed = asked ? asked : default_workers(sweep, cores),
              workers = SD_MIN(allowed, sweep->job_count);
    if (workers == 0) return first_failure(sweep, err); /* a shard with nothing to do */
    for (sd_job *job = sweep->job; job < sweep->job + sweep->job_count; job++) {
        job->executor.limits.threads =
            SD_MIN(SD_MAX((asked ? SD_MIN(asked, cores) : cores) / workers, 1), MOST_THREADS);
        sweep->progress.total += sd_weight_of(job->quota);
    }
    sweep->progress.seconds_left = sweep->options.seconds - sweep->seconds;
    if (sweep->options.seconds > 0) sweep->progress.deadline = INFINITY;
    if (sweep->progress.seconds_left <= 0) sd_progress_start_clock(&sweep->progress);

    const int lanes = asked ? asked : default_lanes(sweep, cores, allowed);
    const bool apart = sd_sweep_has_several_solutions(sweep);
    crew c = {sweep,
              PTHREAD_MUTEX_INITIALIZER,
              PTHREAD_COND_INITIALIZER,
              sd_alloc((size_t)sweep->job_count, sizeof(bool)),
              .lanes = apart ? 1 : SD_MIN(lanes / workers, SD_MOST_LANES),
              .hands_on_lanes = !apart && has_only_python(sweep),
              .first_worker = sd_head_start_take_worker(),
              .keeps_targets_apart = apart,
              .one_for_each_device = workers >= sweep->devices.count};
    if (c.hands_on_lanes) c.spare.count = SD_MIN(lanes % workers, SD_MOST_LANES);
    pthread_t *threads = sd_alloc((size_t)workers, sizeof *threads);
    int made = 0;
    pthread_mutex_lock(&c.lock);
    while (made < workers && pthread_create(&threads[made], NULL, drive, &c) == 0)
        c.working = c.running = ++made;
    watch(&c, show);
    if (c.has_news && sd_stop_signal > 0) write_journal(&c);
    pthread_mutex_unlock(&c.lock);
    for (int i = 0; i < made; i++) pthread_join(threads[i], NULL);
    free(threads);
    free(c.taken);
    sweep->seconds = sd_now() - sweep->started;
    return made ? first_failure(sweep, err) : sd_fail(err, SD_UNAVAILABLE, "cannot start a thread");
}
