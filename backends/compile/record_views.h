/* The forms in which a C reference may take an operand of records: their packed bytes, or an array
 * for each field. */
#ifndef SD_RECORD_VIEWS_H
#define SD_RECORD_VIEWS_H

#include "ops/core/record.h"

/* A view is a field's number, or this. */
enum { SD_PACKED_VIEW = SD_MAX_FIELDS, SD_VIEW_COUNT };

/* Makes each view in the set `wanted`, of `count` bytes. */
void sd_record_views_open(const sd_record *record, unsigned wanted, const sd_value *bytes,
                          int64_t count, void *views[SD_VIEW_COUNT]);
/* Frees them, after writing them to `bytes` unless that is NULL. */
void sd_record_views_close(const sd_record *record, unsigned wanted, sd_value *bytes, int64_t count,
                           void *views[SD_VIEW_COUNT]);

#endif
