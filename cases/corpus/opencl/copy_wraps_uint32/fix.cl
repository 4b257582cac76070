kernel void copy_bytes(global const uchar *x, global uchar *out, long numel)
{
    const long first = get_global_id(0) * 16;
    for (long i = first; i < first + 16 && i < numel; ++i)
        out[i] = x[i];
}
