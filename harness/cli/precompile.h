/* Builds what a sweep's workers would each have to, on all cores, before the first case. */
#ifndef SD_PRECOMPILE_H
#define SD_PRECOMPILE_H

#include "harness/supervisor/sweep/sweep.h"

/* A call that stands for all that one build serves. */
typedef struct sd_variant {
    const sd_job *job;
    sd_call call;
    bool unoptimised;
    uint64_t key;
} sd_variant;

typedef struct sd_variants {
    sd_variant *item;
    int count;
} sd_variants;

/* Adds those of the job's first cases. The caller frees `variants->item`. */
void sd_variants_add(sd_variants *variants, const sd_job *job);
/* For CUDA kernels and launchers: fills the cache, and holds the arguments to the signatures. */
sd_status sd_variants_build(const sd_variants *variants, sd_error *err);

/* Does so for the specs whose compiler is slow. Without a cache it makes one for this run, in
 * `*scratch_cache`, which is for sd_scratch_folder_remove. */
sd_status sd_precompile(const sd_sweep *sweep, char **scratch_cache, sd_error *err);

#endif
