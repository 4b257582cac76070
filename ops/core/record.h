/* A packed struct, such as a quantised block. An operand of them is u8, with the bytes of one as
 * its last axis. */
#ifndef SD_RECORD_H
#define SD_RECORD_H

#include "ops/core/dtype.h"

enum { SD_MAX_FIELDS = 16, SD_LARGEST_RECORD = 4096 };

typedef struct sd_field {
    const char *name;
    sd_dtype dtype;
    int count, offset;
    double least, limit; /* if they differ, its data lies in [least, limit) */
} sd_field;

typedef struct sd_record {
    int bytes, field_count;
    sd_field field[SD_MAX_FIELDS];
} sd_record;

/* These take the bytes of one record, each in a value of its own. */
static inline sd_value sd_field_get(const sd_field *field, const sd_value *record, int item) {
    const int size = sd_itemsize(field->dtype);
    uint64_t bits = 0;
    for (int i = 0; i < size; i++)
        bits |= (uint64_t)(uint8_t)record[field->offset + item * size + i].i << 8 * i;
    return sd_decode(field->dtype, bits);
}

static inline void sd_field_set(const sd_field *field, sd_value *record, int item, sd_value value) {
    const int size = sd_itemsize(field->dtype);
    const uint64_t bits = sd_encode(field->dtype, value);
    for (int i = 0; i < size; i++) record[field->offset + item * size + i].i = (uint8_t)(bits >> 8 * i);
}

#endif
