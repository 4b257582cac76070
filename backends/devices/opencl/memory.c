/* Buffers and transfers. A buffer is shared virtual memory where there is any, since only that lets
 * a kernel take a pointer to any element; else a cl_mem, reached through aligned sub-buffers. */
#include "backends/devices/opencl/api.h"
#include "backends/devices/pages.h"

#include <string.h>

/* A CPU device would wake a thread for every tiny kernel, at more cost than the kernel's. So its
 * queue is held back from an upload until the download, and then runs in one go. */
static const cl_event *close_gate(sd_device *device) {
    cl_event *gate = &((sd_cl_device *)device)->gate;
    if (*gate || !device->info.is_cpu) return NULL;
    *gate = sd_cl.CreateUserEvent(device->context, NULL);
    return *gate ? gate : NULL;
}

static void open_gate(sd_device *device) {
    cl_event *gate = &((sd_cl_device *)device)->gate;
    if (!*gate) return;
    sd_cl.SetUserEventStatus(*gate, CL_COMPLETE);
    sd_cl.ReleaseEvent(*gate);
    *gate = NULL;
}

sd_status sd_cl_finish(sd_device *device, sd_error *err) {
    open_gate(device);
    ((sd_cl_device *)device)->host_work_pending = false;
    const cl_int code = sd_cl.Finish(device->queue);
    return code ? sd_cl_fail(err, SD_DEVICE_LOST, "the kernel faulted", code) : SD_OK;
}

sd_status sd_cl_queued(cl_int code, sd_error *err) {
    if (code == CL_SUCCESS) return SD_OK;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        return sd_fail(err, SD_SKIP, "the device ran out of memory");
    return sd_cl_fail(err, SD_DEVICE_LOST, "the kernel faulted", code);
}

static sd_status copy_in_queue(sd_device *device, void *to, const void *from, int64_t bytes,
                               const cl_event *after, sd_error *err) {
    return sd_cl_queued(sd_cl.EnqueueSVMMemcpy(device->queue, CL_FALSE, to, from, (size_t)bytes,
                                               after != NULL, after, NULL),
                        err);
}

static sd_status copy_on_host(sd_device *device, void *to, const void *from, int64_t bytes,
                              sd_error *err) {
    if (((sd_cl_device *)device)->host_work_pending) SD_TRY(sd_cl_finish(device, err));
    memcpy(to, from, (size_t)bytes);
    return SD_OK;
}

sd_status sd_cl_write(sd_device *device, const sd_buffer *to, int64_t at, const void *from,
                      int64_t bytes, sd_error *err) {
    if (to->on_host) return copy_on_host(device, to->address + at, from, bytes, err);
    if (to->address)
        return copy_in_queue(device, to->address + at, from, bytes, close_gate(device), err);
    return sd_cl_queued(sd_cl.EnqueueWriteBuffer(device->queue, to->handle, CL_FALSE, (size_t)at,
                                                 (size_t)bytes, from, 0, NULL, NULL),
                        err);
}

sd_status sd_cl_read(sd_device *device, const sd_buffer *from, int64_t at, void *to, int64_t bytes,
                     sd_error *err) {
    open_gate(device);
    if (from->on_host) return copy_on_host(device, to, from->address + at, bytes, err);
    if (from->address) return copy_in_queue(device, to, from->address + at, bytes, NULL, err);
    return sd_cl_queued(sd_cl.EnqueueReadBuffer(device->queue, from->handle, CL_FALSE, (size_t)at,
                                                (size_t)bytes, to, 0, NULL, NULL),
                        err);
}

void sd_cl_release(sd_device *device, sd_buffer *buffer) {
    open_gate(device);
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

sd_status sd_cl_allocate(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err) {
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
