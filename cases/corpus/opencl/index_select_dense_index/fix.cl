kernel void pick_rows(global const float *x, long x_row, long x_step, global const long *index,
                      long index_step, global float *out, long columns, long numel)
{
    const long i = get_global_id(0);
    if (i < numel)
        out[i] = x[index[i / columns * index_step] * x_row + i % columns * x_step];
}
