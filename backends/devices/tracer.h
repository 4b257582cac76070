/* Logs the memory accesses of unchanged kernels, whoever launches them. */
#ifndef SD_TRACER_H
#define SD_TRACER_H

#include "backends/devices/device.h"
#include "backends/devices/embedded/access.h"

/* From `offset` of a kernel's code on, up to the next row. */
typedef struct sd_line_row {
    uint32_t offset;
    int line;
    const char *file;
} sd_line_row;

/* What a kernel's machine code tells. */
typedef struct sd_kernel_code {
    char *name;
    bool has_bulk_copy; /* TMA, whose accesses are not logged */
    bool has_fence, has_block_fence;
    int row_count;
    sd_line_row *row;
} sd_kernel_code;

typedef struct sd_traced_launch {
    const sd_kernel_code *code; /* or NULL */
    uint32_t first_pc, code_bytes;
    int threads; /* of a block */
} sd_traced_launch;

typedef struct sd_access_log {
    const sd_access *item; /* in the order in which they were logged */
    int64_t count;
    const sd_traced_launch *launch;
    int launch_count;
    const char *unseen;      /* what the log lacks, as in "TMA copies"; or NULL */
    bool wants_another_call; /* the tracer has learnt which kernels to prepare for it */
} sd_access_log;

struct sd_tracer {
    /* Says what to install if it is missing, and else gives its place in `err`. No driver is
     * needed.
     */
    sd_status (*find)(sd_error *err);
    /* Before the device is opened, since it cannot patch a context older than itself. If that
     * fails, `begin` says why. */
    void (*attach)(void);
    /* What is launched between these two is logged. The log lasts until the next `begin`. With
     * `is_only_call` it never wants another, but the call may hang. */
    sd_status (*begin)(sd_device *device, bool is_only_call, sd_error *err);
    sd_status (*end)(sd_device *device, sd_access_log *log, sd_error *err);
    /* After the last of a run of traced calls, and before any launch that is not traced. */
    void (*rest)(void);
};

#endif
