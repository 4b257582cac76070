/* OpenCL devices. A buffer is shared virtual memory where there is any, since only that lets a
 * kernel take a pointer to any element; else a cl_mem, reached through aligned sub-buffers. */
#include "backends/driver_cache.h"
#include "backends/opencl/api.h"
#include "backends/pages.h"
#include "ops/core/hash.h"

#include <stdio.h>
#include <string.h>

extern const sd_backend sd_opencl_backend;

#define QUERY(id, name, value) sd_cl.GetDeviceInfo(id, name, sizeof(value), &(value), NULL)

static bool has_svm(cl_device_id id) {
    cl_device_svm_capabilities svm = 0;
    return QUERY(id, CL_DEVICE_SVM_CAPABILITIES, svm) == CL_SUCCESS &&
           svm & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER;
}

static int sub_buffer_align(cl_device_id id) {
    cl_uint bits = 1024;
    QUERY(id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, bits);
    return (int)bits / 8;
}

static void describe(cl_device_id id, int index, sd_device_info *info) {
    cl_device_type type = 0;
    cl_ulong memory = 0, largest = 0;
    cl_device_fp_config f64 = 0;

    char name[1024] = "", driver[1024] = "";
    QUERY(id, CL_DEVICE_TYPE, type);
    QUERY(id, CL_DEVICE_GLOBAL_MEM_SIZE, memory);
    QUERY(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest);
    QUERY(id, CL_DEVICE_DOUBLE_FP_CONFIG, f64);

    QUERY(id, CL_DEVICE_NAME, name);
    QUERY(id, CL_DRIVER_VERSION, driver);
    const bool is_cpu = (type & CL_DEVICE_TYPE_CPU) && !(type & CL_DEVICE_TYPE_GPU);
    *info = (sd_device_info){"opencl",
                             .index = index,
                             is_cpu,
                             f64 != 0,
                             is_cpu ? sd_pages_total_memory() : (int64_t)memory,
                             (int64_t)largest,
                             has_svm(id) ? 1 : sub_buffer_align(id),
                             is_cpu && has_svm(id)};
    sd_copy_text(info->name, sizeof info->name, name);
    sd_copy_text(info->driver, sizeof info->driver, driver);

    /* CUDA names its pools by PCI bus too, so both know when they share a GPU. */
    enum { PCI_BUS_ID_NV = 0x4008 };
    cl_uint bus = 0;
    if (is_cpu)
        snprintf(info->pool, sizeof info->pool, "host");
    else if (QUERY(id, PCI_BUS_ID_NV, bus) == CL_SUCCESS)
        snprintf(info->pool, sizeof info->pool, "pci:%u", bus);
    else
        snprintf(info->pool, sizeof info->pool, "opencl:%d", index);
}

static sd_status find_devices(cl_device_id ids[SD_MAX_DEVICES], int *count, sd_error *err) {
    SD_TRY(sd_cl_load(err));
    cl_platform_id platforms[16];
    cl_uint platform_count = 0;
    if (sd_cl.GetPlatformIDs(SD_COUNT(platforms), platforms, &platform_count)) platform_count = 0;
    if (platform_count > 0) sd_driver_cache_begin();
    *count = 0;
    for (cl_uint p = 0; p < SD_MIN(platform_count, 16) && *count < SD_MAX_DEVICES; p++) {
        cl_uint found = 0;
        const cl_uint room = (cl_uint)(SD_MAX_DEVICES - *count);
        if (sd_cl.GetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, room, ids + *count, &found) ==
            CL_SUCCESS)
            *count += (int)SD_MIN(found, room);
    }
    if (*count > 0) return sd_driver_cache_end(SD_OK);
    return sd_fail(
        err, SD_UNAVAILABLE,
        "no OpenCL device: run `make setup`, or install pocl-opencl-icd or your GPU's driver");
}

static sd_status list(sd_device_info *infos, int *count, sd_error *err) {
    cl_device_id ids[SD_MAX_DEVICES];
    SD_TRY(find_devices(ids, count, err));
    for (int i = 0; i < *count; i++) describe(ids[i], i, &infos[i]);
    return SD_OK;
}

static sd_status open_device(int index, sd_device **opened, sd_error *err) {
    static sd_cl_device device = {{&sd_opencl_backend}};
    cl_device_id ids[SD_MAX_DEVICES];
    int count;
    cl_int code;
    SD_TRY(find_devices(ids, &count, err));
    if (index >= count) return sd_fail(err, SD_UNAVAILABLE, "OpenCL device %d is gone", index);
    device.id = ids[index];
    device.has_svm = has_svm(device.id);
    describe(device.id, index, &device.base.info);
    device.sub_buffer_align = sub_buffer_align(device.id);
    device.base.context = sd_cl.CreateContext(NULL, 1, &device.id, NULL, NULL, &code);
    if (device.base.context)
        device.base.queue = sd_cl.CreateCommandQueue(device.base.context, device.id, 0, &code);
    if (!device.base.queue) return sd_cl_fail(err, SD_UNAVAILABLE, device.base.info.name, code);
    *opened = &device.base;
    return SD_OK;
}

