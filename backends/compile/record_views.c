#include "backends/compile/record_views.h"

#include <stdlib.h>

void sd_record_views_open(const sd_record *record, unsigned wanted, const sd_value *bytes,
                          int64_t count, void *views[SD_VIEW_COUNT]) {
    if (wanted & SD_BIT(SD_PACKED_VIEW)) {
        uint8_t *packed = views[SD_PACKED_VIEW] = sd_alloc((size_t)count, 1);
        for (int64_t i = 0; i < count; i++) packed[i] = (uint8_t)bytes[i].i;
    }
    for (int f = 0; f < record->field_count; f++) {
        const sd_field *field = &record->field[f];
        if (!(wanted & SD_BIT(f))) continue;
        sd_value *next = views[f] = sd_alloc((size_t)(count / record->bytes * field->count), sizeof *next);
        for (int64_t first = 0; first < count; first += record->bytes)
            for (int i = 0; i < field->count; i++) *next++ = sd_field_get(field, bytes + first, i);
    }
}

void sd_record_views_close(const sd_record *record, unsigned wanted, sd_value *bytes, int64_t count,
                           void *views[SD_VIEW_COUNT]) {
    if (wanted & SD_BIT(SD_PACKED_VIEW)) {
        uint8_t *packed = views[SD_PACKED_VIEW];
        for (int64_t i = 0; bytes && i < count; i++) bytes[i].i = packed[i];
        free(packed);
    }
    for (int f = 0; f < record->field_count; f++) {
        const sd_field *field = &record->field[f];
        if (!(wanted & SD_BIT(f))) continue;
        const sd_value *next = views[f];
        for (int64_t first = 0; bytes && first < count; first += record->bytes)
            for (int i = 0; i < field->count; i++) sd_field_set(field, bytes + first, i, *next++);
        free(views[f]);
    }
}
