/* One work-item for each element of out. */
#ifdef RECTANGULAR
#define EACH(name) i64 name##2, i64 name##3
#define ALONG(name, axis) name##axis
#else
#define EACH(name) i64 name
#define ALONG(name, axis) name
#endif
#define WINDOW EACH(size), EACH(stride), EACH(padding)

typedef struct {
    i64 image, channel, row, column;
} pixel;

DEVICE pixel pixel_of(view t_view, i64 i) {
    const i64 rows = i / SHAPE(t, 3), planes = rows / SHAPE(t, 2), image = planes / SHAPE(t, 1);
    const pixel at = {image, planes - image * SHAPE(t, 1), rows - planes * SHAPE(t, 2),
                      i - rows * SHAPE(t, 3)};
    return at;
}

#define PLACE(t, at) AT4(t, (at).image, (at).channel, (at).row, (at).column)

/* Tap number `tap` of the window at `position` lies at `coordinate` along `axis` of x. */
#define FOR_EACH_TAP(tap, coordinate, position, axis, step)                                        \
    for (i64 tap = 0, coordinate = (position) * ALONG(stride, axis) - ALONG(padding, axis);        \
         tap < ALONG(size, axis); tap++, coordinate += (step))                                     \
        if (coordinate >= 0 && coordinate < SHAPE(x, axis))

#ifdef OP_max_pool2d
KERNEL max_pool2d(TENSOR(x), TENSOR(out), WINDOW, EACH(dilation), i64 ceil_mode) {
    FOR_EACH(i, NUMEL(out)) {
        const pixel at = pixel_of(out_view, i);
        T best = 0;
        int seen = 0;
        FOR_EACH_TAP(down, row, at.row, 2, ALONG(dilation, 2))
        FOR_EACH_TAP(across, column, at.column, 3, ALONG(dilation, 3)) {
            const T value = GET(x, AT4(x, at.image, at.channel, row, column));
            if (!seen || value > best || IS_NAN(value)) best = value;
            seen = 1;
        }
        PUT(out, PLACE(out, at), best);
    }
}
#endif

#if defined(OP_avg_pool2d) || defined(OP_avg_pool2d_backward)
/* How much of the window that begins at `start` lies within `margin` of the image. */
DEVICE i64 overlap(i64 start, i64 size, i64 length, i64 margin) {
    return (start + size < length + margin ? start + size : length + margin) -
           (start > -margin ? start : -margin);
}

#define COUNTED(position, axis)                                                                    \
    overlap((position) * ALONG(stride, axis) - ALONG(padding, axis), ALONG(size, axis),            \
            SHAPE(x, axis), count_padding * ALONG(padding, axis))
#define DIVISOR(row, column) (T)(COUNTED(row, 2) * COUNTED(column, 3))
#endif

#ifdef OP_avg_pool2d
KERNEL avg_pool2d(TENSOR(x), TENSOR(out), WINDOW, i64 ceil_mode, i64 count_padding) {
    FOR_EACH(i, NUMEL(out)) {
        const pixel at = pixel_of(out_view, i);
        T total = 0;
        FOR_EACH_TAP(down, row, at.row, 2, 1)
        FOR_EACH_TAP(across, column, at.column, 3, 1)
            total += GET(x, AT4(x, at.image, at.channel, row, column));
        PUT(out, PLACE(out, at), total / DIVISOR(at.row, at.column));
    }
}
#endif

#ifdef OP_avg_pool2d_backward
/* The windows that hold `coordinate` along `axis`, last first. */
#define FOR_EACH_WINDOW(position, coordinate, axis)                                                \
    for (i64 position = ((coordinate) + padding) / stride;                                         \
         position >= 0 && position * stride - padding + size > (coordinate); position--)           \
        if (position < SHAPE(grad, axis))

KERNEL avg_pool2d_backward(TENSOR(grad), TENSOR(x), TENSOR(out), WINDOW, i64 ceil_mode,
                           i64 count_padding) {
    FOR_EACH(i, NUMEL(out)) {
        const pixel at = pixel_of(out_view, i);
        T total = 0;
        FOR_EACH_WINDOW(row, at.row, 2)
        FOR_EACH_WINDOW(column, at.column, 3)
            total += GET(grad, AT4(grad, at.image, at.channel, row, column)) / DIVISOR(row, column);
        PUT(out, PLACE(out, at), total);
    }
}
#endif

#ifdef OP_im2col
KERNEL im2col(TENSOR(x), TENSOR(out), WINDOW, i64 dilation) {
    const i64 per_row = (SHAPE(x, 3) + 2 * padding - dilation * (size - 1) - 1) / stride + 1;
    FOR_EACH(i, NUMEL(out)) {
        const i64 position = i % SHAPE(out, 2), rest = i / SHAPE(out, 2);
        const i64 feature = rest % SHAPE(out, 1), image = rest / SHAPE(out, 1);
        const i64 row = position / per_row * stride - padding + feature / size % size * dilation;
        const i64 column = position % per_row * stride - padding + feature % size * dilation;
        STORED(TYPE_x) bits = 0;
        if (row >= 0 && row < SHAPE(x, 2) && column >= 0 && column < SHAPE(x, 3))
            bits = RAW(x, AT4(x, image, feature / (size * size), row, column));
        RAW(out, AT3(out, image, feature, position)) = bits;
    }
}
#endif

#ifdef OP_conv2d
KERNEL conv2d(TENSOR(x), TENSOR(weight), TENSOR(bias), TENSOR(out), WINDOW, EACH(dilation),
              i64 groups) {
    const i64 depth = SHAPE(weight, 1), per_group = SHAPE(weight, 0) / groups;
    FOR_EACH(i, NUMEL(out)) {
        const pixel at = pixel_of(out_view, i);
        const i64 first = at.channel / per_group * depth;
        T total = 0;
        FOR_EACH_TAP(down, row, at.row, 2, ALONG(dilation, 2))
        FOR_EACH_TAP(across, column, at.column, 3, ALONG(dilation, 3)) {
            const i64 from = AT4(x, at.image, first, row, column);
            const i64 tap = AT4(weight, at.channel, 0, down, across);
            for (i64 c = 0; c < depth; c++)
                total += GET(x, from + c * STRIDE(x, 1)) * GET(weight, tap + c * STRIDE(weight, 1));
        }
        PUT(out, PLACE(out, at), total + GET(bias, AT1(bias, at.channel)));
    }
}
#endif
