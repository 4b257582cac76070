#include "address.h"

kernel void fill_rows(global float *out, long pitch, long columns, long numel, float value)
{
    FOR_EACH(i, numel) *AT(out, i / columns, pitch, i % columns) = value;
}

kernel void pick_rows(global const float *x, long pitch, global const long *index,
                      global float *out, long columns, long numel)
{
    FOR_EACH(i, numel) out[i] = *AT(x, index[i / columns], pitch, i % columns);
}

kernel void sum_rows(global const float *x, long pitch, global float *out, long columns, long rows)
{
    FOR_EACH(row, rows) {
        float total = 0.0f;
        for (long column = 0; column < columns; ++column)
            total += *AT(x, row, pitch, column);
        out[row] = total;
    }
}
