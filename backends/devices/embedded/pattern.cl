/* The device's side of pattern.c. A unit is one element, or a 16-byte vector of them. */
typedef struct ALIGNED(16) {
    u64 part[2];
} vector;

#define RANGE i64 at, i64 count, i64 period, i64 drift, i64 unit
/* Keeps `phase` and `lap` as the remainder and quotient of i, without dividing in the loop. */
#define FOR_EACH_UNIT(i)                                                                           \
    const i64 step = GROUPS * BLOCK, turn = step % period, laps = step / period;                   \
    i64 lap = (GROUP * BLOCK + LANE) / period;                                                     \
    i64 phase = (GROUP * BLOCK + LANE) % period;                                                   \
    for (i64 i = GROUP * BLOCK + LANE; i < count; i += step, phase += turn,                        \
             lap += laps + (phase >= period), phase -= phase >= period ? period : 0)
#define AS(type, bytes) ((GLOBAL type *)(bytes))

DEVICE u64 load(GLOBAL u8 *bytes, i64 i, i64 size) {
    return size == 1 ? bytes[i] : size == 2 ? AS(u16, bytes)[i] : size == 4 ? AS(u32, bytes)[i] : AS(u64, bytes)[i];
}

KERNEL fill(GLOBAL u8 *buffer, GLOBAL u8 *low, RANGE) {
    GLOBAL u8 *to = buffer + at;
    FOR_EACH_UNIT(i) {
        if (unit == 16) {
            AS(vector, to)[i] = AS(vector, low)[phase];
            continue;
        }
        const u64 bits = load(low, phase, unit) + drift * lap;
        if (unit == 1) to[i] = (u8)bits;
        if (unit == 2) AS(u16, to)[i] = (u16)bits;
        if (unit == 4) AS(u32, to)[i] = (u32)bits;
        if (unit == 8) AS(u64, to)[i] = bits;
    }
}

/* Orders the bits of floats as their values are ordered; `sign` is 0 for integers. */
DEVICE u64 ordinal(u64 bits, u64 sign) {
    return bits & sign ? ~bits : bits | sign;
}

DEVICE int outside(u64 got, u64 low, u64 high, u64 sign, u64 mask) {
    const u64 least = ordinal(low, sign);
    return ((ordinal(got, sign) - least) & mask) > ((ordinal(high, sign) - least) & mask);
}

/* results[0] becomes 1 on any miss; after it, each work-item leaves its count and its first. */
KERNEL check(GLOBAL u8 *buffer, GLOBAL u8 *low, RANGE, i64 high_at, i64 size, u64 sign, GLOBAL i64 *results) {
    GLOBAL u8 *from = buffer + at, *high = low + high_at;
    const u64 mask = ~(u64)0 >> (64 - 8 * size);
    const int bits = 8 * (int)size;
    i64 misses = 0, first = 0;
    FOR_EACH_UNIT(i) {
        if (unit != 16) {
            const u64 got = load(from, i, size) - drift * lap;
            if (outside(got, load(low, phase, size), load(high, phase, size), sign, mask) && misses++ == 0) first = i;
            continue;
        }
        const vector got = AS(vector, from)[i], least = AS(vector, low)[phase];
        if (got.part[0] == least.part[0] && got.part[1] == least.part[1]) continue;
        const vector most = AS(vector, high)[phase];
#pragma unroll
        for (int p = 0; p < 2; p++)
            for (int shift = 0; shift < 64; shift += bits)
                if (outside(got.part[p] >> shift, least.part[p] >> shift, most.part[p] >> shift, sign, mask) && misses++ == 0)
                    first = (128 * i + 64 * p + shift) / bits;
    }
    if (misses) results[0] = 1;
    results[1 + 2 * (GROUP * BLOCK + LANE)] = misses;
    results[2 + 2 * (GROUP * BLOCK + LANE)] = first;
}
