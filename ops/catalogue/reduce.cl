/* Each work-item reduces every parts-th element of a line; a second launch merges the parts. */
#if defined(DOT)
#define INPUTS TENSOR(x), TENSOR(y)
#define TERM(value, j) ((value) * GET(y, AT1(y, j)))
#elif defined(MAGNITUDE)
#define INPUTS TENSOR(x)
#define TERM(value, j) fabs(value)
#else
#define INPUTS TENSOR(x)
#define TERM(value, j) (value)
#endif
#ifdef PRODUCT
#define IDENTITY 1
#else
#define IDENTITY 0
#endif
#define OPERANDS INPUTS, TENSOR(out), SCRATCH, i64 dim, i64 parts

typedef struct {
    T value;
    i64 position; /* -1 before the first element */
} partial;

DEVICE partial merge(partial a, partial b) {
#ifdef BEATS
    const int wins = b.value BEATS a.value || (IS_NAN(b.value) && !IS_NAN(a.value));
    return a.position < 0 || wins ? b : a;
#elif defined(PRODUCT)
    /* Unsigned, since a signed product that wraps is undefined. */
    a.value = (T)0.5f == 0 ? (T)((u64)a.value * (u64)b.value) : a.value * b.value;
    return a;
#else
    a.value += b.value;
    return a;
#endif
}

DEVICE void finish(TENSOR(out), i64 line, partial result, i64 length) {
#if defined(POSITION)
    PUT(out, AT(out, line), result.position);
#elif defined(MEAN)
    PUT(out, AT(out, line), result.value / (T)length);
#else
    PUT(out, AT(out, line), result.value);
#endif
}

KERNEL reduce_parts(OPERANDS) {
    const i64 length = SHAPE(x, dim), step = STRIDE(x, dim);
    FOR_EACH(i, NUMEL(out) * parts) {
        const i64 line = i / parts, start = LINE(x, line, dim);
        partial result = {IDENTITY, -1};
        for (i64 j = i % parts; j < length; j += parts) {
            const partial next = {TERM(GET(x, start + j * step), j), j};
            result = merge(result, next);
        }
        if (parts > 1)
            ((GLOBAL partial *)scratch)[i] = result;
        else
            finish(out_buffer, out_view, line, result, length);
    }
}

KERNEL merge_parts(OPERANDS) {
    FOR_EACH(line, NUMEL(out)) {
        partial result = {IDENTITY, -1};
        for (i64 part = 0; part < parts; part++)
            result = merge(result, ((GLOBAL partial *)scratch)[line * parts + part]);
        finish(out_buffer, out_view, line, result, SHAPE(x, dim));
    }
}
