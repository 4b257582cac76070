/* What strideck must know of an op to generate, judge and shrink its cases. */
#ifndef SD_OP_H
#define SD_OP_H

#include "ops/base/json.h"
#include "ops/core/holding.h"
#include "ops/core/record.h"
#include "ops/core/tensor.h"

enum { SD_MAX_OPERANDS = 24, SD_MAX_PARAMS = 24, SD_MAX_CHOICES = 8, SD_MAX_SIZES = 24 };
_Static_assert(SD_MAX_OPERANDS < 32 && SD_MAX_PARAMS < 32, "a set of either is an unsigned");
enum { SD_NO_OPERAND = -1 };

/* A slot holds one extent that the generator may choose: first the axes, then the named sizes. */
enum { SD_SIZE0 = SD_MAX_RANK, SD_SLOT_COUNT = SD_MAX_RANK + SD_MAX_SIZES };

/* Case ids store these numbers: only append. */
typedef enum sd_param_type { SD_NUMBER, SD_BOOLEAN, SD_STRING, SD_NULL } sd_param_type;

/* The free choices from which every operand's shape follows. */
typedef struct sd_problem {
    int rank; /* how many of the axis slots are in use */
    int64_t extent[SD_SLOT_COUNT];
    /* As a kernel gets them: a string as its place among the choices, and null as NaN. */
    double param[SD_MAX_PARAMS];
    uint8_t param_type[SD_MAX_PARAMS];
} sd_problem;

typedef struct sd_op sd_op;

/* One call of an op: everything but the data. */
typedef struct sd_call {
    const sd_op *op;
    sd_dtype dtype;
    sd_problem problem;
    sd_tensor tensor[SD_MAX_OPERANDS]; /* only those that the op has mean anything */
} sd_call;

typedef enum sd_role {
    SD_INPUT,
    SD_OUTPUT,
    SD_UPDATED /* an output that starts with data */
} sd_role;

typedef enum sd_typing {
    SD_CASE_TYPED,  /* the case's dtype */
    SD_INDEX_TYPED, /* one of the target's index dtypes */
    SD_FIXED_TYPED, /* the operand's own `dtype` */
    SD_FREE_TYPED,  /* any of the op's dtypes, drawn apart from the case's */
} sd_typing;

/* Where ordinary data for an operand is drawn from. */
typedef enum sd_domain { SD_ANY, SD_POSITIVE, SD_WITHIN_ONE } sd_domain;

typedef struct sd_tolerance {
    bool is_given;
    double rtol, atol;
} sd_tolerance;

sd_status sd_tolerance_parse(const cJSON *json, sd_tolerance *tolerance, sd_error *err);

/* An operand's traits. */
enum {
    SD_LOGITS = 1,      /* a softmax takes it, or its products */
    SD_OF_ANY_SIZE = 2, /* the bound holds for vast or faint data in it, despite SD_PLAIN_DATA */
    SD_FACTORS = 4,     /* its rows are multiplied out, so most of a long one is 1 or -1 */
    SD_MASK = 8,        /* it often has runs of minus infinity, despite SD_PLAIN_DATA */
};

typedef struct sd_operand {
    const char *name;
    sd_role role;
    sd_typing typing;
    sd_dtype dtype;
    sd_domain domain;
    bool always_unique;        /* so it is never broadcast or overlapping */
    bool optional;             /* an input that some calls leave out */
    sd_tolerance tolerance;    /* of an own op's output, in place of the target's */
    const sd_holding *holding; /* or NULL */
    unsigned traits;
    int axes_after_sum; /* if the op has no `dim`, and sums this along another axis than the last */
    const sd_record *record; /* or NULL */
} sd_operand;

typedef enum sd_param_kind {
    SD_PARAM_INT,
    SD_PARAM_FLOAT,
    SD_PARAM_VALUE, /* of the case's dtype */
    SD_PARAM_AXIS,  /* in [0, rank) */
    SD_PARAM_SIZES, /* the list of the problem's axes */
} sd_param_kind;

typedef struct sd_param {
    const char *name;
    sd_param_kind kind;
    int choice_count;
    double choices[SD_MAX_CHOICES]; /* the plainest first */
    uint8_t types[SD_MAX_CHOICES];
    const cJSON
        *listed; /* of an own op: its first choice as it was written, followed by the rest */
} sd_param;

