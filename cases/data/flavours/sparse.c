/* Rows of zeros but for a few small powers of two. Hardly anything rounds however long they are,
 * and a sum or an extreme hangs on the last element. */
#include "cases/data/rows.h"

static void fill(const sd_data_source *from, sd_value *values) {
    static const double sizes[SD_ROW_PART_COUNT] = {0, 1, 2, 4};
    const sd_dtype dtype = from->keyed.dtype;
    const bool is_negative = from->op->traits & SD_SEEKS_LEAST && sd_dtypes[dtype].is_signed;
    double numbers[SD_ROW_PART_COUNT] = {0};
    for (int part = SD_ANYWHERE; part < SD_ROW_PART_COUNT; part++)
        numbers[part] = (is_negative ? -sizes[part] : sizes[part]) /
                        (from->operand->domain == SD_WITHIN_ONE ? 4 : 1);
    sd_fill_rows(from, numbers, values);
}

const sd_flavour_kind sd_sparse_flavour = {fill, .is_moderate = true, .is_keen = true,
                                           .milder = SD_EXACT};
