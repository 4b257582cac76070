/* Folds what came back of a periodic operand onto its one period. Each element of the period gets
 * the worst of its copies, so that to judge the period is to judge them all. */
#ifndef SD_JUDGE_FOLD_H
#define SD_JUDGE_FOLD_H

#include "harness/judge/detail.h"
#include "harness/stage/tiling.h"

#include <pthread.h>

/* The elements [low, high) of a region's buffer, margins included, in the host's memory. */
typedef struct sd_chunk {
    char *bytes;
    int64_t low, high;
} sd_chunk;

/* One region of a staged periodic case. A scratch buffer is one whose content is not looked at. */
typedef struct sd_folder {
    const sd_stage *stage;
    int region, itemsize;
    sd_tiling tiling;
    char *first_copies; /* most others are the same, bit for bit */
    int64_t *element;   /* of each cell, in the model's row-major order */
    pthread_mutex_t lock;
    _Atomic bool has_stray_write;
    sd_detail *detail; /* for sd_fold_describe */
} sd_folder;

void sd_fold_begin(sd_folder *folder, const sd_stage *stage, int region);
void sd_fold_end(sd_folder *folder);
/* Each of these is given the chunks in order. This one writes what the buffer starts as. */
void sd_fold_unfold(sd_folder *folder, sd_chunk chunk);
/* Leaves the worst copies in the stage's `got`, which starts as `sent`. */
void sd_fold_in(sd_folder *folder, sd_chunk chunk);
/* Once the period has been judged: adds each wrong copy and stray write to the detail. */
void sd_fold_describe(sd_folder *folder, sd_chunk chunk);

#endif
