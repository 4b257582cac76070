kernel void magnitudes(global const float *x, global float *out, long numel)
{
    const long first = 4 * get_global_id(0);
    if (first + 4 <= numel && (ulong)x % 16 == 0) {
        vstore4(fabs(*(volatile global const float4 *)(x + first)), 0, out + first);
        return;
    }
    for (long i = first; i < first + 4 && i < numel; ++i)
        out[i] = fabs(x[i]);
}
