#include "backends/devices/pages.h"
#include "backends/devices/pattern.h"
#include "ops/base/parallel.h"
#include "ops/core/tensor.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { BLOCK_BYTES = 1 << 18, LEAST_SHARED = 4 << 20, MOST_SHARED = 256 << 20 };

/* The range is worked through in blocks of whole periods, each against one unrolled table. */
typedef struct sweep {
    const sd_pattern *pattern;
    char *start, *low, *high;
    int64_t block, skip_from, skip_to; /* in elements */
    sd_pattern_misses misses;
    pthread_mutex_t lock;
} sweep;

char *sd_pattern_unroll(const sd_pattern *pattern, const void *table, int64_t phase,
                        int64_t count) {
    const size_t size = (size_t)sd_itemsize(pattern->dtype);
    char *unrolled = sd_resize(NULL, (size_t)count, size);
    for (int64_t done = 0, run; done < count; done += run, phase = 0) {
        run = SD_MIN(pattern->period - phase, count - done);
        memcpy(unrolled + (size_t)done * size, (const char *)table + (size_t)phase * size,
               (size_t)run * size);
    }
    return unrolled;
}

static sweep start_sweep(const char *start, const sd_pattern *pattern) {
    const int64_t periods =
        sd_cdiv(SD_MIN(BLOCK_BYTES / sd_itemsize(pattern->dtype), pattern->count), pattern->period);
    const int64_t block = SD_MAX(periods, 1) * pattern->period;
    return (sweep){pattern,
                   (char *)start,
                   sd_pattern_unroll(pattern, pattern->low, 0, block),
                   pattern->high ? sd_pattern_unroll(pattern, pattern->high, 0, block) : NULL,
                   block,
                   .misses = {0, INT64_MAX},
                   .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void fill_block(void *context, int64_t block) {
    const sweep *s = context;
    const sd_pattern *pattern = s->pattern;
    const int size = sd_itemsize(pattern->dtype);
    const int64_t first = block * s->block, count = SD_MIN(s->block, pattern->count - first);
    char *to = s->start + first * size;
    if (first >= s->skip_from && first + count <= s->skip_to) return;
    if (!pattern->drift) memcpy(to, s->low, (size_t)(count * size));
    for (int64_t i = 0; i < count && pattern->drift; i++)
        sd_store_bits(to + i * size, size,
                      sd_load_bits(s->low + i * size, size) +
                          (uint64_t)(pattern->drift * ((first + i) / pattern->period)));
}

/* Whole periods and whole pages; 0 if that is too much to be worth sharing. */
static int64_t shared_period(const sd_pattern *pattern) {
    const int64_t page = sysconf(_SC_PAGESIZE),
                  bytes = pattern->period * sd_itemsize(pattern->dtype);
    const int64_t period = sd_round_up(LEAST_SHARED, bytes / sd_gcd(bytes, page) * page);
    const bool worth =
        period <= MOST_SHARED && pattern->count * sd_itemsize(pattern->dtype) > 4 * period;
    return worth && !pattern->drift ? period : 0;
}

int64_t sd_pattern_shared_bytes(const sd_pattern *pattern) {
    const int64_t period = shared_period(pattern),
                  bytes = pattern->count * sd_itemsize(pattern->dtype);
    return period ? 2 * period + bytes / 512 /* page tables */ : bytes;
}

void sd_pattern_fill_host(char *start, const sd_pattern *pattern, bool read_only) {
    const int size = sd_itemsize(pattern->dtype);
    const int64_t period = read_only ? shared_period(pattern) : 0;
    const int64_t head = (int64_t)(-(uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE));
    const int64_t copies = period ? (pattern->count * size - head) / period : 0;
    sweep s = start_sweep(start, pattern);
    if (copies && sd_pages_alias(start + head, period, copies)) {
        s.skip_from = (head + period) / size;
        s.skip_to = (head + copies * period) / size;
    }
    sd_parallel_for(sd_cdiv(pattern->count, s.block), fill_block, &s);
    free(s.low);
    free(s.high);
}

/* Orders the bits of floats as their values are ordered. */
static uint64_t ordinal(uint64_t bits, uint64_t sign, bool is_float) {
    return !is_float ? bits : bits & sign ? ~bits : bits | sign;
}

static void check_block(void *context, int64_t block) {
    sweep *s = context;
    const sd_pattern *pattern = s->pattern;
    const int size = sd_itemsize(pattern->dtype);
    const int64_t first = block * s->block, count = SD_MIN(s->block, pattern->count - first);
    const char *from = s->start + first * size, *high = s->high ? s->high : s->low;
    if (!pattern->drift && memcmp(from, s->low, (size_t)(count * size)) == 0) return;

    const uint64_t sign = UINT64_C(1) << (8 * size - 1), mask = sign | (sign - 1);
    const bool is_float = sd_is_float(pattern->dtype);
    sd_pattern_misses misses = {0, INT64_MAX};
    for (int64_t i = 0; i < count; i++) {
        const uint64_t moved =
            pattern->drift ? (uint64_t)(pattern->drift * ((first + i) / pattern->period)) : 0;
        const uint64_t got = ordinal(sd_load_bits(from + i * size, size) - moved, sign, is_float);
        const uint64_t least = ordinal(sd_load_bits(s->low + i * size, size), sign, is_float);
        const uint64_t most = ordinal(sd_load_bits(high + i * size, size), sign, is_float);
        if (((got - least) & mask) > ((most - least) & mask) && misses.count++ == 0)
            misses.first = first + i;
    }
    pthread_mutex_lock(&s->lock);
    s->misses =
        (sd_pattern_misses){s->misses.count + misses.count, SD_MIN(s->misses.first, misses.first)};
    pthread_mutex_unlock(&s->lock);
}

void sd_pattern_check_host(const char *start, const sd_pattern *pattern,
                           sd_pattern_misses *misses) {
    sweep s = start_sweep(start, pattern);
    sd_parallel_for(sd_cdiv(pattern->count, s.block), check_block, &s);
    *misses = s.misses;
    free(s.low);
    free(s.high);
}
