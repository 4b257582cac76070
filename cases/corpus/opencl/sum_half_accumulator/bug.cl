static inline float to_half(float v)
{
    ushort bits;
    vstore_half(v, 0, (half *)&bits);
    return vload_half(0, (half *)&bits);
}

kernel void sum_rows(global const half *x, global half *out, long rows, long length)
{
    const long row = get_global_id(0);
    if (row >= rows)
        return;
    float total = 0.0f;
    for (long j = 0; j < length; ++j)
        total = to_half(total + vload_half(row * length + j, x));
    vstore_half(to_half(total), row, out);
}
