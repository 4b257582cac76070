/* A team shares each line. IN_LINE(t, j) is the place of the line's j-th element in t. */
#ifdef GROUPED
#define LENGTH (NUMEL(x) / lines)
#define START(t) (line * length)
#define IN_LINE(t, j) AT(t, t##_start + (j))
#define CHANNEL(j) ((x_start + (j)) / (NUMEL(x) / (SHAPE(x, 0) * SHAPE(x, 1))) % SHAPE(x, 1))
#define PARAMS REAL eps, i64 num_groups
#else
#ifndef VARIANCE
#define dim (RANK(x) - 1)
#endif
#define LENGTH SHAPE(x, dim)
#define START(t) LINE(t, line, dim)
#define IN_LINE(t, j) (t##_start + (j) * STRIDE(t, dim))
#define CHANNEL(j) (j)
#define PARAMS REAL eps
#endif

#define FOR_EACH_IN_LINE(j) for (i64 j = LANE % lanes; j < length; j += lanes)
#define X(j) GET(x, IN_LINE(x, j))
#define WEIGHT(j) GET(weight, AT1(weight, CHANNEL(j)))
#define TEAM_SUM(total, j, term)                                                                   \
    T total = 0;                                                                                   \
    FOR_EACH_IN_LINE(j) total += (term);                                                           \
    total = team_reduce(shared, (int)lanes, total, 0)

#if defined(VARIANCE)
KERNEL variance(TENSOR(x), TENSOR(out), i64 dim, i64 correction, i64 lines, i64 lanes) {
    LOCAL_ARRAY REAL shared[BLOCK];
    FOR_EACH_TEAM(line, lines, lanes) {
        const i64 length = line < lines ? LENGTH : 0, x_start = START(x);
        TEAM_SUM(sum, j, X(j));
        const T mean = sum / (T)length;
        TEAM_SUM(squares, j, (X(j) - mean) * (X(j) - mean));
        if (length && LANE % lanes == 0) PUT(out, AT(out, line), squares / (T)(length - correction));
    }
}

#elif defined(BACKWARD)
#define PULLED(j) (GET(grad, IN_LINE(grad, j)) * WEIGHT(j))

KERNEL backward(TENSOR(grad), TENSOR(x), TENSOR(weight), TENSOR(out), PARAMS, i64 lines, i64 lanes) {
    LOCAL_ARRAY REAL shared[BLOCK];
    FOR_EACH_TEAM(line, lines, lanes) {
        const i64 length = line < lines ? LENGTH : 0;
        const i64 grad_start = START(grad), x_start = START(x), out_start = START(out);
        TEAM_SUM(squares, j, X(j) * X(j));
        TEAM_SUM(products, j, PULLED(j) * X(j));
        const T scale = rsqrt(squares / (T)length + eps);
        const T slope = products / (T)length * scale * scale;
        FOR_EACH_IN_LINE(j) PUT(out, IN_LINE(out, j), scale * (PULLED(j) - X(j) * slope));
    }
}

#else
#ifdef CENTRED
#define AFFINE TENSOR(weight), TENSOR(bias)
#define BIAS(j) GET(bias, AT1(bias, CHANNEL(j)))
#else
#define AFFINE TENSOR(weight)
#define BIAS(j) 0
#endif

KERNEL normalise(TENSOR(x), AFFINE, TENSOR(out), PARAMS, i64 lines, i64 lanes) {
    LOCAL_ARRAY REAL shared[BLOCK];
    FOR_EACH_TEAM(line, lines, lanes) {
        const i64 length = line < lines ? LENGTH : 0, x_start = START(x), out_start = START(out);
#ifdef CENTRED
        TEAM_SUM(sum, j, X(j));
        const T mean = sum / (T)length;
#else
        const T mean = 0;
#endif
        TEAM_SUM(squares, j, (X(j) - mean) * (X(j) - mean));
        const T scale = rsqrt(squares / (T)length + eps);
        FOR_EACH_IN_LINE(j) PUT(out, IN_LINE(out, j), (X(j) - mean) * scale * WEIGHT(j) + BIAS(j));
    }
}
#endif
