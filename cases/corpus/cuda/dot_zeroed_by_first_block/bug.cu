/* Each warp adds its share to the result. */
extern "C" __global__ void dot(const float *x, const float *y, float *out, long n)
{
    const long i = blockIdx.x * 32L + threadIdx.x;
    if (i == 0)
        *out = 0;
    float sum = i < n ? x[i] * y[i] : 0;
    for (int lanes = 16; lanes > 0; lanes /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, lanes);
    if (threadIdx.x == 0)
        atomicAdd(out, sum);
}
