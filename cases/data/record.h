/* The data of an operand whose elements are records. */
#ifndef SD_DATA_RECORD_H
#define SD_DATA_RECORD_H

#include "cases/data/content.h"

/* Turns the keys of its bytes into the bytes. */
void sd_draw_records(const sd_data_source *from, sd_value *values);
/* Makes them other records of the same magnitude: new integers, and new signs for the floats.
 * A field with a range stays, since it may be an exponent. */
void sd_scramble_records(const sd_record *record, uint64_t seed, sd_value *values, int64_t count);

#endif
