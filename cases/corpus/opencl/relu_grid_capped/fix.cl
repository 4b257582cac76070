kernel void rectify_rows(global const float *x, global float *out, long rows, long columns)
{
    const long column = get_global_id(0);
    if (column >= columns)
        return;
    for (long row = get_group_id(1); row < rows; row += get_num_groups(1)) {
        const float v = x[row * columns + column];
        out[row * columns + column] = v < 0.0f ? 0.0f : v;
    }
}
