/* Runs a call on one of ggml's devices. */
#ifndef SD_GGML_RUN_H
#define SD_GGML_RUN_H

#include "backends/targets/libraries/ggml/memory.h"

/* A target's `user`. All but `device` starts zeroed. */
typedef struct sd_ggml_device {
    void *device, *backend;
    sd_ggml_memory memory;
} sd_ggml_device;

int32_t sd_ggml_prepare(const strideck_call *call);
int32_t sd_ggml_run(const strideck_call *call);

#endif
