/* Buffers made of the host's own pages, for devices that are the host. */
#ifndef SD_PAGES_H
#define SD_PAGES_H

#include "backends/devices/device.h"

/* The first four have the shapes of a backend's functions, and ignore `device`. */
int64_t sd_pages_free_memory(sd_device *device);
sd_status sd_pages_reserve(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err);
sd_status sd_pages_back(sd_device *device, sd_buffer *buffer, int64_t at, int64_t bytes,
                        sd_error *err);
void sd_pages_release(sd_device *device, sd_buffer *buffer);

/* The machine's memory, or this control group's share of it. */
int64_t sd_pages_total_memory(void);
/* Makes `count` periods from `start` one and the same memory. All are whole pages. */
bool sd_pages_alias(char *start, int64_t period, int64_t count);

#endif
