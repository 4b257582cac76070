#ifdef FILL
KERNEL fill(TENSOR(out), STORED(DTYPE) value) {
    FOR_EACH(i, NUMEL(out)) RAW(out, AT(out, i)) = value;
}
#endif

#ifdef ARANGE
KERNEL arange(TENSOR(out)) {
    FOR_EACH(i, NUMEL(out)) PUT(out, AT(out, i), i);
}
#endif

#ifdef UNRAVEL
KERNEL unravel(TENSOR(index), TENSOR(out), GLOBAL const i64 *sizes) {
    FOR_EACH(i, NUMEL(index)) {
        i64 rest = GET(index, AT(index, i));
        for (i64 axis = SHAPE(out, 0) - 1; axis >= 0; axis--) {
            PUT(out, AT2(out, axis, i), rest % sizes[axis]);
            rest /= sizes[axis];
        }
    }
}
#endif
