#include "cases/data/data.h"
#include "cases/data/draw.h"
#include "cases/data/holding.h"
#include "cases/data/record.h"

#include <stdlib.h>

/* Each step below turns the keys in `values` into elements, or changes some elements. */

sd_value sd_data_within(const sd_tensor *tensor, uint64_t bits) {
    const double x = tensor->least + (tensor->most - tensor->least) * sd_fraction_of(bits);
    return sd_round(tensor->dtype,
                    sd_value_of(tensor->dtype, sd_is_float(tensor->dtype) ? x : floor(x)));
}

static void draw_all(const sd_data_source *from, sd_flavour flavour, sd_value *values) {
    const int64_t count = from->keyed.numel;
    if (from->keyed.range) {
        for (int64_t i = 0; i < count; i++)
            values[i].i =
                sd_scale_down(sd_hash(from->seed, (uint64_t)values[i].i), from->keyed.range);
    } else if (from->keyed.least < from->keyed.most) {
        for (int64_t i = 0; i < count; i++)
            values[i] = sd_data_within(&from->keyed, sd_hash(from->seed, (uint64_t)values[i].i));
    } else {
        sd_flavours[flavour]->fill(from, values);
    }
}

static sd_value nth_distinct(const sd_data_source *from, int64_t n) {
    if (from->keyed.range || !sd_is_float(from->keyed.dtype)) return (sd_value){.i = n};
    return sd_decode(from->keyed.dtype,
                     sd_encode(from->keyed.dtype, (sd_value){.f = 1}) + (uint64_t)n);
}

/* Each line along the unique axis is a run of the permutation j -> (step * j + shift) % capacity.
 */
