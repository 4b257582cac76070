/* Shards. Each makes the whole plan, and keeps its share of it by arithmetic alone. */
#include "harness/supervisor/sweep/sweep.h"
#include "ops/base/hash.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

static void set_hash(cJSON *plan, const char *key, uint64_t hash) {
    char *text = sd_format("%016" PRIx64, hash);
    sd_json_set_text(plan, key, text);
    free(text);
}

/* No path and no device's name: shards may run on different machines. */
static cJSON *describe_plan(const sd_sweep *sweep) {
    const sd_sweep_options *options = &sweep->options;
    cJSON *plan = cJSON_CreateObject();
    sd_json_set_text(plan, "op", options->ops);
    sd_json_set_text(plan, "dtype", options->dtypes);
    sd_json_set_text(plan, "layout", options->layouts);
    sd_json_set_text(plan, "scale", options->scales);
    if (options->sizes) sd_json_set_text(plan, "size", options->sizes);
    if (options->limits.trace != SD_TRACE_AUTO)
        sd_json_set_text(plan, "trace", options->limits.trace == SD_TRACE_ALL ? "all" : "off");
    sd_json_set_int(plan, "cases", options->cases);
    cJSON_AddNumberToObject(plan, "time", options->seconds);
    cJSON *devices = cJSON_AddObjectToObject(plan, "devices");
    uint64_t targets = 0, sources = 0, cases = 0;
    for (int i = 0; i < sweep->job_count; i++) {
        const sd_job *job = &sweep->job[i];
        const sd_contract *contract = &job->target->contract;
        char *device = sd_format("%s:%d", job->device->backend, job->device->index);
        sd_json_set_text(devices, device, job->device->is_cpu ? "cpu" : "gpu");
        free(device);
        targets = sd_hash_text(sd_hash_text(targets, contract->name), contract->op->name);
        sources = sd_hash(sources, job->target->source_hash);
        if (job->executor.against) {
            sd_json_set_text(plan, "against", job->executor.against->contract.name);
            sources = sd_hash(sources, job->executor.against->source_hash);
        }
        cases = sd_hash(sd_hash(cases, job->generator.seed), job->generator.dtypes);
        for (int clause = 0; clause < contract->clause_count; clause++)
            cases = sd_hash_text(cases, sd_expr_text(contract->clause[clause]));
    }
    set_hash(plan, "targets", targets);
    set_hash(plan, "sources", sources);
    set_hash(plan, "streams", cases);
    return plan;
}

/* A shard of a collection knows only the names and sources of the others' members. */
static void describe_members(cJSON *plan, const sd_collection *collection) {
    cJSON *devices = cJSON_CreateObject();
    sd_json_set_text(devices, collection->on_gpu ? "cuda" : "cpu",
                     collection->on_gpu ? "gpu" : "cpu");
    sd_json_set(plan, "devices", devices);
    set_hash(plan, "targets", collection->names);
    set_hash(plan, "sources", collection->sources);
    set_hash(plan, "streams", 0);
}

/* Whole jobs are dealt round, so that a kernel is compiled by one shard only. With more shards
 * than jobs, each job's cases are dealt among several. */
static void keep_share(sd_sweep *sweep, int shard, int shards) {
    const int jobs = sweep->job_count;
    int kept = 0;
    for (int i = 0; i < jobs; i++) {
        if (jobs >= shards ? i % shards != shard : i != shard % jobs) continue;
        sd_job *job = memmove(&sweep->job[kept++], &sweep->job[i], sizeof *job);
        if (jobs >= shards) continue;
        job->part = shard / jobs;
        job->parts = (shards - i + jobs - 1) / jobs;
    }
    sweep->job_count = kept;
}

void sd_sweep_divide(sd_sweep *sweep) {
    const time_t now = time(NULL);
    struct tm utc;
    strftime(sweep->date.text, sizeof sweep->date.text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
    sweep->plan = describe_plan(sweep);
    if (sweep->collection.not_run)
        describe_members(sweep->plan, &sweep->collection);
    else if (sweep->options.shards)
        keep_share(sweep, sweep->options.shard - 1, sweep->options.shards);
    sweep->records = sd_alloc((size_t)sweep->job_count + 1, sizeof(cJSON *));
}
