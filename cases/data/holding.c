#include "cases/data/holding.h"
#include "cases/data/draw.h"

#include <stdlib.h>

static int64_t row_length(const sd_tensor *tensor) {
    return tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
}

static uint64_t plan_of(const sd_data_source *from) {
    return sd_hash(from->seed, UINT64_MAX - 7);
}

static int by_integer(const void *a, const void *b) {
    const int64_t left = ((const sd_value *)a)->i, right = ((const sd_value *)b)->i;
    return (left > right) - (left < right);
}

static int by_float(const void *a, const void *b) {
    const double left = ((const sd_value *)a)->f, right = ((const sd_value *)b)->f;
    return (left > right) - (left < right);
}

/* Sorted draws from a range that is shorter by `count - 1`, each moved up by its place. */
static void draw_rising(uint64_t seed, int64_t span, bool strictly, sd_value *values,
                        int64_t count) {
    for (int64_t i = 0; i < count; i++)
        values[i].i = sd_scale_down(sd_hash(seed, (uint64_t)i), strictly ? span - count + 1 : span);
    qsort(values, (size_t)count, sizeof *values, by_integer);
    for (int64_t i = 0; i < count && strictly; i++) values[i].i += i;
}

/* A quarter of the seeds may leave a sequence empty, unless the offsets are to be unique. */
static void draw_offsets(const sd_data_source *from, sd_value *values) {
    const int64_t length = row_length(&from->keyed), end = sd_limit_of(&from->keyed) - 1;
    const bool strictly =
        end >= length - 1 && (from->operand->holding->unique || plan_of(from) & 3);
    for (int64_t first = 0; first < from->keyed.numel; first += length) {
        sd_value *row = values + first;
        if (length > 2)
            draw_rising(sd_hash(from->seed, (uint64_t)first), strictly ? end - 1 : end + 1,
                        strictly, row + 1, length - 2);
        for (int64_t i = 1; i < length - 1 && strictly; i++) row[i].i++;
        row[length - 1].i = end;
        row[0].i = 0;
    }
}

static void draw_unique(const sd_data_source *from, sd_value *values) {
    const int64_t least = sd_least_of(&from->keyed), span = sd_limit_of(&from->keyed) - least;
    const int64_t length =
        from->operand->holding->unique == SD_UNIQUE ? from->keyed.numel : row_length(&from->keyed);
    for (int64_t first = 0; first < from->keyed.numel; first += length) {
        sd_value *row = values + first;
        const uint64_t seed = sd_hash(from->seed, (uint64_t)first);
        draw_rising(seed, span, true, row, length);
        for (int64_t i = 0; i < length; i++) {
            const int64_t j = sd_scale_down(sd_hash(~seed, (uint64_t)i), i + 1);
            const int64_t drawn = least + row[i].i;
            row[i] = row[j];
            row[j].i = drawn;
        }
    }
}

/* Both ends, the first few, and what lies around a power of two are where tiles and splits end. */
static int64_t length_from(uint64_t bits, int64_t least, int64_t most) {
    const int64_t any = least + sd_scale_down(bits, most - least + 1);
    const int64_t power = any > 0 ? INT64_C(1) << (63 - __builtin_clzll((uint64_t)any)) : 0;
    const int64_t lengths[] = {most,
                               most,
                               least,
                               least + (int64_t)(bits >> 3 & 7),
                               power + (int64_t)(bits >> 3 & 0xff) % 3 - 1,
                               any,
                               any,
                               any};
    return SD_MAX(SD_MIN(lengths[bits & 7], most), least);
}

static double quantile_at(const sd_holding *holding, double fraction) {
    const double at = fraction * (holding->quantile_count - 1);
    const double *below = &holding->quantiles[(int)at];
    return below[0] + (below[1] - below[0]) * (at - floor(at));
}

/* Any bytes, but no NaN or infinity if they are a float's. */
static sd_value from_bits(sd_dtype dtype, uint64_t bits) {
    const sd_value value = sd_decode(dtype, bits >> (64 - 8 * sd_itemsize(dtype)));
    if (dtype == SD_BOOL) return (sd_value){.i = (int64_t)(bits & 1)};
    return sd_is_float(dtype) && !isfinite(value.f) ? (sd_value){.f = 0} : value;
}

static void draw_each(const sd_data_source *from, sd_value *values) {
    const sd_holding *holding = from->operand->holding;
    const sd_tensor *keyed = &from->keyed;
    for (int64_t i = 0; i < keyed->numel; i++) {
        const uint64_t bits = sd_hash(from->seed, (uint64_t)values[i].i);
        if (holding->holds == SD_HOLDS_BITS)
            values[i] = from_bits(keyed->dtype, bits);
        else if (holding->holds == SD_HOLDS_LENGTHS)
            values[i].i = length_from(bits, sd_least_of(keyed), sd_limit_of(keyed) - 1);
        else
            values[i] =
                sd_round(keyed->dtype, (sd_value){.f = quantile_at(holding, sd_fraction_of(bits))});
    }
}

bool sd_draw_holding(const sd_data_source *from, sd_flavour flavour, sd_value *values) {
    const sd_holding *holding = from->operand->holding;
    const bool follows_quantiles = holding->quantile_count && flavour == SD_PLAIN &&
                                   sd_is_float(from->keyed.dtype) &&
                                   from->keyed.least == from->keyed.most;
    if (holding->holds == SD_HOLDS_OFFSETS)
        draw_offsets(from, values);
    else if (holding->unique)
        draw_unique(from, values);
    else if (holding->holds > SD_HOLDS_INDICES || follows_quantiles)
        draw_each(from, values);
    else
        return false;
    return true;
}

/* It follows from the value alone, so ties stay, also between operands of one domain. */
static double within(const sd_holding *holding, double x) {
    const double least = holding->least, most = holding->most;
    if (x >= least && x <= most) return x;
    if (-x >= least && -x <= most) return -x;
    if (isinf(most) || isinf(least)) return isinf(most) ? least + fabs(x) : most - fabs(x);
    const uint64_t bits = sd_hash(0, (uint64_t)((sd_value){.f = fabs(x)}).i);
    return least + (most - least) * sd_fraction_of(bits);
}

/* In half of the seeds, a quarter of the elements. One in sixteen has nothing else. */
static void plant_padding(const sd_data_source *from, sd_value *values) {
    const uint64_t plan = plan_of(from) >> 8;
    if (plan & 1) return;
    int64_t *key = sd_resize(NULL, (size_t)from->keyed.numel, sizeof *key);
    sd_tensor_places(&from->keyed, key);
    for (int64_t i = 0; i < from->keyed.numel; i++)
        if ((plan & 14) == 0 || sd_hash(plan, (uint64_t)key[i]) % 4 == 0)
            values[i].i = from->operand->holding->padding;
    free(key);
}

void sd_finish_holding(const sd_data_source *from, sd_value *values) {
    const sd_holding *holding = from->operand->holding;
    const sd_dtype dtype = from->keyed.dtype;
    const int64_t count = from->keyed.numel, length = row_length(&from->keyed);
    if (sd_is_float(dtype) && (isfinite(holding->least) || isfinite(holding->most)))
        for (int64_t i = 0; i < count; i++)
            values[i] = sd_round(dtype, (sd_value){.f = within(holding, values[i].f)});
    for (int64_t first = 0; first < count && holding->is_sorted; first += length)
        qsort(values + first, (size_t)length, sizeof *values,
              sd_is_float(dtype) ? by_float : by_integer);
    if (holding->has_padding) plant_padding(from, values);
}
