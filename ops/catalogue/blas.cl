/* At beta 0 the old value may be anything, NaN included. */
DEVICE void update(TENSOR(out), i64 place, T value, REAL beta) {
    PUT(out, place, beta == 0 ? value : value + beta * GET(out, place));
}

#ifdef OP_gemm
KERNEL gemm(TENSOR(a), TENSOR(b), TENSOR(out), REAL alpha, REAL beta) {
    const i64 n = SHAPE(out, 1), k = SHAPE(a, 1);
    FOR_EACH(i, NUMEL(out)) {
        const i64 row = i / n, column = i % n;
        T total = 0;
        for (i64 j = 0; j < k; j++) total += GET(a, AT2(a, row, j)) * GET(b, AT2(b, j, column));
        update(out_buffer, out_view, AT2(out, row, column), alpha * total, beta);
    }
}
#endif

#ifdef OP_gemv
KERNEL gemv(TENSOR(a), TENSOR(x), TENSOR(out), REAL alpha, REAL beta) {
    const i64 n = NUMEL(x);
    FOR_EACH(row, NUMEL(out)) {
        T total = 0;
        for (i64 j = 0; j < n; j++) total += GET(a, AT2(a, row, j)) * GET(x, AT1(x, j));
        update(out_buffer, out_view, AT1(out, row), alpha * total, beta);
    }
}
#endif

#ifdef OP_axpy
KERNEL axpy(TENSOR(x), TENSOR(out), REAL alpha) {
    FOR_EACH(i, NUMEL(out)) update(out_buffer, out_view, AT1(out, i), alpha * GET(x, AT1(x, i)), 1);
}
#endif
