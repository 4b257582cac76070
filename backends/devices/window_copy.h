/* Moves many small windows of buffers with a kernel, between one upload and one download. A GPU
 * that serves several workers turns to another at every transfer that follows a launch, and each
 * turn takes time from them all. */
#ifndef SD_WINDOW_COPY_H
#define SD_WINDOW_COPY_H

#include "backends/devices/device.h"

/* A range of a buffer. `at` counts bytes from a place in the buffer, and may be negative. */
typedef struct sd_window {
    int64_t at, bytes;
    int64_t image; /* where it lies in the host's images */
} sd_window;

/* The steps of a trip, in order. The windows lie in the images from `start` up to `end`. */
void sd_window_copy_begin(int64_t start, int64_t end);
/* Returns the number of the first. */
int sd_window_copy_list(const sd_window *windows, int count);
/* False if the device has no compiler or no room for it: plain transfers do the same. */
bool sd_window_copy_prepare(sd_device *device);
/* These three are queued, as transfers are. */
sd_status sd_window_copy_load(sd_device *device, const char *image, sd_error *err);
/* Copies listed windows into `buffer`, where they count from `at`; or with `back`, out of it. */
sd_status sd_window_copy_carry(sd_device *device, const sd_buffer *buffer, int64_t at, int first,
                               int count, bool back, sd_error *err);
sd_status sd_window_copy_unload(sd_device *device, char *image, sd_error *err);

#endif
