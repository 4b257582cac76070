/* The memory plan: what a giant case needs is known, and refused, before it is asked for. */
#include "harness/stage/memory.h"

#include "backends/devices/pages.h"

#include <stdlib.h>

enum { MOST_KEPT = 256 << 20, LEFT_FOR_OTHERS = 256 << 20 };
#define LARGEST_NEAR (INT64_C(1) << 32) /* bytes of one case, scratch and all */

void sd_memory_release(sd_memory *memory) {
    for (int r = 0; r < SD_REGION_COUNT; r++) sd_buffer_release(memory->device, &memory->own[r]);
}

static int64_t held(const sd_memory *memory) {
    int64_t bytes = 0;
    for (const sd_buffer *own = memory->own; own < memory->own + SD_REGION_COUNT; own++)
        bytes += own->granule ? own->granule * own->backed_count : own->bytes;
    return bytes;
}

static int64_t real_bytes(const sd_buffer *buffer) {
    return buffer->granule ? 0 : buffer->bytes;
}

static sd_status check_limit(const sd_memory *memory, int64_t bytes, sd_error *err) {
    const int64_t limit = memory->limit;
    if (limit == 0 || bytes <= limit) return SD_OK;
    return sd_fail(err, SD_SKIP, "needs %s of memory, more than --max-memory %s",
                   sd_bytes(bytes).text, sd_bytes(limit).text);
}

sd_status sd_memory_check_room(sd_memory *memory, int64_t bytes, sd_error *err) {
    SD_TRY(check_limit(memory, bytes, err));
    const int64_t spare = memory->device->backend->free_memory(memory->device);
    if (bytes <= spare - spare / 16 - LEFT_FOR_OTHERS) return SD_OK;
    return sd_fail(err, SD_SKIP, "needs %s of memory, more than the device has free",
                   sd_bytes(bytes).text);
}

sd_status sd_memory_check_host(const sd_memory *memory, const sd_stage *stage, sd_error *err) {
    enum { STAGES = 3 /* a reference may make copies, and so does a description of a failure */ };
    int64_t bytes = STAGES * (int64_t)sd_stage_memory_bytes(stage), on_device = 0;
    for (int o = 0; o < stage->operand_count; o++) {
        const sd_tensor *tensor = &stage->geometry.call.tensor[o];
        on_device += sd_tensor_end(tensor) * sd_itemsize(tensor->dtype);
    }
    SD_TRY(check_limit(memory, on_device, err));
    bytes += on_device * ((memory->device->info.is_cpu || memory->device->info.is_integrated) +
                          2 * !sd_case_is_periodic(&stage->c));
    if (bytes <= sd_pages_free_memory(NULL) + 2 * memory->image_bytes - LEFT_FOR_OTHERS)
        return SD_OK;
    return sd_fail(err, SD_SKIP, "needs %s of the host's memory, more than is free",
                   sd_bytes(bytes).text);
}

sd_status sd_memory_claim(sd_memory *memory, const int64_t bytes[SD_REGION_COUNT], sd_error *err) {
    sd_device *device = memory->device;
    int64_t total = 0, grown = 0;
    bool has_all = true;
    for (int r = 0; r < SD_REGION_COUNT; r++) {
        const int64_t has = real_bytes(&memory->own[r]);
        total += bytes[r];
        grown += SD_MAX(bytes[r], has);
        has_all &= bytes[r] <= has;
        if (bytes[r] > device->info.largest_buffer)
            return sd_fail(err, SD_SKIP, "needs one buffer of %s, and the device allows %s",
                           sd_bytes(bytes[r]).text, sd_bytes(device->info.largest_buffer).text);
    }
    if (has_all) return SD_OK;
    /* Buffers that are large enough stay, while that leaves some of the device to others. */
    if (grown > device->info.memory / 4 * 3 || check_limit(memory, grown, err) != SD_OK ||
        sd_memory_check_room(memory, total, err) != SD_OK) {
        sd_memory_release(memory);
        SD_TRY(sd_memory_check_room(memory, total, err));
    }
    for (int r = 0; r < SD_REGION_COUNT; r++) {
        if (bytes[r] <= real_bytes(&memory->own[r])) continue;
        sd_buffer_release(device, &memory->own[r]);
        /* Cases pass a boundary by varying amounts, and should not each allocate again. */
        const int64_t roomy = bytes[r] + bytes[r] / 256;
        const bool has_slack = roomy < device->info.largest_buffer &&
                               check_limit(memory, grown + grown / 256, err) == SD_OK;
        const sd_status status =
            device->backend->allocate(device, has_slack ? roomy : bytes[r], &memory->own[r], err);
        if (status == SD_SKIP)
            sd_error_set(err, "needs %s of memory, more than the device has free",
                         sd_bytes(total).text);
        SD_TRY(status);
    }
    return SD_OK;
}

static int64_t windows_end(const sd_region *region) {
    const sd_window *last = &region->windows[region->window_count - 1];
    return last->at + last->bytes;
}

