/* Four elements a thread. */
extern "C" __global__ void negate(const float4 *x, float4 *out, long n)
{
    const long i = blockIdx.x * 128L + threadIdx.x, left = n - 4 * i;
    if (left <= 0)
        return;
    const float4 v = x[i];
    if (left >= 4) {
        out[i] = make_float4(-v.x, -v.y, -v.z, -v.w);
        return;
    }
    out[i].x = -v.x;
    if (left > 1)
        out[i].y = -v.y;
    if (left > 2)
        out[i].z = -v.z;
}
