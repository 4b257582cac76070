/* The causes that a finding can have: for each its name, its experiment and its wording. */
#ifndef SD_CAUSE_H
#define SD_CAUSE_H

#include "cases/case.h"

/* Each is an sd_<name>_cause in causes/. Experiments are made in this order, so the narrower come
 * first. */
#define SD_CAUSES(X)                                                                               \
    X(SD_CAUSE_OVERFLOW, overflow)                                                                 \
    X(SD_CAUSE_ALIASING, aliasing)                                                                 \
    X(SD_CAUSE_ALIGNMENT, alignment)                                                               \
    X(SD_CAUSE_BROADCAST, broadcast)                                                               \
    X(SD_CAUSE_NEGATIVE_STRIDE, negative_stride)                                                   \
    X(SD_CAUSE_OFFSET, offset)                                                                     \
    X(SD_CAUSE_STRIDES, strides)                                                                   \
    X(SD_CAUSE_EMPTY, empty)                                                                       \
    X(SD_CAUSE_SPECIAL_VALUE, special_value)                                                       \
    X(SD_CAUSE_UNINITIALIZED, uninitialized)                                                       \
    X(SD_CAUSE_RACE, race)                                                                         \
    X(SD_CAUSE_MAGNITUDE, magnitude)                                                               \
    X(SD_CAUSE_PRECISION, precision)                                                               \
    X(SD_CAUSE_TIE, tie)                                                                           \
    X(SD_CAUSE_STALE_MEMORY, stale_memory)                                                         \
    X(SD_CAUSE_ARGUMENT, argument)                                                                 \
    X(SD_CAUSE_BOUNDS, bounds)                                                                     \
    X(SD_CAUSE_GRID_LIMIT, grid_limit)                                                             \
    X(SD_CAUSE_SIZE, size)                                                                         \
    X(SD_CAUSE_RANK, rank)                                                                         \
    X(SD_CAUSE_LOGIC, logic)                                                                       \
    X(SD_CAUSE_UNKNOWN, unknown)

#define SD_CAUSE_NUMBER(number, name) number,
typedef enum sd_cause { SD_CAUSES(SD_CAUSE_NUMBER) SD_CAUSE_COUNT } sd_cause;

/* What a trigger is removed from. */
typedef enum sd_trigger_scope {
    SD_OF_THE_CASE,
    SD_OF_AN_OPERAND,
    SD_OF_A_BUFFER, /* an operand's, which an input may share with the output */
    SD_OF_THE_OUTPUTS,
    SD_OF_A_GIANT, /* one operand or all; giant.c does the experiments */
} sd_trigger_scope;

typedef struct sd_fault sd_fault;
typedef struct sd_experiment sd_experiment;

typedef struct sd_cause_kind {
    const char *name;

    /* The experiment: removes the trigger, and keeps the rest. NULL if plain dense cases show the
     * fault, which dense.c then tells apart. */
    void (*remove)(sd_case *c, int operand, const sd_call *call);
    sd_trigger_scope scope;

    /* Optional: gives `control` the side effects that removal had on `removed`, and returns whether
     * there were any. It must then still fail. */
    bool (*add_side_effects)(const sd_case *removed, sd_case *control);
    bool (*applies)(const sd_case *smallest); /* optional: whether it may be blamed at all */
    /* In place of `remove`, for a trigger that differs from fault to fault: its own experiments,
     * which set the fault's operand, and then the removal from another case. Each says whether it
     * did. */
    bool (*find)(sd_experiment *experiment);
    bool (*cure)(const sd_fault *fault, sd_case *c);
    bool may_work_by_accident; /* on one or two elements, as zeros do for an argmax */
    bool refines_older_causes; /* so a baseline may know the fault under another id */
    bool is_about_addressing;
    bool is_cured_by_dense_strides; /* so a finding of `strides` in that operand takes it in */
    int (*blamed_operand)(const sd_fault *fault); /* optional, where the scope does not say */

    /* For the evidence. It follows an operand's name, unless the scope is the case. */
    const char *removal;
    /* The finding's message: a format for the verb and then the operand, or else a function. */
    const char *message;
    void (*word)(sd_text *text, const sd_fault *fault, const char *verb, const char *operand);
} sd_cause_kind;

extern const sd_cause_kind *const sd_causes[SD_CAUSE_COUNT];

/* Removes what triggers a fault of this cause from `operand`, or from all for SD_NO_OPERAND.
 * Returns whether that changed the case. */
bool sd_remove_trigger(sd_cause cause, int operand, sd_case *c);
/* Dense, of modest size, with ordinary data. */
void sd_make_plain(sd_case *c);
/* SD_CAUSE_COUNT if there is none. */
sd_cause sd_cause_named(const char *name);

#endif
