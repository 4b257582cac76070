/* The kinds of device. */
#include "backends/devices/device.h"

#include <strings.h>

extern const sd_backend sd_cuda_backend, sd_opencl_backend, sd_cpu_backend;
const sd_backend *const sd_backends[] = {&sd_cuda_backend, &sd_opencl_backend, &sd_cpu_backend,
                                         NULL};

sd_status sd_backend_find(const char *name, const sd_backend **backend, sd_error *err) {
    const char *names[SD_COUNT(sd_backends)];
    int count = 0;
    for (; (*backend = sd_backends[count]); count++) {
        names[count] = (*backend)->name;
        if (strcasecmp(name, names[count]) == 0) return SD_OK;
    }
    return sd_fail_unknown(err, "backend", name, names, count);
}
