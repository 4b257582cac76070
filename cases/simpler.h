/* The simpler neighbours of a case, for shrinking. */
#ifndef SD_SIMPLER_H
#define SD_SIMPLER_H

#include "cases/case.h"

/* Returns true to end the search. It may change `candidate`, which need not be a valid case. */
typedef bool sd_visit(sd_case *candidate, void *context);

/* Offers neighbours, the boldest first, until one is taken; returns whether one was. */
bool sd_each_simpler(const sd_case *c, sd_visit *visit, void *context);
/* A strict order with no endless descent. Both have passed sd_case_call. */
bool sd_is_simpler(const sd_case *a, const sd_case *b);

/* Changes an extent, and any giant stride along it so that the last row stays as far out. */
void sd_set_extent(sd_case *c, int slot, int64_t extent);

#endif
