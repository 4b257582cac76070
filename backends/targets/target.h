/* The code under test. The built-in kernels are targets like any other. */
#ifndef SD_TARGET_H
#define SD_TARGET_H

#include "backends/devices/device.h"
#include "cases/contract.h"

#include <fenv.h>

enum { SD_MAX_SCRATCH = 4 };

/* What a target works out for one call before there is memory for it. Starts zeroed, and may be
 * reused after sd_plan_reset. */
typedef struct sd_plan {
    const void *program;             /* from `prepare` */
    int64_t scratch[SD_MAX_SCRATCH]; /* in bytes */
    sd_text table; /* read-only bytes that it wants in device memory, such as shapes */
    sd_text steps; /* its own notes */

} sd_plan;

typedef struct sd_binding {
    const sd_buffer *buffer;
    int64_t at; /* where the operand's own buffer starts, in bytes */
} sd_binding;

typedef struct sd_invocation {
    const sd_call *call;
    const sd_plan *plan;
    sd_binding operand[SD_MAX_OPERANDS], scratch[SD_MAX_SCRATCH], table;
    void *ticket; /* NULL unless `late_answer` will be asked, and may name the call by this */
} sd_invocation;

typedef enum sd_effort {
    SD_HASTY,     /* the tightest bounds that any effort could give */
    SD_AS_NEEDED, /* until the target's results pass, or cannot */
    SD_THOROUGH
} sd_effort;

/* What a reference found while it widened its bounds. */
typedef struct sd_widening {
    float scale_bound[SD_MAX_OPERANDS]; /* if above 0, the error that all elements may share */
    bool allowed_tf32;
    bool gave_up; /* so the case has no verdict */
} sd_widening;

/* One request to a reference that finds its own bounds. strideck/_abi.py has the same fields. */
typedef struct sd_bounding {
    sd_effort effort;
    const sd_value *const *got; /* each output as the target gave it; NULL before it has run */
    double *const *bound;
    int64_t inputs; /* if above 0, requests with the same number have the same inputs */
    const struct strideck_call *layouts; /* the call with the strides that the target gets */
    sd_widening widening;
    char refusal[216]; /* empty unless the reference refuses the call */
} sd_bounding;

typedef struct sd_target sd_target;
typedef struct sd_repro sd_repro;

/* The first three may give SD_SKIP, and say in `answer` if the target turns the call down. Both
 * concern that call alone. */
typedef struct sd_target_kind {
    /* Optional: compiles what this call needs, once. It is not timed. */
    sd_status (*prepare)(sd_target *target, sd_device *device, const sd_call *call,
                         bool unoptimised, sd_plan *plan, sd_answer *answer, sd_error *err);
    /* Optional. Several threads may call it at once. */
    sd_status (*plan)(const sd_target *target, const sd_device *device, const sd_call *call,
                      sd_plan *plan, sd_answer *answer, sd_error *err);
    /* Queues the call on the device. */
    sd_status (*run)(const sd_target *target, sd_device *device, const sd_invocation *invocation,
                     sd_answer *answer, sd_error *err);
    /* Optional: writes a program that shows a fault without strideck. It touches no driver. */
    sd_status (*repro)(const sd_target *target, const sd_repro *repro, sd_error *err);
    /* Optional: frees what follows the sd_target in its own struct. */
    void (*destroy)(sd_target *target);
    /* Optional: whether this file is part of its source. */
    bool (*compiles)(const sd_target *target, const char *path);
    /* Optional: makes the checks that `run` put off, so as not to wait for the device in each call.
     * Returns the ticket of a call that fails them, with its answer, until there is none left. */
    void *(*late_answer)(sd_answer *answer);
} sd_target_kind;

struct sd_target {
    const sd_target_kind *kind;
    sd_contract contract;
    char *origin;        /* what sd_targets_open takes to make it again */
    int ordinal;         /* which of that origin's targets it is */
    const char *backend; /* where it runs; of a kernel, its language, or NULL for either */
    bool is_builtin;
    bool is_kernel; /* source for a device to compile */
    uint64_t source_hash;
    const char *scratch_name[SD_MAX_SCRATCH];
    const char *second_backend; /* optional: one more that it can run on, if that is asked for */
    /* Optional: an own op's reference that came with it. It sets the values, and no bounds. */
    void (*reference)(const sd_target *target, const sd_eval *eval);
    /* Optional, for a target that was made from examples. An opaque one sets no bounds: once it is
     * shown the target's results, it only adds its own error to them. */
    void (*bounding_reference)(const sd_target *target, const sd_eval *eval, sd_bounding *bounding);
    bool reference_is_opaque;
    /* Optional: writes the values of the inputs that the op declares as made. */
    void (*make_inputs)(const sd_target *target, const sd_eval *eval, uint32_t seed);
    const cJSON *inferred; /* optional: see strideck/_examples/entries.py */
    bool is_host_code;     /* so it may copy or convert a whole operand before using it */
    /* Of host code: the rounding and flushing that it has set, which hold during its calls only. */
    femode_t *fpu_mode;
};

typedef struct sd_targets {
    sd_target **item;
    int count;
    cJSON *left_out; /* {"path", "reason"} for what a folder held that may be a target; or NULL */
} sd_targets;

/* The built-in kernels and the reference, each for every op, are origins too. */
#define SD_BUILTIN "builtin"
#define SD_REFERENCE "reference"

/* Adds the targets of a file, a folder or a bundled name. It touches no driver. */
sd_status sd_targets_open(const char *origin, sd_targets *targets, sd_error *err);
/* What an origin names before any "::NAME". The caller frees it. */
char *sd_origin_source(const char *origin);
/* Takes `target`. */
void sd_targets_add(sd_targets *targets, sd_target *target, const char *origin, int ordinal);
void sd_targets_free(sd_targets *targets);
bool sd_target_is_made_from(const sd_target *target, const char *path);
/* No case can stand for its example, so it declines every one. */
bool sd_target_is_unsupported(const sd_target *target);
/* Whether it runs there without being asked to. */
bool sd_target_is_meant_for(const sd_target *target, const sd_backend *backend);
bool sd_target_runs_on(const sd_target *target, const sd_device_info *device);
/* The first of `others` that has the target's op, or NULL. The check says why there is none. */
const sd_target *sd_counterpart(const sd_targets *others, const sd_target *target);
sd_status sd_check_counterpart(const sd_targets *others, const sd_target *target, sd_error *err);
void sd_target_free(sd_target *target); /* accepts NULL */

void sd_plan_reset(sd_plan *plan);
void sd_plan_free(sd_plan *plan);

#endif
