#include "backends/devices/guard_pages.h"
#include "harness/supervisor/head_start.h"
#include "harness/supervisor/sweep/sweep.h"
#include "ops/base/hash.h"
#include "ops/catalogue/registry.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

enum { NIGHTLY_TIMES = 20, NIGHTLY_HUGE_TIMES = 3 };

typedef struct filters {
    bool *target; /* by the op's name */
    sd_dtype_set dtypes;
    unsigned features, scales;
} filters;

sd_status sd_select_names(const char *list, const char *flag, const char *const *names, int count,
                          bool *chosen, const char *(*alias)(const char *), sd_error *err) {
    for (int i = 0; i < count; i++) chosen[i] = !list;
    if (!list) return SD_OK;
    char *words = sd_strdup(list), *rest = NULL;
    sd_status status = sd_fail(err, SD_BAD_INPUT, "the list is empty");
    for (const char *word = strtok_r(words, ", ", &rest); word;
         word = strtok_r(NULL, ", ", &rest)) {
        int matches = 0;
        for (int i = 0; i < count; i++) {
            if (fnmatch(alias ? alias(word) : word, names[i], FNM_CASEFOLD) != 0) continue;
            chosen[i] = true;
            matches++;
        }
        status = matches ? SD_OK : sd_fail_unknown(err, flag, word, names, count);
        if (status != SD_OK) break;
    }
    free(words);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "--%s", flag);
}

static sd_status select_set(const char *list, const char *flag, const char *const *names, int count,
                            unsigned *set, const char *(*alias)(const char *), sd_error *err) {
    bool chosen[32];
    SD_TRY(sd_select_names(list, flag, names, count, chosen, alias, err));
    *set = 0;
    for (int i = 0; i < count; i++) *set |= (unsigned)chosen[i] << i;
    return SD_OK;
}

static const char *dtype_alias(const char *word) {
    sd_dtype dtype;
    sd_error ignored;
    return sd_dtype_parse(word, &dtype, &ignored) == SD_OK ? sd_dtypes[dtype].name : word;
}

/* The catalogue's names count too, so that a right name is never called unknown. */
static sd_status select_ops(const sd_sweep *sweep, filters *f, sd_error *err) {
    const int own = sweep->targets.count, count = own + sd_op_count();
    const char **names = sd_alloc((size_t)count, sizeof *names);
    f->target = sd_alloc((size_t)count, sizeof *f->target);
    for (int i = 0; i < count; i++)
        names[i] = (i < own ? sweep->targets.item[i]->contract.op : sd_op_at(i - own))->name;
    const char *list = sweep->collection.is_table ? NULL : sweep->options.ops;
    const sd_status status = sd_select_names(list, "op", names, count, f->target, NULL, err);
    free(names);
    return status;
}

static sd_status read_filters(const sd_sweep *sweep, filters *f, sd_error *err) {
    const sd_sweep_options *options = &sweep->options;
    const char *dtypes[SD_DTYPE_COUNT],
        *layouts[SD_FEATURE_COUNT + 1] = {[SD_FEATURE_COUNT] = "sliced"};
    for (int i = 0; i < SD_DTYPE_COUNT; i++) dtypes[i] = sd_dtypes[i].name;
    memcpy(layouts, sd_feature_names, sizeof sd_feature_names);
    SD_TRY(select_ops(sweep, f, err));
    SD_TRY(
        select_set(options->dtypes, "dtype", dtypes, SD_DTYPE_COUNT, &f->dtypes, dtype_alias, err));
    SD_TRY(select_set(options->scales, "scale", sd_scale_names, SD_SCALE_COUNT, &f->scales, NULL,
                      err));
    SD_TRY(select_set(options->layouts, "layout", layouts, SD_COUNT(layouts), &f->features, NULL,
                      err));
    if (f->features & SD_BIT(SD_FEATURE_COUNT))
        f->features = (f->features & SD_ALL_FEATURES) | SD_SLICED;
    for (int t = 0; t < sweep->targets.count; t++)
        if (f->target[t] && sweep->targets.item[t]->contract.dtypes & f->dtypes) return SD_OK;
    if (sweep->collection.not_run && options->shards) return SD_OK; /* another shard may have one */
    return sd_fail(err, SD_BAD_INPUT, "no target has %s",
                   options->ops && options->dtypes ? "this --op in this --dtype"
                   : options->ops                  ? "this --op"
                                                   : "this --dtype");
}

