/* Each thread of the supervisor drives one worker, and takes one job after another. */
#include "harness/sweep/sweep.h"
#include "ops/core/parallel.h"

#include <stdlib.h>
#include <time.h>

enum { MOST_DEFAULT_WORKERS = 8, MOST_THREADS = 8, ABORTED = -1 };

typedef struct crew {
    sd_sweep *sweep;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool *taken;
    int started, running;
} crew;

static bool is_waiting(const crew *c, int index) {
    const sd_job *job = &c->sweep->job[index];
    const double deadline = c->sweep->progress.deadline;
    const bool has_cases = job->rounds == 0 || (deadline > 0 && job->made_cases);
    return !c->taken[index] && job->probe.status == SD_OK && has_cases &&
           (deadline == 0 || sd_now() < deadline);
}

/* The job that has had the fewest rounds; among those, one that keeps the worker's device. */
static sd_job *take_job(crew *c, const sd_device_info *device) {
    sd_job *jobs = c->sweep->job, *best = NULL;
    for (int i = 0; i < c->sweep->job_count && !sd_stop_signal; i++) {
        if (!is_waiting(c, i)) continue;
        if (!best || 2 * jobs[i].rounds + (jobs[i].device != device) <
                         2 * best->rounds + (best->device != device))
            best = &jobs[i];
    }
    if (best) c->taken[best - jobs] = true;
    return best;
}

static void *drive(void *context) {
    crew *c = context;
    sd_link link = {0};
    pthread_mutex_lock(&c->lock);
    const sd_device_info *device = &c->sweep->devices.item[c->started++ % c->sweep->devices.count];
    for (sd_job *job; (job = take_job(c, device)); device = job->device) {
        pthread_mutex_unlock(&c->lock);
        sd_job_run_round(job, &link);
        pthread_mutex_lock(&c->lock);
        c->taken[job - c->sweep->job] = false;
        if (job->probe.status == SD_BAD_INPUT && !sd_stop_signal) sd_stop_signal = ABORTED;
    }
    pthread_mutex_unlock(&c->lock);
    sd_link_close(&link);
    pthread_mutex_lock(&c->lock);
    c->running--;
    pthread_cond_signal(&c->ended);
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

static void watch(crew *c, void (*show)(const sd_sweep *)) {
    while (c->running > 0) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += 100000000;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&c->ended, &c->lock, &until);
        if (show && c->running > 0) show(c->sweep);
    }
}

/* The user's mistake outranks the machine's. */
static sd_status first_failure(sd_sweep *sweep, sd_error *err) {
    const sd_probe *worst = NULL;
    for (const sd_job *job = sweep->job; job < sweep->job + sweep->job_count; job++)
        if (job->probe.status != SD_OK && (!worst || job->probe.status < worst->status))
            worst = &job->probe;
    sweep->complete = !worst && !sd_stop_signal;
    if (!worst) return SD_OK;
    if (worst->status == SD_BAD_INPUT) return sd_fail(err, SD_BAD_INPUT, "%s", worst->error.text);
    return sd_fail(err, SD_UNAVAILABLE, "%s:%d: %s", worst->device->backend, worst->device->index,
                   worst->error.text);
}

sd_status sd_sweep_run(sd_sweep *sweep, void (*show)(const sd_sweep *), sd_error *err) {
    const int cores = sd_core_count(), asked = sweep->options.jobs;
    const int workers =
        SD_MIN(asked ? asked : SD_MIN(cores, MOST_DEFAULT_WORKERS), sweep->job_count);
    for (sd_job *job = sweep->job; job < sweep->job + sweep->job_count; job++) {
        job->probe.limits.threads =
            SD_MIN(SD_MAX((asked ? SD_MIN(asked, cores) : cores) / workers, 1), MOST_THREADS);
        sweep->progress.total += sd_job_weight(job);
    }
    if (sweep->options.seconds > 0)
        sweep->progress.deadline = sweep->started + sweep->options.seconds;

    crew c = {sweep, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
              sd_alloc((size_t)sweep->job_count, sizeof(bool))};
    pthread_t *threads = sd_alloc((size_t)workers, sizeof *threads);
    int made = 0;
    pthread_mutex_lock(&c.lock);
    while (made < workers && pthread_create(&threads[made], NULL, drive, &c) == 0)
        c.running = ++made;
    watch(&c, show);
    pthread_mutex_unlock(&c.lock);
    for (int i = 0; i < made; i++) pthread_join(threads[i], NULL);
    free(threads);
    free(c.taken);
    sweep->seconds = sd_now() - sweep->started;
    return made ? first_failure(sweep, err) : sd_fail(err, SD_UNAVAILABLE, "cannot start a thread");
}
