/* Fills and checks giant ranges of a buffer in place, from one period of data. */
#ifndef SD_PATTERN_H
#define SD_PATTERN_H

#include "backends/devices/device.h"
#include "ops/core/dtype.h"

/* Element i is low[i % period] + drift * (i / period). In a check with `high`, it may be anything
 * from that up to the same made of `high`. */
typedef struct sd_pattern {
    sd_dtype dtype;
    int64_t at; /* in bytes */
    int64_t count, period, drift;
    const void *low, *high;
} sd_pattern;

typedef struct sd_pattern_misses {
    int64_t count, first;
} sd_pattern_misses;

/* Compiles what the other functions need on a device whose buffers the host cannot touch. */
sd_status sd_pattern_prepare(sd_device *device, sd_error *err);
/* With `read_only`, host pages are shared among the periods. It may only be queued. */
sd_status sd_pattern_fill(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                          bool read_only, sd_error *err);
/* Queues a quick check. */
sd_status sd_pattern_screen(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                            sd_error *err);
/* Finishes what is queued. Unless `missed` is set, all that was screened is right. */
sd_status sd_pattern_wait(sd_device *device, bool *missed, sd_error *err);
/* Counts the misses, and waits for that. */
sd_status sd_pattern_check(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                           sd_pattern_misses *misses, sd_error *err);
/* The host memory that a read-only fill takes. */
int64_t sd_pattern_shared_bytes(const sd_pattern *pattern);

/* For pattern.c, where the host can touch the buffer. */
void sd_pattern_fill_host(char *start, const sd_pattern *pattern, bool read_only);
void sd_pattern_check_host(const char *start, const sd_pattern *pattern, sd_pattern_misses *misses);
/* `count` elements of `table`, from element `phase` on, going round. The caller frees them. */
char *sd_pattern_unroll(const sd_pattern *pattern, const void *table, int64_t phase, int64_t count);

#endif
