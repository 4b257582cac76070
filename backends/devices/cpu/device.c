/* The host as a device: memory, and no compiler. */
#include "backends/devices/pages.h"

#include <string.h>

extern const sd_backend sd_cpu_backend;

static sd_status list(sd_device_info *infos, int *count, sd_error *err) {
    (void)err;
    const int64_t memory = sd_pages_total_memory();
    infos[0] = (sd_device_info){"cpu", "host", "", "host", 0, true, true, memory, memory, 1, true};
    *count = 1;
    return SD_OK;
}

static sd_status open_device(int index, sd_device **device, sd_error *err) {
    static sd_device host = {&sd_cpu_backend};
    *device = &host;
    return list(&host.info, &index, err);
}

static sd_status allocate(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err) {
    SD_TRY(sd_pages_reserve(device, bytes, buffer, err));
    buffer->granule = 0;
    const sd_status status = sd_pages_back(device, buffer, 0, bytes, err);
    if (status != SD_OK) sd_buffer_release(device, buffer);
    return status;
}

static sd_status write_bytes(sd_device *device, const sd_buffer *to, int64_t at, const void *from,
                             int64_t bytes, sd_error *err) {
    (void)device, (void)err;
    memcpy(to->address + at, from, (size_t)bytes);
    return SD_OK;
}

static sd_status read_bytes(sd_device *device, const sd_buffer *from, int64_t at, void *to,
                            int64_t bytes, sd_error *err) {
    (void)device, (void)err;
    memcpy(to, from->address + at, (size_t)bytes);
    return SD_OK;
}

static sd_status finish(sd_device *device, sd_error *err) {
    (void)device, (void)err;
    return SD_OK;
}

const sd_backend sd_cpu_backend = {
    .name = "cpu",
    .list = list,
    .open = open_device,
    .free_memory = sd_pages_free_memory,
    .allocate = allocate,
    .reserve = sd_pages_reserve,
    .back = sd_pages_back,
    .release = sd_pages_release,
    .write = write_bytes,
    .read = read_bytes,
    .finish = finish,
};
