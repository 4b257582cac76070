kernel void running_sum(global const float *x, long x_row, long x_step, global float *out,
                        long out_row, long out_step, long rows, long length)
{
    const long row = get_global_id(0);
    if (row >= rows)
        return;
    global const float *line = x + row * x_row;
    float total = 0.0f;
    for (long j = 0; j < length; ++j) {
        total += line[j * x_step];
        out[row * out_row + j * out_step] = total;
    }
}
