/* Online attention. One work-item makes one element, and masks the keys that its query cannot see. */
kernel void attend(global const float *query, global const float *key, global const float *value,
                   global float *out, long count, long queries, long keys, long d, int is_causal)
{
    const long i = get_global_id(0), row = i / d;
    if (i >= count)
        return;
    const long head = row / queries * keys * d;
    float top = -INFINITY, total = 0.0f, mixed = 0.0f;
    for (long j = 0; j < keys; ++j) {
        float product = 0.0f;
        for (long f = 0; f < d; ++f)
            product += query[row * d + f] * key[head + j * d + f];
        const float score = is_causal && j > row % queries ? -INFINITY : product * rsqrt((float)d);
        const float before = top;
        top = fmax(top, score);
        const float keep = exp(before - top);
        const float share = exp(score - top);
        total = total * keep + share;
        mixed = mixed * keep + share * value[head + j * d + i % d];
    }
    out[i] = mixed / total;
}
