/* Whether a failing case shows a known fault that has no trigger. Private to this folder. */
#ifndef SD_LIKENESS_H
#define SD_LIKENESS_H

#include "harness/diagnose/fault.h"

/* Whether plain dense cases show it, so that it has no trigger to remove. */
bool sd_is_dense_fault(const sd_fault *fault);

typedef struct sd_likeness {
    sd_fault *fault; /* or NULL */
    bool is_another; /* a dense fault is known, and the plain case fails for none of them */
} sd_likeness;

/* If it is another, `c` and `verdict` become those of the plain case. */
sd_likeness sd_find_dense_fault(sd_faults *faults, sd_executor *executor, sd_case *c,
                                sd_verdict *verdict);
/* The known fault whose cause is `tie`; or NULL. */
sd_fault *sd_find_tie_fault(const sd_faults *faults);

#endif
