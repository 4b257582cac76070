#ifdef CENTRED
#define AFFINE TENSOR(weight), TENSOR(bias)
#define BIAS(j) GET(bias, AT(bias, j))
#else
#define AFFINE TENSOR(weight)
#define BIAS(j) 0
#endif

KERNEL normalise(TENSOR(x), AFFINE, TENSOR(out), REAL eps, i64 lines, i64 lanes) {
    LOCAL_ARRAY REAL shared[BLOCK];
    const int last = RANK(x) - 1;
    const i64 step = STRIDE(x, last), lane = LANE % lanes;
    FOR_EACH_TEAM(line, lines, lanes) {
        const i64 length = line < lines ? SHAPE(x, last) : 0, from = LINE(x, line, last);
        T mean = 0, squares = 0;
#ifdef CENTRED
        for (i64 j = lane; j < length; j += lanes) mean += GET(x, from + j * step);
        mean = team_reduce(shared, (int)lanes, mean, 0) / (T)length;
#endif
        for (i64 j = lane; j < length; j += lanes) {
            const T centred = GET(x, from + j * step) - mean;
            squares += centred * centred;
        }
        const T scale = rsqrt(team_reduce(shared, (int)lanes, squares, 0) / (T)length + eps);

        const i64 to = LINE(out, line, last);
        for (i64 j = lane; j < length; j += lanes) {
            const T normal = (GET(x, from + j * step) - mean) * scale;
            PUT(out, to + j * STRIDE(out, last), normal * GET(weight, AT(weight, j)) + BIAS(j));
        }
    }
}
