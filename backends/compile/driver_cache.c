#include "backends/compile/driver_cache.h"

#include "backends/compile/command.h"

#include <stdlib.h>
#include <sys/statvfs.h>

enum { LEAST_ROOM = 16 << 20 };

static _Atomic int *steps;

void sd_driver_cache_attach(_Atomic int *unfinished, const char *spare) {
    steps = unfinished;
    if (*spare) setenv("POCL_CACHE_DIR", spare, true);
}

void sd_driver_cache_begin(void) {
    if (steps) ++*steps;
}

sd_status sd_driver_cache_end(sd_status status) {
    if (steps && status == SD_OK) --*steps;
    return status;
}

char *sd_driver_cache_make_spare(void) {
    char *folder = sd_scratch_folder();
    struct statvfs disk;
    /* A file system with no set size counts no blocks. */
    if (folder && statvfs(folder, &disk) == 0 &&
        (disk.f_blocks == 0 || disk.f_bavail * disk.f_frsize >= LEAST_ROOM))
        return folder;
    sd_scratch_folder_remove(folder);
    return NULL;
}
