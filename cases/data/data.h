/* The elements of a case: a function of its seed, the operand and each element's key. Case
 * ids rest on these values: other data needs another flavour. */
#ifndef SD_DATA_H
#define SD_DATA_H

#include "cases/case.h"

/* Writes an input or updated operand of the model, dense and row-major. */
void sd_data_fill(const sd_case *c, const sd_geometry *geometry, int operand, sd_value *values);
/* A value in the tensor's own [least, most), from random bits. */
sd_value sd_data_within(const sd_tensor *tensor, uint64_t bits);
/* Whether any operand is of a flavour that is not moderate. */
bool sd_data_is_extreme(const sd_case *c);
/* Whether the rounding errors of its sums can be taken as independent. */
bool sd_data_is_random(const sd_case *c);

#endif
