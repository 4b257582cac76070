/* A CUDA driver whose memory is the host's, and which runs no kernel. Variables that start with
 * MOCK_ make it one of other people's GPUs. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

/* A plugin sets this, as a kernel's fault would. */
int mock_sticky_error;

/* NOLINTBEGIN(readability-identifier-naming) */
int cuInit(unsigned flags) {
    return (int)flags;
}

int cuGetErrorString(int code, const char **text) {
    *text = code == 716 ? "misaligned address" : code ? "mock error" : "no error";
    return 0;
}

int cuDeviceGetCount(int *count) {
    *count = 1;
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes) {
    *bytes = (size_t)16 << 30;
    return 0;
}

int cuDeviceGetAttribute(int *value, int which) {
    const char *major = getenv("MOCK_MAJOR");
    *value = which == 18   ? getenv("MOCK_INTEGRATED") != NULL
             : which == 20 ? (getenv("MOCK_EXCLUSIVE") ? 3 : 0)
             : which == 75 ? (int)strtol(major ? major : "9", NULL, 10)
                           : 0;
    return 0;
}

int cuDevicePrimaryCtxRetain(void) {
    const char *lock = getenv("MOCK_EXCLUSIVE");
    return lock && flock(open(lock, O_CREAT | O_RDWR, 0600), LOCK_EX | LOCK_NB) != 0 ? 46 : 0;
}

int cuCtxSynchronize(void) {
    return mock_sticky_error;
}

/* As if the page cache held the rest. */
int cuMemGetInfo_v2(size_t *spare, size_t *total) {
    *spare = (size_t)64 << 20;
    return cuDeviceTotalMem_v2(total);
}

int cuMemAlloc_v2(void **memory, size_t bytes) {
    return posix_memalign(memory, 256, bytes) ? 2 : 0;
}

int cuMemFree_v2(void *memory) {
    free(memory);
    return 0;
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    return mock_sticky_error;
}

/* NVRTC asks for this, to share the driver's cache. */
int cuGetExportTable(void) {
    return 801;
}

int mock_succeed(void) {
    return 0;
}
/* NOLINTEND(readability-identifier-naming) */

#define SAME_AS(name, other) int name(void) __attribute__((alias(#other)));
#define IDLE(name) SAME_AS(name, mock_succeed)
/* clang-format off */
SAME_AS(cuMemcpyDtoHAsync_v2, cuMemcpyHtoDAsync_v2) SAME_AS(cuMemAllocHost_v2, cuMemAlloc_v2)
IDLE(cuDriverGetVersion) IDLE(cuDeviceGet) IDLE(cuDeviceGetName) IDLE(cuCtxSetCurrent)
IDLE(cuMemHostRegister_v2) IDLE(cuMemHostUnregister) IDLE(cuMemGetAllocationGranularity)
IDLE(cuMemAddressReserve) IDLE(cuMemAddressFree) IDLE(cuMemCreate) IDLE(cuMemRelease)
IDLE(cuMemMap) IDLE(cuMemUnmap) IDLE(cuMemSetAccess) IDLE(cuModuleLoadData)
IDLE(cuModuleGetFunction) IDLE(cuFuncSetAttribute) IDLE(cuLaunchKernel)
    /* clang-format on */
