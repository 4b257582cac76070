/* A warp adds up its row. Each lane loads its next element before it adds the last. */
extern "C" __global__ void row_sum(const float *x, float *out, long n)
{
    const float *row = x + blockIdx.x * n;
    float sum = 0, next = threadIdx.x < n ? row[threadIdx.x] : 0;
#pragma unroll 1
    for (long i = threadIdx.x; i < n; i += 32) {
        const float now = next;
        next = row[i + 32];
        sum += now;
    }
    for (int lanes = 16; lanes > 0; lanes /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, lanes);
    if (threadIdx.x == 0)
        out[blockIdx.x] = sum;
}
