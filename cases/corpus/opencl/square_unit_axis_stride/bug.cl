kernel void squares(global const float *x, long last_stride, global float *out, long numel)
{
    const long i = get_global_id(0);
    if (i >= numel)
        return;
    const float v = x[i * last_stride];
    out[i] = v * v;
}
