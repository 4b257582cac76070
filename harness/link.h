/* The supervisor's end of one worker. The worker is started when it is needed, and again after it
 * dies. The thread that uses a link must outlive it. */
#ifndef SD_LINK_H
#define SD_LINK_H

#include "harness/mailbox.h"

#include <signal.h>
#include <sys/types.h>

/* Starts zeroed. */
typedef struct sd_link {
    sd_mailbox *mailbox;
    int memory, doorbell, output;
    int lifeline[2];
    char *spare_cache; /* once the driver's own has come under suspicion */
    pid_t worker;      /* or its keeper, if it has one */
    pid_t keeper;      /* one that has no worker just now */
    char said[2048];   /* the end of what the worker printed during the last request */
} sd_link;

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
sd_status sd_link_open(sd_link *link, sd_error *err);
/* Posting and waiting are apart, so that the caller can work meanwhile. */
sd_status sd_link_post(sd_link *link, sd_request request, sd_error *err);
/* `timeout` counts only time spent in the target. After any reply but a sound answer, the worker
 * is gone. */
sd_reply sd_link_wait(sd_link *link, double timeout, sd_error *err);
void sd_link_end_worker(sd_link *link);
void sd_link_close(sd_link *link);

#endif
