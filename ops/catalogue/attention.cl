/* Three launches around a matrix of scores, with one row for each query of each head. */
#ifdef GROUPED
#define MASK TENSOR(mask),
#else
#define MASK
#endif
#define OPERANDS                                                                                   \
    TENSOR(query), TENSOR(key), TENSOR(value), MASK TENSOR(out), SCRATCH, i64 is_causal, i64 rows
#define HEADS SHAPE(query, 1)
#define QUERIES SHAPE(query, 2)
#define KEYS SHAPE(key, 2)
#define SCORES(row) ((GLOBAL T *)scratch + (row) * KEYS)
#define SEEN(row) (is_causal && (row) % QUERIES < KEYS ? (row) % QUERIES + 1 : KEYS)
/* Element [position, feature] of the head that `row` belongs to. */
#define IN_HEAD(t, row, position, feature)                                                         \
    AT4(t, (row) / QUERIES / HEADS, (row) / QUERIES % HEADS / (HEADS / SHAPE(t, 1)), position, feature)

KERNEL score(OPERANDS) {
    const i64 d = SHAPE(query, 3);
    FOR_EACH(i, rows * KEYS) {
        const i64 row = i / KEYS, j = i % KEYS;
        const i64 q = IN_HEAD(query, row, row % QUERIES, 0), k = IN_HEAD(key, row, j, 0);
        T total = 0;
        for (i64 f = 0; f < d; f++)
            total += GET(query, q + f * STRIDE(query, 3)) * GET(key, k + f * STRIDE(key, 3));
        SCORES(row)[j] = total * rsqrt((T)d);
#ifdef GROUPED
        if (NUMEL(mask)) SCORES(row)[j] += GET(mask, AT3(mask, row / QUERIES / HEADS, row % QUERIES, j));
#endif
    }
}

KERNEL weigh(OPERANDS) {
    FOR_EACH(row, rows) {
        GLOBAL T *scores = SCORES(row);
        const i64 seen = SEEN(row);
        T top = -INFINITY, total = 0;
        for (i64 j = 0; j < seen; j++) top = fmax(top, scores[j]);
        for (i64 j = 0; j < seen; j++) total += scores[j] = exp(scores[j] - top);
        for (i64 j = 0; j < seen; j++) scores[j] /= total;
    }
}

KERNEL mix_values(OPERANDS) {
    const i64 d = SHAPE(out, 3);
    FOR_EACH(i, NUMEL(out)) {
        const i64 row = i / d, seen = SEEN(row), v = IN_HEAD(value, row, 0, i % d);
        T total = 0;
        for (i64 j = 0; j < seen; j++) total += SCORES(row)[j] * GET(value, v + j * STRIDE(value, 2));
        PUT(out, AT(out, i), total);
    }
}
