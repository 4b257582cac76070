#include "cases/data/data.h"

#include <math.h>
#include <stdlib.h>

/* Each step below turns the keys in `values` into elements, or changes some elements. */
typedef struct source {
    const sd_case *c;
    const sd_operand *operand;
    sd_tensor keyed; /* the model's tensor, with strides that give keys */
    sd_dtype dtype;
    sd_flavour flavour;
    uint64_t seed;
} source;

static double fraction_of(uint64_t bits) {
    return (double)(int64_t)(bits >> 11) * 0x1p-53;
}

/* Never zero, so that a dropped term shows. Long sums in a narrow type must not drift. */
static double small_integer(uint64_t bits, sd_dtype dtype) {
    static const double leaning[] = {1, 2, 3, 1, 2, -1, -2, -3},
                        level[] = {1, 2, 1, 3, -1, -2, -1, -3};
    return (sd_itemsize(dtype) < 4 ? level : leaning)[bits & 7];
}

SD_SPECIALISED double draw_float(const source *from, uint64_t bits) {
    static const double signs[] = {1, 1, 1, 1, 1, -1, -1, -1};
    static const double halvings[] = {0x1p-1, 0x1p-2, 0x1p-3, 0x1p-4,
                                      0x1p-5, 0x1p-6, 0x1p-7, 0x1p-8};
    const double sign = signs[bits & 7], fraction = fraction_of(bits);
    const int digits = sd_dtypes[from->dtype].digits;
    switch (from->flavour) {
    case SD_EXACT: return small_integer(bits, from->dtype);
    case SD_LARGE: {
        /* A table, since a branch on a random bit is mispredicted every other time. */
        const double sizes[] = {(1 + fraction) * halvings[bits >> 4 & 7], 1 + 119 * fraction};
        return sign * sizes[bits >> 3 & 1];
    }
    case SD_SHIFTED: return (1 << (digits > 24 ? 26 : SD_MIN(digits - 2, 10))) + 4 * fraction;
    default: return sign * (0.25 + 3.75 * fraction);
    }
}

static int64_t draw_integer(const source *from, uint64_t bits) {
    const sd_dtype_info *info = &sd_dtypes[from->dtype];
    const bool selects = from->c->op->traits & SD_SELECTS;
    if (from->dtype == SD_BOOL) return (int64_t)(bits & 1);
    int64_t size = 1 + sd_scale_down(bits, 100);
    if (from->flavour == SD_EXACT)
        size = 1 + sd_scale_down(bits, 3);
    else if (selects && from->flavour == SD_LARGE)
        size = (int64_t)(bits >> (64 - info->digits));
    else if (from->flavour == SD_LARGE && from->dtype == SD_I64)
        size = (int64_t)(bits >> 45);
    return info->is_signed && (bits & 7) < 3 ? -size : size;
}

sd_value sd_data_within(const sd_tensor *tensor, uint64_t bits) {
    const double x = tensor->least + (tensor->most - tensor->least) * fraction_of(bits);
    return sd_round(tensor->dtype,
                    sd_value_of(tensor->dtype, sd_is_float(tensor->dtype) ? x : floor(x)));
}

SD_SPECIALISED void draw_floats(sd_dtype dtype, const source from, sd_value *values) {
    const sd_domain domain = from.operand->domain;
    for (int64_t i = 0; i < from.keyed.numel; i++) {
        double x = draw_float(&from, sd_hash(from.seed, (uint64_t)values[i].i));
        if (domain != SD_ANY) x = domain == SD_POSITIVE ? fabs(x) : x / 4;
        values[i] = sd_round(dtype, (sd_value){.f = x});
    }
}

static void draw_all(const source *from, sd_value *values) {
    const int64_t count = from->keyed.numel;
    if (from->keyed.range) {
        for (int64_t i = 0; i < count; i++)
            values[i].i =
                sd_scale_down(sd_hash(from->seed, (uint64_t)values[i].i), from->keyed.range);
    } else if (from->keyed.least < from->keyed.most) {
        for (int64_t i = 0; i < count; i++)
            values[i] = sd_data_within(&from->keyed, sd_hash(from->seed, (uint64_t)values[i].i));
    } else if (!sd_is_float(from->dtype)) {
        for (int64_t i = 0; i < count; i++)
            values[i].i = draw_integer(from, sd_hash(from->seed, (uint64_t)values[i].i));
    } else {
        SD_FOR_DTYPE(draw_floats, from->dtype, *from, values);
    }
}

static sd_value nth_distinct(const source *from, int64_t n) {
    if (from->keyed.range || !sd_is_float(from->dtype)) return (sd_value){.i = n};
    return sd_decode(from->dtype, sd_encode(from->dtype, (sd_value){.f = 1}) + (uint64_t)n);
}

/* Each line along the unique axis is a run of the permutation j -> (step * j + shift) % capacity.
 */
static bool draw_unique(const source *from, sd_value *values) {
    const sd_tensor *keyed = &from->keyed;
    const int axis = keyed->unique_axis;
    const int64_t length = axis == SD_ALL_AXES ? keyed->numel : keyed->shape[axis];
    const int64_t stride = axis == SD_ALL_AXES ? 1 : keyed->stride[axis];
    const int64_t capacity = sd_unique_capacity(keyed);
    if (length > capacity || stride == 0 || capacity > INT32_MAX) return false;
    int64_t step = 1 + sd_scale_down(sd_hash(from->seed, UINT64_MAX - 1), capacity);
    while (sd_gcd(step, capacity) != 1) step++;
    for (int64_t i = 0; i < keyed->numel; i++) {
        const int64_t key = values[i].i, j = key / stride % length;
        const int64_t shift =
            sd_scale_down(sd_hash(from->seed, (uint64_t)(key - j * stride)), capacity);
        values[i] = nth_distinct(from, (step * j + shift) % capacity);
        if (keyed->holes && sd_hash(~from->seed, (uint64_t)key) % 5 == 0) values[i].i = -1;
    }
    return true;
}