/* The ways in which a slot can be made giant at little cost: see cases/README.md. */
enum {
    SD_CAN_TILE = 1,    /* slices along it do not affect each other */
    SD_CAN_INDEX = 2,   /* only the slices that an index names are touched */
    SD_CAN_STRETCH = 4, /* repeating a slice of zeros along it changes no other result */
    SD_CAN_GROW = 8,    /* no operand grows with it */
};

enum {
    SD_MOVES_DATA = 1,      /* results match bit for bit */
    SD_SELECTS = 2,         /* it does no arithmetic, so integers may span their whole range */
    SD_SUMS = 4,            /* it gets more of the data whose sums are exact */
    SD_COLLIDES = 8,        /* equal indices update one element */
    SD_PLAIN_DATA = 16,     /* its bound holds only for finite data of moderate size */
    SD_SEEKS_LEAST = 32,    /* planted extremes are negative */
    SD_POINTWISE = 64,      /* a result takes one element of each input, of any size */
    SD_BY_EXAMPLE = 1 << 8, /* it has `example_size`, and its plain outputs are returned */
};

/* The op's built-in kernel. Each step gets every operand, the scratch if there is any, every
 * parameter, and then `arguments`: see ops/catalogue/prelude.cl. */
typedef struct sd_kernel_step {
    const char *entry;
    const char *items; /* expression: how many work-items it could use */
    const char *when;  /* optional expression */
    int passes;        /* if above 0 it is launched this often, with `PASS` in `when` counting
                          from 0 and as a last argument */
} sd_kernel_step;

typedef struct sd_builtin {
    const char *file;      /* in ops/catalogue */
    const char *defines;   /* optional: text put before the file */
    const char *let;       /* optional: a spec's "let" object */
    const char *scratch;   /* optional expression, in bytes */
    const char *arguments; /* optional: a JSON list of a spec's arguments */
    sd_kernel_step step[4];
    bool uses_atomics;
} sd_builtin;

/* What a size stands for in a neural network, and so which values the scale `model` gives it. */
typedef enum sd_size_kind {
    SD_GUESS_KIND, /* from the axes that it makes */
    SD_BATCH,
    SD_TOKENS,
    SD_WIDTH,
    SD_VOCABULARY,
    SD_HEADS,
    SD_HEAD_SIZE,
    SD_GROUP, /* heads that share their keys, or the experts of one token */
    SD_CHANNELS,
    SD_PIXELS,
    SD_ELEMENTS, /* of a whole activation or weight */
    SD_SIZE_KIND_COUNT
} sd_size_kind;

typedef struct sd_eval sd_eval;

struct sd_op {
    const char *name, *summary;
    sd_dtype_set dtypes;
    unsigned traits;
    sd_operand operand[SD_MAX_OPERANDS]; /* inputs first; each list ends at a NULL name */
    sd_param param[SD_MAX_PARAMS];
    const char *size_name[SD_MAX_SIZES];
    int min_rank, max_rank;

    /* Sets each tensor's shape, and its range, unique_axis and holes where they apply. Dtypes are
     * already there. False if the problem is not one that the op defines. */
    bool (*shape)(sd_call *call);
    /* The SD_CAN_ flags of a slot. */
    unsigned (*growth)(const sd_problem *problem, int slot);
    /* Optional: steps of work, if far more than the largest operand has elements. */
    double (*work)(const sd_call *call);
    /* NULL for an own op: see harness/reference. */
    void (*reference)(const sd_eval *eval);
    /* Optional, for ops with several right answers: changes what `eval` wants of the output to
     * agree with `got` wherever `got` is valid too. */
    void (*settle)(const sd_eval *eval, const sd_value *got);
    /* Optional: whether this problem overwrites its updated operand, and so must not read it. */
    bool (*overwrites)(const sd_problem *problem);
    const void *detail;               /* for the functions above */
    int64_t size_limit[SD_MAX_SIZES]; /* optional: the most that each named size may be */
    int64_t example_size[SD_MAX_SIZES];
    /* If above 0, a slot beside those of `growth` along which a model-sized case may repeat. */
    int also_independent;
    uint8_t size_kind[SD_MAX_SIZES];
    sd_builtin builtin;
};

