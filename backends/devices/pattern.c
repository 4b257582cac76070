#include "backends/devices/pattern.h"

#include "backends/devices/helper_kernels.h"
#include "ops/core/tensor.h"

#include <stdlib.h>

enum {
    BLOCK = SD_HELPER_BLOCK,
    MOST_GROUPS = 8192,
    VECTOR = 16,
    LARGEST_TABLE = 64 << 20,
    MOST_QUEUED = 64
};

/* A check that only screens says whether anything missed, and not what. */
typedef enum task { FILL, SCREEN, CHECK } task;

/* Some consecutive elements of a pattern, in units of one element or one vector. */
typedef struct stretch {
    int64_t first, count, unit;
} stretch;

typedef struct queued {
    bool fills;
    const sd_buffer *buffer;
    int64_t table_at, items;
    int64_t numbers[8]; /* the arguments of the kernels in pattern.cl */
} queued;

/* A worker has one device, so this is made once. Launches are queued to share one upload and one
 * wait: on a GPU that other workers use too, each wait costs a time slice. */
static struct {
    sd_kernel fill_and_check[2];
    sd_buffer tables, results;
    sd_text host_tables;
    queued queue[MOST_QUEUED];
    int count;
    bool missed;
} kit;

sd_status sd_pattern_prepare(sd_device *device, sd_error *err) {
    if (kit.results.bytes) return SD_OK;
    const sd_source source = {"pattern.cl", .entry_count = 2, .entry = {"fill", "check"}};
    SD_TRY(sd_build_helper(device, source, kit.fill_and_check, err));
    return device->backend->allocate(device, 8 + INT64_C(16) * MOST_GROUPS * BLOCK, &kit.results,
                                     err);
}

static sd_status launch(sd_device *device, const queued *q, sd_error *err) {
    sd_launch call = {
        &kit.fill_and_check[!q->fills],
        1,
        {q->items},
        {BLOCK},
        2,
        {{SD_ARG_POINTER, NULL, q->buffer}, {SD_ARG_POINTER, NULL, &kit.tables, q->table_at}}};
    for (int i = 0; i < SD_COUNT(q->numbers) - (q->fills ? 3 : 0); i++)
        call.argument[call.count++] = (sd_argument){SD_ARG_BYTES, &q->numbers[i], .size = 8};
    if (!q->fills) call.argument[call.count++] = (sd_argument){SD_ARG_POINTER, NULL, &kit.results};
    return sd_launch_helper(device, &call, err);
}

static sd_status send_queue(sd_device *device, int64_t *any_missed, sd_error *err) {
    static const int64_t none;
    const int64_t bytes = (int64_t)kit.host_tables.length;
    if (kit.tables.bytes < bytes) {
        sd_buffer_release(device, &kit.tables);
        SD_TRY(device->backend->allocate(device, SD_MAX(2 * bytes, 4 << 20), &kit.tables, err));
    }
    SD_TRY(device->backend->write(device, &kit.results, 0, &none, 8, err));
    SD_TRY(device->backend->write(device, &kit.tables, 0, kit.host_tables.chars, bytes, err));
    for (int i = 0; i < kit.count; i++) SD_TRY(launch(device, &kit.queue[i], err));
    return device->backend->read(device, &kit.results, 0, any_missed, 8, err);
}

static sd_status flush(sd_device *device, sd_error *err) {
    int64_t any_missed = 0;
    sd_error ignored;
    if (kit.count == 0) return SD_OK;
    const sd_status sent = send_queue(device, &any_missed, err),
                    finished = device->backend->finish(device, sent == SD_OK ? err : &ignored);
    kit.count = 0;
    kit.host_tables.length = 0;
    kit.missed |= any_missed;
    return sent == SD_OK ? finished : sent;
}

sd_status sd_pattern_wait(sd_device *device, bool *missed, sd_error *err) {
    const sd_status status = flush(device, err);
    *missed = kit.missed;
    kit.missed = false;
    return status;
}

