/* Position of the i-th element, in row-major order, of a strided view. */
static inline long element_offset(long i, int rank, global const long *shape,
                                  global const long *stride)
{
    long at = 0;
    for (int d = rank - 1; d >= 0; --d) {
        at += (i % shape[d]) * stride[d];
        i /= shape[d];
    }
    return at;
}

kernel void combine(global const float *a, global const float *b, global float *out, long numel,
                    int rank, global const long *shape, global const long *a_stride,
                    global const long *b_stride, global const long *out_stride)
{
    const long i = get_global_id(0);
    if (i >= numel)
        return;
    const float left = a[element_offset(i, rank, shape, a_stride)];
    const float right = b[element_offset(i, rank, shape, b_stride)];
    out[element_offset(i, rank, shape, out_stride)] = left + right;
}
