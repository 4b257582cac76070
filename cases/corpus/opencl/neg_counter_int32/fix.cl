kernel void negate(global const char *x, global char *out, long numel)
{
    const long step = get_global_size(0);
    for (long i = get_global_id(0); i >= 0 && i < numel; i += step)
        out[i] = -x[i];
}
