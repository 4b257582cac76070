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
} sd_own_operand;

/* The independent size, if there is one, is the first. */
typedef struct sd_own_op {
    sd_op op;
    cJSON *definition; /* holds the names */
    sd_scope scope;
    sd_own_operand operand[SD_MAX_OPERANDS];
    const char *reference_name;
} sd_own_op;

bool sd_own_op_shape(sd_call *call);

#endif
