KERNEL softmax(TENSOR(x), TENSOR(out), i64 dim, i64 lines, i64 lanes) {
    LOCAL_ARRAY REAL shared[BLOCK];
    const i64 step = STRIDE(x, dim), lane = LANE % lanes;
    FOR_EACH_TEAM(line, lines, lanes) {
        const i64 length = line < lines ? SHAPE(x, dim) : 0, from = LINE(x, line, dim);
        T top = -INFINITY, total = 0;
        for (i64 j = lane; j < length; j += lanes) top = fmax(top, GET(x, from + j * step));
        top = team_reduce(shared, (int)lanes, top, 1);
        for (i64 j = lane; j < length; j += lanes) total += exp(GET(x, from + j * step) - top);
        total = team_reduce(shared, (int)lanes, total, 0);

        const i64 to = LINE(out, line, dim);
        for (i64 j = lane; j < length; j += lanes) {
            const T shifted = GET(x, from + j * step) - top;
#ifdef LOGARITHM
            PUT(out, to + j * STRIDE(out, dim), shifted - log(total));
#else
            PUT(out, to + j * STRIDE(out, dim), exp(shifted) / total);
#endif
        }
    }
}
