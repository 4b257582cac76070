#include "backends/pattern.h"

#include "ops/core/file.h"
#include "ops/core/tensor.h"

#include <stdlib.h>

enum { FILL, CHECK, BLOCK = 64, MOST_GROUPS = 8192, VECTOR = 16, LARGEST_TABLE = 64 << 20 };

/* A worker has one device, so this is made once. */
static struct {
    sd_kernel kernel[2];
    sd_buffer tables, results;
} kit;

sd_status sd_pattern_prepare(sd_device *device, sd_error *err) {
    if (kit.results.bytes) return SD_OK;
    char *text = sd_format("%s%s", sd_embedded("ops/kernels/portable.cl"),
                           sd_embedded("backends/embedded/pattern.cl"));
    const sd_source source = {"pattern.cl", text, strlen(text), .entry_count = 2,
                              .entry = {"fill", "check"}};
    const sd_status status = device->backend->build(device, &source, kit.kernel, err);
    free(text);
    SD_TRY(status);
    return device->backend->allocate(device, 8 + INT64_C(16) * MOST_GROUPS * BLOCK, &kit.results,
                                     err);
}

/* Some consecutive elements of a pattern, in units of one element or one vector. */
typedef struct stretch {
    int64_t first, count, unit;
} stretch;

static sd_status collect_misses(sd_device *device, int64_t items, int64_t first,
                                sd_pattern_misses *misses, sd_error *err) {
    int64_t *results = sd_alloc((size_t)items, 2 * sizeof *results);
    sd_status status = device->backend->read(device, &kit.results, 8, results, 16 * items, err);
    if (status == SD_OK) status = device->backend->finish(device, err);
    for (const int64_t *result = results; result < results + 2 * items && status == SD_OK;
         result += 2)
        if (result[0])
            *misses = (sd_pattern_misses){misses->count + result[0],
                                          SD_MIN(misses->first, first + result[1])};
    free(results);
    return status;
}

/* Fills if `misses` is NULL. The tables are on the device already, `high_at` bytes apart. */
static sd_status launch(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                        stretch part, int64_t period, int64_t high_at, sd_pattern_misses *misses,
                        sd_error *err) {
    const int64_t size = sd_itemsize(pattern->dtype), units = part.count * size / part.unit;
    const int64_t items = BLOCK * SD_MIN(sd_cdiv(units, BLOCK), MOST_GROUPS);
    const int64_t sign = sd_is_float(pattern->dtype) ? (int64_t)(UINT64_C(1) << (8 * size - 1)) : 0;
    const int64_t numbers[] = {pattern->at + part.first * size,
                               units,
                               period,
                               pattern->drift,
                               part.unit,
                               high_at,
                               size,
                               sign};
    sd_launch call = {&kit.kernel[misses ? CHECK : FILL],
                      1,
                      {items},
                      {BLOCK},
                      2,
                      {{SD_ARG_POINTER, NULL, buffer}, {SD_ARG_POINTER, NULL, &kit.tables}}};
    for (int i = 0; i < SD_COUNT(numbers) - (misses ? 0 : 3); i++)
        call.argument[call.count++] = (sd_argument){SD_ARG_BYTES, &numbers[i], .size = 8};
    static const int64_t none;
    static int64_t any;
    if (misses) {
        call.argument[call.count++] = (sd_argument){SD_ARG_POINTER, NULL, &kit.results};
        SD_TRY(device->backend->write(device, &kit.results, 0, &none, 8, err));
    }
    /* A refusal here is no fault of the target's. */
    const sd_status launched = device->backend->launch(device, &call, err);
    if (launched != SD_OK) return launched == SD_FAILED ? SD_UNAVAILABLE : launched;
    if (misses) SD_TRY(device->backend->read(device, &kit.results, 0, &any, 8, err));
    SD_TRY(device->backend->finish(device, err));
    return misses && any ? collect_misses(device, items, part.first, misses, err) : SD_OK;
}

/* Uploads tables that start at the stretch's first element and end on a whole unit. */
static sd_status run_stretch(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                             stretch part, sd_pattern_misses *misses, sd_error *err) {
    if (part.count == 0) return SD_OK;
    const int64_t size = sd_itemsize(pattern->dtype),
                  whole = pattern->period * (part.unit / sd_gcd(pattern->period * size, part.unit));
    const int64_t length = SD_MIN(whole, part.count), room = sd_round_up(length * size, VECTOR);
    if (kit.tables.bytes < 2 * room) {
        sd_buffer_release(device, &kit.tables);
        SD_TRY(device->backend->allocate(device, SD_MAX(2 * room, 1 << 20), &kit.tables, err));
    }
    const int64_t phase = part.first % pattern->period;
    char *low = sd_pattern_unroll(pattern, pattern->low, phase, length);
    char *high =
        misses && pattern->high ? sd_pattern_unroll(pattern, pattern->high, phase, length) : NULL;
    sd_status status = device->backend->write(device, &kit.tables, 0, low, length * size, err);
    if (status == SD_OK && high)
        status = device->backend->write(device, &kit.tables, room, high, length * size, err);
    if (status == SD_OK)
        status = launch(device, buffer, pattern, part, length * size / part.unit, high ? room : 0,
                        misses, err);
    sd_error ignored;
    if (status != SD_OK) device->backend->finish(device, &ignored);
    free(high);
    free(low);
    return status;
}

static sd_status run(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                     sd_pattern_misses *misses, sd_error *err) {
    SD_TRY(sd_pattern_prepare(device, err));
    const int64_t size = sd_itemsize(pattern->dtype), bytes = pattern->period * size,
                  per_vector = VECTOR / size;
    if (pattern->drift || pattern->count < 4096 ||
        bytes * (VECTOR / sd_gcd(bytes, VECTOR)) > LARGEST_TABLE)
        return run_stretch(device, buffer, pattern, (stretch){0, pattern->count, size}, misses,
                           err);
    const int64_t head = (-pattern->at & (VECTOR - 1)) / size,
                  body = (pattern->count - head) / per_vector * per_vector;
    SD_TRY(run_stretch(device, buffer, pattern, (stretch){0, head, size}, misses, err));
    SD_TRY(run_stretch(device, buffer, pattern, (stretch){head, body, VECTOR}, misses, err));
    return run_stretch(device, buffer, pattern,
                       (stretch){head + body, pattern->count - head - body, size}, misses, err);
}

sd_status sd_pattern_fill(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                          bool read_only, sd_error *err) {
    if (!buffer->on_host) return run(device, buffer, pattern, NULL, err);
    sd_pattern_fill_host(buffer->address + pattern->at, pattern, read_only);
    return SD_OK;
}

sd_status sd_pattern_check(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                           sd_pattern_misses *misses, sd_error *err) {
    *misses = (sd_pattern_misses){0, INT64_MAX};
    if (!buffer->on_host) return run(device, buffer, pattern, misses, err);
    sd_pattern_check_host(buffer->address + pattern->at, pattern, misses);
    return SD_OK;
}
