/* Runs the cases of a request on the worker's device. */
#ifndef SD_RUNNER_H
#define SD_RUNNER_H

#include "harness/reference/giant.h"
#include "harness/worker/mailbox.h"

enum { SD_BATCHES_AT_ONCE = 4, SD_MOST_STAGES = 128 * SD_BATCHES_AT_ONCE };

typedef struct sd_runner {
    sd_mailbox *mailbox;
    sd_device *device;
    sd_target *target;
    sd_stage stage[SD_MOST_STAGES]; /* a ring */
    int stages_in_use;
    int planned, prepared; /* how many of the request's cases */
    sd_buffer arena;       /* holds the near regions of a batch, as the images do */
    char *sent, *got;
    int64_t image_bytes;
    /* Of far and huge regions. They are kept from case to case, as making them takes long. */
    sd_buffer own[SD_REGION_COUNT];
    sd_contents contents; /* of a huge case; a pilot leaves them for the case that follows it */

    sd_target *against;       /* takes the reference's place, or NULL */
    struct sd_runner *oracle; /* runs whichever target says what is wanted */
    /* Set in an oracle, which is given its inputs and judges nothing. */
    void (*lend_inputs)(sd_stage *stage, void *lender);
    void *lender;
    sd_mailbox *reports_to;
    sd_phase running_phase;
} sd_runner;

/* Gives each case a verdict, counting them in `done`. After SD_CRASHED the device is spoilt. */
sd_status sd_runner_run(sd_runner *runner, sd_error *err);
/* The worker's main function. */
int sd_worker_main(void);

/* The rest is shared by the files of this folder. */
void sd_runner_release(sd_runner *runner);
/* Makes `own[r]` real memory of at least `bytes[r]`, wherever that is above 0. Gives SD_SKIP,
 * saying how much it needs, before anything could run out. */
sd_status sd_runner_claim(sd_runner *runner, const int64_t bytes[SD_REGION_COUNT], sd_error *err);
sd_status sd_runner_check_room(sd_runner *runner, int64_t bytes, sd_error *err);
/* Finds memory for the windows of a wide case's far operands, and binds them. */
sd_status sd_runner_place_far(sd_runner *runner, sd_stage *stage, int64_t *end, sd_error *err);
/* The same for a later case of the batch. False if that would take memory from an earlier one. */
bool sd_runner_join_far(sd_runner *runner, sd_stage *stage, int64_t *end);
sd_status sd_runner_run_huge(sd_runner *runner, sd_stage *stage, sd_verdict *verdict,
                             sd_error *err);
bool sd_runner_has_oracle(const sd_runner *runner);
/* Replaces what an evaluated stage wants. The verdict stays a pass if the case can be judged. */
sd_status sd_runner_consult_oracle(sd_runner *runner, sd_stage *stage, sd_verdict *verdict,
                                   sd_error *err);
/* Takes `json`. */
void sd_runner_post_detail(sd_runner *runner, cJSON *json);
sd_binding *sd_region_binding(sd_invocation *invocation, int region);

#endif
