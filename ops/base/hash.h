/* Hashes and the seeded generator. Case data and finding ids rest on these: never change them. */
#ifndef SD_HASH_H
#define SD_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The SplitMix64 finaliser. */
static inline uint64_t sd_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

static inline uint64_t sd_hash(uint64_t seed, uint64_t key) {
    return sd_mix(seed + (key + 1) * 0x9e3779b97f4a7c15U);
}

static inline uint64_t sd_hash_bytes(uint64_t seed, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) seed = sd_hash(seed, ((const unsigned char *)bytes)[i]);
    return sd_hash(seed, count);
}

static inline uint64_t sd_hash_text(uint64_t seed, const char *text) {
    return sd_hash_bytes(seed, text, strlen(text));
}

/* Maps random bits evenly onto [0, limit). */
static inline int64_t sd_scale_down(uint64_t bits, int64_t limit) {
    __extension__ typedef unsigned __int128 wide;
    return (int64_t)((wide)bits * (uint64_t)limit >> 64);
}

typedef struct sd_rng {
    uint64_t seed, drawn;
} sd_rng;

static inline uint64_t sd_random(sd_rng *rng) {
    return sd_hash(rng->seed, rng->drawn++);
}

static inline int sd_below(sd_rng *rng, int limit) {
    return (int)sd_scale_down(sd_random(rng), limit);
}

#define SD_PICK(rng, array) ((array)[sd_below(rng, (int)(sizeof(array) / sizeof((array)[0])))])

#endif
