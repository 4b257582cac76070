/* Runs a call on one of ggml's devices. */
#ifndef SD_GGML_RUN_H
#define SD_GGML_RUN_H

#include "backends/targets/libraries/ggml/api.h"

/* All but `device` starts zeroed. */
typedef struct sd_ggml_device {
    void *device, *backend, *buffer;
    size_t buffer_bytes;
} sd_ggml_device;

/* A target's `user`. */
typedef struct sd_ggml_target {
    sd_ggml_device *device;
    bool has_run;
} sd_ggml_target;

int32_t sd_ggml_prepare(const strideck_call *call);
int32_t sd_ggml_run(const strideck_call *call);

#endif
