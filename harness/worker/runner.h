/* Runs the cases of a request on the worker's device. */
#ifndef SD_RUNNER_H
#define SD_RUNNER_H

#include "backends/devices/guard_pages.h"
#include "harness/reference/giant.h"
#include "harness/worker/mailbox.h"

enum { SD_BATCHES_AT_ONCE = 4, SD_MOST_STAGES = 128 * SD_BATCHES_AT_ONCE };

typedef struct sd_runner {
    sd_mailbox *mailbox;
    sd_memory memory;
    sd_target *target;
    sd_reference *reference;
    sd_numerics flushing;  /* the target's, as on a device that has no f32 subnormals */
    sd_giant giant;        /* of a huge case; a pilot leaves it for the case that follows */
    int planned, prepared; /* how many of the request's cases */
    int stages_in_use;
    sd_stage stage[SD_MOST_STAGES]; /* a ring */
    sd_stage watched;               /* a case that has been moved against guard pages */
    sd_guarded guarded[SD_REGION_COUNT];
    sd_buffer traced; /* where a case lies while it is traced */
} sd_runner;

/* Gives each case a verdict, counting them in `done`. */
sd_status sd_runner_run(sd_runner *runner, sd_error *err);
/* Runs only the reference, on the first case. */
sd_status sd_runner_evaluate(sd_runner *runner, sd_error *err);
/* The verdict stays a pass if the case can be judged. */
sd_status sd_evaluate_stand_in(sd_runner *runner, sd_stage *stage, sd_verdict *verdict,
                               sd_error *err);
/* For sd_runner_run. */
sd_status sd_run_huge(sd_runner *runner, sd_stage *stage, sd_verdict *verdict, sd_error *err);
sd_status sd_run_periodic(sd_runner *runner, sd_stage *stage, sd_verdict *verdict, sd_error *err);

/* The worker's main function. */
int sd_worker_main(void);

#endif
