/* A case: a small value from which a call and all of its data can be rebuilt. */
#ifndef SD_CASE_H
#define SD_CASE_H

#include "cases/layout.h"
#include "ops/core/op.h"

typedef enum sd_scale { SD_SMALL, SD_LONG, SD_WIDE, SD_HUGE, SD_SCALE_COUNT } sd_scale;
extern const char *const sd_scale_names[SD_SCALE_COUNT];

/* Case ids store the numbers of these three enums: only append. */
typedef enum sd_flavour {
    SD_PLAIN,   /* random, of moderate size */
    SD_EXACT,   /* a few small integers: sums are exact, and ties are common */
    SD_LARGE,   /* of very different sizes */
    SD_SHIFTED, /* close around a large mean */
    SD_FLAVOUR_COUNT
} sd_flavour;

typedef enum sd_special {
    SD_NAN,
    SD_MINUS_INFINITY,
    SD_INFINITY,
    SD_ZERO,
    SD_SUBNORMAL,
    SD_SPECIAL_COUNT
} sd_special;

/* How a giant extent is stood in for by a short one, on which the reference runs. */
typedef enum sd_form {
    SD_WHOLE,     /* it is not */
    SD_INDEXED,   /* by its first and last few slices, the only ones that indices name */
    SD_TILED,     /* by one period of data that repeats */
    SD_STRETCHED, /* by five planted slices, and one for each constant run between them */
    SD_FORM_COUNT
} sd_form;

typedef struct sd_case {
    const sd_op *op;
    sd_problem problem;
    sd_layout layout[SD_MAX_OPERANDS];
    uint32_t seed;
    uint8_t dtype, operand_dtype[SD_MAX_OPERANDS];
    uint8_t flavour;
    uint8_t special, special_operands; /* what is planted; the set of operands that get it */
    uint8_t in_place;                  /* if above 0, input in_place - 1 is the first output too */
    uint8_t form, giant_slot;
    bool unique;      /* operands that can be free of equal elements are */
    bool zeroed;      /* outputs start as zeros instead of poison */
    bool unoptimised; /* for compilers that hide signed overflow by widening it */
} sd_case;

/* What follows from a case, short of its data. */
typedef struct sd_geometry {
    sd_call call;  /* what the target is given */
    sd_call model; /* what the reference is given: the same, unless an extent is giant */
    int giant_axis[SD_MAX_OPERANDS]; /* or SD_NO_AXIS */
} sd_geometry;

/* Tidies `c` so that equal cases compare equal, and builds its call. False if the op does not
 * define it, or if it is more than can be staged. */
bool sd_case_call(sd_case *c, sd_call *call);
/* `c` must have passed sd_case_call. */
void sd_case_geometry(const sd_case *c, sd_geometry *geometry);
/* Shapes only, and cheaper. */
bool sd_case_shapes(const sd_case *c, sd_call *call);
bool sd_case_equal(const sd_case *a, const sd_case *b);

/* The real coordinate that the model's coordinate `j` along the giant extent stands for. */
int64_t sd_giant_position(const sd_case *c, const sd_geometry *geometry, int64_t j);
/* The real value of element `value` of an operand that holds positions. */
int64_t sd_giant_index(const sd_case *c, const sd_geometry *geometry, int operand, int64_t value);
/* How many distinct elements an operand can hold. */
int64_t sd_unique_capacity(const sd_tensor *tensor);

bool sd_layout_is_far(const sd_layout *layout);
bool sd_case_is_wide(const sd_case *c);
static inline bool sd_case_is_huge(const sd_case *c) {
    return c->form == SD_TILED || c->form == SD_STRETCHED;
}
/* The slot that makes the case as large as it is. */
static inline int sd_growing_slot(const sd_case *c) {
    return c->form == SD_WHOLE ? sd_longest_slot(&c->problem) : c->giant_slot;
}
/* The union over all operands; just SD_DENSE if there are none. */
unsigned sd_case_features(const sd_case *c, const sd_call *call);
/* Whether the operand may have this feature at all. */
bool sd_operand_allows(const sd_op *op, int operand, sd_feature feature);
/* The axis of `operand` that grows with `slot`, or SD_NO_AXIS. */
int sd_slot_axis(const sd_case *c, int slot, int operand);

#endif
