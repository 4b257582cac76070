/* How the blocks of a launch order their accesses. The log has no fences, so any word that one
 * block writes and another reads is taken for a flag, unless it is an operand's data. */
#ifndef SD_FLAGS_H
#define SD_FLAGS_H

#include "harness/trace/shadow.h"

/* The first three are the caller's to set, and the rest starts zeroed. */
typedef struct sd_block_order {
    const sd_traced_call *call;
    sd_launch_part part;
    unsigned returned; /* the operands whose `returned` memory holds them during this launch */
    /* For each access, by its place in the log. They are worked out when first asked for. */
    int32_t *next_release;
    bool *has_acquired;
} sd_block_order;

/* The operand of whose data it is an access, or SD_NO_OPERAND. Integers may be counters and locks,
 * if the kernel has a fence. */
int sd_data_accessed(const sd_block_order *order, const sd_access *access);
/* Unless the first block has since set a flag, and the second has read one. Which flags is not
 * asked, so a race may be missed among blocks that signal, and none is made up. */
bool sd_blocks_are_concurrent(void *order, int32_t earlier, int32_t later);
void sd_block_order_free(sd_block_order *order);

#endif
