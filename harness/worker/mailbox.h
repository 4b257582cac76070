/* What the supervisor and one worker share. Each wakes the other with a byte on a socket. The
 * memory outlives a worker that dies, and says how far it had come. */
#ifndef SD_MAILBOX_H
#define SD_MAILBOX_H

#include "backends/devices/device.h"
#include "cases/case_list.h"
#include "harness/judge/detail.h"
#include "harness/worker/phase.h"

#include <limits.h>

enum { SD_MAILBOX_FD = 3, SD_DOORBELL_FD = 4 };
/* The bytes on the socket. The last two are for a fork server, and from one. */
enum { SD_RING = 0, SD_RING_FORK, SD_RING_DIED };

typedef enum sd_request {
    SD_LIST_DEVICES,
    SD_READY_FOR_PYTHON, /* become an interpreter and open the device, before any target is known */
    SD_RUN_CASES,
    SD_EVALUATE_CASE, /* its stage's memory comes back in the mailbox's file, after the mailbox */
    SD_RELEASE_MEMORY
} sd_request;

typedef enum sd_trace { SD_TRACE_AUTO, SD_TRACE_ALL, SD_TRACE_OFF } sd_trace;

typedef struct sd_mailbox {
    /* From the supervisor. */
    sd_request request;
    sd_device_info device;                           /* only `backend`, for SD_LIST_DEVICES */
    char origin[PATH_MAX], against_origin[PATH_MAX]; /* the second may be empty */
    int ordinal, against_ordinal, threads;
    int64_t max_memory;
    sd_trace trace;
    bool has_given_up_watching; /* since watched calls keep costing workers */
    int64_t margin;             /* guarded bytes on each side of every buffer */
    bool wants_detail;          /* of the first case */
    char spare_cache[PATH_MAX]; /* for a new worker; see backends/compile/driver_cache.h */

    /* From the worker. */
    sd_phase_clock clock;
    int origins_open;         /* whose programs last as long as it does */
    _Atomic int done;         /* cases with a verdict, or devices listed */
    _Atomic int cache_steps;  /* unfinished ones, during this request */
    _Atomic bool is_watching; /* a case that already has its verdict */
    int watched_case;         /* its place in `verdicts` */
    sd_status status;
    sd_error error;
    /* From a fork server: see harness/worker/fork_server.h. */
    _Atomic int forked_worker, forked_result; /* a process id, and its wait status */

    sd_case_list cases;
    sd_verdict verdicts[SD_MOST_CASES];
    sd_device_info devices[SD_MAX_DEVICES];
    sd_detail detail;
} sd_mailbox;

#endif
