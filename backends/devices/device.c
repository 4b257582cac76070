#include "backends/devices/device.h"

#include "ops/base/file.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

sd_status sd_buffer_back(sd_device *device, sd_buffer *buffer, int64_t at, int64_t bytes,
                         sd_error *err) {
    const int64_t size = buffer->granule;
    if (size == 0) return SD_OK;
    for (int64_t granule = at / size; granule * size < at + bytes; granule++) {
        int known = 0;
        while (known < buffer->backed_count && buffer->backed[known] != granule) known++;
        if (known < buffer->backed_count) continue;
        SD_TRY(device->backend->back(device, buffer, granule * size, size, err));
        buffer->backed = sd_resize(buffer->backed, (size_t)known + 1, sizeof *buffer->backed);
        buffer->backed[buffer->backed_count++] = granule;
    }
    return SD_OK;
}

void sd_buffer_release(sd_device *device, sd_buffer *buffer) {
    if (buffer->bytes) device->backend->release(device, buffer);
    free(buffer->backed);
    *buffer = (sd_buffer){0};
}

const char *sd_load_symbols(void *library, const char *const *names, int count, void *table) {
    for (int i = 0; i < count; i++) {
        const bool optional = names[i][0] == '?';
        void *symbol = dlsym(library, names[i] + optional);
        if (!symbol && !optional) return names[i];
        memcpy((char *)table + (size_t)i * sizeof symbol, &symbol, sizeof symbol);
    }
    return NULL;
}

bool sd_source_is_compiled(const char *path) {
    return sd_path_ends_with(path, ".ptx") || sd_path_ends_with(path, ".cubin");
}
