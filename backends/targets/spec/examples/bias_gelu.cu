// A fused op that the catalogue lacks. Its fault: the start of a row is held in an int.
extern "C" __global__ void bias_gelu(const float *x, long x_row_stride, const float *bias,
                                     float *out, long rows, long n) {
    for (long row = blockIdx.x; row < rows; row += gridDim.x) {
#ifdef MENDED
        const long start = row * x_row_stride;
#else
        const int start = row * x_row_stride;
#endif
        for (long c = threadIdx.x; c < n; c += blockDim.x) {
            const float v = x[start + c] + bias[c];
            out[row * n + c] = 0.5f * v * (1 + erff(v * 0.70710678f));
        }
    }
}
