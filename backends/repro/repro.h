/* A failing case as plain data, from which a target writes a program that needs no strideck. */
#ifndef SD_REPRO_H
#define SD_REPRO_H

#include "backends/targets/target.h"

/* Elements of a buffer. Element i is at position[i], or else at first + i. It starts as
 * initial[i % period] + initial_drift * (i / period), and must end between low and high, which
 * move by `drift` likewise. Positions count elements from the buffer's start. */
typedef struct sd_repro_run {
    int64_t first, count, period, initial_drift, drift;
    const int64_t *position;
    const void *initial;    /* NULL if other runs fill these elements */
    const void *low, *high; /* NULL if it must end as it started */
    bool is_guard;          /* listed elements lie over it, and take no part in its check */
    /* If there are axes, they choose each entry of the tables, whose last is for gaps. Each axis is
     * a stride, an extent, a period and a stride in the tables; the outermost comes first. */
    int axis_count;
    int64_t axes[4 * SD_MAX_RANK];
} sd_repro_run;

typedef struct sd_repro_buffer {
    const char *name; /* NULL if the case has no such buffer, or shares another's */
    sd_dtype dtype;
    int64_t lowest, end; /* of all its runs */
    int run_count;
    sd_repro_run *run;
    /* If `side` is 1 or -1, its memory ends or starts `edge` bytes after the buffer's start. */
    int side;
    int64_t edge;
} sd_repro_buffer;

struct sd_repro {
    const char *folder; /* exists already */
    const char *message, *backend, *device;
    const sd_call *call;
    const sd_plan *plan;

    bool unoptimised;
    sd_repro_buffer buffer[SD_MAX_OPERANDS + SD_MAX_SCRATCH]; /* operands, then scratch */
    int home[SD_MAX_OPERANDS]; /* the operand whose buffer holds each */
    const char *checker;       /* a command that runs the program and sees what it cannot; or "" */
    sd_text *commands;         /* for the target to say how to build and run it */
};

static inline bool sd_repro_is_for(const sd_repro *repro, const char *backend) {
    return strcmp(repro->backend, backend) == 0;
}

sd_status sd_repro_save(const sd_repro *repro, const char *name, const char *text, sd_error *err);
/* C definitions of `struct buffer NAME_buffer` for each: see embedded/repro.h. */
void sd_repro_write_buffers(const sd_repro *repro, sd_text *text);
/* A C literal that has exactly these bits. */
sd_word sd_c_literal(sd_dtype dtype, uint64_t bits);

#endif
