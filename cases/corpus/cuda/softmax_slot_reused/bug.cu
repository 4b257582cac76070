template <bool IS_MAX> static __device__ float combine(float a, float b)
{
    return !IS_MAX ? a + b : a > b || a != a ? a : b;
}

/* Over the block's four warps. */
template <bool IS_MAX> static __device__ float reduce(float v, float *partial)
{
    for (int lanes = 16; lanes > 0; lanes /= 2)
        v = combine<IS_MAX>(v, __shfl_xor_sync(0xffffffff, v, lanes));
    if (threadIdx.x % 32 == 0)
        partial[threadIdx.x / 32] = v;
    __syncthreads();
    return combine<IS_MAX>(combine<IS_MAX>(partial[0], partial[1]), combine<IS_MAX>(partial[2], partial[3]));
}

extern "C" __global__ void softmax(const float *x, float *out, long n)
{
    __shared__ float partial[4];
    const float *row = x + blockIdx.x * n;
    float top = __int_as_float(0xff800000), sum = 0;
    for (long i = threadIdx.x; i < n; i += 128)
        top = combine<true>(top, row[i]);
    top = reduce<true>(top, partial);
    for (long i = threadIdx.x; i < n; i += 128)
        sum += expf(row[i] - top);
    sum = reduce<false>(sum, partial);
    for (long i = threadIdx.x; i < n; i += 128)
        out[blockIdx.x * n + i] = expf(row[i] - top) / sum;
}
