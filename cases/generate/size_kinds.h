/* What each extent of a case would stand for in a neural network. */
#ifndef SD_SIZE_KINDS_H
#define SD_SIZE_KINDS_H

#include "cases/case.h"

/* Where the op does not say, it goes by the axes that a slot makes, and never by its name. */
typedef struct sd_reading {
    bool has_heads;   /* three axes are [tokens, heads, size], and not [batch, tokens, width] */
    bool heads_first; /* four are [batch, heads, tokens, size] */
} sd_reading;

/* `c` must have shapes. */
sd_size_kind sd_size_kind_of(const sd_case *c, int slot, sd_reading reading);

#endif
