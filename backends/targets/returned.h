/* Where a target made the results that it returns, before they were copied into their operands.
 * A tracer needs that to know them for the operands' bytes. */
#ifndef SD_RETURNED_H
#define SD_RETURNED_H

#include <stdbool.h>
#include <stdint.h>

typedef struct sd_returned {
    uint64_t operand; /* the address of its element [0, ..., 0] */
    uint64_t address, bytes;
} sd_returned;

/* Python uses these two: see strideck/_returned.py. */
extern bool sd_returned_is_wanted;
void sd_returned_note(uint64_t operand, uint64_t address, uint64_t bytes);

/* Starting forgets what was noted before. */
void sd_returned_listen(bool listens);
/* Zeroed if nothing was noted. */
sd_returned sd_returned_for(uint64_t operand);

#endif
