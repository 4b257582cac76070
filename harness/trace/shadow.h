/* What the two searches for races share: a record of who last touched each piece of memory. */
#ifndef SD_SHADOW_H
#define SD_SHADOW_H

#include "harness/trace/trace.h"

/* The accesses of one launch, by their places in the log. */
typedef struct sd_launch_part {
    int count;
    int32_t *at;
} sd_launch_part;

/* One part for each launch, in the log's order. `at` of the first holds them all. */
sd_launch_part *sd_split_by_launch(const sd_access_log *log);
void sd_launch_parts_free(sd_launch_part *parts);
/* Keeps the order within each block. */
void sd_sort_by_block(const sd_access_log *log, sd_launch_part part);
/* In a part that is sorted so: where the accesses of the block that starts at `first` end. */
int sd_end_of_block(const sd_access *log, sd_launch_part part, int first);

enum { SD_WARP = 32 };

/* Places in the log, plus 1; zeroed, it is untouched. */
typedef struct sd_shadow_cell {
    int32_t write, rival; /* the rival wrote something else at the same time */
    int32_t read[2];      /* the latest of two agents; an atomic counts as a read */
    bool is_agreed;       /* several have written this value */
    bool has_changed;     /* by an atomic, since the write */
} sd_shadow_cell;

typedef struct sd_shadow {
    const sd_access *log;
    sd_shadow_cell *cell;
    uint64_t low; /* the address of the first cell */
    int granule;  /* bytes of a cell: at most 8, and no more than any access has */
    bool admits_any_winner;
    bool is_result; /* so a write that nothing reads still matters */
    /* Whether nothing orders two accesses of different agents. */
    bool (*are_concurrent)(void *context, int32_t earlier, int32_t later);
    void *context;
    int threads_of_agent; /* within a block; 0 if the agents are whole blocks */
} sd_shadow;

uint32_t sd_agent_of(const sd_shadow *shadow, const sd_access *access);

/* Notes the access, which must lie within the cells. True if that completes a race, whose two
 * accesses it then sets. */
bool sd_shadow_visit(const sd_shadow *shadow, int32_t at, sd_race *race);

#endif
