/* Over the whole range of the dtype: floats of every normal exponent, integers of every width. */
#include "cases/data/draw.h"

static double any_float(const sd_data_source *from, uint64_t bits) {
    const sd_dtype_info *info = &sd_dtypes[from->keyed.dtype];
    const sd_domain domain = from->operand->domain;
    const double sign = domain == SD_POSITIVE || bits & 1 ? 1 : -1;
    if (from->op->traits & SD_SELECTS && (bits & 30) == 0) return sign * info->largest;
    /* A division may go by the reciprocal, which must be normal in f32 or f64 too. */
    const int top = ilogb(info->largest) - (info->largest > 1e30 ? 2 : 0);
    const int exponents = (domain == SD_WITHIN_ONE ? -1 : top) - info->min_exponent + 1;
    const int exponent = info->min_exponent + (int)sd_scale_down(sd_mix(bits), exponents);
    return sign * fmin(ldexp(1 + sd_fraction_of(bits), exponent), info->largest);
}

static int64_t any_integer(const sd_data_source *from, uint64_t bits) {
    /* An own op's reference may add them up in f64. */
    enum { MOST_OWN_DIGITS = 34 };
    const sd_dtype_info *info = &sd_dtypes[from->keyed.dtype];
    const bool is_own = sd_op_is_own(from->op);
    const int digits = is_own ? SD_MIN(info->digits, MOST_OWN_DIGITS) : info->digits;
    const int64_t largest = INT64_MAX >> (63 - digits), drawn = (int64_t)(bits >> (64 - digits));
    const int64_t sizes[] = {drawn, drawn, drawn >> sd_scale_down(sd_mix(bits), digits),
                             is_own ? drawn : largest};
    const int64_t size = sizes[bits >> 1 & 3];
    if (!info->is_signed || bits & 1) return size;
    /* The least of all has no negation in C, so only ops that order or move elements get it. */
    const unsigned traits = from->op->traits;
    return -size - (traits & SD_MOVES_DATA || (traits & SD_SELECTS && !(traits & SD_POINTWISE)));
}

static void fill(const sd_data_source *from, sd_value *values) {
    const sd_dtype dtype = from->keyed.dtype;
    for (int64_t i = 0; i < from->keyed.numel; i++) {
        const uint64_t bits = sd_hash(from->seed, (uint64_t)values[i].i);
        values[i] = sd_is_float(dtype) ? sd_round(dtype, (sd_value){.f = any_float(from, bits)})
                                       : (sd_value){.i = any_integer(from, bits)};
    }
}

const sd_flavour_kind sd_full_flavour = {fill, .milder = SD_VAST, .is_vast = true};
