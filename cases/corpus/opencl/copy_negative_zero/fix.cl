kernel void scaled_copy(global const float *x, global float *out, long numel, float shift)
{
    const long i = get_global_id(0);
    if (i < numel)
        out[i] = shift == 0.0f ? x[i] : x[i] + shift;
}