static inline int sd_operand_count(const sd_op *op) {
    int count = 0;
    while (count < SD_MAX_OPERANDS && op->operand[count].name) count++;
    return count;
}

static inline int sd_param_count(const sd_op *op) {
    int count = 0;
    while (count < SD_MAX_PARAMS && op->param[count].name) count++;
    return count;
}

static inline int sd_size_count(const sd_op *op) {
    int count = 0;
    while (count < SD_MAX_SIZES && op->size_name[count]) count++;
    return count;
}

/* Whether a target defined it, in place of naming one from the catalogue. */
static inline bool sd_op_is_own(const sd_op *op) {
    return !op->reference;
}

static inline bool sd_is_output(const sd_op *op, int operand) {
    return op->operand[operand].role != SD_INPUT;
}

/* Whether what the operand holds before the call must not affect the result. */
static inline bool sd_starts_poisoned(const sd_op *op, const sd_problem *problem, int operand) {
    const sd_role role = op->operand[operand].role;
    return role == SD_OUTPUT || (role == SD_UPDATED && op->overwrites && op->overwrites(problem));
}

static inline int sd_int_param(const sd_call *call, int param) {
    return (int)call->problem.param[param];
}

static inline void sd_choose_param(const sd_op *op, sd_problem *problem, int param, int choice) {
    problem->param[param] = op->param[param].choices[choice];
    problem->param_type[param] = op->param[param].types[choice];
}

/* Which of its listed choices a parameter has; -1 if none. */
int sd_param_choice(const sd_op *op, const sd_problem *problem, int param);
/* The choice that is this string; -1 if none. */
int sd_choice_named(const sd_param *param, const char *text);
/* Each is NULL unless the value is a string. */
const char *sd_choice_text(const sd_param *param, int choice);
const char *sd_param_text(const sd_op *op, const sd_problem *problem, int param);

/* Most ops have few operands, and this copies no more. */
static inline void sd_call_copy(sd_call *to, const sd_call *from) {
    memcpy(to, from,
           offsetof(sd_call, tensor) + (size_t)sd_operand_count(from->op) * sizeof(sd_tensor));
}

/* Each is -1 if there is none. */
int sd_operand_named(const sd_op *op, const char *name);
int sd_param_named(const sd_op *op, const char *name);
int sd_first_output(const sd_op *op);

/* Lists the slots in use, and returns how many. */
int sd_problem_slots(const sd_op *op, const sd_problem *problem, int slots[SD_SLOT_COUNT]);
int sd_longest_slot(const sd_problem *problem);

/* The most that a slot's extent may be; 0 if any is allowed. A limited one may also be 0. */
static inline int64_t sd_slot_limit(const sd_op *op, int slot) {
    return slot >= SD_SIZE0 ? op->size_limit[slot - SD_SIZE0] : 0;
}

/* Fills in shapes and counts from the call's op and problem, and its tensors' `dtype` and `absent`.
 * False if the op does not define this problem, or if it is beyond the limits on extents. */
bool sd_call_shape(sd_call *call);
int64_t sd_call_largest(const sd_call *call);
double sd_call_work(const sd_call *call);

/* Shapes and growths that many ops share. */
bool sd_shape_all_alike(sd_call *call);
/* These two give the output length 1 along `dim`, the first parameter. */
bool sd_shape_reduced(sd_call *call);
bool sd_shape_reduced_nonempty(sd_call *call);
/* Whether the data of a model-sized case may repeat along the slot. */
bool sd_can_repeat_along(const sd_op *op, const sd_problem *problem, int slot);
unsigned sd_tile_any(const sd_problem *problem, int slot);
unsigned sd_stretch_any(const sd_problem *problem, int slot);
unsigned sd_tile_first_size(const sd_problem *problem, int slot);
/* For these two, `dim` is the first parameter. */
unsigned sd_tile_but_dim(const sd_problem *problem, int slot);
unsigned sd_tile_or_stretch(const sd_problem *problem, int slot);

#endif