static unsigned scales_for(const sd_job *job, const sd_sweep_options *options, unsigned scales) {
    static const sd_scale dear[] = {SD_HUGE, SD_MODEL};
    const unsigned asked = scales, ordinary = SD_BIT(SD_SMALL) | SD_BIT(SD_LONG);
    for (int i = 0; i < SD_COUNT(dear) && job->device->is_cpu && !options->nightly; i++)
        if (asked != SD_BIT(dear[i]) &&
            !(options->scales && strcasestr(options->scales, sd_scale_names[dear[i]])))
            scales &= ~SD_BIT(dear[i]);
    const bool stands_in = job->target->contract.admits_only_large && scales & ordinary;
    return stands_in ? (scales & ~ordinary) | SD_BIT(SD_MODEL) : scales;
}

static void set_quotas(sd_job *job, const sd_sweep_options *options, unsigned scales) {
    const int64_t most = options->cases ? 0 : sd_json_int(job->target->inferred, "most_cases");
    int64_t total = 0, given = 0;
    for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++) {
        const int times = !options->nightly     ? 1
                          : scale < SD_HUGE     ? NIGHTLY_TIMES
                          : job->device->is_cpu ? 1
                                                : NIGHTLY_HUGE_TIMES;
        const int64_t quick = sd_quick_count(&job->generator, scale);
        total += job->quota[scale] =
            scales & SD_BIT(scale) ? times * (most ? SD_MIN(quick, most) : quick) : 0;
    }
    if (options->cases == 0 || total == 0) return;
    /* In the preset's proportions; the smallest scale takes what rounding leaves. */
    job->exactly = options->cases;
    for (int scale = SD_SCALE_COUNT - 1; scale >= 0; scale--) {
        if (!(scales & SD_BIT(scale))) continue;
        const bool smallest = scale == __builtin_ctz(scales);
        given += job->quota[scale] =
            smallest ? options->cases - given : options->cases * job->quota[scale] / total;
    }
}

static pthread_mutex_t *lock_for(sd_sweep *sweep, const sd_device_info *device) {
    int first = 0;
    while (strcmp(sweep->devices.item[first].pool, device->pool) != 0) first++;
    return &sweep->memory_lock[first];
}

/* Identical GPUs would only repeat each other's cases: the second and later draw their own. */
static uint64_t seed_for(const sd_sweep *sweep, const sd_device_info *device) {
    uint64_t twins = 0;
    for (const sd_device_info *other = sweep->devices.item; other < device; other++)
        twins +=
            strcmp(other->backend, device->backend) == 0 && strcmp(other->name, device->name) == 0;
    return twins ? sd_hash(sweep->options.seed, twins) : sweep->options.seed;
}

/* If only what its framework cannot express is asked for, those cases are skips that say so. */
static unsigned features_for(const sd_target *target, const filters *f) {
    const unsigned expressible = f->features & ~target->contract.inexpressible;
    return expressible ? expressible : f->features;
}

static void add_job(sd_sweep *sweep, const sd_target *target, const sd_device_info *device,
                    const filters *f) {
    sweep->job = sd_resize(sweep->job, (size_t)sweep->job_count + 1, sizeof *sweep->job);
    sd_job *job = &sweep->job[sweep->job_count++];
    *job = (sd_job){target,
                    device,
                    {&target->contract, target->contract.dtypes & f->dtypes,
                     features_for(target, f), seed_for(sweep, device), device->flushes_f32},
                    .memory_lock = lock_for(sweep, device),
                    &sweep->progress,
                    .baseline = sweep->options.baseline,
                    sd_is_watched_in_runs(target, device),
                    .executor = {NULL, target, device, sweep->options.limits,
                                 sd_counterpart(&sweep->against, target)}};
    set_quotas(job, &sweep->options, scales_for(job, &sweep->options, f->scales));
}

static sd_status find_devices(sd_sweep *sweep, const filters *f, sd_error *err) {
    if (sweep->options.backends)
        return sd_devices_choose(sweep->options.backends, &sweep->devices, err);
    unsigned wanted = 0;
    for (int t = 0; t < sweep->targets.count; t++)
        if (f->target[t]) wanted |= sd_backends_for(sweep->targets.item[t]);
    return sd_devices_find(wanted, &sweep->devices, err);
}

/* Each target takes the lists of the sizes that it has, and each list must have a taker. */
static sd_status list_sizes(sd_sweep *sweep, sd_error *err) {
    cJSON *lists;
    sd_status status = sd_sizes_json(sweep->options.sizes, &lists, err);
    for (const cJSON *list = lists->child; list && status == SD_OK; list = list->next) {
        cJSON *one = cJSON_CreateObject();
        sd_json_set(one, list->string, cJSON_Duplicate(list, true));
        int takers = 0;
        for (int t = 0; t < sweep->targets.count; t++) {
            sd_contract *contract = &sweep->targets.item[t]->contract;
            sd_listed_sizes sizes = contract->sizes;
            if (sd_sizes_parse(one, contract->op, &sizes, err) != SD_OK) continue;
            contract->sizes = sizes;
            takers++;
        }
        const bool others_may = sweep->collection.not_run && sweep->options.shards;
        status = takers || others_may ? SD_OK : SD_BAD_INPUT;
        cJSON_Delete(one);
    }
    cJSON_Delete(lists);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "--size");
}

