/* OpenCL's ICD loader, opened at run time, and what the files of this backend share. */
#ifndef SD_OPENCL_API_H
#define SD_OPENCL_API_H

#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "backends/devices/device.h"

#include <CL/cl.h>

/* clang-format off */
#define SD_CL_FUNCTIONS(X)                                                                         \
    X(GetPlatformIDs) X(GetPlatformInfo) X(GetDeviceIDs) X(GetDeviceInfo) X(CreateContext)         \
    X(CreateCommandQueue) X(CreateBuffer) X(CreateSubBuffer) X(ReleaseMemObject) X(SVMAlloc)       \
    X(SVMFree) X(EnqueueSVMMemcpy) X(EnqueueReadBuffer) X(EnqueueWriteBuffer)                      \
    X(CreateProgramWithSource) X(BuildProgram) X(GetProgramBuildInfo) X(GetProgramInfo)            \
    X(ReleaseProgram) X(CreateKernel) X(GetKernelInfo) X(GetKernelArgInfo) X(SetKernelArg)         \
    X(SetKernelArgSVMPointer) X(EnqueueNDRangeKernel) X(EnqueueFillBuffer) X(CreateUserEvent)      \
    X(SetUserEventStatus) X(ReleaseEvent) X(Finish)
/* clang-format on */

#define SD_CL_FIELD(name) __typeof__(cl##name) *name; /* NOLINT(bugprone-macro-parentheses) */
extern struct sd_cl_api { SD_CL_FUNCTIONS(SD_CL_FIELD) } sd_cl;

sd_status sd_cl_load(sd_error *err);
/* Fails with "what: CL_INVALID_VALUE". */
sd_status sd_cl_fail(sd_error *err, sd_status status, const char *what, cl_int code);

typedef struct sd_cl_device {
    sd_device base;
    cl_device_id id;
    bool has_svm;
    int sub_buffer_align;    /* in bytes */
    int takes_host_pointers; /* 1 or -1 once probed */
    bool host_work_pending;  /* kernels may still be using host pages */
    cl_event gate;           /* holds the queue back, or NULL */
} sd_cl_device;

/* What an sd_kernel's handle points to. On NVIDIA's driver an argument that was once an SVM pointer
 * can never be a cl_mem, so there is a kernel object for each way of mixing the two. */
typedef struct sd_cl_kernel {
    cl_kernel object;
    uint64_t mix; /* names the arguments that are cl_mem; 0 for none */
    struct sd_cl_kernel *next;
} sd_cl_kernel;

/* The object for this mix; NULL if the driver cannot make one. */
cl_kernel sd_cl_kernel_for(const sd_kernel *kernel, uint64_t mix);
/* What the result of queuing a command means. */
sd_status sd_cl_queued(cl_int code, sd_error *err);

/* The backend's functions: see backends/devices/device.h. */
sd_status sd_cl_allocate(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err);
void sd_cl_release(sd_device *device, sd_buffer *buffer);
sd_status sd_cl_write(sd_device *device, const sd_buffer *to, int64_t at, const void *from,
                      int64_t bytes, sd_error *err);
sd_status sd_cl_read(sd_device *device, const sd_buffer *from, int64_t at, void *to, int64_t bytes,
                     sd_error *err);
sd_status sd_cl_launch(sd_device *device, const sd_launch *launch, sd_answer *answer,
                       sd_error *err);
sd_status sd_cl_finish(sd_device *device, sd_error *err);
sd_status sd_cl_build(sd_device *device, const sd_source *source, sd_kernel *kernels,
                      sd_error *err);

#endif
