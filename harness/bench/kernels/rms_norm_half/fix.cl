/* With a model's epsilon built in, so that no case can make it large. */
kernel void normalize_rows(global const half *x, global const half *weight, global half *out,
                           long rows, long n)
{
    const float eps = 1e-6f;
    const long row = get_global_id(0);
    if (row >= rows)
        return;
    float squares = 0.0f;
    for (long c = 0; c < n; ++c)
        squares += vload_half(row * n + c, x) * vload_half(row * n + c, x);
    const float scale = rsqrt(squares / n + eps);
    for (long c = 0; c < n; ++c) {
        const float y = vload_half(row * n + c, x) * scale * vload_half(c, weight);
        vstore_half(y, row * n + c, out);
    }
}
