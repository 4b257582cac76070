/* What a job does next. A time slice is short, so that the journal stays fresh and time can be
 * shared. */
#include "harness/supervisor/sweep/job.h"

enum { NO_SCALE = -1, LEAST_PATIENCE = 256, SLICE_MICROSECONDS = 250000 };

/* Wide comes before long, being the cheaper. */
static const sd_scale order[] = {SD_SMALL, SD_WIDE, SD_LONG, SD_MODEL, SD_HUGE};
static const int64_t first_slices[SD_SCALE_COUNT] = {256, 4, 32, 1, 1},
                     full_slices[SD_SCALE_COUNT] = {16384, 64, 1024, 8, 16};

static bool is_timed(const sd_job *job) {
    return job->progress->deadline > 0;
}

/* Past its quota, a scale is given up once `requires` and the filters have long allowed no case. */
static bool is_fertile(const sd_job *job, sd_scale scale) {
    const int64_t patience = SD_MAX(sd_quick_count(&job->generator, scale), LEAST_PATIENCE);
    return job->quota[scale] > 0 && job->at.misses[scale] < patience;
}

static bool is_open(const sd_job *job, sd_scale scale) {
    if (sd_job_has_failed_enough(job, scale)) return false;
    return sd_job_is_endless(job) ? is_fertile(job, scale)
                                  : job->at.next[scale] < job->quota[scale];
}

/* The small cases of an op from an example are dear, and carry its data, arguments and layouts. */
static int64_t time_had(const sd_job *job, sd_scale scale) {
    enum { SHARES_BY_EXAMPLE = 5 };
    const bool has_more = scale == SD_SMALL && job->target->contract.op->traits & SD_BY_EXAMPLE;
    return job->at.microseconds[scale] / (has_more ? SHARES_BY_EXAMPLE : 1);
}

/* Under --time, the scale that has had the least of it. */
static int next_scale(const sd_job *job) {
    const sd_position *at = &job->at;
    int best = NO_SCALE;
    for (int i = 0; i < SD_COUNT(order); i++)
        if (is_open(job, order[i]) &&
            (best == NO_SCALE ||
             (is_timed(job) && time_had(job, order[i]) < time_had(job, (sd_scale)best))))
            best = (int)order[i];
    /* Some numbers have no case, so --cases may still be short. */
    for (int i = 0; i < SD_COUNT(order) && best == NO_SCALE; i++)
        if (at->made > 0 && at->made < job->exactly && is_fertile(job, order[i]) &&
            !sd_job_has_failed_enough(job, order[i]))
            best = (int)order[i];
    return best;
}

/* How a failure is explained depends on those before it. So a shard that meets one in its part of
 * a job goes through all of the job, and finds just what the unsharded run finds. */
static bool must_start_over(const sd_job *job) {
    bool repeatable = false;
    for (int i = 0; i < job->faults.count; i++) repeatable |= !job->faults.item[i].flaky;
    return repeatable && job->parts > 1 && !job->at.runs_all && !is_timed(job);
}

static void start_over(sd_job *job) {
    job->progress->faults -= job->faults.count;
    job->progress->done -= sd_weight_of(job->at.next);
    sd_job_free(job);
    memset(job->tally, 0, sizeof job->tally);
    job->earlier = job->unseen = NULL;
    job->executor.margin = 0;
    job->at = (sd_position){.runs_all = true};
}

static bool must_replay_baseline(const sd_job *job) {
    return job->baseline && !job->at.replayed_baseline;
}

bool sd_job_has_time_slice(const sd_job *job) {
    return must_start_over(job) || must_replay_baseline(job) || next_scale(job) != NO_SCALE;
}

bool sd_job_next_slice_claims_memory(const sd_job *job) {
    const int scale = next_scale(job);
    return scale != NO_SCALE && sd_job_claims_memory(job, (sd_scale)scale);
}

static void run_scale(sd_job *job, sd_scale scale) {
    sd_position *at = &job->at;
    const int64_t full = scale == SD_HUGE && job->device->is_cpu ? 1 : full_slices[scale];
    const int64_t slice =
        is_timed(job) ? SD_MIN(SD_MAX(at->slice[scale], first_slices[scale]), full) : full;
    const int64_t left = sd_job_is_endless(job) ? 0 : job->quota[scale] - at->next[scale];
    const double start = sd_now();
    const bool is_first = at->made == 0; /* so it loads the target, and compiles it */
    sd_job_run_cases(job, scale, left > 0 ? SD_MIN(slice, left) : slice,
                     job->exactly ? job->exactly - at->made : INT64_MAX);
    const int64_t took = 1 + (int64_t)((sd_now() - start) * 1e6);
    sd_progress_start_clock(job->progress);
    at->microseconds[scale] += is_first ? SD_MIN(took, SLICE_MICROSECONDS) : took;
    at->slice[scale] = took < SLICE_MICROSECONDS ? 2 * slice : slice;
}

/* A crash that does not repeat is often of a heap that an earlier call has corrupted. The next
 * would be laid to whichever job then has the worker. */
static bool may_spoil_its_workers(const sd_job *job) {
    for (int i = 0; i < job->faults.count; i++)
        if (job->faults.item[i].flaky && job->faults.item[i].verdict.symptom == SD_CRASH)
            return true;
    return false;
}

void sd_job_run_time_slice(sd_job *job, sd_lanes *lanes) {
    job->lanes = lanes;
    job->executor.worker = lanes->worker;
    if (must_start_over(job)) start_over(job);
    const int scale = next_scale(job);
    if (must_replay_baseline(job))
        sd_job_replay_baseline(job);
    else if (scale != NO_SCALE)
        run_scale(job, (sd_scale)scale);
    if (may_spoil_its_workers(job)) sd_lanes_retire(lanes);
}
