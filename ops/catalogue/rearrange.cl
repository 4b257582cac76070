/* One work-item for each element of out, which fetches bits without converting them. */

/* The coordinate along dim of element i. */
DEVICE i64 along(view out_view, i64 i, i64 dim) {
    i64 inner = 1;
    for (int axis = (int)dim + 1; axis < RANK(out); axis++) inner *= SHAPE(out, axis);
    return i / inner % SHAPE(out, dim);
}

/* The element of t with the coordinates of element i of out, but j along dim. */
#define FETCH(t, i, j) RAW(t, locate(VIEW(t), VIEW(out), i, (int)dim, -1) + (j) * STRIDE(t, dim))

#ifdef OP_cat
KERNEL cat(TENSOR(a), TENSOR(b), TENSOR(out), i64 dim) {
    FOR_EACH(i, NUMEL(out)) {
        const i64 j = along(out_view, i, dim);
        RAW(out, AT(out, i)) = j < SHAPE(a, dim) ? FETCH(a, i, j) : FETCH(b, i, j - SHAPE(a, dim));
    }
}
#endif

#ifdef OP_pad
KERNEL pad(TENSOR(x), TENSOR(out), i64 dim, i64 before, i64 after, STORED(DTYPE) value) {
    FOR_EACH(i, NUMEL(out)) {
        const i64 j = along(out_view, i, dim) - before;
        RAW(out, AT(out, i)) = j >= 0 && j < SHAPE(x, dim) ? FETCH(x, i, j) : value;
    }
}
#endif

#ifdef OP_flip
KERNEL flip(TENSOR(x), TENSOR(out), i64 dim) {
    FOR_EACH(i, NUMEL(out))
        RAW(out, AT(out, i)) = FETCH(x, i, SHAPE(x, dim) - 1 - along(out_view, i, dim));
}
#endif

#ifdef OP_roll
KERNEL roll(TENSOR(x), TENSOR(out), i64 dim, i64 shifts) {
    FOR_EACH(i, NUMEL(out)) {
        const i64 j = (along(out_view, i, dim) - shifts) % SHAPE(x, dim);
        RAW(out, AT(out, i)) = FETCH(x, i, j < 0 ? j + SHAPE(x, dim) : j);
    }
}
#endif

#ifdef OP_triangle
KERNEL triangle(TENSOR(x), TENSOR(out), i64 diagonal) {
    const STORED(DTYPE) zero = 0;
    FOR_EACH(i, NUMEL(out)) {
        const i64 column = i % SHAPE(x, 2), row = i / SHAPE(x, 2) % SHAPE(x, 1);
        RAW(out, AT(out, i)) = column - row KEEPS diagonal ? RAW(x, AT(x, i)) : zero;
    }
}
#endif
