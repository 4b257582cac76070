#include "ops/core/dtype.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

const sd_dtype_info sd_dtypes[SD_DTYPE_COUNT] = {
    {"f64", "float64", "double", "double", 8, 53, -1022, true, DBL_MAX},
    {"f32", "float32", "float", "float", 4, 24, -126, true, FLT_MAX},
    {"f16", "float16", "__half", "half", 2, 11, -14, true, 65504},
    {"bf16", "bfloat16", "__nv_bfloat16", "ushort", 2, 8, -126, true, 0x1.fep127},
    {"f8e4m3", "float8_e4m3fn", "__nv_fp8_e4m3", "uchar", 1, 4, -6, true, 448},
    {"f8e5m2", "float8_e5m2", "__nv_fp8_e5m2", "uchar", 1, 3, -14, true, 57344},
    {"i64", "int64", "long", "long", 8, 63, 0, true, 0x1p63},
    {"i32", "int32", "int", "int", 4, 31, 0, true, INT32_MAX},
    {"u32", "uint32", "unsigned", "uint", 4, 32, 0, false, UINT32_MAX},
    {"i16", "int16", "short", "short", 2, 15, 0, true, INT16_MAX},
    {"i8", "int8", "signed char", "char", 1, 7, 0, true, INT8_MAX},
    {"u8", "uint8", "unsigned char", "uchar", 1, 8, 0, false, UINT8_MAX},
    {"bool", "bool", "bool", "uchar", 1, 1, 0, false, 1},
};

sd_status sd_dtype_parse(const char *name, sd_dtype *dtype, sd_error *err) {
    const char *names[SD_DTYPE_COUNT];
    /* "fp16" is "f16". */
    const char *digits = strncasecmp(name, "fp", 2) == 0 ? name + 2 : NULL;
    for (sd_dtype each = 0; each < SD_DTYPE_COUNT; each++) {
        const sd_dtype_info *info = &sd_dtypes[each];
        const bool has_c_name = each <= SD_F16 || each == SD_I64 || each == SD_I32;
        names[each] = info->name;
        if (!strcasecmp(name, info->name) || !strcasecmp(name, info->long_name) ||
            (has_c_name && !strcasecmp(name, info->opencl_type)) ||
            (digits && info->name[0] == 'f' && !strcasecmp(digits, info->name + 1))) {
            *dtype = each;
            return SD_OK;
        }
    }
    return sd_fail_unknown(err, "dtype", name, names, SD_DTYPE_COUNT);
}

/* The bits just past the largest finite number: infinity, or NaN in f8e4m3, which has none. */
static uint64_t overflow_bits(sd_dtype dtype) {
    const sd_dtype_info *info = &sd_dtypes[dtype];
    return dtype == SD_F8E4M3 ? 0x7f : (uint64_t)(3 - 2 * info->min_exponent) << (info->digits - 1);
}

uint64_t sd_encode_narrow(sd_dtype dtype, double value) {
    const sd_dtype_info *info = &sd_dtypes[dtype];
    const uint64_t wide = (uint64_t)(sd_value){.f = value}.i, hidden = UINT64_C(1) << 52;
    const uint64_t sign = wide >> 63 << (8 * info->size - 1);
    if (isnan(value)) return sign | overflow_bits(dtype) | UINT64_C(1) << (info->digits - 2);

    const int exponent = (int)(wide >> 52 & 0x7ff) - 1023;
    const int dropped = 53 - info->digits + SD_MAX(info->min_exponent - exponent, 0);
    if (dropped > 54) return sign;
    const uint64_t digits = (wide & (hidden - 1)) | hidden, half = UINT64_C(1) << (dropped - 1);
    const uint64_t kept = (digits + half - 1 + (digits >> dropped & 1)) >> dropped;
    /* A carry out of the digits moves into the exponent, as it should. */
    const uint64_t bits =
        ((uint64_t)SD_MAX(exponent - info->min_exponent, 0) << (info->digits - 1)) + kept;
    return sign | SD_MIN(bits, overflow_bits(dtype));
}

double sd_decode_narrow(sd_dtype dtype, uint64_t bits) {
    const sd_dtype_info *info = &sd_dtypes[dtype];
    const uint64_t sign = UINT64_C(1) << (8 * info->size - 1), rest = bits & (sign - 1);
    const int fraction = info->digits - 1;
    sd_value value;
    if (rest >= overflow_bits(dtype))
        value.f = rest == overflow_bits(dtype) && dtype != SD_F8E4M3 ? INFINITY : NAN;
    else if (rest >> fraction == 0)
        value.f = ldexp((double)rest, info->min_exponent - fraction);
    else
        value.i = (int64_t)(rest << (52 - fraction)) + ((int64_t)(1022 + info->min_exponent) << 52);
    value.i |= (int64_t)(bits >> (8 * info->size - 1) << 63);
    return value.f;
}

sd_word sd_value_text(sd_dtype dtype, sd_value value) {
    sd_word word = {"nan"};
    if (!sd_is_float(dtype)) {
        snprintf(word.text, sizeof word.text, "%" PRId64, value.i);
    } else if (!isnan(value.f)) {
        /* From 6 digits, so that a round number is not put in scientific notation. */
        for (int digits = 6; digits <= DBL_DECIMAL_DIG; digits++) {
            snprintf(word.text, sizeof word.text, "%.*g", digits, value.f);
            const sd_value read = {.f = strtod(word.text, NULL)};
            if (sd_encode(dtype, read) == sd_encode(dtype, value)) break;
        }
    }
    return word;
}