static bool holds_too_much(const sd_memory *memory) {
    const int64_t limit = memory->limit;
    return held(memory) > (limit ? SD_MIN(limit / 4, MOST_KEPT) : MOST_KEPT);
}

static sd_status place_in_virtual_memory(sd_memory *memory, sd_stage *stage, bool may_release,
                                         sd_error *err) {
    if (holds_too_much(memory)) {
        if (!may_release) return SD_SKIP;
        sd_memory_release(memory);
    }
    for (int o = 0; o < stage->operand_count; o++) {
        sd_region *region = &stage->region[o];
        sd_buffer *own = &memory->own[o];
        if (!region->is_far) continue;
        if (!own->granule || own->bytes < SD_ROOM_BELOW + windows_end(region)) {
            if (own->bytes && !may_release) return SD_SKIP;
            sd_buffer_release(memory->device, own);
            SD_TRY(memory->device->backend->reserve(
                memory->device, SD_ROOM_BELOW + sd_round_up(windows_end(region), SD_ROOM_BELOW),
                own, err));
        }
        for (const sd_window *window = region->windows;
             window < region->windows + region->window_count; window++) {
            SD_TRY(check_limit(memory, held(memory) + window->bytes + own->granule, err));
            SD_TRY(sd_buffer_back(memory->device, own, SD_ROOM_BELOW + window->at, window->bytes,
                                  err));
        }
        region->far = (sd_binding){own, SD_ROOM_BELOW};
    }
    return SD_OK;
}

static sd_status place_in_real_memory(sd_memory *memory, sd_stage *stage, bool may_release,
                                      sd_error *err) {
    int64_t bytes[SD_REGION_COUNT] = {0};
    for (int o = 0; o < stage->operand_count; o++) {
        sd_region *region = &stage->region[o];
        if (!region->is_far) continue;
        region->far = (sd_binding){&memory->own[o], sd_round_up(-region->windows[0].at, 4096)};
        bytes[o] = region->far.at + windows_end(region);
        if (!may_release && bytes[o] > real_bytes(&memory->own[o])) return SD_SKIP;
    }
    return sd_memory_claim(memory, bytes, err);
}

sd_status sd_memory_place_far(sd_memory *memory, sd_stage *stage, int64_t margin, int64_t *end,
                              sd_error *err) {
    const int64_t start = *end;
    *end = sd_stage_place_far(stage, start, margin, true);
    sd_status status = memory->device->info.is_sparse
                           ? place_in_virtual_memory(memory, stage, true, err)
                           : SD_UNAVAILABLE;
    if (status != SD_UNAVAILABLE) return status;
    status = place_in_real_memory(memory, stage, true, err);
    if (status != SD_SKIP) return status;
    /* Without the outer decoys a wrapped access is still caught, as a crash. */
    *end = sd_stage_place_far(stage, start, margin, false);
    return place_in_real_memory(memory, stage, true, err);
}

bool sd_memory_join_far(sd_memory *memory, sd_stage *stage, int64_t margin, int64_t *end) {
    sd_error unreported; /* the case then leads the next batch, and meets it again there */
    const int64_t joined = sd_stage_place_far(stage, *end, margin, true);
    const sd_status status = memory->device->info.is_sparse
                                 ? place_in_virtual_memory(memory, stage, false, &unreported)
                                 : place_in_real_memory(memory, stage, false, &unreported);
    if (status == SD_OK) *end = joined;
    return status == SD_OK;
}

sd_status sd_memory_make_room(sd_memory *memory, int64_t near_bytes, int64_t image_bytes,
                              sd_error *err) {
    enum { ARENA_STEP = 16 << 20, IMAGE_STEP = SD_IMAGES * SD_GUARDED_ROOM };
    sd_device *device = memory->device;
    if (near_bytes > SD_MIN(LARGEST_NEAR, device->info.largest_buffer - ARENA_STEP))
        return sd_fail(err, SD_SKIP, "needs %s in one buffer, with its scratch and guards",
                       sd_bytes(near_bytes).text);
    if (memory->arena.bytes < near_bytes + INT64_C(2) * SD_ARENA_GUARD) {
        const int64_t bytes = sd_round_up(near_bytes + 1, ARENA_STEP) + INT64_C(2) * SD_ARENA_GUARD;
        sd_buffer_release(device, &memory->arena);
        if (near_bytes > MOST_KEPT || (memory->limit && near_bytes > memory->limit))
            SD_TRY(sd_memory_check_room(memory, near_bytes, err));
        SD_TRY(device->backend->allocate(device, bytes, &memory->arena, err));
    }
    if (memory->image_bytes > image_bytes) return SD_OK;
    if (memory->sent && device->backend->pin) device->backend->pin(device, memory->sent, 0);
    free(memory->sent);
    memory->image_bytes = sd_round_up(image_bytes + 1, IMAGE_STEP);
    memory->sent = sd_alloc(2, (size_t)memory->image_bytes);
    memory->got = memory->sent + memory->image_bytes;
    if (device->backend->pin) device->backend->pin(device, memory->sent, 2 * memory->image_bytes);
    return SD_OK;
}
