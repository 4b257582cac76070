/* What became of one case. */
#ifndef SD_VERDICT_H
#define SD_VERDICT_H

#include "ops/core/op.h"

typedef enum sd_outcome { SD_PASS, SD_SKIPPED, SD_FAIL } sd_outcome;

/* Of the first four, a case that shows several is given the last. */
typedef enum sd_symptom {
    SD_WRONG_VALUE,
    SD_UNWRITTEN,
    SD_INPUT_CHANGED,
    SD_STRAY_WRITE,
    SD_STRAY_READ,
    SD_DATA_RACE,
    SD_WAS_DECLINED,
    SD_ERROR,
    SD_CRASH,
    SD_HANG,
    SD_SYMPTOM_COUNT
} sd_symptom;

static const char *const sd_symptom_names[SD_SYMPTOM_COUNT] = {
    "wrong_value", "unwritten", "input_changed", "stray_write", "stray_read",
    "data_race",   "declined",  "error",         "crash",       "hang"};

/* Bits of a verdict's damage, after one for each output that is wrong. */
enum { SD_DAMAGED_INPUT = SD_MAX_OPERANDS, SD_DAMAGED_SURROUNDINGS };

/* Plain data, since it crosses between processes. Zeroed, it is a pass. */
typedef struct sd_verdict {
    sd_outcome outcome;
    sd_symptom symptom;
    int operand;            /* in which the symptom showed */
    unsigned damage;        /* all that was amiss, of which the symptom is the gravest */
    bool number_overflowed; /* an argument did not fit its type */
    bool is_no_case;        /* a skip that is not counted: the reference refused the call */
    bool allowed_tf32;      /* it passed only as TF32 products would */
    bool was_watched;       /* for accesses that change no result */
    bool only_watch_fails;  /* so its results were right */
    int64_t strayed;   /* if the watch saw a stray access: bytes past the operand, or before it if
                          below 0 */
    int64_t slack;     /* and the bytes between that end of it and the guard page */
    float seconds;     /* that the target ran, with the rest of its batch */
    float worst_ratio; /* of error to bound, among the elements that passed */
    float relative_error;               /* the worst among wrong elements, to the output's size */
    float excess;                       /* likewise, of error to bound */
    int64_t checked;                    /* output elements held to their own bound */
    float sensitivity[SD_MAX_OPERANDS]; /* of each output, as in sd_reach */
    char note[216]; /* why it was skipped, or the error; of a pass, what the watch could not see */
} sd_verdict;

static inline void sd_verdict_skip(sd_verdict *verdict, const char *reason) {
    *verdict = (sd_verdict){SD_SKIPPED, .operand = SD_NO_OPERAND};
    sd_copy_text(verdict->note, sizeof verdict->note, reason);
}

/* Makes SD_SKIP the verdict, and passes any other status on. */
static inline sd_status sd_verdict_take_skip(sd_verdict *verdict, sd_status status,
                                             const sd_error *err) {
    if (status != SD_SKIP) return status;
    sd_verdict_skip(verdict, err->text);
    return SD_OK;
}

static inline void sd_verdict_fail(sd_verdict *verdict, sd_symptom symptom, int operand) {
    if (symptom <= SD_STRAY_WRITE)
        verdict->damage |= SD_BIT(symptom == SD_STRAY_WRITE     ? SD_DAMAGED_SURROUNDINGS
                                  : symptom == SD_INPUT_CHANGED ? SD_DAMAGED_INPUT
                                                                : SD_MAX(operand, 0));
    if (verdict->outcome == SD_FAIL && verdict->symptom >= symptom) return;
    verdict->outcome = SD_FAIL;
    verdict->symptom = symptom;
    verdict->operand = operand;
}

/* For an access that the watch saw. `distance` is as `strayed`, and 0 in a gap. */
void sd_verdict_add_stray(sd_verdict *verdict, const sd_op *op, int operand, bool is_write,
                          int64_t distance);

static inline bool sd_verdict_is_decline(const sd_verdict *verdict) {
    return verdict->outcome == SD_FAIL && verdict->symptom == SD_WAS_DECLINED;
}

static inline bool sd_verdict_cost_a_worker(const sd_verdict *verdict) {
    return verdict->outcome == SD_FAIL && verdict->symptom >= SD_CRASH;
}

#endif