static int64_t free_memory(sd_device *device) {
    return device->info.is_cpu ? sd_pages_free_memory(device) : device->info.memory;
}

static sd_status finish(sd_device *device, sd_error *err) {
    ((sd_cl_device *)device)->host_work_pending = false;
    const cl_int code = sd_cl.Finish(device->queue);
    return code ? sd_cl_fail(err, SD_CRASHED, "the kernel faulted", code) : SD_OK;
}

static sd_status transfer_status(cl_int code, sd_error *err) {
    if (code == CL_SUCCESS) return SD_OK;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        return sd_fail(err, SD_SKIP, "the device ran out of memory");
    return sd_cl_fail(err, SD_CRASHED, "the kernel faulted", code);
}

static sd_status copy(sd_device *device, void *to, const void *from, int64_t bytes, bool on_host,
                      sd_error *err) {
    if (!on_host)
        return transfer_status(
            sd_cl.EnqueueSVMMemcpy(device->queue, CL_FALSE, to, from, (size_t)bytes, 0, NULL, NULL),
            err);
    if (((sd_cl_device *)device)->host_work_pending) SD_TRY(finish(device, err));
    memcpy(to, from, (size_t)bytes);
    return SD_OK;
}

static sd_status write_bytes(sd_device *device, const sd_buffer *to, int64_t at, const void *from,
                             int64_t bytes, sd_error *err) {
    if (to->address) return copy(device, to->address + at, from, bytes, to->on_host, err);
    return transfer_status(sd_cl.EnqueueWriteBuffer(device->queue, to->handle, CL_FALSE, (size_t)at,
                                                    (size_t)bytes, from, 0, NULL, NULL),
                           err);
}

static sd_status read_bytes(sd_device *device, const sd_buffer *from, int64_t at, void *to,
                            int64_t bytes, sd_error *err) {
    if (from->address) return copy(device, to, from->address + at, bytes, from->on_host, err);
    return transfer_status(sd_cl.EnqueueReadBuffer(device->queue, from->handle, CL_FALSE,
                                                   (size_t)at, (size_t)bytes, to, 0, NULL, NULL),
                           err);
}

static void release(sd_device *device, sd_buffer *buffer) {
    sd_cl.Finish(device->queue);
    if (buffer->on_host)
        sd_pages_release(device, buffer);
    else if (buffer->address)
        sd_cl.SVMFree(device->context, buffer->handle);
    else
        sd_cl.ReleaseMemObject(buffer->handle);
}

/* Drivers put off allocating until a buffer is used, when a failure would look like the kernel's.
 */
static cl_mem allocate_at_once(const sd_device *device, int64_t bytes) {
    static const char zero;
    cl_mem memory =
        sd_cl.CreateBuffer(device->context, CL_MEM_READ_WRITE, (size_t)bytes, NULL, NULL);
    if (!memory ||
        (!sd_cl.EnqueueFillBuffer(device->queue, memory, &zero, 1, 0, 1, 0, NULL, NULL) &&
         !sd_cl.Finish(device->queue)))
        return memory;
    sd_cl.ReleaseMemObject(memory);
    return NULL;
}

static sd_status allocate(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err) {
    enum { LARGEST_SHARED = 256 << 20 };
    enum { ALIGN = 256 }; /* more than some drivers will promise */
    if (bytes + ALIGN > device->info.largest_buffer)
        return sd_fail(err, SD_SKIP, "needs one buffer of %s, and the device allows %s",
                       sd_bytes(bytes).text, sd_bytes(device->info.largest_buffer).text);
    *buffer = (sd_buffer){0};
    /* NVIDIA backs shared virtual memory with as much pinned host memory. */
    if (((sd_cl_device *)device)->has_svm && (device->info.is_cpu || bytes <= LARGEST_SHARED)) {
        char *start = buffer->handle =
            sd_cl.SVMAlloc(device->context, CL_MEM_READ_WRITE, (size_t)bytes + ALIGN, 0);
        if (start) buffer->address = start + -(uintptr_t)start % ALIGN;
    } else {
        buffer->handle = allocate_at_once(device, bytes);
    }
    if (!buffer->handle)
        return sd_fail(err, SD_SKIP, "the device has no room for %s", sd_bytes(bytes).text);
    buffer->bytes = bytes;
    return SD_OK;
}

