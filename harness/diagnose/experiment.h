/* One fault, while it is shrunk and experimented on. Private to this folder. */
#ifndef SD_EXPERIMENT_H
#define SD_EXPERIMENT_H

#include "harness/diagnose/fault.h"
#include "harness/diagnose/trial.h"

struct sd_experiment {
    sd_executor *executor;
    sd_fault *fault; /* `smallest` and `verdict` are the failing case so far */
    /* For shrinking and searching; the deciding experiments always run. The clock is only a
     * backstop, so that a busy machine finds the same case as an idle one. */
    double deadline;
    int restarts_left;
    bool about_size; /* a small twin of the fault's case passes */
    sd_verdict last; /* of the latest trial that failed */
    sd_faults *known;
    bool keeps_apart;   /* from the known faults that have no trigger */
    int known_failures; /* trials that showed one of those */
};

/* A case that shows some other fault is untried. */
sd_trial sd_experiment_try(sd_experiment *experiment, sd_case *c);
/* Gives it the multiples that known faults need, where it can. */
void sd_experiment_avoid_crashes(const sd_experiment *experiment, sd_case *c);
/* Makes `c`, which has just failed, the fault's case. */
void sd_experiment_adopt(sd_experiment *experiment, const sd_case *c);
bool sd_experiment_has_time(const sd_experiment *experiment);
/* Adds an experiment to the evidence. Takes `change`. */
void sd_experiment_record(sd_experiment *experiment, char *change, sd_trial trial);
/* Tries `c` with one extent changed, unless that is more than `most_work`. */
sd_trial sd_experiment_try_extent(sd_experiment *experiment, sd_case c, int slot, int64_t extent,
                                  double most_work);
void sd_experiment_record_extent(sd_experiment *experiment, int slot, int64_t extent,
                                 sd_trial trial);
/* Removes a trigger from a copy of the fault's case, tries it, and records that. */
sd_trial sd_experiment_without(sd_experiment *experiment, sd_cause cause, int operand);

/* Between a value that passes and one that fails, finds a failing one whose lower neighbour
 * passes, as near as time and `requires` allow. `set` puts a value into a case. */
typedef void sd_set_value(sd_case *c, int which, int64_t value);
void sd_experiment_bisect(sd_experiment *experiment, sd_set_value *set, int which, int64_t *passes,
                          int64_t *fails);

void sd_shrink(sd_experiment *experiment);
/* Names the slot as an operand's extent: "x.shape[1]". */
sd_word sd_slot_name(const sd_case *c, int slot);
/* For a case that passes once its offsets and counts are small. */
void sd_diagnose_giant(sd_experiment *experiment);
/* For a shrunk case that no change of layout or data cures. */
void sd_diagnose_dense(sd_experiment *experiment);
/* Whether it runs wherever extents are multiples of some numbers, which it notes in the fault. */
bool sd_blame_multiple(sd_experiment *experiment);
/* "n", "x.shape[-1]" or "x.numel". */
sd_word sd_multiple_name(const sd_case *c, const sd_multiple *multiple);
/* Whether `passes` to `fails` on this slot crosses 65,535 blocks of some tile. */
bool sd_crosses_grid_limit(const sd_case *c, int slot, int64_t passes, int64_t fails);
/* The fault's case with no extent below 3 that could be more, so that nothing holds by accident. */
sd_case sd_experiment_grown(const sd_experiment *experiment);
/* Changes its dtype, unless that is f32 already or the target does not take it. */
bool sd_experiment_in_f32(const sd_experiment *experiment, sd_case *c);

#endif
