/* Memory between unreadable pages, for devices that are the host. A touch of those pages is noted
 * and then allowed, so it costs no worker. */
#ifndef SD_GUARD_PAGES_H
#define SD_GUARD_PAGES_H

#include "backends/devices/device.h"

enum { SD_GUARD_BYTES = 16 << 20 /* on each side */ };

/* Starts zeroed. Its `room` bytes begin SD_GUARD_BYTES into the buffer. */
typedef struct sd_guarded {
    sd_buffer buffer;
    int64_t room;
    _Atomic(char *) touched; /* the first address in a guard; or NULL */
    bool was_written;
} sd_guarded;

static inline bool sd_device_has_guard_pages(const sd_device_info *device) {
    return device->is_cpu && device->is_sparse;
}

static inline bool sd_device_can_be_watched(const sd_device_info *device) {
    return device->has_tracer || sd_device_has_guard_pages(device);
}

sd_status sd_guarded_make_room(sd_device *device, sd_guarded *guarded, int64_t bytes,
                               sd_error *err);
/* Between these two, the process's handler of SIGSEGV is this file's. */
void sd_guards_arm(sd_guarded *all, int count);
void sd_guards_disarm(void);

#endif