static sd_status make_jobs(sd_sweep *sweep, const filters *f, sd_error *err) {
    sweep->stranded.item = sd_alloc((size_t)sweep->targets.count, sizeof(sd_target *));
    const sd_target *unplaced = NULL;
    for (int t = 0; t < sweep->targets.count; t++) {
        sd_target *target = sweep->targets.item[t];
        if (!f->target[t] || !(target->contract.dtypes & f->dtypes)) continue;
        if (sd_check_satisfiable(&target->contract, err) != SD_OK)
            return sd_fail_at(err, SD_BAD_INPUT, "%s", target->origin);
        if (sweep->options.against) SD_TRY(sd_check_counterpart(&sweep->against, target, err));
        const int before = sweep->job_count;
        for (int d = 0; d < sweep->devices.count; d++)
            if (sd_target_runs_on(target, &sweep->devices.item[d]))
                add_job(sweep, target, &sweep->devices.item[d], f);
        if (sweep->job_count > before) continue;
        unplaced = unplaced ? unplaced : target;
        if (!sweep->options.backends) sweep->stranded.item[sweep->stranded.count++] = target;
    }
    if (sweep->job_count > 0 || !unplaced) return SD_OK;
    return sd_fail(err, sweep->options.backends ? SD_BAD_INPUT : SD_UNAVAILABLE, "%s: %s",
                   unplaced->is_builtin ? "nothing to run on" : unplaced->origin,
                   sd_why_stranded(&sweep->devices, unplaced));
}

static sd_status check_traceable(const sd_sweep *sweep, sd_error *err) {
    for (int i = 0; i < sweep->job_count && sweep->options.limits.trace == SD_TRACE_ALL; i++) {
        const sd_device_info *device = sweep->job[i].device;
        if (!sd_device_can_be_watched(device))
            return sd_fail(err, SD_UNAVAILABLE,
                           "--trace all: accesses on %s:%d cannot be watched. %s", device->backend,
                           device->index,
                           device->tracer_note[0] ? device->tracer_note
                                                  : "That takes CUDA, the cpu backend, or an "
                                                    "OpenCL CPU device with shared virtual memory");
    }
    return SD_OK;
}

sd_status sd_sweep_plan(sd_sweep *sweep, char *const *origins, int count, sd_error *err) {
    const char *backends = sweep->options.backends;
    sweep->started = sd_now();
    for (int i = 0; i < SD_COUNT(sweep->memory_lock); i++)
        pthread_mutex_init(&sweep->memory_lock[i], NULL);
    SD_TRY(sd_sweep_open_members(sweep, origins, count, err));
    if (sweep->collection.not_run) sweep->options.against = NULL;
    if (sweep->collection.not_run && sweep->targets.count == 0) {
        sd_sweep_divide(sweep);
        return SD_OK;
    }
    if (!sweep->collection.not_run && !sweep->options.dry_run)
        sd_head_start(origins, count, sweep->options.limits.trace);
    for (int i = 0; i < count && !sweep->collection.not_run; i++)
        SD_TRY(sd_targets_open(origins[i], &sweep->targets, err));
    if (count == 0) SD_TRY(sd_targets_open(SD_BUILTIN, &sweep->targets, err));
    if (count == 0 && backends && strcasestr(backends, "cpu"))
        SD_TRY(sd_targets_open(SD_REFERENCE, &sweep->targets, err));
    if (sweep->options.against)
        SD_TRY(sd_targets_open(sweep->options.against, &sweep->against, err));
    if (sweep->options.sizes) SD_TRY(list_sizes(sweep, err));
    filters f = {0};
    sd_status status = read_filters(sweep, &f, err);
    if (status == SD_OK) {
        status = find_devices(sweep, &f, err);
        if (sweep->options.dry_run)
            status = sd_devices_imagine_cuda(backends, &sweep->devices, status);
    }
    if (status == SD_OK) status = make_jobs(sweep, &f, err);
    if (status == SD_OK) status = check_traceable(sweep, err);
    if (status == SD_OK) sd_sweep_divide(sweep);
    free(f.target);
    return status;
}

void sd_sweep_free(sd_sweep *sweep) {
    for (int i = 0; i < sweep->job_count; i++) sd_job_free(&sweep->job[i]);
    for (int i = 0; i < sweep->job_count && sweep->records; i++) cJSON_Delete(sweep->records[i]);
    free(sweep->records);
    cJSON_Delete(sweep->plan);
    cJSON_Delete(sweep->collection.not_run);
    free(sweep->job);
    free(sweep->stranded.item);
    sd_targets_free(&sweep->targets);
    sd_targets_free(&sweep->against);
}
