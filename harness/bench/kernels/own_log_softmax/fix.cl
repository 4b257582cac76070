/* An op of its own, so that its bounds come from probing the reference. */
kernel void log_softmax_rows(global const float *x, global float *out, long rows, long n)
{
    const long row = get_global_id(0);
    if (row >= rows)
        return;
    float top = -INFINITY, total = 0.0f;
    for (long j = 0; j < n; ++j)
        top = fmax(top, x[row * n + j]);
    for (long j = 0; j < n; ++j)
        total += exp(x[row * n + j] - top);
    for (long j = 0; j < n; ++j)
        out[row * n + j] = x[row * n + j] - top - log(total);
}
