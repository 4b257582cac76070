/* A fault: one cause, in one operand, however many cases show it. Those with no trigger may share
 * a cause, and then differ in their manner. */
#ifndef SD_FAULT_H
#define SD_FAULT_H

#include "harness/diagnose/cause.h"
#include "harness/diagnose/safe_extents.h"
#include "harness/supervisor/executor.h"

#define SD_SLIGHT_EXCESS 3 /* times its bound */

/* The two values of one quantity between which cases start to fail. */
typedef struct sd_threshold {
    char what[48]; /* "x.shape[0]"; empty if there is no threshold */
    int64_t passes, fails;
    char limit[64]; /* what is reached there, if it is a known limit: "2^31 elements" */
} sd_threshold;

/* One experiment, and how it ended. */
typedef struct sd_evidence {
    char *change;
    bool passes;
} sd_evidence;

/* What a fault is in: an operand, or one of the parameters, which are numbered from here on. */
enum { SD_FIRST_PARAM = SD_MAX_OPERANDS, SD_SUBJECT_COUNT = SD_FIRST_PARAM + SD_MAX_PARAMS };

/* NULL if the op has none with this number. */
static inline const char *sd_subject_name(const sd_op *op, int subject) {
    if (subject == SD_NO_OPERAND) return NULL;
    return subject < SD_FIRST_PARAM ? op->operand[subject].name
                                    : op->param[subject - SD_FIRST_PARAM].name;
}

struct sd_fault {
    sd_cause cause;
    int operand; /* or a parameter, or SD_NO_OPERAND */
    sd_case smallest;
    sd_verdict verdict; /* of the smallest case */
    sd_threshold threshold;
    sd_safe_extents safe; /* what avoids a crash */
    bool flaky;
    bool is_traced_race; /* its cause is a race that a trace of its case shows */
    bool keeps_state;    /* its case fails only after `before` */
    sd_case before;
    sd_word kept_id;           /* that of the baseline's finding whose case shows it; or empty */
    bool is_named_in_baseline; /* by the cause that it has now */
    const sd_target *against;  /* what it was compared with, or NULL */
    int64_t count;
    int64_t uncounted; /* of those: the baseline's cases, and other shards' */
    unsigned symptoms; /* this and `dtypes` are of all its cases */
    sd_dtype_set dtypes;
    int restarts; /* what its cases have cost the sweep */
    /* What likeness.c goes by. */
    unsigned damage;                       /* of all its plain cases */
    int64_t tile;                          /* a length that passes, or 0 */
    uint16_t struck_ranks[SD_DTYPE_COUNT]; /* in which short cases fail */
    int false_leads;                       /* cases that seemed another fault, and were not */
    bool is_diagnosed;                     /* by this process, and so has what follows */
    int evidence_count;
    sd_evidence *evidence;
    sd_detail *detail;  /* or NULL */
    sd_culprit culprit; /* the access at fault, if a trace tells */
    char said[2048];    /* as in sd_worker_process, during the smallest case */
};

/* The faults of one target on one device. Starts zeroed. */
typedef struct sd_faults {
    sd_fault *item;
    int count;
    int repeats;        /* diagnoses that only found a known fault again */
    int state_searches; /* in vain, for failures that would not repeat */
} sd_faults;

/* Shrinks a failing case and finds the cause. With `keeps_apart` it never moves to a case that
 * shows a known dense fault. The caller releases the fault. */
void sd_diagnose(sd_executor *executor, const sd_case *failing, const sd_verdict *verdict,
                 sd_faults *known, bool keeps_apart, sd_fault *fault);
void sd_fault_release(sd_fault *fault);

/* Counts a failing case towards a known fault, or diagnoses a new one. */
sd_fault *sd_faults_explain(sd_faults *faults, sd_executor *executor, const sd_case *failing,
                            const sd_verdict *verdict);
/* The same for a case that failed after `before`, and passes alone. NULL if that call is not why.
 */
sd_fault *sd_faults_explain_after(sd_faults *faults, sd_executor *executor, const sd_case *before,
                                  const sd_case *failing, const sd_verdict *verdict);
/* For a failure that would not repeat. */
void sd_faults_add_flaky(sd_faults *faults, const sd_case *failing, const sd_verdict *verdict);
/* The known fault that would most likely cost a worker again on this case; or NULL. */
const sd_fault *sd_faults_foresee(const sd_faults *faults, const sd_case *c);
/* Gives the case the multiples that avoid known crashes, and returns whether that changed it. */
bool sd_faults_avoid(const sd_faults *faults, const sd_contract *contract, sd_case *c);
void sd_faults_free(sd_faults *faults);

#endif
