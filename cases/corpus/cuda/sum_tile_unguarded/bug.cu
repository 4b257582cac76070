/* A block stages its row a tile at a time, and its first thread adds up each tile. */
extern "C" __global__ void row_sum(const float *x, float *out, long n)
{
    __shared__ float tile[64];
    const float *row = x + blockIdx.x * n;
    float sum = 0;
    for (long first = 0; first < n; first += 64) {
        tile[threadIdx.x] = row[first + threadIdx.x];
        __syncthreads();
        if (threadIdx.x == 0)
            for (int i = 0; i < 64 && first + i < n; ++i)
                sum += tile[i];
        __syncthreads();
    }
    if (threadIdx.x == 0)
        out[blockIdx.x] = sum;
}
