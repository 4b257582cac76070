/* Element types, and conversions between their bits and wide values. */
#ifndef SD_DTYPE_H
#define SD_DTYPE_H

#include "ops/base/text.h"

#include <string.h>

/* Case ids store these numbers: only append. */
typedef enum sd_dtype {
    SD_F64,
    SD_F32,
    SD_F16,
    SD_BF16,
    SD_F8E4M3,
    SD_F8E5M2,
    SD_I64,
    SD_I32,
    SD_U32,
    SD_I16,
    SD_I8,
    SD_U8,
    SD_BOOL,
    SD_DTYPE_COUNT
} sd_dtype;

typedef uint32_t sd_dtype_set;
#define SD_BIT(n) (1U << (n))
#define SD_FLOATS (SD_BIT(SD_I64) - 1)
#define SD_NUMBERS (SD_BIT(SD_BOOL) - 1)
#define SD_INTEGERS (SD_NUMBERS & ~SD_FLOATS)
#define SD_ALL_DTYPES (SD_BIT(SD_DTYPE_COUNT) - 1)

typedef struct sd_dtype_info {
    const char *name, *long_name, *cuda_type, *opencl_type;
    int size;
    int digits;       /* binary digits of precision; of magnitude, for integers */
    int min_exponent; /* the smallest normal number is 2 to this power */
    bool is_signed;
    double largest;
} sd_dtype_info;

extern const sd_dtype_info sd_dtypes[SD_DTYPE_COUNT];

/* An element, widened without loss: `f` for the float dtypes, `i` for the others. */
typedef union sd_value {
    double f;
    int64_t i;
} sd_value;

static inline bool sd_is_float(sd_dtype dtype) {
    return dtype < SD_I64;
}

static inline int sd_itemsize(sd_dtype dtype) {
    return __builtin_constant_p(dtype) && dtype == SD_F32 ? 4 : sd_dtypes[dtype].size;
}

/* Calls an SD_SPECIALISED function whose first parameter is a dtype. The commonest gets a copy of
 * its own, in which conversions, loads and stores cost one instruction. */
#define SD_FOR_DTYPE(function, dtype, ...)                                                         \
    ((dtype) == SD_F32 ? function(SD_F32, __VA_ARGS__) : function(dtype, __VA_ARGS__))
#define SD_SPECIALISED static inline __attribute__((always_inline))

/* Takes any letter case, and names such as "float32" and "half". */
sd_status sd_dtype_parse(const char *name, sd_dtype *dtype, sd_error *err);

uint64_t sd_encode_narrow(sd_dtype dtype, double value);
double sd_decode_narrow(sd_dtype dtype, uint64_t bits);

/* Floats round to nearest, ties to even; integers wrap. */
static inline uint64_t sd_encode(sd_dtype dtype, sd_value value) {
    if (dtype == SD_F32) {
        const float single = (float)value.f;
        uint32_t bits;
        memcpy(&bits, &single, sizeof bits);
        return bits;
    }
    if (dtype == SD_F64) return (uint64_t)value.i;
    if (sd_is_float(dtype)) return sd_encode_narrow(dtype, value.f);
    if (dtype == SD_BOOL) return value.i != 0;
    return (uint64_t)value.i & (UINT64_MAX >> (64 - 8 * sd_itemsize(dtype)));
}

static inline sd_value sd_decode(sd_dtype dtype, uint64_t bits) {
    if (dtype == SD_F32) {
        const uint32_t low = (uint32_t)bits;
        float single;
        memcpy(&single, &low, sizeof single);
        return (sd_value){.f = single};
    }
    if (dtype == SD_F64 || !sd_dtypes[dtype].is_signed) return (sd_value){.i = (int64_t)bits};
    if (sd_is_float(dtype)) return (sd_value){.f = sd_decode_narrow(dtype, bits)};
    const int spare = 64 - 8 * sd_itemsize(dtype);
    return (sd_value){.i = (int64_t)(bits << spare) >> spare};
}

static inline sd_value sd_round(sd_dtype dtype, sd_value value) {
    return sd_decode(dtype, sd_encode(dtype, value));
}

static inline sd_value sd_value_of(sd_dtype dtype, double number) {
    return sd_is_float(dtype) ? (sd_value){.f = number} : (sd_value){.i = (int64_t)number};
}

static inline double sd_number_of(sd_dtype dtype, sd_value value) {
    return sd_is_float(dtype) ? value.f : (double)value.i;
}

/* Little-endian, like every device that strideck runs on. Fixed sizes keep the copies inline. */
static inline uint64_t sd_load_bits(const void *at, int size) {
    uint64_t bits = 0;
    switch (size) {
    case 1: memcpy(&bits, at, 1); break;
    case 2: memcpy(&bits, at, 2); break;
    case 4: memcpy(&bits, at, 4); break;
    default: memcpy(&bits, at, 8);
    }
    return bits;
}

static inline void sd_store_bits(void *at, int size, uint64_t bits) {
    switch (size) {
    case 1: memcpy(at, &bits, 1); break;
    case 2: memcpy(at, &bits, 2); break;
    case 4: memcpy(at, &bits, 4); break;
    default: memcpy(at, &bits, 8);
    }
}

/* The shortest text that reads back as the same element. */
sd_word sd_value_text(sd_dtype dtype, sd_value value);

#endif
