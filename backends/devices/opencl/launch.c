#include "backends/devices/opencl/api.h"
#include "ops/base/hash.h"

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
                         sd_answer *answer, sd_error *err) {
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
        return sd_cl_queued(code, err);
    /* The refusal may be the wake of an earlier launch's fault. */
    SD_TRY(sd_cl_finish(device, err));
    sd_cl_fail(err, SD_OK, "the launch was refused", code);
    for (int axis = 0; axis < launch->axes && code == CL_INVALID_WORK_GROUP_SIZE; axis++)
        if (local[axis] && global[axis] % local[axis])
            sd_error_set(err, "%s; local[%d] does not divide global[%d], as the options demand",
                         err->text, axis, axis);
    sd_answer_set(answer, SD_ERRED, err->text);
    return SD_OK;
}

sd_status sd_cl_launch(sd_device *device, const sd_launch *launch, sd_answer *answer,
                       sd_error *err) {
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
    if (status == SD_OK) status = enqueue(device, kernel, launch, answer, err);
    while (set-- > 0)
        if (made[set]) sd_cl.ReleaseMemObject(made[set]);
    return status;
}
