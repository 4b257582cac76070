#include "backends/targets/plugin/cl_buffers.h"

#include "backends/devices/opencl/api.h"

#include <stdlib.h>

enum { GUARD = 256 }; /* every buffer has this many guarded bytes after it */

typedef struct lent {
    cl_mem memory;
    char *copy_of; /* the shared virtual memory that it stands in for, if it is a copy */
    size_t bytes;
} lent;

static cl_int copy_in(const sd_device *device, lent *buffer, char *address) {
    cl_int code;
    buffer->memory =
        sd_cl.CreateBuffer(device->context, CL_MEM_READ_WRITE, buffer->bytes, NULL, &code);
    if (!buffer->memory) return code;
    buffer->copy_of = address;
    char *staged = sd_resize(NULL, buffer->bytes, 1);
    code = sd_cl.EnqueueSVMMemcpy(device->queue, CL_TRUE, staged, address, buffer->bytes, 0, NULL,
                                  NULL);
    if (code == CL_SUCCESS)
        code = sd_cl.EnqueueWriteBuffer(device->queue, buffer->memory, CL_TRUE, 0, buffer->bytes,
                                        staged, 0, NULL, NULL);
    free(staged);
    return code;
}

static cl_int copy_back(const sd_device *device, const lent *buffer) {
    char *staged = sd_resize(NULL, buffer->bytes, 1);
    cl_int code = sd_cl.EnqueueReadBuffer(device->queue, buffer->memory, CL_TRUE, 0, buffer->bytes,
                                          staged, 0, NULL, NULL);
    if (code == CL_SUCCESS)
        code = sd_cl.EnqueueSVMMemcpy(device->queue, CL_TRUE, buffer->copy_of, staged,
                                      buffer->bytes, 0, NULL, NULL);
    free(staged);
    return code;
}

/* OpenCL has no cl_mem for the middle of shared virtual memory. A CPU device takes it as host
 * memory, and any other gets a copy. */
static sd_status lend(const sd_device *device, const sd_binding *binding, int64_t bytes,
                      lent *buffer, sd_error *err) {
    enum { LARGEST_COPY = 1 << 28 };
    const sd_buffer *whole = binding->buffer;
    const int64_t largest =
        whole->address && !device->info.is_cpu ? LARGEST_COPY : device->info.largest_buffer;
    cl_int code = CL_SUCCESS;
    if (bytes + GUARD > largest)
        return sd_fail(err, SD_SKIP, "a plugin's cl_mem may hold %s at most on this device",
                       sd_bytes(largest).text);
    buffer->bytes = (size_t)SD_MIN(bytes + GUARD, whole->bytes - binding->at);
    const cl_buffer_region region = {(size_t)binding->at, buffer->bytes};
    if (!whole->address)
        buffer->memory = sd_cl.CreateSubBuffer(whole->handle, CL_MEM_READ_WRITE,
                                               CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    else if (device->info.is_cpu)
        buffer->memory =
            sd_cl.CreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR,
                               buffer->bytes, whole->address + binding->at, &code);
    else
        code = copy_in(device, buffer, whole->address + binding->at);
    return code ? sd_cl_fail(err, SD_SKIP, "cannot make a cl_mem for the plugin", code) : SD_OK;
}

/* In place, an operand shares the cl_mem of an earlier one. */
static int first_sharer(const sd_invocation *invocation, int operand) {
    const sd_binding *own = &invocation->operand[operand];
    int first = 0;
    while (invocation->operand[first].buffer != own->buffer ||
           invocation->operand[first].at != own->at)
        first++;
    return first;
}

sd_status sd_run_with_cl_buffers(int32_t (*run)(const strideck_call *), sd_abi_call *abi,
                                 sd_device *device, const sd_invocation *invocation,
                                 sd_answer *answer, sd_error *err) {
    lent buffers[SD_MAX_OPERANDS] = {{0}};
    /* A driver may read host memory as soon as a cl_mem is made of it. */
    sd_status status = device->backend->finish(device, err);
    for (int o = 0; o < abi->call.tensor_count && status == SD_OK; o++) {
        if (!abi->call.tensor[o]) continue;
        const int first = first_sharer(invocation, o);
        if (first == o)
            status = lend(device, &invocation->operand[o], abi->tensor[o].buffer_bytes, &buffers[o],
                          err);
        abi->tensor[o].buffer = buffers[first].memory;
    }
    if (status == SD_OK) status = sd_abi_call_answer(abi, device, run(&abi->call), answer, err);
    if (status != SD_DEVICE_LOST && device->backend->finish(device, err) != SD_OK)
        status = SD_DEVICE_LOST;
    for (const lent *buffer = buffers; buffer < buffers + SD_MAX_OPERANDS; buffer++) {
        const cl_int code = status == SD_OK && buffer->copy_of ? copy_back(device, buffer) : 0;
        if (code) status = sd_cl_fail(err, SD_DEVICE_LOST, "the kernel faulted", code);
        if (buffer->memory) sd_cl.ReleaseMemObject(buffer->memory);
    }
    return status;
}
