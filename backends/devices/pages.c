#include "backends/devices/pages.h"

#include "backends/devices/host_memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GRANULE = 1 << 16, HUGE_PAGE = 1 << 21 };

int64_t sd_pages_total_memory(void) {
    return sd_host_memory("").total;
}

int64_t sd_pages_free_memory(sd_device *device) {
    (void)device;
    return sd_host_memory("").spare;
}

sd_status sd_pages_reserve(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err) {
    (void)device;
    char *start = mmap(NULL, (size_t)bytes + 2 * (size_t)HUGE_PAGE, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return sd_fail(err, SD_SKIP, "cannot reserve %s of address space: %s", sd_bytes(bytes).text,
                       strerror(errno));
    *buffer = (sd_buffer){start, start + -(uintptr_t)start % HUGE_PAGE, true, bytes, GRANULE};
    return SD_OK;
}

sd_status sd_pages_back(sd_device *device, sd_buffer *buffer, int64_t at, int64_t bytes,
                        sd_error *err) {
    (void)device;
    if (mprotect(buffer->address + at, (size_t)bytes, PROT_READ | PROT_WRITE) != 0)
        return sd_fail(err, SD_SKIP, "cannot get %s of memory: %s", sd_bytes(bytes).text,
                       strerror(errno));
    if (bytes >= HUGE_PAGE) madvise(buffer->address + at, (size_t)bytes, MADV_HUGEPAGE);
    return SD_OK;
}

void sd_pages_release(sd_device *device, sd_buffer *buffer) {
    (void)device;
    munmap(buffer->handle, (size_t)buffer->bytes + 2 * (size_t)HUGE_PAGE);
}

bool sd_pages_alias(char *start, int64_t period, int64_t count) {
    const int memory = memfd_create("strideck-period", MFD_CLOEXEC);
    bool mapped = memory >= 0 && ftruncate(memory, period) == 0;
    for (int64_t i = 0; i < count && mapped; i++)
        mapped = mmap(start + i * period, (size_t)period, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_FIXED | MAP_POPULATE, memory, 0) != MAP_FAILED;
    if (memory >= 0) close(memory);
    return mapped;
}
