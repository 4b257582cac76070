#include "backends/devices/opencl/api.h"

#include <dlfcn.h>
#include <stdlib.h>

struct sd_cl_api sd_cl;

sd_status sd_cl_load(sd_error *err) {
#define NAME(name) "cl" #name,
    static const char *const names[] = {SD_CL_FUNCTIONS(NAME)};
    if (sd_cl.Finish) return SD_OK;
    /* Otherwise PoCL compiles a kernel again for every local size, during its launch. */
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    if (!loader)
        return sd_fail(
            err, SD_UNAVAILABLE,
            "the OpenCL loader, libOpenCL.so.1, is missing: run `make setup`, or install "
            "ocl-icd-libopencl1 and pocl-opencl-icd");
    const char *missing = sd_load_symbols(loader, names, SD_COUNT(names), &sd_cl);
    if (!missing) return SD_OK;
    sd_cl.Finish = NULL;
    return sd_fail(err, SD_UNAVAILABLE, "libOpenCL.so.1 lacks %s: install a loader for OpenCL 2.0",
                   missing);
}

sd_status sd_cl_fail(sd_error *err, sd_status status, const char *what, cl_int code) {
#define NAMED(code)                                                                                \
    { code, #code }
    static const struct {
        cl_int code;
        const char *name;
    } codes[] = {NAMED(CL_DEVICE_NOT_AVAILABLE),    NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
                 NAMED(CL_OUT_OF_RESOURCES),        NAMED(CL_OUT_OF_HOST_MEMORY),
                 NAMED(CL_INVALID_VALUE),           NAMED(CL_INVALID_COMMAND_QUEUE),
                 NAMED(CL_INVALID_BUILD_OPTIONS),   NAMED(CL_INVALID_ARG_VALUE),
                 NAMED(CL_INVALID_ARG_SIZE),        NAMED(CL_INVALID_KERNEL_ARGS),
                 NAMED(CL_INVALID_WORK_GROUP_SIZE), NAMED(CL_INVALID_WORK_ITEM_SIZE),
                 NAMED(CL_INVALID_BUFFER_SIZE),     NAMED(CL_INVALID_GLOBAL_WORK_SIZE)};
    for (int i = 0; i < SD_COUNT(codes); i++)
        if (codes[i].code == code) return sd_fail(err, status, "%s: %s", what, codes[i].name);
    return sd_fail(err, status, "%s: OpenCL error %d", what, code);
}
