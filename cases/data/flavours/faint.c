/* Plain floats at a thousandth of the size, as gradients are: an epsilon beside them matters. */
#include "cases/data/draw.h"

static void fill(const sd_data_source *from, sd_value *values) {
    const sd_dtype dtype = from->keyed.dtype;
    sd_flavours[SD_PLAIN]->fill(from, values);
    if (!sd_is_float(dtype)) return;
    /* They stay normal, and so do their squares where an own op may store those. */
    const int least = sd_dtypes[dtype].min_exponent / (sd_op_is_own(from->op) ? 2 : 1);
    const int quartered = from->operand->domain == SD_WITHIN_ONE ? 2 : 0;
    const double scale = ldexp(1, SD_MAX(-10, least + 2 + quartered));
    for (int64_t i = 0; i < from->keyed.numel; i++) values[i].f *= scale;
}

const sd_flavour_kind sd_faint_flavour = {
    fill, .is_random = true,
    .failure = "results are off on very small values, as with a wrong epsilon or an underflow"};
