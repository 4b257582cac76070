/* 8 by 8 results a block. */
extern "C" __global__ void tiled_matmul(const float *a, const float *b, float *out, long m, long n, long k)
{
    __shared__ float left[8][8], right[8][8];
    const int across = threadIdx.x, down = threadIdx.y;
    const long row = blockIdx.y * 8L + down, column = blockIdx.x * 8L + across;
    a += blockIdx.z * m * k;
    b += blockIdx.z * k * n;
    float sum = 0;
    for (long first = 0; first < k; first += 8) {
        left[down][across] = row < m && first + across < k ? a[row * k + first + across] : 0;
        right[down][across] = column < n && first + down < k ? b[(first + down) * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < 8; ++i)
            sum += left[down][i] * right[i][across];
        __syncthreads();
    }
    if (row < m && column < n)
        out[(blockIdx.z * m + row) * n + column] = sum;
}
