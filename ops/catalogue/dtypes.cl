/* For each dtype D: D_stored is how it lies in memory, D_wide what it is computed in, and D_load
 * and D_store convert. The narrow floats need no support from the device. */

#define PLAIN_DTYPE(name, stored, wide)                                                            \
    typedef stored name##_stored;                                                                  \
    typedef wide name##_wide;                                                                      \
    DEVICE wide name##_load(stored bits) {                                                         \
        return bits;                                                                               \
    }                                                                                              \
    DEVICE stored name##_store(wide value) {                                                       \
        return (stored)value;                                                                      \
    }

#ifdef HAS_F64
PLAIN_DTYPE(f64, double, double)
#endif
PLAIN_DTYPE(f32, float, float)
PLAIN_DTYPE(i64, i64, i64)
PLAIN_DTYPE(i32, int, i64)
PLAIN_DTYPE(u32, u32, i64)
PLAIN_DTYPE(i16, short, i64)
PLAIN_DTYPE(i8, signed char, i64)
PLAIN_DTYPE(u8, u8, i64)
#undef bool
PLAIN_DTYPE(bool, u8, i64)

typedef u16 f16_stored, bf16_stored;
typedef u8 f8e4m3_stored, f8e5m2_stored;
typedef float f16_wide, bf16_wide, f8e4m3_wide, f8e5m2_wide;

DEVICE float f16_load(u16 bits) {
#ifdef __OPENCL_VERSION__
    return vload_half(0, (const half *)&bits);
#else
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#endif
}

DEVICE u16 f16_store(float value) {
    u16 bits;
#ifdef __OPENCL_VERSION__
    vstore_half_rte(value, 0, (half *)&bits);
#else
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#endif
    return bits;
}

DEVICE float bf16_load(u16 bits) {
    return bits_float((u32)bits << 16);
}

DEVICE u16 bf16_store(float value) {
    const u32 bits = float_bits(value);
    return value != value ? 0x7fc0 : (u16)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* Rounds to `fraction` bits, ties to even. `overflow` is infinity, or NaN where there is none. */
DEVICE u8 f8_store(float value, int fraction, int bias, u32 overflow) {
    const u32 sign = float_bits(value) >> 24 & 0x80, size = float_bits(value) & 0x7fffffff;
    if (value != value) return (u8)(sign | 0x7f);
    if (size < (u32)(128 - bias) << 23)
        return (u8)(sign | (u32)rint(bits_float(size) * (float)(1 << (bias - 1 + fraction))));
    const int dropped = 23 - fraction;
    const u32 rounded = (size + (1u << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
    const u32 bits = rounded - ((u32)(127 - bias) << fraction);
    return (u8)(sign | (bits < overflow ? bits : overflow));
}

DEVICE float f8e5m2_load(u8 bits) {
    return f16_load((u16)(bits << 8));
}

DEVICE u8 f8e5m2_store(float value) {
    return f8_store(value, 2, 15, 0x7c);
}

DEVICE float f8e4m3_load(u8 bits) {
    if ((bits & 0x7f) == 0x7f) return bits_float(0x7fc00000);
    return f16_load((u16)((bits & 0x80) << 8 | (bits & 0x7f) << 7)) * 256;
}

DEVICE u8 f8e4m3_store(float value) {
    return f8_store(value, 3, 7, 0x7f);
}

#define STORED(dtype) CAT(dtype, _stored)
#define WIDE(dtype) CAT(dtype, _wide)
#define LOAD(dtype, bits) CAT(dtype, _load)(bits)
#define STORE(dtype, value) CAT(dtype, _store)((WIDE(dtype))(value))
