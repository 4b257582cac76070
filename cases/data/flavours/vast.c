/* Floats like a model's logits, in the hundreds and thousands: of both signs, or all of one.
 * Integers that use all the digits that adding them up leaves room for. */
#include "cases/data/draw.h"

static void fill_floats(const sd_data_source *from, sd_value *values) {
    static const double scales[] = {150, 600, 3000, 12000};
    const sd_dtype dtype = from->keyed.dtype;
    const uint64_t plan = sd_hash(from->seed, UINT64_MAX - 3);
    const double scale = fmin(scales[plan & 3], sd_dtypes[dtype].largest / 4);
    /* Around one level, several elements of a row matter to a softmax. */
    const bool is_level = plan & 4;
    for (int64_t i = 0; i < from->keyed.numel; i++) {
        const double fraction = sd_fraction_of(sd_hash(from->seed, (uint64_t)values[i].i));
        const double x =
            is_level ? (plan & 24 ? -scale : scale) + 8 * fraction : scale * (2 * fraction - 1);
        values[i] = sd_round(
            dtype, (sd_value){.f = from->operand->domain == SD_POSITIVE ? fabs(x) + 1 : x});
    }
}

static int64_t magnitude(const sd_data_source *from, uint64_t bits) {
    const int terms =
        from->op->traits & SD_SUMS ? 64 - __builtin_clzll((uint64_t)from->keyed.numel) : 0;
    const int digits = sd_dtypes[from->keyed.dtype].digits - 1 - terms;
    return digits < 7 ? sd_up_to_a_hundred(from, bits) : (int64_t)(bits >> (64 - digits)) | 1;
}

static void fill(const sd_data_source *from, sd_value *values) {
    if (!sd_is_float(from->keyed.dtype))
        sd_draw_integers(from, magnitude, values);
    else if (from->operand->domain == SD_WITHIN_ONE)
        sd_flavours[SD_PLAIN]->fill(from, values);
    else
        fill_floats(from, values);
}

const sd_flavour_kind sd_vast_flavour = {fill, .share = 2, .milder = SD_LARGE, .is_vast = true};
