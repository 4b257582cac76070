/* One fault, while it is shrunk and experimented on. Private to this folder. */
#ifndef SD_EXPERIMENT_H
#define SD_EXPERIMENT_H

#include "harness/diagnose/fault.h"

struct sd_experiment {
    sd_executor *executor;
    sd_fault *fault; /* `smallest` and `verdict` are the failing case so far */
    /* For shrinking and searching; the deciding experiments always run. The clock is only a
     * backstop, so that a busy machine finds the same case as an idle one. */
    double deadline;
    int restarts_left;
    bool about_size; /* a small twin of the fault's case passes */
    sd_verdict last; /* of the latest trial that failed */
};

typedef enum sd_trial { SD_PASSES, SD_FAILS, SD_UNTRIED /* not admitted, or skipped */ } sd_trial;

/* A small case gets several seeds, since a fault may pass by luck on one; `c` keeps the seed that
 * failed. */
sd_trial sd_try(sd_executor *executor, sd_case *c, sd_verdict *verdict);
/* Whether bringing its offsets and counts down would change it. */
bool sd_is_giant(const sd_case *c);
/* Tries a giant case at a small size. If that fails, `c` becomes it. */
sd_trial sd_try_small_twin(sd_executor *executor, sd_case *c, sd_verdict *verdict);
sd_trial sd_experiment_try(sd_experiment *experiment, sd_case *c);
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
/* Whether it runs wherever one extent is a multiple of some number, which it notes in the fault. */
bool sd_blame_multiple(sd_experiment *experiment);
bool sd_has_safe_extent(const sd_fault *fault, const sd_case *c);
/* Whether `passes` to `fails` on this slot crosses 65,535 blocks of some tile. */
bool sd_crosses_grid_limit(const sd_case *c, int slot, int64_t passes, int64_t fails);
/* The fault's case with no extent below 3 that could be more, so that nothing holds by accident. */
sd_case sd_experiment_grown(const sd_experiment *experiment);

#endif
