/* The multiples that extents must be for a kernel not to crash. */
#ifndef SD_SAFE_EXTENTS_H
#define SD_SAFE_EXTENTS_H

#include "cases/contract.h"

/* Which extent is meant, in a case of any rank. Journals store these numbers: only append. */
typedef enum sd_anchor {
    SD_AT_SLOT,
    SD_FROM_LAST_AXIS,
    SD_AT_AXIS_PARAM,
    SD_OF_ALL_AXES, /* their product */
    SD_ANCHOR_COUNT
} sd_anchor;

typedef struct sd_multiple {
    sd_anchor anchor;
    int at; /* the slot, the axes after it, or the parameter */
    int64_t of;
} sd_multiple;

enum { SD_MOST_MULTIPLES = 4 };

typedef struct sd_safe_extents {
    int count; /* 0 if none are known */
    sd_multiple item[SD_MOST_MULTIPLES];
} sd_safe_extents;

bool sd_extents_are_safe(const sd_safe_extents *safe, const sd_case *c);
/* Moves them to near multiples, keeping the case's scale and about its cost. False, with `c` as it
 * was, if the target accepts no such case. */
bool sd_make_extents_safe(const sd_safe_extents *safe, const sd_contract *contract, sd_case *c);

#endif
