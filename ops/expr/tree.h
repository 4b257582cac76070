/* The tree that parse.c builds and eval.c walks. */
#ifndef SD_EXPR_TREE_H
#define SD_EXPR_TREE_H

#include "ops/expr/expr.h"

typedef enum sd_node_kind {
    NODE_LITERAL,
    NODE_PARAM,
    NODE_SIZE,
    NODE_LET,
    /* In the order of the names in parse.c. */
    NODE_PRESENT,
    NODE_RANK,
    NODE_NUMEL,
    NODE_ITEMSIZE,
    NODE_SHAPE,
    NODE_OFFSET,
    NODE_SPAN,
    NODE_CONTIGUOUS,
    NODE_ALIGN,
    NODE_STRIDE,
    NODE_CDIV,
    NODE_MIN,
    NODE_MAX,
    NODE_ABS,
    NODE_LEN,
    NODE_POW2CEIL,
    NODE_PROD,
    NODE_LOG2,
    NODE_REVERSE,
    NODE_PAD,
    NODE_NEGATE,
    NODE_NOT,
    NODE_INVERT,
    NODE_SUBSCRIPT,
    NODE_CHOOSE,
    NODE_OR,
    NODE_AND,
    NODE_BIT_OR,
    NODE_BIT_XOR,
    NODE_BIT_AND,
    NODE_EQ,
    NODE_NE,
    NODE_LT,
    NODE_LE,
    NODE_GT,
    NODE_GE,
    NODE_SHL,
    NODE_SHR,
    NODE_ADD,
    NODE_SUB,
    NODE_MUL,
    NODE_DIV,
    NODE_MOD,
} sd_node_kind;

typedef struct sd_node {
    sd_node_kind kind;
    int at;    /* where in the text */
    int which; /* operand, parameter or slot */
    int child_count, child[3];
    sd_expr_value literal; /* owns any string */
    const sd_expr *let;
    int height; /* how deep its evaluation recurses, through lets too */
} sd_node;

struct sd_expr {
    char *text;
    sd_node *nodes;
    int count, root;
    int64_t steps; /* nodes that one evaluation may visit, through lets too */
    sd_expr_uses uses;
};

/* Adds the column, the text and a caret to the cause in `err`. */
void sd_expr_point(const char *text, int at, sd_error *err);

#endif
