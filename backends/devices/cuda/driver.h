/* The part of CUDA's driver API that strideck uses, declared here so that it builds without the
 * Toolkit. Handles are void pointers, and a result of 0 is success. */
#ifndef SD_CUDA_DRIVER_H
#define SD_CUDA_DRIVER_H

#include "ops/base/status.h"

#include <stdint.h>

enum {
    SD_CU_OUT_OF_MEMORY = 2,
    SD_CU_DEVICE_UNAVAILABLE = 46,
    SD_CU_ECC_UNCORRECTABLE = 214,
    SD_CU_NVLINK_UNCORRECTABLE = 220,
    SD_CU_NOT_FOUND = 500,
    SD_CU_LAUNCH_TIMEOUT = 702,
    SD_CU_DEVICE_INTEGRATED = 18,
    SD_CU_DEVICE_COMPUTE_MODE = 20,
    SD_CU_MODE_EXCLUSIVE_PROCESS = 3,
    SD_CU_DEVICE_PCI_BUS = 33,
    SD_CU_DEVICE_MAJOR = 75,
    SD_CU_DEVICE_MINOR = 76,
    SD_CU_DEVICE_HAS_VIRTUAL_MEMORY = 102,
    SD_CU_FUNCTION_MAX_DYNAMIC_SHARED = 8,
    SD_CU_ALLOCATION_PINNED = 1,
    SD_CU_LOCATION_DEVICE = 1,
    SD_CU_ACCESS_READ_WRITE = 3,
};

typedef struct sd_cu_allocation { /* CUmemAllocationProp */
    int type, handle_types, location_type, location_id;
    void *win32;
    uint64_t flags;
} sd_cu_allocation;

typedef struct sd_cu_access { /* CUmemAccessDesc */
    int location_type, location_id, flags;
} sd_cu_access;

/* clang-format off */
/* field, symbol, parameters. A device address is a 64-bit integer, passed as a pointer is. */
#define SD_CU_FUNCTIONS(X)                                                                         \
    X(init, "cuInit", unsigned)                                                                    \
    X(error_text, "cuGetErrorString", int, const char **)                                          \
    X(version, "cuDriverGetVersion", int *)                                                        \
    X(device_count, "cuDeviceGetCount", int *)                                                     \
    X(device_get, "cuDeviceGet", int *, int)                                                       \
    X(device_name, "cuDeviceGetName", char *, int, int)                                            \
    X(device_memory, "cuDeviceTotalMem_v2", size_t *, int)                                         \
    X(device_attribute, "cuDeviceGetAttribute", int *, int, int)                                   \
    X(retain_context, "cuDevicePrimaryCtxRetain", void **, int)                                    \
    X(set_context, "cuCtxSetCurrent", void *)                                                      \
    X(synchronize, "cuCtxSynchronize", void)                                                       \
    X(memory_info, "cuMemGetInfo_v2", size_t *, size_t *)                                          \
    X(allocate, "cuMemAlloc_v2", char **, size_t)                                                  \
    X(allocate_on_host, "cuMemAllocHost_v2", void **, size_t)                                      \
    X(deallocate, "cuMemFree_v2", char *)                                                          \
    X(pin, "cuMemHostRegister_v2", void *, size_t, unsigned)                                       \
    X(unpin, "cuMemHostUnregister", void *)                                                        \
    X(upload, "cuMemcpyHtoDAsync_v2", char *, const void *, size_t, void *)                        \
    X(download, "cuMemcpyDtoHAsync_v2", void *, const char *, size_t, void *)                      \
    X(granularity, "cuMemGetAllocationGranularity", size_t *, const sd_cu_allocation *, int)       \
    X(reserve, "cuMemAddressReserve", char **, size_t, size_t, char *, uint64_t)                   \
    X(unreserve, "cuMemAddressFree", char *, size_t)                                               \
    X(create, "cuMemCreate", uint64_t *, size_t, const sd_cu_allocation *, uint64_t)               \
    X(drop, "cuMemRelease", uint64_t)                                                              \
    X(map, "cuMemMap", char *, size_t, size_t, uint64_t, uint64_t)                                 \
    X(unmap, "cuMemUnmap", char *, size_t)                                                         \
    X(grant, "cuMemSetAccess", char *, size_t, const sd_cu_access *, size_t)                       \
    X(load_module, "cuModuleLoadData", void **, const void *)                                      \
    X(get_function, "cuModuleGetFunction", void **, void *, const char *)                          \
    X(set_function_attribute, "cuFuncSetAttribute", void *, int, int)                              \
    X(parameter_info, "?cuFuncGetParamInfo", void *, size_t, size_t *, size_t *)                   \
    X(launch, "cuLaunchKernel", void *, unsigned, unsigned, unsigned, unsigned, unsigned,          \
      unsigned, unsigned, void *, void **, void **)
/* clang-format on */

#define SD_API_FIELD(field, symbol, ...)                                                           \
    int (*field)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
#define SD_API_SYMBOL(field, symbol, ...) symbol,

extern struct sd_cu_api { SD_CU_FUNCTIONS(SD_API_FIELD) } sd_cu;

/* Loads and initialises the driver. */
sd_status sd_cu_load(sd_error *err);
sd_status sd_cu_fail(sd_error *err, sd_status status, const char *what, int code);

#endif
