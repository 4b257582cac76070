/* Tiles are counted from the end of x, and turned round in shared memory. */
extern "C" __global__ void reverse(const float *x, float *out, long n)
{
    __shared__ float tile[128];
    const long to = blockIdx.x * 128L + threadIdx.x;
    const long from = n - (blockIdx.x + 1) * 128L + threadIdx.x;
    tile[threadIdx.x] = x[from];
    __syncthreads();
    if (to < n)
        out[to] = tile[127 - threadIdx.x];
}
