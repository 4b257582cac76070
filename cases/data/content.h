/* What an operand holds, as a recipe that still applies when its shape changes. */
#ifndef SD_CONTENT_H
#define SD_CONTENT_H

#include "ops/core/op.h"

/* A flavour is a file of flavours/ that defines sd_<name>_flavour. Case ids store the numbers of
 * these and of the specials: only append. */
#define SD_FLAVOURS(X)                                                                             \
    X(SD_PLAIN, plain)                                                                             \
    X(SD_EXACT, exact)                                                                             \
    X(SD_LARGE, large)                                                                             \
    X(SD_SHIFTED, shifted)                                                                         \
    X(SD_TIED, tied)                                                                               \
    X(SD_VAST, vast)                                                                               \
    X(SD_FAINT, faint)                                                                             \
    X(SD_FULL, full)                                                                               \
    X(SD_SPARSE, sparse)                                                                           \
    X(SD_PEAKED, peaked)

#define SD_FLAVOUR_NUMBER(number, name) number,
typedef enum sd_flavour { SD_FLAVOURS(SD_FLAVOUR_NUMBER) SD_FLAVOUR_COUNT } sd_flavour;

typedef enum sd_special {
    SD_NO_SPECIAL,
    SD_NAN,
    SD_MINUS_INFINITY,
    SD_INFINITY,
    SD_ZERO,
    SD_SUBNORMAL,
    SD_MASKED,    /* a run of minus infinity at one end of a row */
    SD_ZERO_ROWS, /* or whole blocks of a row */
    SD_SPECIAL_COUNT
} sd_special;

static inline bool sd_is_run(sd_special special) {
    return special == SD_MASKED || special == SD_ZERO_ROWS;
}

/* Zeroed, it is plain data, or for an output poison. */
typedef struct sd_content {
    uint8_t flavour;
    uint8_t special; /* planted over the flavour */
    bool unique;     /* it has no equal elements, if the op names an axis for that */
    bool zeroed;     /* an output starts as zeros */
    bool nan_around; /* a float input has NaN in its gaps and margins */
} sd_content;

/* One operand, while its elements are made. */
typedef struct sd_data_source {
    const sd_op *op;
    const sd_operand *operand;
    sd_tensor keyed; /* the model's tensor, with strides that give keys */
    uint64_t seed;
    int row_axis; /* the one that the op works along; -1 if it has none */
} sd_data_source;

typedef struct sd_flavour_kind {
    /* Turns the keys in `values` into elements. Equal keys must give equal elements. */
    void (*fill)(const sd_data_source *from, sd_value *values);
    int share;               /* of the cases that draw one flavour for all operands */
    bool first_operand_only; /* the others stay plain */
    bool is_moderate;        /* so a bound that knows only the result's size still holds */
    bool is_random;          /* the rounding errors of its sums are independent */
    bool is_vast;            /* a fault that needs it is one of magnitude */
    bool is_keen;            /* it shows a lost term that plain data hides, and is no trigger */
    sd_flavour milder;       /* what shrinking tries if plain data passes */
    const char *failure;     /* optional: words a fault that needs this data */
} sd_flavour_kind;

extern const sd_flavour_kind *const sd_flavours[SD_FLAVOUR_COUNT];

#endif