/* Returns where it starts, which is fit for a pointer argument. */
static int64_t add_table(const sd_device *device, const sd_pattern *pattern, const void *table,
                         int64_t phase, int64_t length) {
    const size_t align = (size_t)SD_MAX(device->info.pointer_align, SD_BUFFER_ALIGN);
    sd_text_align(&kit.host_tables, align);
    const int64_t at = (int64_t)kit.host_tables.length;
    char *elements = sd_pattern_unroll(pattern, table, phase, length);
    sd_text_add_bytes(&kit.host_tables, elements, (size_t)(length * sd_itemsize(pattern->dtype)));
    free(elements);
    return at;
}

/* Its tables start at the stretch's first element, and end on a whole unit. */
static const queued *enqueue(const sd_device *device, const sd_buffer *buffer,
                             const sd_pattern *pattern, stretch part, bool fills) {
    const int64_t size = sd_itemsize(pattern->dtype), units = part.count * size / part.unit;
    const int64_t whole = pattern->period * (part.unit / sd_gcd(pattern->period * size, part.unit));
    const int64_t length = SD_MIN(whole, part.count), phase = part.first % pattern->period;
    const int64_t low = add_table(device, pattern, pattern->low, phase, length);
    const int64_t high =
        !fills && pattern->high ? add_table(device, pattern, pattern->high, phase, length) : low;
    const int64_t sign = sd_is_float(pattern->dtype) ? (int64_t)(UINT64_C(1) << (8 * size - 1)) : 0;
    kit.queue[kit.count] =
        (queued){fills,
                 buffer,
                 low,
                 BLOCK * SD_MIN(sd_cdiv(units, BLOCK), MOST_GROUPS),
                 {pattern->at + part.first * size, units, length * size / part.unit, pattern->drift,
                  part.unit, high - low, size, sign}};
    return &kit.queue[kit.count++];
}

static sd_status collect_misses(sd_device *device, int64_t items, int64_t first,
                                sd_pattern_misses *misses, sd_error *err) {
    bool missed;
    SD_TRY(sd_pattern_wait(device, &missed, err));
    if (!missed) return SD_OK;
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

static sd_status run(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                     task wanted, sd_pattern_misses *misses, sd_error *err) {
    SD_TRY(sd_pattern_prepare(device, err));
    const int64_t size = sd_itemsize(pattern->dtype), bytes = pattern->period * size,
                  per_vector = VECTOR / size;
    const bool by_vectors = !pattern->drift && pattern->count >= 4096 &&
                            bytes * (VECTOR / sd_gcd(bytes, VECTOR)) <= LARGEST_TABLE;
    const int64_t head = by_vectors ? (-pattern->at & (VECTOR - 1)) / size : pattern->count,
                  body = (pattern->count - head) / per_vector * per_vector;
    const stretch parts[] = {
        {0, head, size}, {head, body, VECTOR}, {head + body, pattern->count - head - body, size}};
    for (const stretch *part = parts; part < parts + SD_COUNT(parts); part++) {
        if (part->count == 0) continue;
        if (kit.count == MOST_QUEUED || kit.host_tables.length > LARGEST_TABLE)
            SD_TRY(flush(device, err));
        const queued *q = enqueue(device, buffer, pattern, *part, wanted == FILL);
        if (wanted == CHECK) SD_TRY(collect_misses(device, q->items, part->first, misses, err));
    }
    return SD_OK;
}

sd_status sd_pattern_fill(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                          bool read_only, sd_error *err) {
    if (!buffer->on_host) return run(device, buffer, pattern, FILL, NULL, err);
    sd_pattern_fill_host(buffer->address + pattern->at, pattern, read_only);
    return SD_OK;
}

sd_status sd_pattern_screen(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                            sd_error *err) {
    /* On the host a full check costs no more, so it is left to that. */
    kit.missed |= buffer->on_host;
    return buffer->on_host ? SD_OK : run(device, buffer, pattern, SCREEN, NULL, err);
}

sd_status sd_pattern_check(sd_device *device, const sd_buffer *buffer, const sd_pattern *pattern,
                           sd_pattern_misses *misses, sd_error *err) {
    *misses = (sd_pattern_misses){0, INT64_MAX};
    if (!buffer->on_host) return run(device, buffer, pattern, CHECK, misses, err);
    sd_pattern_check_host(buffer->address + pattern->at, pattern, misses);
    return SD_OK;
}
