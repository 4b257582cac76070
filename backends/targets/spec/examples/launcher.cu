// A kernel with the host function that launches it. Its fault is in the launcher: a grid's second
// axis ends at 65,535.
#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T>
__global__ void rms_norm(T *out, const T *x, const T *weight, int64_t columns, float eps) {
    const int64_t start = (blockIdx.x + (int64_t)blockIdx.y) * columns;
    float squares = 0;
    for (int64_t c = threadIdx.x; c < columns; c += 32)
        squares += (float)x[start + c] * (float)x[start + c];
    for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0u, squares, lanes);
    const float scale = rsqrtf(squares / columns + eps);
    for (int64_t c = threadIdx.x; c < columns; c += 32)
        out[start + c] = (T)((float)x[start + c] * scale * (float)weight[c]);
}

template <typename T>
static cudaError_t launch_rms_norm(T *out, const T *x, const T *weight, int64_t rows,
                                   int64_t columns, float eps, cudaStream_t stream) {
    if (rows == 0) return cudaSuccess;
#ifdef MENDED
    const dim3 grid(rows);
#else
    const dim3 grid(1, rows);
#endif
    rms_norm<<<grid, 32, 0, stream>>>(out, x, weight, columns, eps);
    return cudaGetLastError();
}