/* `*made` is a sub-buffer to release once the launch is queued. */
static sd_status set_pointer(const sd_device *device, cl_kernel kernel, cl_uint index,
                             const sd_argument *argument, cl_mem *made, cl_int *code,
                             sd_error *err) {
    const sd_buffer *buffer = argument->buffer;
    if (buffer && buffer->address) {
        *code = sd_cl.SetKernelArgSVMPointer(kernel, index, buffer->address + argument->at);
        return SD_OK;
    }
    cl_mem memory = buffer ? buffer->handle : NULL;
    const int align = ((const sd_cl_device *)device)->sub_buffer_align;
    if (buffer && argument->at % align)
        return sd_fail(err, SD_SKIP,
                       "without shared virtual memory a pointer must be aligned to %d bytes",
                       align);
    if (buffer && argument->at) {
        const cl_buffer_region rest = {(size_t)argument->at,
                                       (size_t)(buffer->bytes - argument->at)};
        memory = *made = sd_cl.CreateSubBuffer(memory, CL_MEM_READ_WRITE,
                                               CL_BUFFER_CREATE_TYPE_REGION, &rest, code);
        if (!memory) return sd_cl_fail(err, SD_SKIP, "cannot make a sub-buffer", *code);
    }
    *code = sd_cl.SetKernelArg(kernel, index, sizeof(cl_mem), &memory);
    return SD_OK;
}

static sd_status enqueue(sd_device *device, cl_kernel kernel, const sd_launch *launch,
                         sd_error *err) {
    size_t global[3], local[3];
    for (int axis = 0; axis < launch->axes; axis++) {
        global[axis] = (size_t)launch->global[axis];
        local[axis] = (size_t)launch->local[axis];
    }
    ((sd_cl_device *)device)->host_work_pending = true;
    const cl_int code =
        sd_cl.EnqueueNDRangeKernel(device->queue, kernel, (cl_uint)launch->axes, NULL, global,
                                   launch->local[0] ? local : NULL, 0, NULL, NULL);
    if (code == CL_SUCCESS || code == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        return transfer_status(code, err);
    /* The refusal may be the wake of an earlier launch's fault. */
    SD_TRY(finish(device, err));
    return sd_cl_fail(err, SD_FAILED, "the launch was refused", code);
}

static sd_status launch_kernel(sd_device *device, const sd_launch *launch, sd_error *err) {
    uint64_t mix = 0;
    for (int i = 0; i < launch->count; i++)
        if (launch->argument[i].buffer && !launch->argument[i].buffer->address)
            mix = sd_hash(mix, (uint64_t)i);
    cl_kernel kernel = sd_cl_kernel_for(launch->kernel, mix);
    if (!kernel)
        return sd_fail(err, SD_UNAVAILABLE, "the driver cannot make another kernel object");
    cl_mem made[SD_MAX_ARGUMENTS];
    sd_status status = SD_OK;
    int set = 0;
    for (; set < launch->count && status == SD_OK; set++) {
        const sd_argument *argument = &launch->argument[set];
        cl_int code = CL_SUCCESS;
        made[set] = NULL;
        if (argument->kind == SD_ARG_POINTER)
            status = set_pointer(device, kernel, (cl_uint)set, argument, &made[set], &code, err);
        else
            code = sd_cl.SetKernelArg(kernel, (cl_uint)set, (size_t)SD_MAX(argument->size, 1),
                                      argument->kind == SD_ARG_LOCAL ? NULL : argument->bytes);
        if (status != SD_OK || code == CL_SUCCESS) continue;
        sd_cl_fail(err, SD_BAD_INPUT, "it does not match the kernel's parameter", code);
        status = sd_fail_at(err, SD_BAD_INPUT, "args[%d]", set);
    }
    if (status == SD_OK) status = enqueue(device, kernel, launch, err);
    while (set-- > 0)
        if (made[set]) sd_cl.ReleaseMemObject(made[set]);
    return status;
}

/* A CPU device may accept any host address as an SVM pointer, though OpenCL does not promise it. */
static bool takes_host_pointers(sd_device *device) {
    static const char text[] = "kernel void mark(global int *at) { *at = 1; }";
    static sd_kernel kernel;
    static volatile int cell;
    const sd_source source = {"probe", text, sizeof text - 1, .entry_count = 1, .entry = {"mark"}};
    const sd_buffer buffer = {.address = (char *)&cell, true, sizeof cell};
    const sd_launch launch = {&kernel, 1, {1}, {1}, 1, {{SD_ARG_POINTER, .buffer = &buffer}}};
    sd_error ignored;
    return device->info.is_cpu && ((sd_cl_device *)device)->has_svm &&
           sd_cl_build(device, &source, &kernel, &ignored) == SD_OK &&
           launch_kernel(device, &launch, &ignored) == SD_OK && finish(device, &ignored) == SD_OK &&
           cell == 1;
}

static sd_status reserve(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err) {
    int *known = &((sd_cl_device *)device)->takes_host_pointers;
    if (*known == 0) *known = takes_host_pointers(device) ? 1 : -1;
    if (*known < 0) return sd_fail(err, SD_UNAVAILABLE, "the device has no virtual memory");
    return sd_pages_reserve(device, bytes, buffer, err);
}

const sd_backend sd_opencl_backend = {
    .name = "opencl",
    .language = "opencl",
    .list = list,
    .open = open_device,
    .free_memory = free_memory,
    .allocate = allocate,
    .reserve = reserve,
    .back = sd_pages_back,
    .release = release,
    .write = write_bytes,
    .read = read_bytes,
    .launch = launch_kernel,
    .finish = finish,
    .build = sd_cl_build,
};
