/* A plugin on OpenCL buffers and a queue.
 *   cc -shared -fPIC -Ibuild/include opencl.c -lOpenCL -o opencl.so && strideck run opencl.so */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <strideck_plugin.h>

static cl_kernel kernel;

static int32_t compile(const strideck_call *call) {
    const char *source = "kernel void neg(global const float *x, global float *out, long4 at) {"
                         "    const long i = get_global_id(0);"
                         "    out[at.z + i * at.w] = -x[at.x + i * at.y];"
                         "}";
    if (kernel) return STRIDECK_OK;
    cl_program program = clCreateProgramWithSource(call->context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, "", NULL, NULL) == CL_SUCCESS)
        kernel = clCreateKernel(program, "neg", NULL);
    clReleaseProgram(program);
    return kernel ? STRIDECK_OK : strideck_answer(call, STRIDECK_ERROR, "it does not compile");
}

static int32_t neg(const strideck_call *call) {
    const strideck_tensor *x = call->tensor[0], *out = call->tensor[1];
    const cl_long4 at = {{x->offset, x->stride[0], out->offset, out->stride[0]}};
    const size_t items = (size_t)out->numel, group = 1;
    if (items == 0) return STRIDECK_OK;
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &x->buffer);
    clSetKernelArg(kernel, 1, sizeof(cl_mem), &out->buffer);
    clSetKernelArg(kernel, 2, sizeof at, &at);
    if (clEnqueueNDRangeKernel(call->queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL))
        return strideck_answer(call, STRIDECK_ERROR, "the launch was refused");
    return STRIDECK_OK;
}

const strideck_plugin *strideck_plugin_v1(void) {
    static const strideck_target target = {
        .size = sizeof target,
        .memory = STRIDECK_OPENCL,
        .settings = "{\"op\": \"neg\", \"requires\": [\"x.rank == 1\"], \"in_place\": true}",
        .run = neg,
        .prepare = compile};
    static const strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 1, &target};
    return &plugin;
}
