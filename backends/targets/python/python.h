/* How C and the Python package meet. A worker that is asked for a Python target replaces itself
 * with an interpreter, which loads libstrideck.so, hands it these hooks, and carries on. */
#ifndef SD_PYTHON_H
#define SD_PYTHON_H

#include "backends/targets/plugin/strideck_plugin.h"
#include "backends/targets/target.h"

#include <stdbool.h>

/* strideck/_abi.py has the same fields. */
typedef struct sd_python_hooks {
    /* Imports what earlier workers needed and can share, then forks. */
    int (*fork)(void);
    /* A description as JSON text, which lasts until the next call. */
    const char *(*load)(const char *source);
    /* `kinds` is from sd_python_param_kinds. `device` is -1 for the host. An input that is left
     * out is listed all the same, with a NULL buffer. `is_zeroed` asks for zeros in place of poison
     * in what the function allocates, to see whether a fault is one of memory that was never set.
     */
    int32_t (*run)(int handle, const strideck_call *call, const char *kinds, int device,
                   bool is_zeroed, void *ticket);
    /* The ticket of a call that has overrun memory of its own, with the reason; else NULL. */
    void *(*overran)(char *why, size_t bytes);
    /* The rest get dense tensors that state their own dtypes, but hold f64 or i64. If the user's
     * code fails they end the process; only a reference with a `bounding` may refuse a call. */
    void (*reference)(int handle, const strideck_call *call, const char *kinds,
                      sd_bounding *bounding);
    void (*make)(int handle, const strideck_call *call, const char *const *size_names,
                 uint32_t seed);
} sd_python_hooks;

/* One more answer of `run`: see SD_OVERRAN. */
enum { SD_PYTHON_OVERRAN = STRIDECK_SKIP + 1 };

/* NULL unless this process is an interpreter. */
extern const sd_python_hooks *sd_python;

/* Inferring a description takes seconds and tries the kernel, so workers get the result: it is
 * added as a line to the file that $STRIDECK_INFERRED names. No thread may have been started. */
sd_status sd_python_pass_on(const cJSON *entry, sd_error *err);
/* Makes that file, for a worker that starts before there is anything in it. */
sd_status sd_python_prepare_to_pass_on(sd_error *err);
/* Has later interpreters start as forks of one that has imported what this bundled library needs:
 * see strideck/_warm.py. No thread may have been started. */
void sd_python_keep_warm(const char *library);
/* $STRIDECK_PYTHON, else python3. */
const char *sd_python_command(void);
/* Replaces this process with the package's _start.py. It returns only if it cannot. */
sd_status sd_python_exec(const char *mode, const char *first, const char *second, sd_error *err);

#endif
