#include "backends/ferry.h"

#include "backends/helper_kernels.h"
#include "ops/core/tensor.h"

enum { HOLD_STEP = 8 << 20 };

/* A worker has one device, so there is one of these. */
static struct {
    enum { UNBUILT, BUILT, UNBUILDABLE } state;
    sd_kernel carry;
    sd_buffer hold; /* the images' part, and then the list */
    int64_t start, end;
    sd_text list;
} ferry;

static int64_t list_at(void) {
    return sd_round_up(ferry.end - ferry.start, sizeof(int64_t));
}

void sd_ferry_begin(int64_t start, int64_t end) {
    ferry.start = start;
    ferry.end = end;
    ferry.list.length = 0;
}

int sd_ferry_list(const sd_window *windows, int count) {
    const size_t first = ferry.list.length / sizeof *windows;
    sd_text_add_bytes(&ferry.list, (const char *)windows, (size_t)count * sizeof *windows);
    return (int)first;
}

bool sd_ferry_prepare(sd_device *device) {
    sd_error unreported;
    if (ferry.state == UNBUILT) {
        const sd_source source = {"ferry.cl", .entry_count = 1, .entry = {"carry"}};
        ferry.state = device->backend->language &&
                              sd_build_helper(device, source, &ferry.carry, &unreported) == SD_OK
                          ? BUILT
                          : UNBUILDABLE;
    }
    const int64_t bytes = list_at() + (int64_t)ferry.list.length;
    if (ferry.state != BUILT) return false;
    if (ferry.hold.bytes >= bytes) return true;
    sd_buffer_release(device, &ferry.hold);
    return device->backend->allocate(device, sd_round_up(bytes, HOLD_STEP), &ferry.hold,
                                     &unreported) == SD_OK;
}

sd_status sd_ferry_load(sd_device *device, const char *image, sd_error *err) {
    SD_TRY(device->backend->write(device, &ferry.hold, 0, image + ferry.start,
                                  ferry.end - ferry.start, err));
    return device->backend->write(device, &ferry.hold, list_at(), ferry.list.chars,
                                  (int64_t)ferry.list.length, err);
}

sd_status sd_ferry_carry(sd_device *device, const sd_buffer *buffer, int64_t at, int first,
                         int count, bool back, sd_error *err) {
    const int64_t numbers[] = {at, ferry.start, list_at() + first * (int64_t)sizeof(sd_window),
                               back};
    sd_launch call = {&ferry.carry,
                      1,
                      {(int64_t)count * SD_HELPER_BLOCK},
                      {SD_HELPER_BLOCK},
                      2,
                      {{SD_ARG_POINTER, NULL, buffer}, {SD_ARG_POINTER, NULL, &ferry.hold}}};
    for (int i = 0; i < SD_COUNT(numbers); i++)
        call.argument[call.count++] = (sd_argument){SD_ARG_BYTES, &numbers[i], .size = 8};
    return sd_launch_helper(device, &call, err);
}

sd_status sd_ferry_unload(sd_device *device, char *image, sd_error *err) {
    return device->backend->read(device, &ferry.hold, 0, image + ferry.start,
                                 ferry.end - ferry.start, err);
}
