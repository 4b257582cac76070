/* The part of NVIDIA's Compute Sanitizer API that strideck uses, declared here so that it builds
 * without it. Handles are void pointers, and a result of 0 is success. */
#ifndef SD_CUDA_SANITIZER_H
#define SD_CUDA_SANITIZER_H

#include "backends/devices/cuda/driver.h"

enum {
    SD_SAN_RESOURCE = 3, /* domains, each followed by its callbacks */
    SD_SAN_MODULE_LOADED = 9,
    SD_SAN_MODULE_UNLOADING = 10,
    SD_SAN_LAUNCH = 5,
    SD_SAN_LAUNCH_BEGIN = 1,
    SD_SAN_GRAPHS = 10,
    SD_SAN_NODE_LAUNCH_BEGIN = 4,
};

/* Sanitizer_InstructionId */
enum {
    SD_SAN_GLOBAL_ACCESS = 3,
    SD_SAN_SHARED_ACCESS = 4,
    SD_SAN_BARRIER = 6,
    SD_SAN_SYNCWARP = 7,
    SD_SAN_SHUFFLE = 8,
    SD_SAN_MBARRIER = 13,
    SD_SAN_ASYNC_COPY = 14,
    SD_SAN_MATRIX_ACCESS = 19,
    SD_SAN_CLUSTER_ARRIVE = 21,
};

typedef struct sd_san_module { /* the start of Sanitizer_ResourceModuleData */
    void *context, *module;
    size_t cubin_bytes;
    const char *cubin;
} sd_san_module;

typedef struct sd_san_launch { /* the start of Sanitizer_LaunchData */
    void *context, *stream, *stream_handle, *module, *function;
    const char *name;
    uint32_t grid[3], block[3], cluster[3];
    uint64_t grid_id;
    void *handle;
} sd_san_launch;

enum { SD_SAN_KERNEL_NODE = 0 };
typedef struct sd_san_node { /* the start of Sanitizer_GraphNodeLaunchData */
    void *graph;
    uint32_t launch_id;
    void *node;
    int type;
    sd_san_launch launch; /* of a kernel's node */
} sd_san_node;

typedef void sd_san_callback(void *user, int domain, uint32_t id, const void *data);

/* clang-format off */
#define SD_SAN_FUNCTIONS(X)                                                                        \
    X(result_text, "sanitizerGetResultString", int, const char **)                                 \
    X(subscribe, "sanitizerSubscribe", void **, sd_san_callback *, void *)                         \
    X(enable, "sanitizerEnableCallback", uint32_t, void *, int, uint32_t)                          \
    X(add_patches, "sanitizerAddPatches", const void *, void *)                                    \
    X(patch_instructions, "sanitizerPatchInstructions", int, void *, const char *)                 \
    X(patch_module, "sanitizerPatchModule", void *)                                                \
    X(unpatch_module, "sanitizerUnpatchModule", void *)                                            \
    X(set_launch_data, "sanitizerSetLaunchCallbackData", void *, void *, void *, const void *)     \
    X(function_range, "sanitizerGetFunctionPcAndSize", void *, const char *, uint64_t *, uint64_t *)
/* clang-format on */

extern struct sd_san_api { SD_SAN_FUNCTIONS(SD_API_FIELD) } sd_san;

/* On SD_OK, `err` holds the library's path. */
sd_status sd_san_load(sd_error *err);
/* SD_OK for a code of 0. */
sd_status sd_san_check(int code, const char *what, sd_error *err);

#endif
