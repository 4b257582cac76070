// A templated kernel with a params struct and a host header. Its fault: out's row stride is unused.
#include <cstdint>
#include <cuda_fp16.h>
#include <type_traits>

template <typename T> struct Params {
    const T *x, *weight;
    T *out;
    int64_t rows, columns, x_row_stride, out_row_stride;
    float eps;
};

template <typename T> __global__ void rms_norm(Params<T> p) {
    static_assert(!std::is_integral<T>::value, "rms_norm is for floats");
    const int64_t row = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= p.rows) return;
    const T *x = p.x + row * p.x_row_stride;
#ifdef MENDED
    T *out = p.out + row * p.out_row_stride;
#else
    T *out = p.out + row * p.columns;
#endif
    float squares = 0;
    for (int64_t c = 0; c < p.columns; c++) squares += (float)x[c] * (float)x[c];
    const float scale = rsqrtf(squares / p.columns + p.eps);
    for (int64_t c = 0; c < p.columns; c++) out[c] = (T)((float)x[c] * scale * (float)p.weight[c]);
}
