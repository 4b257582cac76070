static inline float load(global const ushort *at)
{
    return as_float((uint)*at << 16);
}

static inline ushort rounded(float v)
{
    return isnan(v) ? 0x7fc0 : (as_uint(v) + 0x7fff + (as_uint(v) >> 16 & 1)) >> 16;
}

kernel void losses(global const ushort *x, global const long *target, global ushort *out, long rows,
                   long classes)
{
    const long row = get_global_id(0);
    if (row >= rows)
        return;
    global const ushort *logits = x + row * classes;
    float top = -INFINITY, total = 0.0f;
    for (long j = 0; j < classes; ++j)
        top = fmax(top, load(logits + j));
    for (long j = 0; j < classes; ++j)
        total += exp(load(logits + j) - top);
    const float loss = top - load(logits + target[row]) + log(total);
    out[row] = rounded(loss);
}
