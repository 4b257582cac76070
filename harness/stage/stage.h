/* A case laid out in host memory: what is sent to the device, and what is expected back. */
#ifndef SD_STAGE_H
#define SD_STAGE_H

#include "backends/devices/window_copy.h"
#include "backends/targets/target.h"

#include "harness/stage/rules.h"

/* The operands, then the scratch buffers, then the plan's table. */
enum {
    SD_FIRST_SCRATCH = SD_MAX_OPERANDS,
    SD_TABLE = SD_FIRST_SCRATCH + SD_MAX_SCRATCH,
    SD_REGION_COUNT
};

/* The address space below a far buffer, for offsets that wrap negative. */
#define SD_ROOM_BELOW (INT64_C(1) << 37)

/* A near region is one window in the batch's arena. A far one has a buffer of its own, of which
 * only the windows have memory. */
typedef struct sd_region {
    bool is_far;
    int64_t bytes; /* from the buffer's start to the end of its content */
    int window_count;
    sd_window *windows, only;
    sd_binding far;   /* its buffer on the device, once a far region has one */
    int first_listed; /* the number that the window copy gave its first window */
} sd_region;

/* Starts zeroed; its memory is reused from case to case. */
typedef struct sd_stage {
    int operand_count;
    sd_plan plan;
    sd_eval eval;
    sd_region region[SD_REGION_COUNT];
    int64_t *places[SD_MAX_OPERANDS]; /* of each model element in the images, in bytes */
    char *sent, *got;                 /* the images, borrowed */
    bool reference_declined;          /* so nothing is wanted but that the target decline too */
    bool plan_is_bad;
    void *memory;
    size_t capacity;
    /* Last, since an op with few operands touches only the start of each. */
    sd_case c;
    sd_geometry geometry;
} sd_stage;

void sd_stage_begin(sd_stage *stage, const sd_case *c, const sd_numerics *numerics);
void sd_stage_free(sd_stage *stage);
/* Makes the model's inputs, and zeroes what is wanted of its outputs. */
void sd_stage_make_inputs(sd_stage *stage);
/* How much of `memory` holds the values and bounds. */
size_t sd_stage_memory_bytes(const sd_stage *stage);
/* The data that an input or updated operand starts with. */
sd_value *sd_stage_first_values(const sd_stage *stage, int operand);
/* What came back of an output, dense and row-major. The caller frees it. */
sd_value *sd_stage_results(const sd_stage *stage, int operand);
/* Gives the near regions their places in the images from `at` on; returns where they end. */
int64_t sd_stage_place_near(sd_stage *stage, const sd_target *target, int64_t at, int64_t margin,
                            int64_t align);
/* The same for the far ones. Without `beyond`, no decoy lies outside its operand's buffer. */
int64_t sd_stage_place_far(sd_stage *stage, int64_t at, int64_t margin, bool beyond);
/* In place of those, for a periodic case: the images hold one period of each operand, and no more.
 */
int64_t sd_stage_place_periods(sd_stage *stage);
/* Fills `sent`: canaries, inputs and poison. Follows sd_reference_evaluate. */
void sd_stage_write(sd_stage *stage);

/* The real coordinates of a model element. */
void sd_stage_coordinates(const sd_stage *stage, int operand, int64_t element,
                          int64_t *coordinates);
/* Its row-major number in the real tensor. */
int64_t sd_stage_real_element(const sd_stage *stage, int operand, int64_t element);
/* Where a place in an operand's buffer lies in the images; -1 if no window holds it. */
int64_t sd_stage_image_of(const sd_stage *stage, int operand, int64_t place);
/* The bits that a model element of an operand starts as on the device. */
uint64_t sd_stage_initial_bits(const sd_stage *stage, int operand, int64_t element);
/* What the elements around an operand hold, from element `first` of its buffer on. */
void sd_stage_canaries(const sd_stage *stage, int region, int64_t first, int64_t count, char *to);

static inline sd_dtype sd_region_dtype(const sd_stage *stage, int region) {
    return region < SD_FIRST_SCRATCH ? stage->geometry.call.tensor[region].dtype : SD_U8;
}

/* Steps over the operands that the op lacks. */
static inline int sd_next_region(const sd_stage *stage, int region) {
    return region + 1 == stage->operand_count ? SD_FIRST_SCRATCH : region + 1;
}

static inline sd_binding *sd_region_binding(sd_invocation *invocation, int region) {
    if (region < SD_FIRST_SCRATCH) return &invocation->operand[region];
    return region < SD_TABLE ? &invocation->scratch[region - SD_FIRST_SCRATCH] : &invocation->table;
}

/* NULL for a scratch buffer that the target lacks. */
static inline const char *sd_region_name(const sd_target *target, int region) {
    if (region < SD_FIRST_SCRATCH) return target->contract.op->operand[region].name;
    return region < SD_TABLE ? target->scratch_name[region - SD_FIRST_SCRATCH] : "(list arguments)";
}

#endif
