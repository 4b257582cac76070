#include "backends/devices/host_memory.h"

#include "ops/base/file.h"
#include "ops/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* See the kernel's admin-guide/cgroup-v2 and cgroup-v1/memory. */
typedef struct hierarchy {
    const char *mount, *limit, *used; /* the last is a label in memory.stat */
} hierarchy;

static const hierarchy V2 = {"/sys/fs/cgroup", "memory.max", "anon "},
                       V1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "};

/* The number after `label` in a small file; -1 if there is none, as for a limit of "max". */
static int64_t number_in(const char *folder, const char *name, const char *label) {
    char *path = sd_format("%s/%s", folder, name), *text, *end = NULL;
    sd_error ignored;
    const sd_status status = sd_file_read(path, 1 << 16, &text, NULL, &ignored);
    free(path);
    if (status != SD_OK) return -1;
    const char *at = strstr(text, label);
    const int64_t number = at ? strtoll(at += strlen(label), &end, 10) : -1;
    const bool found = at && end != at;
    free(text);
    return found ? number : -1;
}

/* Each group above this one limits it too. In a container only the top may be visible. */
static void apply_limits(const char *root, const hierarchy *kind, char *group,
                         sd_host_bytes *bytes) {
    for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
        *cut = '\0';
        char *folder = sd_format("%s%s%s", root, kind->mount, group);
        const int64_t limit = number_in(folder, kind->limit, "");
        if (limit >= 0 && limit < INT64_MAX / 2) {
            const int64_t left = limit - number_in(folder, "memory.stat", kind->used);
            bytes->total = SD_MIN(bytes->total, limit);
            bytes->spare = SD_MIN(bytes->spare, left);
        }
        free(folder);
    }
}

sd_host_bytes sd_host_memory(const char *root) {
    const int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                  available = number_in(root, "proc/meminfo", "MemAvailable:");
    sd_host_bytes bytes = {machine, available < 0 ? machine / 2 : 1024 * available};
    char *path = sd_format("%s/proc/self/cgroup", root), *lines = NULL;
    sd_error ignored;
    if (sd_file_read(path, 1 << 16, &lines, NULL, &ignored) != SD_OK) lines = NULL;
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (!*controllers || strstr(controllers, "memory")))
            apply_limits(root, *controllers ? &V1 : &V2, line, &bytes);
    }
    free(lines);
    free(path);
    return bytes;
}
