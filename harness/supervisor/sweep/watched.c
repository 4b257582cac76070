/* Which of a job's cases are watched for stray accesses and races, and how. */
#include "backends/targets/libraries/libraries.h"
#include "harness/supervisor/sweep/job.h"

#include <stdlib.h>

sd_watch sd_job_watch(const sd_job *job) {
    const unsigned layouts = job->generator.features;
    return !(layouts & SD_BIT(SD_OFFSET))    ? SD_WATCH_IN_PLACE
           : layouts & SD_BIT(SD_MISALIGNED) ? SD_WATCH_ANYWHERE
                                             : SD_WATCH_ALIGNED;
}

/* A library's module can take a second to patch, and a run of cases shares that. Scattered cases
 * are more varied, so a user's kernel gets those. */
bool sd_is_watched_in_runs(const sd_target *target, const sd_device_info *device) {
    char *source = sd_origin_source(target->origin);
    const bool is_library = sd_library_named(source) && !target->inferred;
    free(source);
    return is_library && target->is_host_code && device->has_tracer;
}

/* Watching a case takes three or four more calls, or a log of all its accesses, and a long sweep
 * has little left to show it. */
static bool is_watched(const sd_job *job, sd_scale scale, int64_t number, const sd_call *call) {
    enum { MOST_TRACED_WORK = 1 << 16 };
    enum { EARLY = 4096, EARLY_SHARE = 32, HOST_SHARE = 12, LATE_SHARE = 512 };
    enum { LATE = 65536, LAST_SHARE = 4096, RUN = 16 };
    if (job->executor.limits.trace == SD_TRACE_ALL) return true;
    if (job->device->has_tracer && sd_call_work(call) > MOST_TRACED_WORK) return false;
    const bool goes_in_runs = job->is_watched_in_runs && scale == SD_SMALL;
    const int64_t share = number >= LATE                               ? LAST_SHARE
                          : number >= EARLY                            ? LATE_SHARE
                          : job->target->is_host_code && !goes_in_runs ? HOST_SHARE
                                                                       : EARLY_SHARE;
    return goes_in_runs ? number / RUN % share == 1
                        : sd_hash(0, (uint64_t)number) % (uint64_t)share == 0;
}

bool sd_job_draw(const sd_job *job, sd_scale scale, int64_t number, sd_case *c, sd_call *call) {
    if (!sd_generate(&job->generator, scale, number, c, call)) return false;
    if (is_watched(job, scale, number + 1, call)) c->watch = sd_job_watch(job);
    return true;
}
