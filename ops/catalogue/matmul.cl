KERNEL matmul(TENSOR(a), TENSOR(b), TENSOR(out)) {
    const i64 m = SHAPE(out, 1), n = SHAPE(out, 2), k = SHAPE(a, 2);
    const i64 a_step = STRIDE(a, 2), b_step = STRIDE(b, 1);
    FOR_EACH(i, NUMEL(out)) {
        const i64 column = i % n, row = i / n % m, batch = i / n / m;
        const i64 a_start = AT3(a, batch, row, 0), b_start = AT3(b, batch, 0, column);
        T total = 0;
        for (i64 j = 0; j < k; j++) total += GET(a, a_start + j * a_step) * GET(b, b_start + j * b_step);
        PUT(out, AT3(out, batch, row, column), total);
    }
}
