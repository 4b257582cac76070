// A plugin on CUDA pointers and a stream.
//   nvcc -shared -Xcompiler -fPIC -Ibuild/include cuda.cu -o cuda.so && strideck run cuda.so
#include <strideck_plugin.h>

__global__ void neg(const float *x, int64_t x_step, float *out, int64_t out_step, int64_t count) {
    const int64_t i = blockIdx.x * (int64_t)blockDim.x + threadIdx.x;
    if (i < count) out[i * out_step] = -x[i * x_step];
}

static int32_t launch_neg(const strideck_call *call) {
    const strideck_tensor *x = call->tensor[0], *out = call->tensor[1];
    if (out->numel == 0) return STRIDECK_OK;
    neg<<<(out->numel + 255) / 256, 256, 0, (cudaStream_t)call->queue>>>(
        (const float *)strideck_data(x), x->stride[0], (float *)strideck_data(out), out->stride[0],
        out->numel);
    const cudaError_t code = cudaGetLastError();
    return code ? strideck_answer(call, STRIDECK_ERROR, cudaGetErrorString(code)) : STRIDECK_OK;
}

const strideck_plugin *strideck_plugin_v1(void) {
    static const strideck_target target = {
        sizeof target, STRIDECK_CUDA, R"({"op": "neg", "requires": ["x.rank == 1"]})", launch_neg};
    static const strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 1, &target};
    return &plugin;
}
