#ifndef BACKWARD
#ifdef LOSS
#define OPERANDS TENSOR(x), TENSOR(target), TENSOR(out)
#define dim 1
#else
#define OPERANDS TENSOR(x), TENSOR(out), i64 dim
#endif

KERNEL softmax(OPERANDS, i64 lines, i64 lanes) {
    LOCAL_ARRAY REAL shared[BLOCK];
    const i64 step = STRIDE(x, dim), lane = LANE % lanes;
    FOR_EACH_TEAM(line, lines, lanes) {
        const i64 length = line < lines ? SHAPE(x, dim) : 0, from = LINE(x, line, dim);
        T top = -INFINITY, total = 0;
        for (i64 j = lane; j < length; j += lanes) top = fmax(top, GET(x, from + j * step));
        top = team_reduce(shared, (int)lanes, top, 1);
#ifdef LOGSUMEXP
        if (isinf(top)) top = 0;
#endif
        for (i64 j = lane; j < length; j += lanes) total += exp(GET(x, from + j * step) - top);
        total = team_reduce(shared, (int)lanes, total, 0);

#if defined(LOGSUMEXP)
        if (length && lane == 0) PUT(out, AT(out, line), top + log(total));
#elif defined(LOSS)
        if (length && lane == 0) {
            const T chosen = GET(x, from + GET(target, AT1(target, line)) * step);
            PUT(out, AT1(out, line), top - chosen + log(total));
        }
#else
        const i64 to = LINE(out, line, dim);
        for (i64 j = lane; j < length; j += lanes) {
            const T shifted = GET(x, from + j * step) - top;
#ifdef LOGARITHM
            PUT(out, to + j * STRIDE(out, dim), shifted - log(total));
#else
            PUT(out, to + j * STRIDE(out, dim), exp(shifted) / total);
#endif
        }
#endif
    }
}

#else
#define ALONG(t, j) GET(t, t##_start + (j) * STRIDE(t, dim))

KERNEL backward(TENSOR(grad), TENSOR(y), TENSOR(out), i64 dim, i64 lines, i64 lanes) {
    LOCAL_ARRAY REAL shared[BLOCK];
    const i64 lane = LANE % lanes;
    FOR_EACH_TEAM(line, lines, lanes) {
        const i64 length = line < lines ? SHAPE(y, dim) : 0, to = LINE(out, line, dim);
        const i64 grad_start = LINE(grad, line, dim), y_start = LINE(y, line, dim);
        T total = 0;
        for (i64 j = lane; j < length; j += lanes) total += ALONG(grad, j) * ALONG(y, j);
        total = team_reduce(shared, (int)lanes, total, 0);
        for (i64 j = lane; j < length; j += lanes)
            PUT(out, to + j * STRIDE(out, dim), ALONG(y, j) * (ALONG(grad, j) - total));
    }
}
#endif
