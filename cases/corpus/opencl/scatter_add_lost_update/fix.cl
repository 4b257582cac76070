kernel void add_at(global const int *src, long src_step, global const long *index, long index_step,
                   global int *out, long out_step, long count)
{
    const long i = get_global_id(0);
    const int active = i < count;
    global int *cell = out + (active ? index[i * index_step] * out_step : 0);
    if (active)
        atomic_add(cell, src[i * src_step]);
}
