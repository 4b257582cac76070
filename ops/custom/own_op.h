/* What own.c and parse.c share. */
#ifndef SD_OWN_OP_H
#define SD_OWN_OP_H

#include "ops/custom/own.h"
#include "ops/expr/expr.h"

typedef struct sd_own_operand {
    int rank;
    sd_expr *extent[SD_MAX_RANK];
    sd_expr *least, *most; /* of its "range"; either may be NULL */
    int independent_axis;  /* or SD_NO_AXIS */
    sd_holding holding;
    sd_record record;
} sd_own_operand;

/* The independent size, if there is one, is the first. */
typedef struct sd_own_op {
    sd_op op;
    cJSON *definition; /* holds the names */
    sd_scope scope;
    sd_own_operand operand[SD_MAX_OPERANDS];
    const char *reference_name;
    sd_expr *work; /* or NULL */
} sd_own_op;

bool sd_own_op_shape(sd_call *call);
double sd_own_op_work(const sd_call *call);

#define SD_HOLDING_KEYS                                                                            \
    "holds", "unique", "sorted", "padding", "make", "domain", "quantiles", "specials"
/* If `json` has any of those keys, the operand comes to point at `declared`. */
sd_status sd_holding_parse(const cJSON *json, sd_operand *operand, sd_holding *holding,
                           sd_error *err);
/* `record` starts zeroed, and borrows its names from `operand`. */
sd_status sd_record_parse(const cJSON *operand, sd_record *record, sd_error *err);

#endif
