/* How C and the Python package meet. A worker that is asked for a Python target replaces itself
 * with an interpreter, which loads libstrideck.so, hands it these hooks, and carries on. */
#ifndef SD_PYTHON_H
#define SD_PYTHON_H

#include "backends/targets/plugin/strideck_plugin.h"
#include "ops/base/status.h"

#include <stdbool.h>

/* strideck/_abi.py has the same fields. */
typedef struct sd_python_hooks {
    /* Imports what earlier workers needed and can share, then forks. */
    int (*fork)(void);
    /* A description as JSON text, which lasts until the next call. */
    const char *(*load)(const char *source);
    /* `kinds` is from sd_python_param_kinds. `device` is -1 for the host. An input that is left
     * out is listed all the same, with a NULL buffer. */
    int32_t (*run)(int handle, const strideck_call *call, const char *kinds, int device);
    /* An own op's, on dense f64 and i64 tensors. If it fails it ends the process. */
    void (*reference)(int handle, const strideck_call *call, const char *kinds);
} sd_python_hooks;

/* NULL unless this process is an interpreter. */
extern const sd_python_hooks *sd_python;

/* $STRIDECK_PYTHON, else python3. */
const char *sd_python_command(void);
/* Replaces this process with the package's _start.py. It returns only if it cannot. */
sd_status sd_python_exec(const char *mode, const char *first, const char *second, sd_error *err);

#endif
