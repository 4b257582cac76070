#include "backends/devices/window_copy.h"

#include "backends/devices/helper_kernels.h"
#include "ops/core/tensor.h"

enum { HOLD_STEP = 8 << 20 };

/* A worker has one device, so there is one of these. */
static struct {
    enum { UNBUILT, BUILT, UNBUILDABLE } state;
    sd_kernel carry;
    sd_buffer hold; /* the images' part, and then the list */
    int64_t start, end;
    sd_text list;
} copier;

static int64_t list_at(void) {
    return sd_round_up(copier.end - copier.start, sizeof(int64_t));
}

void sd_window_copy_begin(int64_t start, int64_t end) {
    copier.start = start;
    copier.end = end;
    copier.list.length = 0;
}

int sd_window_copy_list(const sd_window *windows, int count) {
    const size_t first = copier.list.length / sizeof *windows;
    sd_text_add_bytes(&copier.list, (const char *)windows, (size_t)count * sizeof *windows);
    return (int)first;
}

bool sd_window_copy_prepare(sd_device *device) {
    sd_error unreported;
    if (copier.state == UNBUILT) {
        const sd_source source = {"window_copy.cl", .entry_count = 1, .entry = {"carry"}};
        copier.state = device->backend->language &&
                               sd_build_helper(device, source, &copier.carry, &unreported) == SD_OK
                           ? BUILT
                           : UNBUILDABLE;
    }
    const int64_t bytes = list_at() + (int64_t)copier.list.length;
    if (copier.state != BUILT) return false;
    if (copier.hold.bytes >= bytes) return true;
    sd_buffer_release(device, &copier.hold);
    return device->backend->allocate(device, sd_round_up(bytes, HOLD_STEP), &copier.hold,
                                     &unreported) == SD_OK;
}

sd_status sd_window_copy_load(sd_device *device, const char *image, sd_error *err) {
    SD_TRY(device->backend->write(device, &copier.hold, 0, image + copier.start,
                                  copier.end - copier.start, err));
    return device->backend->write(device, &copier.hold, list_at(), copier.list.chars,
                                  (int64_t)copier.list.length, err);
}

sd_status sd_window_copy_carry(sd_device *device, const sd_buffer *buffer, int64_t at, int first,
                               int count, bool back, sd_error *err) {
    const int64_t numbers[] = {at, copier.start, list_at() + first * (int64_t)sizeof(sd_window),
                               back};
    sd_launch call = {&copier.carry,
                      1,
                      {(int64_t)count * SD_HELPER_BLOCK},
                      {SD_HELPER_BLOCK},
                      2,
                      {{SD_ARG_POINTER, NULL, buffer}, {SD_ARG_POINTER, NULL, &copier.hold}}};
    for (int i = 0; i < SD_COUNT(numbers); i++)
        call.argument[call.count++] = (sd_argument){SD_ARG_BYTES, &numbers[i], .size = 8};
    return sd_launch_helper(device, &call, err);
}

sd_status sd_window_copy_unload(sd_device *device, char *image, sd_error *err) {
    return device->backend->read(device, &copier.hold, 0, image + copier.start,
                                 copier.end - copier.start, err);
}