/* Closed on every row, so that it stays a permutation wherever the last period is cut off. */
static void reverse_each_row(const source *from, sd_value *values) {
    const int64_t width = from->keyed.shape[from->keyed.rank - 1];
    for (int64_t i = 0; i < from->keyed.numel; i++)
        values[i].i = i / width * width + width - 1 - i % width;
}

static sd_value special_value(const source *from, uint64_t bits) {
    const sd_dtype_info *info = &sd_dtypes[from->dtype];
    const double sign = bits & 256 ? 1 : -1;
    if (!sd_is_float(from->dtype)) {
        const int64_t largest = INT64_MAX >> (63 - info->digits);
        const bool extreme = from->c->op->traits & SD_SELECTS && from->c->special != SD_ZERO;
        return (sd_value){.i = !extreme ? 0 : sign > 0 ? largest : info->is_signed ? -largest : 0};
    }
    const double specials[] = {NAN, -INFINITY, INFINITY, sign * 0.0,
                               ldexp(sign, info->min_exponent - 1)};
    return sd_round(from->dtype, (sd_value){.f = specials[from->c->special]});
}

/* One value goes first, last or anywhere; for some seeds an eighth of the rest follow. */
static void plant_specials(const source *from, sd_value *values) {
    const int64_t keys = sd_tensor_span(&from->keyed);
    const uint64_t plan = sd_hash(from->seed, UINT64_MAX - 2);
    const int64_t places[] = {0, keys - 1, sd_scale_down(plan, keys), sd_scale_down(plan, keys)};
    int64_t *key = sd_resize(NULL, (size_t)from->keyed.numel, sizeof *key);
    sd_tensor_places(&from->keyed, key);
    for (int64_t i = 0; i < from->keyed.numel; i++) {
        const uint64_t bits = sd_hash(plan, (uint64_t)key[i]);
        if (key[i] == places[plan & 3] || (plan & 4 && (bits & 7) == 0))
            values[i] = special_value(from, bits);
    }
    free(key);
}

/* Odd slices stand for long constant runs; the last even one holds the extreme. */
static void plant_between_runs(const source *from, int axis, sd_value *values) {
    static const double planted[] = {1, 0, 2, 0, 3, 0, 4, 0, 6};
    const sd_lines lines = sd_tensor_lines(&from->keyed, axis);
    for (int64_t i = 0; i < from->keyed.numel; i++) {
        const double x = planted[i / lines.inner % lines.length];
        values[i] = sd_value_of(from->dtype, from->c->op->traits & SD_SEEKS_LEAST ? 8 - x : x);
    }
}

/* Moves each index that names a constant run to a planted slice. */
static void aim_at_plants(const source *from, const sd_geometry *geometry, sd_value *values) {
    const int out = sd_first_output(from->c->op);
    const sd_lines lines = sd_tensor_lines(&geometry->model.tensor[out], geometry->giant_axis[out]);
    const int64_t inner = from->keyed.range == lines.length ? 1 : lines.inner;
    for (int64_t i = 0; i < from->keyed.numel; i++)
        values[i].i += values[i].i / inner % lines.length % 2 * inner;
}

void sd_data_fill(const sd_case *c, const sd_geometry *geometry, int operand, sd_value *values) {
    source from = {c,
                   &c->op->operand[operand],
                   geometry->model.tensor[operand],
                   c->operand_dtype[operand],
                   c->flavour,
                   sd_hash(sd_mix(c->seed), (uint64_t)operand)};
    if (from.keyed.numel == 0) return;
    if (sd_starts_poisoned(c->op, &c->problem, operand)) {
        for (int64_t i = 0; i < from.keyed.numel; i++) values[i].f = c->zeroed ? 0 : NAN;
        return;
    }
    if (from.flavour == SD_SHIFTED && operand > 0) from.flavour = SD_PLAIN;
    sd_layout_apply_keys(&c->layout[operand], &from.keyed);
    sd_tensor_places(&from.keyed, &values->i);

    const bool unique =
        from.operand->always_unique || (c->unique && from.keyed.unique_axis != SD_NO_AXIS);
    if (c->form == SD_STRETCHED && geometry->giant_axis[operand] != SD_NO_AXIS)
        plant_between_runs(&from, geometry->giant_axis[operand], values);
    else if (c->form == SD_TILED && from.operand->always_unique)
        reverse_each_row(&from, values);
    else if (!unique || !draw_unique(&from, values))
        draw_all(&from, values);

    if (c->form == SD_STRETCHED && from.keyed.range) aim_at_plants(&from, geometry, values);
    if (c->special_operands & SD_BIT(operand) && !from.keyed.range) plant_specials(&from, values);
}

bool sd_data_is_random(const sd_case *c) {
    /* With few digits there are few values, and each rounds the same way every time. */
    bool random = c->flavour == SD_PLAIN && sd_itemsize(c->dtype) > 1 && !c->unique;
    for (int o = 0; o < SD_MAX_OPERANDS; o++)
        random &= !c->layout[o].repeated && !c->layout[o].window;
    return random;
}
