/* Runs cases of one target on one device through a worker, and turns its deaths into verdicts. */
#ifndef SD_EXECUTOR_H
#define SD_EXECUTOR_H

#include "backends/targets/target.h"
#include "harness/supervisor/hang_check.h"
#include "harness/supervisor/worker_process.h"

enum { SD_BATCH_MARGIN = 256, SD_ALONE_MARGIN = 32 << 10, SD_WIDEST_MARGIN = 2 << 20 };

typedef struct sd_limits {
    double timeout;     /* for a small case */
    int64_t max_memory; /* 0 leaves it to the device */
    sd_trace trace;
    int threads; /* of each worker */
} sd_limits;

typedef struct sd_executor {
    sd_worker_process *worker;
    const sd_target *target;
    const sd_device_info *device;
    sd_limits limits;
    const sd_target *against; /* takes the reference's place, or NULL */
    int64_t margin; /* the least to use; it grows once a target is seen to write far away */
    /* Once a small case has hung for the whole timeout, others need not wait as long. */
    bool impatient;
    bool isolates;        /* each case that is run alone gets a new worker */
    sd_case checked_case; /* the last huge case: `check` holds for it at any size */
    sd_hang_check check;
    double longest_huge; /* seconds */
    /* Once this is not SD_OK nothing more runs, and every verdict is a skip. */
    sd_status status;
    sd_error error;
    int deaths_while_watching;
    bool has_been_timed;
    double warm_up; /* seconds that a slow first call has added to every limit */
} sd_executor;

/* False once the run is being stopped, or the executor has failed. */
bool sd_executor_is_alive(const sd_executor *executor);

/* A batch is posted, and later collected: that gives how many cases, from the first on, have a
 * verdict in the mailbox. If that is not all, `broke` says what happened to the worker. */
void sd_executor_post(sd_executor *executor, const sd_case_list *cases);
int sd_executor_collect(sd_executor *executor, sd_verdict *broke);
/* The time limit that collecting holds a batch to. */
double sd_executor_batch_seconds(const sd_executor *executor, const sd_case_list *cases);

/* One case, with wide margins. `detail` may be NULL; else the caller owns what it gets, if any. */
void sd_execute_alone(sd_executor *executor, const sd_case *c, sd_verdict *verdict,
                      sd_detail **detail);
/* The same in a new worker, after only `before`, which may be NULL. */
void sd_execute_afresh(sd_executor *executor, const sd_case *before, const sd_case *c,
                       sd_verdict *verdict, sd_detail **detail);
/* An access may land beyond the usual margins. Runs a case that has passed again with wider ones,
 * and returns whether it fails there. The verdict and detail are then those of that run, and the
 * executor keeps the margins if they are what it takes. */
bool sd_retry_wider(sd_executor *executor, const sd_case *c, int64_t margin, sd_verdict *verdict,
                    sd_detail **detail);
/* Fills a stage that has begun with its inputs and what the reference wants. SD_SKIP says why the
 * reference has no answer for this case. */
sd_status sd_executor_evaluate(sd_executor *executor, sd_stage *stage, sd_error *err);

#endif
