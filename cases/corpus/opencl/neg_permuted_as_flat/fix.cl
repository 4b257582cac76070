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

kernel void negate(global const float *x, global float *out, long numel, int rank,
                   global const long *shape, global const long *x_stride, int contiguous, long span)
{
    const long i = get_global_id(0);
    if (i >= numel)
        return;
    out[i] = -x[contiguous ? i : element_offset(i, rank, shape, x_stride)];
}
