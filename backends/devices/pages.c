#include "backends/devices/pages.h"

#include "ops/base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GRANULE = 1 << 16, HUGE_PAGE = 1 << 21 };

/* The number after `label` in a small file; -1 if there is none, as for a limit of "max". */
static int64_t number_in(const char *path, const char *label) {
    char *text, *end = NULL;
    sd_error ignored;
    if (sd_file_read(path, 1 << 16, &text, NULL, &ignored) != SD_OK) return -1;
    const char *at = strstr(text, label);
    const int64_t number = at ? strtoll(at += strlen(label), &end, 10) : -1;
    const bool found = at && end != at;
    free(text);
    return found ? number : -1;
}

/* The least of a figure over this process's control group and those above it, where Slurm and
 * containers put their limits. With `less_used`, what is left of each limit. */
static int64_t group_limit(bool less_used) {
    char *groups;
    sd_error ignored;
    int64_t least = number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", "");
    if (least < 0) least = INT64_MAX;
    if (sd_file_read("/proc/self/cgroup", 1 << 16, &groups, NULL, &ignored) != SD_OK) return least;
    char *group = strstr(groups, "0::");
    for (char *cut = group ? group + strcspn(group, "\n") : NULL; cut; cut = strrchr(group, '/')) {
        *cut = '\0';
        char *max = sd_format("/sys/fs/cgroup%s/memory.max", group + 3);
        char *stat = sd_format("/sys/fs/cgroup%s/memory.stat", group + 3);
        const int64_t limit = number_in(max, "");
        if (limit >= 0) least = SD_MIN(least, limit - (less_used ? number_in(stat, "anon ") : 0));
        free(stat);
        free(max);
    }
    free(groups);
    return least;
}

int64_t sd_pages_total_memory(void) {
    const int64_t limit = group_limit(false),
                  machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return SD_MIN(limit, machine);
}

int64_t sd_pages_free_memory(sd_device *device) {
    (void)device;
    const int64_t available = 1024 * number_in("/proc/meminfo", "MemAvailable:"),
                  left = group_limit(true);
    return available < 0 ? sd_pages_total_memory() / 2 : SD_MIN(available, left);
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
