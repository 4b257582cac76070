#include "cases/data/record.h"

#include "cases/data/draw.h"

/* Never the most negative: a symmetric quantiser does not make it, and kernels negate. */
static sd_value any_integer(sd_dtype dtype, uint64_t bits) {
    const sd_dtype_info *info = &sd_dtypes[dtype];
    const int64_t size = (int64_t)(bits >> (64 - info->digits));
    return (sd_value){.i = info->is_signed && bits & 1 ? -size : size};
}

/* Of either sign, from 2^-6 to 1/2: normal in every float dtype, and far from overflow. */
static sd_value scale(uint64_t bits) {
    const double size = ldexp(1 + sd_fraction_of(bits), -2 - (int)((bits >> 1 & 0xff) % 5));
    return (sd_value){.f = bits & 1 ? -size : size};
}

static sd_value within_range(const sd_field *field, uint64_t bits) {
    const double x = field->least + (field->limit - field->least) * sd_fraction_of(bits);
    return sd_value_of(field->dtype, sd_is_float(field->dtype) ? x : floor(x));
}

/* One record in 16 has scales of 0, as a block of zeros gets. */
static void draw_record(const sd_record *record, uint64_t seed, sd_value *bytes) {
    const bool is_zero = seed % 16 == 0;
    for (const sd_field *field = record->field; field < record->field + record->field_count; field++)
        for (int i = 0; i < field->count; i++) {
            const uint64_t bits = sd_hash(seed, (uint64_t)field->offset + (uint64_t)i);
            sd_field_set(field, bytes, i,
                         field->least < field->limit ? within_range(field, bits)
                         : !sd_is_float(field->dtype) ? any_integer(field->dtype, bits)
                         : is_zero                    ? (sd_value){.f = 0}
                                                      : scale(bits));
        }
}

void sd_draw_records(const sd_data_source *from, sd_value *values) {
    const sd_record *record = from->operand->record;
    for (int64_t first = 0; first < from->keyed.numel; first += record->bytes)
        draw_record(record, sd_hash(from->seed, (uint64_t)values[first].i), values + first);
}

static void scramble_field(const sd_field *field, uint64_t seed, sd_value *bytes) {
    for (int i = 0; i < field->count && field->least == field->limit; i++) {
        const uint64_t bits = sd_hash(seed, (uint64_t)field->offset + (uint64_t)i);
        const sd_value old = sd_field_get(field, bytes, i);
        sd_field_set(field, bytes, i,
                     sd_is_float(field->dtype) ? (sd_value){.f = bits & 1 ? -old.f : old.f}
                                               : any_integer(field->dtype, bits));
    }
}

void sd_scramble_records(const sd_record *record, uint64_t seed, sd_value *values, int64_t count) {
    for (int64_t first = 0; first < count; first += record->bytes)
        for (int f = 0; f < record->field_count; f++)
            scramble_field(&record->field[f], sd_hash(seed, (uint64_t)first), values + first);
}
