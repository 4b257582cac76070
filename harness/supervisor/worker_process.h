/* The supervisor's end of one worker. The worker is started when it is needed, and again after it
 * dies. The thread that uses one must outlive it. */
#ifndef SD_WORKER_PROCESS_H
#define SD_WORKER_PROCESS_H

#include "harness/worker/mailbox.h"

#include <signal.h>
#include <sys/types.h>

/* Starts zeroed. */
typedef struct sd_worker_process {
    sd_mailbox *mailbox;
    int memory, doorbell, output;
    int lifeline[2];
    char *spare_cache; /* once the driver's own has come under suspicion */
    pid_t pid;         /* or its fork server, if it has one */
    pid_t fork_server; /* one that has no worker just now */
    char said[2048];   /* the end of what the worker printed during the last request */
    /* If above 0: the time after which the last request is not waited for while it compiles. */
    double compile_deadline;
} sd_worker_process;

typedef enum sd_reply {
    SD_ANSWERED, /* the mailbox's status says how */
    SD_DIED,     /* of its own doing; the error says how */
    SD_KILLED,   /* from outside, as by the out-of-memory killer */
    SD_TIMED_OUT,
    SD_STOPPED, /* by sd_stop_signal */
} sd_reply;

/* Above 0 once the run is to end: the signal that asked for it. */
extern _Atomic int sd_stop_signal;
void sd_catch_stop_signals(void);

/* Makes the mailbox, for the caller to fill. */
sd_status sd_worker_process_open(sd_worker_process *worker, sd_error *err);
/* Posting and waiting are apart, so that the caller can work meanwhile. */
sd_status sd_worker_process_post(sd_worker_process *worker, sd_request request, sd_error *err);
/* `timeout` counts only time spent in the target. After any reply but a sound answer, the worker
 * is gone. */
sd_reply sd_worker_process_wait(sd_worker_process *worker, double timeout, sd_error *err);
bool sd_worker_process_compiles_too_late(const sd_worker_process *worker);
/* `among` has a bit for each of `workers` that has a request. Returns those for which a wait would
 * end at once. With `lingers` it gives them a moment, if there is none yet. */
unsigned sd_worker_processes_watch(sd_worker_process *workers, unsigned among, double timeout,
                                   bool lingers);
/* Whether a wait would give SD_ANSWERED with the status SD_OK, at once. */
bool sd_worker_process_has_succeeded(const sd_worker_process *worker);
/* Ends the worker, but spares its fork server if it has one. */
void sd_worker_process_retire(sd_worker_process *worker);
void sd_worker_process_end(sd_worker_process *worker);
void sd_worker_process_close(sd_worker_process *worker);

#endif
