#define LANES 16

/* One work-group sums a row at a time. */
kernel void sum_rows(global const float *x, long x_row, global float *out, long out_row,
                     long rows, long length)
{
    local float part[LANES];
    const int lane = get_local_id(0);
    for (long row = get_group_id(0); row < rows; row += get_num_groups(0)) {
        float total = 0.0f;
        for (long j = lane; j < length; j += LANES)
            total += x[row * x_row + j];
        part[lane] = total;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int half_way = LANES / 2; half_way > 0; half_way /= 2) {
            if (lane < half_way)
                part[lane] += part[lane + half_way];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (lane == 0 && length > 0)
            out[row * out_row] = part[0];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
