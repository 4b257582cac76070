/* Loads the targets that are known only by running their code: plugins, Python files and bundled
 * libraries. A worker loads them itself. Any other process has a child do so and describe them. */
#ifndef SD_LOADER_H
#define SD_LOADER_H

#include "backends/targets/target.h"

typedef struct sd_loader {
    /* Runs in the child. It writes a description, or {"error", "unavailable"}, to `answer`. */
    void (*describe)(const char *source, int answer);
    /* Runs in a worker. A description is a list of {"settings", "backend"}, one for each target. */
    sd_status (*load)(const char *source, cJSON **description, sd_error *err);
    /* Makes a target that lacks only its contract and backend. */
    sd_target *(*make)(const char *source, int ordinal, const cJSON *entry);
    /* Optional: completes a target whose contract has been read. */
    sd_status (*finish)(sd_target *target, const cJSON *entry, sd_error *err);
} sd_loader;

extern const sd_loader sd_plugin_loader, sd_python_loader;

/* Adds the targets of `source`, or only the one called `name` if that is not NULL. */
sd_status sd_loader_open(const sd_loader *loader, const char *source, const char *name,
                         sd_targets *targets, sd_error *err);
/* For a host's `describe`: writes what its `load` gave. */
void sd_loader_answer(int answer, sd_status status, const cJSON *description, const sd_error *err);

/* Makes this process a worker. `clock(false)` suspends the time limit of a call, and `clock(true)`
 * resumes it; or, if it is running, starts it anew. */
void sd_loader_enter_worker(void (*clock)(bool running));
void sd_loader_clock(bool running);

/* NULL for a spec, a folder, or anything unknown. */
const sd_loader *sd_loader_of(const char *source);

#endif
