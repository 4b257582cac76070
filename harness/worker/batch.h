/* Consecutive cases of a request that share one upload, one download and one wait. */
#ifndef SD_BATCH_H
#define SD_BATCH_H

#include "harness/worker/runner.h"

/* Bytes of the arena, counted from the start of the batch. */
typedef struct sd_span {
    int64_t low, high;
} sd_span;

typedef struct sd_batch {
    sd_runner *runner;
    int first, count;
    int64_t bytes;         /* of its near regions */
    int64_t image_at;      /* where it starts in the host's images */
    sd_span up, down;      /* what is sent and fetched: itself, and any of the guard */
    bool copies_by_kernel; /* its far windows */
} sd_batch;

static inline int sd_batch_end(const sd_batch *b) {
    return b->first + b->count;
}

static inline sd_stage *sd_batch_stage(const sd_batch *b, int64_t item) {
    return &b->runner->stage[(b->first + item) % b->runner->stages_in_use];
}

static inline sd_verdict *sd_batch_verdict(const sd_batch *b, int64_t item) {
    return &b->runner->mailbox->verdicts[b->first + item];
}

/* Whether nothing has failed or skipped the case so far. */
static inline bool sd_batch_is_pending(const sd_batch *b, int64_t item) {
    return sd_batch_verdict(b, item)->outcome == SD_PASS;
}

/* The steps, in order. Those that take an item may run on any thread. */
void sd_batch_plan(const sd_batch *b, int64_t item);
/* Compiles what the cases need. */
sd_status sd_batch_prepare(const sd_batch *b, sd_error *err);
/* Places as many prepared cases as fit together, from `first` up to `end`. Wide ones share only
 * with their like, and a huge or periodic one is alone. */
sd_batch sd_batch_gather(sd_runner *runner, int first, int end);
/* These are false of a case that is no longer pending. */
bool sd_batch_is_wide(const sd_batch *b, int64_t item);
bool sd_batch_is_huge(const sd_batch *b, int64_t item);
bool sd_batch_is_periodic(const sd_batch *b, int64_t item);
/* Whether it can take turns in the arena with others. */
bool sd_batch_is_ordinary(const sd_batch *b);
void sd_batch_write(const sd_batch *b, int64_t item);
/* Queues the upload, the calls and the download. */
sd_status sd_batch_send(const sd_batch *b, sd_error *err);
void sd_batch_judge(const sd_batch *b, int64_t item);
/* Part of that: hasty bounds are widened only if they have to be. */
void sd_judge_in_tiers(const sd_runner *runner, sd_stage *stage, sd_verdict *verdict);
/* Judges wrong values anew, where the reference needs more runs of the kernel to bound them. */
sd_status sd_batch_reconsider(const sd_batch *b, sd_error *err);
/* Checks what came back of the guard, and counts the cases as done. */
void sd_batch_retire(const sd_batch *b);
/* Looks for stray accesses and races in those that ask for it and have passed. The device must be
 * idle. */
sd_status sd_batch_watch(const sd_batch *b, sd_error *err);
/* Gives up the host memory of its large cases. */
void sd_batch_release(const sd_batch *b);

/* Makes SD_SKIP the verdict of each pending case, and passes any other on. */
sd_status sd_batch_take_skip(const sd_batch *b, sd_status status, const sd_error *err);

#endif
