/* What the files of this folder share while they draft one spec. */
#ifndef SD_DRAFTER_H
#define SD_DRAFTER_H

#include "backends/targets/spec/draft/draft.h"
#include "backends/targets/spec/draft/names.h"

typedef enum sd_item_kind {
    SD_ITEM_VALUE,
    SD_ITEM_OPENS, /* a struct, whose members follow */
    SD_ITEM_CLOSES
} sd_item_kind;

/* A parameter, or a member of one. */
typedef struct sd_item {
    sd_item_kind kind;
    sd_declared declared; /* with its type resolved */
    sd_name name;
    const char *type; /* of the number that it is or points to, or NULL */
    int lanes;
    int length;       /* of an array, as in sd_members */
    bool is_generic;  /* its type is a parameter of the template */
    int operand;      /* that it points to, or SD_NO_OPERAND */
    bool is_certain;  /* that, or its expression, is no guess */
    char *expression; /* or NULL */
    int stands_for;   /* if above 1, it is a spread over so many items */
} sd_item;

typedef struct sd_drafter {
    const sd_op *op; /* or NULL */
    sd_call sample;  /* of the op, in which no two named sizes are equal */
    int count;
    sd_item item[SD_MAX_ARGUMENTS];
    /* What the arguments tell the function, and so what it need not be promised. */
    unsigned strides[SD_MAX_OPERANDS]; /* bit 0 is the last axis */
    unsigned offsets, params, sizes;   /* sets of operands, parameters and named sizes */
    int rank;                          /* that they assume of the first operand, or 0 */
    bool is_ggml;                      /* up to 4 axes, counted from the last */
    bool has_rows, counts_elements;
} sd_drafter;

#define SD_ALL_STRIDES (~0U)

/* Sets each item's `operand`. */
void sd_match_operands(sd_drafter *d);
/* The operand that a word such as "src" or "w" speaks of, or SD_NO_OPERAND. */
int sd_operand_called(const sd_drafter *d, const char *word);
/* Whether an item's name is of a list, such as "strides". */
bool sd_is_list(const sd_item *item);

/* These two set the `expression` of the items that they know. */
void sd_guess_ggml(sd_drafter *d);
void sd_guess_habits(sd_drafter *d);
/* Adds the clauses, with quotes and commas, for what the arguments leave unsaid. */
void sd_draft_requires(const sd_drafter *d, sd_text *text);

static inline bool sd_is_integer_item(const sd_item *item) {
    return item->type && (item->type[0] == 'i' || item->type[0] == 'u');
}

static inline const char *sd_name_of_operand(const sd_drafter *d, int operand) {
    return d->op->operand[operand].name;
}

#endif
