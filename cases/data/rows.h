/* For flavours in which only a few elements of each row count. */
#ifndef SD_ROWS_H
#define SD_ROWS_H

#include "cases/data/content.h"

typedef enum sd_row_part {
    SD_BACKGROUND,
    SD_ANYWHERE, /* one element, in half of the rows */
    SD_NEAR_END, /* one of the last eight */
    SD_LAST,
    SD_ROW_PART_COUNT
} sd_row_part;

/* Turns each key into the number for its part of a row. */
void sd_fill_rows(const sd_data_source *from, const double numbers[SD_ROW_PART_COUNT],
                  sd_value *values);

#endif
