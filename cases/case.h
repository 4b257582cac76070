/* A case: a small value from which a call and all of its data can be rebuilt. */
#ifndef SD_CASE_H
#define SD_CASE_H

#include "cases/data/content.h"
#include "cases/layout.h"

/* Seeds and journals go by these numbers: only append. */
typedef enum sd_scale { SD_SMALL, SD_LONG, SD_WIDE, SD_HUGE, SD_MODEL, SD_SCALE_COUNT } sd_scale;
extern const char *const sd_scale_names[SD_SCALE_COUNT];
enum { SD_LONGEST_SMALL = 1025 /* extent */ };
enum { SD_MOST_ELEMENTS = 1 << 30 /* of an operand, in any case but a giant one */ };
enum { SD_LEAST_MODEL_WORK = 1 << 19 /* with less, a case is small or long */ };
#define SD_MOST_MODEL_WORK 0x1p36 /* of its reference */

/* How a giant extent is stood in for by a short one, on which the reference runs. Case ids store
 * these numbers: only append. */
typedef enum sd_form {
    SD_WHOLE,     /* it is not */
    SD_INDEXED,   /* by its first and last few slices, the only ones that indices name */
    SD_TILED,     /* by one period of data that repeats */
    SD_STRETCHED, /* by five planted slices, and one for each constant run between them */
    SD_FORM_COUNT
} sd_form;
enum { SD_STRETCH_SLICES = 9 };

/* With more operands, sizes or parameters than this, cases are drawn and shrunk in ways made for
 * many: chance alone would seldom leave most of them plain. */
enum { SD_FEW = 8 };

/* Whether a case is also watched for stray accesses and races, and how its operands may be moved
 * for that. It is no part of the case's id. */
typedef enum sd_watch {
    SD_UNWATCHED,
    SD_WATCH_IN_PLACE,
    SD_WATCH_ALIGNED,
    SD_WATCH_ANYWHERE,
    SD_WATCH_ONLY /* it would crash, so its one call is a traced one, which stops short of that */
} sd_watch;

typedef struct sd_operand_case {
    sd_layout layout;
    sd_content content;
    uint8_t dtype;
    bool present;  /* false only of an optional input */
    uint8_t alias; /* if above 0, this input is also the output alias - 1 */
} sd_operand_case;
_Static_assert(sizeof(sd_operand_case) == 56, "sd_operand_case must have no padding");

typedef struct sd_case {
    const sd_op *op;
    sd_problem problem;
    uint32_t seed;
    uint8_t dtype;
    uint8_t scale; /* sd_case_call restates it if a change has taken the case to another */
    uint8_t form, giant_slot;
    bool is_model_sized; /* so it may ask far more of the host than a long case */
    /* Where above 0, the data repeats along that slot, and the reference gets one period. */
    uint8_t period[SD_SLOT_COUNT];
    uint8_t watch;
    bool unoptimised; /* for compilers that hide signed overflow by widening it */
    sd_operand_case operand[SD_MAX_OPERANDS]; /* only those that the op has mean anything */
} sd_case;

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is the name being declared */
#define SD_EACH_OPERAND(each, c)                                                                   \
    for (__typeof__(&(c)->operand[0]) each = (c)->operand,                                         \
                                      each##_end = each + sd_operand_count((c)->op);               \
         each < each##_end; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* What follows from a case, short of its data. It points into itself, so it must not be moved. */
typedef struct sd_geometry {
    const sd_call *model; /* what the reference is given: `call`, or one that stands for it */
    int giant_axis[SD_MAX_OPERANDS]; /* or SD_NO_AXIS */
    sd_call call;                    /* what the target is given */
    sd_call shortened;
} sd_geometry;

/* Every operand present, dense and plain; every number 0. */
void sd_case_init(sd_case *c, const sd_op *op);

/* Most ops have few operands, and the rest of an sd_case need not be copied. */
static inline size_t sd_case_bytes(const sd_op *op) {
    return offsetof(sd_case, operand) + (size_t)sd_operand_count(op) * sizeof(sd_operand_case);
}

static inline void sd_case_copy(sd_case *to, const sd_case *from) {
    memcpy(to, from, sd_case_bytes(from->op));
}

/* Tidies `c` so that equal cases compare equal, and builds its call. False if the op does not
 * define it, or if it is more than can be staged. */
bool sd_case_call(sd_case *c, sd_call *call);
/* `c` must have passed sd_case_call. */
void sd_case_geometry(const sd_case *c, sd_geometry *geometry);
/* Of a case with a giant extent. False if the op does not define the model. */
bool sd_case_model(const sd_case *c, const sd_call *call, sd_call *model, int *giant_axis);
/* Of a periodic case. Its tensors are dense, with their axes in the order that `call` has them. */
bool sd_case_one_period(const sd_case *c, const sd_call *call, sd_call *model);
/* The work of the call that the reference is given. */
double sd_case_reference_work(const sd_case *c);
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

/* Of every so many cases, one gets its full bounds even if it passes, for the sensitivity. */
static inline uint32_t sd_survey_period(const sd_op *op) {
    return op->traits & SD_BY_EXAMPLE ? 64 : 16;
}
static inline bool sd_case_is_surveyed(const sd_case *c) {
    return c->seed % sd_survey_period(c->op) == 0;
}

static inline bool sd_case_is_wide(const sd_case *c) {
    return c->scale == SD_WIDE;
}

static inline bool sd_case_is_huge(const sd_case *c) {
    return c->scale == SD_HUGE;
}

static inline bool sd_case_is_periodic(const sd_case *c) {
    static const uint8_t none[SD_SLOT_COUNT];
    return c->is_model_sized && memcmp(c->period, none, sizeof none) != 0;
}

/* The operand whose buffer holds this one: itself, unless it is also an output. */
static inline int sd_case_home(const sd_case *c, int operand) {
    return c->operand[operand].alias ? c->operand[operand].alias - 1 : operand;
}

/* The input that is also this output, or SD_NO_OPERAND. */
int sd_case_aliased_input(const sd_case *c, int output);
bool sd_case_is_in_place(const sd_case *c);

/* These change every operand. */
void sd_case_make_dense(sd_case *c);
void sd_case_separate_outputs(sd_case *c);
void sd_case_set_flavour(sd_case *c, sd_flavour flavour);
void sd_case_set_unique(sd_case *c, bool unique);
void sd_case_clear_specials(sd_case *c);
/* Whether its data is made to show a lost term: experiments must keep that. */
bool sd_case_is_keen(const sd_case *c);
/* The first operand's content, with what is plain in it filled in from the others'. */
sd_content sd_case_content(const sd_case *c);
/* The slot that makes the case as large as it is. */
static inline int sd_growing_slot(const sd_case *c) {
    return c->form == SD_WHOLE ? sd_longest_slot(&c->problem) : c->giant_slot;
}
static inline bool sd_slot_is_giant(const sd_case *c, int slot) {
    if (c->form != SD_WHOLE) return slot == c->giant_slot;
    return !c->is_model_sized && c->problem.extent[slot] > 1 << 24;
}

/* The union over all operands; just SD_DENSE if there are none. */
unsigned sd_case_features(const sd_case *c, const sd_call *call);
/* Whether the operand may have this feature at all. */
bool sd_operand_allows(const sd_op *op, int operand, sd_feature feature);
/* The axis of `operand` that grows with `slot`, or SD_NO_AXIS. */
int sd_slot_axis(const sd_case *c, int slot, int operand);

#endif
