/* What is different in a run of a collection: see backends/targets/collection.h. */
#include "harness/supervisor/sweep/sweep.h"
#include "ops/base/parallel.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_DEFAULT_DESCRIBERS = 16 };

/* NULL if the run has no journal. */
static char *kept_path(const sd_sweep *sweep) {
    return sweep->options.journal ? sd_format("%s.described", sweep->options.journal) : NULL;
}

void sd_sweep_forget_members(const sd_sweep *sweep) {
    char *kept = kept_path(sweep);
    if (kept) unlink(kept);
    free(kept);
}

sd_status sd_sweep_open_members(sd_sweep *sweep, char *const *origins, int count, sd_error *err) {
    const sd_sweep_options *options = &sweep->options;
    char *kept = kept_path(sweep);
    const sd_collection_request request = {
        origins,
        count,
        options->against,
        options->ops,
        options->shard,
        options->shards,
        options->jobs ? options->jobs : SD_MIN(sd_core_count(), MOST_DEFAULT_DESCRIBERS),
        options->limits.timeout,
        kept};
    sd_status status = SD_OK;
    sd_collection_place(options->backends);
    if (sd_is_collection(&request)) {
        if (!options->resumes) sd_sweep_forget_members(sweep);
        /* A wrong --backend is not to wait for hundreds of descriptions. */
        if (options->backends) status = sd_devices_choose(options->backends, &sweep->devices, err);
        sweep->devices.count = 0;
        if (status == SD_OK)
            status = sd_collection_open(&request, &sweep->collection, &sweep->targets, err);
        if (status == SD_BAD_INPUT) sd_sweep_forget_members(sweep);
    }
    free(kept);
    return status;
}

bool sd_sweep_has_given_up(const sd_sweep *sweep, const sd_job *job) {
    return sweep->collection.not_run && job->executor.status == SD_BAD_INPUT;
}

bool sd_sweep_has_several_solutions(const sd_sweep *sweep) {
    if (!sweep->collection.not_run || sweep->collection.is_table) return false;
    for (int i = 1; i < sweep->job_count; i++)
        if (strcmp(sweep->job[i].target->origin, sweep->job->target->origin) != 0) return true;
    return false;
}