static bool draw_unique(const sd_data_source *from, sd_value *values) {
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
static void reverse_each_row(const sd_data_source *from, sd_value *values) {
    const int64_t width = from->keyed.shape[from->keyed.rank - 1];
    for (int64_t i = 0; i < from->keyed.numel; i++)
        values[i].i = i / width * width + width - 1 - i % width;
}

static sd_value special_value(const sd_data_source *from, sd_special special, uint64_t bits) {
    const sd_dtype_info *info = &sd_dtypes[from->keyed.dtype];
    const double sign = bits & 256 ? 1 : -1;
    if (!sd_is_float(from->keyed.dtype)) {
        const int64_t largest = INT64_MAX >> (63 - info->digits);
        const bool extreme = from->op->traits & SD_SELECTS && special != SD_ZERO;
        return (sd_value){.i = !extreme ? 0 : sign > 0 ? largest : info->is_signed ? -largest : 0};
    }
    const double specials[] = {
        [SD_NAN] = NAN, -INFINITY, INFINITY, sign * 0.0, ldexp(sign, info->min_exponent - 1)};
    return sd_round(from->keyed.dtype, (sd_value){.f = specials[special]});
}

/* One value goes first, last or anywhere; for some seeds an eighth of the rest follow. */
static void plant_specials(const sd_data_source *from, sd_special special, sd_value *values) {
    const int64_t keys = sd_tensor_span(&from->keyed);
    const uint64_t plan = sd_hash(from->seed, UINT64_MAX - 2);
    const int64_t places[] = {0, keys - 1, sd_scale_down(plan, keys), sd_scale_down(plan, keys)};
    int64_t *key = sd_resize(NULL, (size_t)from->keyed.numel, sizeof *key);
    sd_tensor_places(&from->keyed, key);
    for (int64_t i = 0; i < from->keyed.numel; i++) {
        const uint64_t bits = sd_hash(plan, (uint64_t)key[i]);
        if (key[i] == places[plan & 3] || (plan & 4 && (bits & 7) == 0))
            values[i] = special_value(from, special, bits);
    }
    free(key);
}

/* The axis that the op works along, or else the last. */
static int row_axis(const sd_case *c, int rank) {
    for (int p = 0; p < sd_param_count(c->op); p++)
        if (c->op->param[p].kind == SD_PARAM_AXIS && c->problem.param[p] < rank)
            return (int)c->problem.param[p];
    return rank - 1;
}

/* As padding or a window would mask it, and never all of it. */
static bool is_masked(uint64_t row_bits, int64_t at, int64_t length) {
    const int64_t kept = 1 + sd_scale_down(row_bits, row_bits & 1 ? length : SD_MIN(length, 4));
    return row_bits & 6 ? at < length - kept : at >= kept;
}

static bool is_zeroed(uint64_t row_bits, int64_t at) {
    enum { BLOCK = 128 /* a multiple of what quantisers use */ };
    return row_bits & 1 && (row_bits & 2 || sd_hash(row_bits, (uint64_t)(at / BLOCK)) & 1);
}

static void plant_runs(const sd_data_source *from, sd_special special, int axis, sd_value *values) {
    const sd_tensor *keyed = &from->keyed;
    const int64_t length = axis < 0 ? 1 : keyed->shape[axis],
                  stride = axis < 0 ? 0 : keyed->stride[axis];
    int64_t *key = sd_resize(NULL, (size_t)keyed->numel, sizeof *key);
    sd_tensor_places(keyed, key);
    for (int64_t i = 0; i < keyed->numel; i++) {
        const int64_t at = stride ? key[i] / stride % length : 0;
        const uint64_t row_bits = sd_hash(~from->seed, (uint64_t)(key[i] - at * stride));
        if (special == SD_ZERO_ROWS && is_zeroed(row_bits, at)) values[i].i = 0;
        if (special == SD_MASKED && stride && is_masked(row_bits, at, length))
            values[i] = special_value(from, SD_MINUS_INFINITY, 0);
    }
    free(key);
}

static void thin_out_factors(const sd_data_source *from, sd_value *values) {
    enum { KEPT = 6 /* of a row, on average, beside its last */ };
    const sd_tensor *keyed = &from->keyed;
    const int64_t length = keyed->shape[from->row_axis], stride = keyed->stride[from->row_axis];
    int64_t *key = sd_resize(NULL, (size_t)keyed->numel, sizeof *key);
    sd_tensor_places(keyed, key);
    for (int64_t i = 0; i < keyed->numel; i++) {
        const double x = sd_number_of(keyed->dtype, values[i]);
        const bool is_kept = sd_scale_down(sd_hash(~from->seed, (uint64_t)key[i]), length) < KEPT ||
                             (stride && key[i] / stride % length == length - 1);
        if (!is_kept || x == 0) values[i] = sd_value_of(keyed->dtype, x < 0 ? -1 : 1);
    }
    free(key);
}

/* Odd slices stand for long constant runs; the last even one holds the extreme. */
static void plant_between_runs(const sd_data_source *from, int axis, sd_value *values) {
    static const double planted[] = {1, 0, 2, 0, 3, 0, 4, 0, 6};
    const sd_lines lines = sd_tensor_lines(&from->keyed, axis);
    for (int64_t i = 0; i < from->keyed.numel; i++) {
        const double x = planted[i / lines.inner % lines.length];
        values[i] = sd_value_of(from->keyed.dtype, from->op->traits & SD_SEEKS_LEAST ? 8 - x : x);
    }
}

/* Moves each index that names a constant run to a planted slice. */
static void aim_at_plants(const sd_data_source *from, const sd_geometry *geometry,
                          sd_value *values) {
    const int out = sd_first_output(from->op);
    const sd_lines lines =
        sd_tensor_lines(&geometry->model->tensor[out], geometry->giant_axis[out]);
    const int64_t inner = from->keyed.range == lines.length ? 1 : lines.inner;
    for (int64_t i = 0; i < from->keyed.numel; i++)
        values[i].i += values[i].i / inner % lines.length % 2 * inner;
}

void sd_data_fill(const sd_case *c, const sd_geometry *geometry, int operand, sd_value *values) {
    const sd_content *content = &c->operand[operand].content;
    sd_data_source from = {c->op, &c->op->operand[operand], geometry->model->tensor[operand],
                           sd_hash(sd_mix(c->seed), (uint64_t)operand)};
    from.row_axis = SD_MAX(row_axis(c, from.keyed.rank) - from.operand->axes_after_sum, -1);
    if (from.keyed.numel == 0) return;
    if (sd_starts_poisoned(c->op, &c->problem, operand)) {
        for (int64_t i = 0; i < from.keyed.numel; i++) values[i].f = content->zeroed ? 0 : NAN;
        return;
    }

    sd_layout_apply_keys(&c->operand[operand].layout, &from.keyed);
    sd_tensor_places(&from.keyed, &values->i);
    if (from.operand->record) {
        sd_draw_records(&from, values);
        return;
    }

    const bool unique =
        from.operand->always_unique || (content->unique && from.keyed.unique_axis != SD_NO_AXIS);
    if (c->form == SD_STRETCHED && geometry->giant_axis[operand] != SD_NO_AXIS)
        plant_between_runs(&from, geometry->giant_axis[operand], values);
    else if (c->form == SD_TILED && from.operand->always_unique)
        reverse_each_row(&from, values);
    else if (from.operand->holding ? !sd_draw_holding(&from, content->flavour, values)
                                   : !unique || !draw_unique(&from, values))
        draw_all(&from, content->flavour, values);
    if (from.operand->traits & SD_FACTORS) thin_out_factors(&from, values);
    if (from.operand->holding) sd_finish_holding(&from, values);

    if (c->form == SD_STRETCHED && from.keyed.range) aim_at_plants(&from, geometry, values);
    if (!content->special || from.keyed.range) return;
    if (!sd_is_run(content->special))
        plant_specials(&from, content->special, values);
    else if (from.keyed.least <= 0 && (from.keyed.most > 0 || from.keyed.least == from.keyed.most))
        plant_runs(&from, content->special, row_axis(c, from.keyed.rank), values);
}

bool sd_data_is_extreme(const sd_case *c) {
    SD_EACH_OPERAND(operand, c)
        if (!sd_flavours[operand->content.flavour]->is_moderate) return true;
    return false;
}

bool sd_data_is_random(const sd_case *c) {
    /* With few digits there are few values, and each rounds the same way every time. */
    bool random = sd_itemsize(c->dtype) > 1;
    SD_EACH_OPERAND(operand, c)
        random &= sd_flavours[operand->content.flavour]->is_random && !operand->content.unique &&
                  !operand->layout.repeated && !operand->layout.window;
    return random;
}
