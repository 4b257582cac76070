/* What a log of accesses shows, given where the operands lay. None of this needs a device. */
#ifndef SD_TRACE_H
#define SD_TRACE_H

#include "backends/devices/tracer.h"
#include "harness/judge/detail.h"

enum {
    SD_VECTOR_BYTES = 16 /* a load of the aligned ones that hold an element is no stray read */
};

typedef struct sd_addresses {
    uint64_t low, high;
} sd_addresses;

static inline bool sd_addresses_hold(sd_addresses range, uint64_t address) {
    return address >= range.low && address < range.high;
}

/* Zeroed, it stands for one that has no elements or no buffer of its own. */
typedef struct sd_traced_operand {
    const char *name;
    uint64_t buffer;
    sd_addresses span;      /* from its first byte to its last */
    sd_addresses territory; /* which holds that, and nothing else that a kernel may touch */
    /* If the target returned it, to be copied into `span`: where it was made. */
    sd_addresses returned;
    int itemsize;
    bool is_output, is_integer;
    bool admits_any_winner;   /* of several writes to one element */
    const int64_t *positions; /* of its elements in the buffer, rising; NULL if it has no gaps */
    int64_t position_count;
} sd_traced_operand;

typedef struct sd_traced_call {
    sd_access_log log;
    int operand_count;
    sd_traced_operand operand[SD_MAX_OPERANDS];
} sd_traced_call;

/* In whose territory it lies, or SD_NO_OPERAND. */
int sd_operand_accessed(const sd_traced_call *call, const sd_access *access);

typedef struct sd_stray {
    const sd_access *access; /* NULL if there is none */
    int operand;
    int64_t position; /* in the buffer, of the first element's room that it should not touch */
    int64_t distance; /* bytes past the operand, or before it if below 0; 0 in a gap */
} sd_stray;

/* The bytes that an access touches and that are no element's. A read counts only if it touches no
 * element at all, and so does an atomic, which may take a whole word to change half of it. */
sd_stray sd_stray_of(const sd_traced_call *call, const sd_access *access);
/* The nearest write outside an operand; or else the nearest read beyond its aligned ends. */
sd_stray sd_find_stray(const sd_traced_call *call);

typedef struct sd_race {
    const sd_access *write, *other; /* NULL if there is none */
    int operand;                    /* SD_NO_OPERAND in shared memory */
    bool is_returned, is_in_block;
    const char *unseen; /* which races could not be looked for; or NULL */
} sd_race;

/* Between blocks, on the bytes of an operand. */
sd_race sd_find_race_of_blocks(const sd_traced_call *call);
/* Between the threads of a block, on shared memory or an operand. */
sd_race sd_find_race_of_threads(const sd_traced_call *call);

/* NULL if its kernel has no line table. */
const sd_line_row *sd_line_of(const sd_access_log *log, const sd_access *access);
/* These word an access, and give it its line. */
void sd_describe_stray(const sd_traced_call *call, const sd_stray *stray, sd_culprit *culprit);
void sd_describe_race(const sd_traced_call *call, const sd_race *race, sd_culprit *culprit);
/* For a case that has failed: the access that is likeliest at fault, if `operand` is. */
void sd_find_culprit(const sd_traced_call *call, int operand, const sd_explanation *explanation,
                     sd_culprit *culprit);

#endif
