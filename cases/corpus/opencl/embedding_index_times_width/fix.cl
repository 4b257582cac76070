kernel void look_up(global const float *weight, global const int *index, global float *out,
                    int width, long numel)
{
    const long i = get_global_id(0);
    if (i < numel)
        out[i] = weight[(long)index[i / width] * width + i % width];
}
