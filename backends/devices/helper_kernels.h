/* The harness's own kernels, in embedded/, which build on ops/catalogue/portable.cl. */
#ifndef SD_HELPER_KERNELS_H
#define SD_HELPER_KERNELS_H

#include "backends/devices/device.h"

enum { SD_HELPER_BLOCK = 64 /* BLOCK in portable.cl */ };

/* `source` names the file and its entries, and has no text yet. */
sd_status sd_build_helper(sd_device *device, sd_source source, sd_kernel *kernels, sd_error *err);
/* A refusal is SD_UNAVAILABLE, being no fault of the target's. */
sd_status sd_launch_helper(sd_device *device, const sd_launch *launch, sd_error *err);

#endif
