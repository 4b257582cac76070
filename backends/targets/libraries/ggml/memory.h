/* A graph's tensors in a device's memory, with a guard after each. */
#ifndef SD_GGML_MEMORY_H
#define SD_GGML_MEMORY_H

#include "backends/targets/libraries/ggml/api.h"

/* Starts zeroed, and serves one graph after another. */
typedef struct sd_ggml_memory {
    void *buffer;
    int64_t room;
    char *image; /* the host's copy of `all` */
    int64_t start[SD_GGML_MOST_NODES], guard[SD_GGML_MOST_NODES], image_start, end;
    sd_ggml_tensor *all; /* the buffer's bytes from `image_start`, so that one transfer serves */
} sd_ggml_memory;

/* Returns false if the device has no buffer so large. */
bool sd_ggml_upload(sd_ggml_memory *memory, void *device, const sd_ggml_graph *graph,
                    const sd_ggml_built *built);
/* Returns a node whose guard was written, or -1. */
int sd_ggml_download(sd_ggml_memory *memory, const sd_ggml_graph *graph,
                     const sd_ggml_built *built);

#endif
