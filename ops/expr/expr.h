/* The expressions of a spec: C's, on 64-bit integers and doubles, over one call. */
#ifndef SD_EXPR_H
#define SD_EXPR_H

#include "ops/base/json.h"
#include "ops/core/op.h"

enum { SD_MAX_LETS = 64, SD_MAX_EXPR_LENGTH = 4096, SD_LONGEST_LIST = 32 };

typedef struct sd_expr sd_expr;

/* The names that an expression may use. Expressions borrow the op and the lets. */
typedef struct sd_scope {
    const sd_op *op;
    bool sizes_only; /* it defines a shape: the op's named sizes stand in for its tensors */
    int let_count;
    char *let_name[SD_MAX_LETS];
    sd_expr *let[SD_MAX_LETS];
} sd_scope;

/* No result is of the last two kinds: a string ends as its place, and null as NaN. */
typedef enum sd_expr_kind {
    SD_EXPR_INT,
    SD_EXPR_FLOAT,
    SD_EXPR_LIST,
    SD_EXPR_STRING,
    SD_EXPR_NULL
} sd_expr_kind;

typedef struct sd_expr_value {
    sd_expr_kind kind;
    int count; /* of a list */
    union {
        /* It lasts until this thread's next evaluation. Each item is to be multiplied by `i`. */
        const int64_t *list;
        const char *string;
    };
    int64_t i;
    double f; /* also set for an integer */
} sd_expr_value;

/* What an expression looks at, so that the generator knows what to change to satisfy it. */
typedef struct sd_expr_uses {
    unsigned operands, laid_out; /* bit sets: any attribute; strides, offset or alignment */
    unsigned presence;           /* operands of which it asks whether they are there */
    unsigned params, sizes;
    bool rank, extents;
    int constant_count;
    int64_t constants[8];
} sd_expr_uses;

/* Parses `text` from `*at`, up to its end or a comma outside brackets, and moves `*at` there.
 * Errors, now or when it is evaluated, show `text` and point at a column of it. */
sd_status sd_expr_parse_part(const char *text, size_t *at, const sd_scope *scope, sd_expr **expr,
                             sd_error *err);
sd_status sd_expr_parse(const char *text, const sd_scope *scope, sd_expr **expr, sd_error *err);
/* From a string or a number. */
sd_status sd_expr_from_json(const cJSON *item, const sd_scope *scope, sd_expr **expr,
                            sd_error *err);
void sd_expr_free(sd_expr *expr); /* accepts NULL */

const char *sd_expr_text(const sd_expr *expr);
const sd_expr_uses *sd_expr_uses_of(const sd_expr *expr);

/* `err` may be NULL where only success matters. */
sd_status sd_expr_eval(const sd_expr *expr, const sd_call *call, sd_expr_value *result,
                       sd_error *err);
/* As a condition, in which null is false. */
sd_status sd_expr_holds(const sd_expr *expr, const sd_call *call, bool *truth, sd_error *err);
sd_status sd_expr_int(const sd_expr *expr, const sd_call *call, int64_t *number, sd_error *err);

#endif
