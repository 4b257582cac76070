#include "harness/cli/precompile.h"

#include "backends/compile/cache.h"
#include "backends/compile/command.h"
#include "backends/devices/cuda/compile.h"
#include "backends/targets/spec/spec.h"
#include "ops/base/file.h"
#include "ops/base/parallel.h"
#include "reports/screen.h"

#include <stdlib.h>

enum { CASES_SAMPLED = 2000, MOST_COMPILERS = 16 };

static void add_variant(sd_variants *variants, int first, const sd_variant *variant) {
    for (const sd_variant *known = variants->item + first; known < variants->item + variants->count;
         known++)
        if (known->key == variant->key && known->unoptimised == variant->unoptimised) return;
    variants->item = sd_resize(variants->item, (size_t)variants->count + 1, sizeof *variant);
    variants->item[variants->count++] = *variant;
}

/* Cases are drawn, since `requires` may rule out some mixes of dtypes, which need not compile. */
void sd_variants_add(sd_variants *variants, const sd_job *job) {
    const int first = variants->count;
    if (!variants->item) variants->item = sd_alloc(1, sizeof *variants->item);
    for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++) {
        const int64_t most = SD_MIN(job->quota[scale], variants->count > first ? 4 : CASES_SAMPLED);
        for (int64_t number = 0; number < most; number++) {
            sd_case c;
            sd_variant variant = {job};
            if (!sd_generate(&job->generator, scale, number, &c, &variant.call)) continue;
            variant.unoptimised = c.unoptimised && job->device->is_cpu;
            variant.key = sd_spec_variant(sd_spec_of(job->target), &variant.call);
            if (variant.key) add_variant(variants, first, &variant);
        }
    }
}

enum { WHOLE = -1 }; /* in place of a part: build it all, and check the arguments */

typedef struct task {
    struct builder *builder;
    const sd_variant *variant;
    int part;
    bool was_announced;
} task;

typedef struct builder {
    task *task;
    int count, started;
    pthread_mutex_t lock;
    const task *failed; /* the earliest */
    sd_status status;
    sd_error *err;
} builder;

static void announce(void *context) {
    task *t = context;
    const sd_spec *spec = sd_spec_of(t->variant->job->target);
    if (t->was_announced || (spec->is_call && t->part == WHOLE)) return;
    t->was_announced = true;
    const sd_screen screen = sd_screen_of(stderr);
    pthread_mutex_lock(&t->builder->lock);
    sd_say(&screen, SD_DIM, "[%d/%d] Compiling %s for %s%s\n", (int)(t - t->builder->task) + 1,
           t->builder->count, t->part > 0 ? spec->other[t->part - 1].path : spec->source_path,
           sd_dtypes[t->variant->call.dtype].name,
           t->variant->unoptimised ? ", with overflow that wraps" : "");
    pthread_mutex_unlock(&t->builder->lock);
}

static void run_task(void *context, int64_t unused) {
    (void)unused;
    builder *b = context;
    pthread_mutex_lock(&b->lock);
    task *t = b->failed || sd_stop_signal ? NULL : &b->task[b->started++];
    pthread_mutex_unlock(&b->lock);
    if (!t) return;
    const sd_variant *v = t->variant;
    const sd_spec *spec = sd_spec_of(v->job->target);
    sd_error err;
    sd_compiler_watch(announce, t);
    const sd_status status =
        t->part != WHOLE
            ? sd_spec_compile_part(spec, v->job->device, &v->call, v->unoptimised, t->part, &err)
            : sd_spec_check_build(spec, v->job->device, &v->call, v->unoptimised, &err);
    sd_compiler_watch(NULL, NULL);
    pthread_mutex_lock(&b->lock);
    if (status != SD_OK && (!b->failed || t < b->failed)) {
        b->failed = t;
        b->status = status;
        *b->err = err;
    }
    pthread_mutex_unlock(&b->lock);
}

static void add_task(builder *b, const sd_variant *variant, int part) {
    b->task = sd_resize(b->task, (size_t)b->count + 1, sizeof *b->task);
    b->task[b->count++] = (task){b, variant, part};
}

static void run_tasks(builder *b) {
    sd_parallel_set_threads(SD_MAX(SD_MIN(SD_MIN(sd_core_count(), MOST_COMPILERS), b->count), 1));
    sd_parallel_for(b->count, run_task, b);
    sd_parallel_set_threads(1);
    b->count = b->started = 0;
}

sd_status sd_variants_build(const sd_variants *variants, sd_error *err) {
    builder b = {.lock = PTHREAD_MUTEX_INITIALIZER, .err = err};
    for (int i = 0; i < variants->count; i++) {
        const sd_spec *spec = sd_spec_of(variants->item[i].job->target);
        sd_word version;
        for (int part = 0; spec->is_call && part <= spec->other_count; part++)
            add_task(&b, &variants->item[i], part);
        if (spec->is_call || spec->language == SD_OPENCL) continue;
        sd_nvrtc_version(&version, err); /* loads it, before there are threads */
        add_task(&b, &variants->item[i], WHOLE);
    }
    run_tasks(&b);
    /* Launchers are linked once all their parts are there. */
    for (int i = 0; i < variants->count && !b.failed; i++)
        if (sd_spec_of(variants->item[i].job->target)->is_call)
            add_task(&b, &variants->item[i], WHOLE);
    run_tasks(&b);
    free(b.task);
    return sd_stop_signal ? SD_OK : b.status;
}

sd_status sd_precompile(const sd_sweep *sweep, char **scratch_cache, sd_error *err) {
    sd_variants variants = {0};
    for (const sd_job *job = sweep->job; job < sweep->job + sweep->job_count; job++) {
        const sd_spec *spec = sd_spec_of(job->target);
        if (spec && (spec->is_call || spec->use_nvcc)) sd_variants_add(&variants, job);
    }
    char *cache = variants.count ? sd_cache_folder() : NULL;
    if (variants.count && !(cache && sd_make_folders(cache)) &&
        (*scratch_cache = sd_scratch_folder()))
        setenv("STRIDECK_CACHE", *scratch_cache, true);
    const sd_status status = variants.count ? sd_variants_build(&variants, err) : SD_OK;
    free(cache);
    free(variants.item);
    return status;
}
