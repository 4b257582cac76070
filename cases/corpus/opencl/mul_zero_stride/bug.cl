kernel void multiply(global const float *a, long a_step, global const float *b, long b_step,
                     global float *out, long out_step, long numel)
{
    const long i = get_global_id(0);
    if (i < numel)
        out[i * out_step] = a[i * a_step] * b[i * (b_step ? b_step : 1)];
}
