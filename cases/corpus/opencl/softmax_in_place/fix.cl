kernel void softmax_rows(global const float *x, long x_row, global float *out, long out_row,
                         long rows, long length)
{
    const long row = get_global_id(0);
    if (row >= rows)
        return;
    global const float *from = x + row * x_row;
    global float *to = out + row * out_row;
    float top = -INFINITY, total = 0.0f;
    for (long j = 0; j < length; ++j)
        top = fmax(top, from[j]);
    for (long j = 0; j < length; ++j)
        total += exp(from[j] - top);
    for (long j = 0; j < length; ++j)
        to[j] = exp(from[j] - top) / total;
}
