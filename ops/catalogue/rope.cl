/* Some compilers define cos and sin as macros, which would rename these operands. */
#define TYPE_cosines TYPE_cos
#define TYPE_sines TYPE_sin

KERNEL rope(TENSOR(x), TENSOR(cosines), TENSOR(sines), TENSOR(out), i64 interleaved) {
    const i64 heads = SHAPE(x, 1), pairs = SHAPE(cosines, 1);
    FOR_EACH(i, NUMEL(x) / 2) {
        const i64 pair = i % pairs, head = i / pairs % heads, token = i / pairs / heads;
        const i64 first = interleaved ? 2 * pair : pair, second = first + (interleaved ? 1 : pairs);
        const T a = GET(x, AT3(x, token, head, first)), b = GET(x, AT3(x, token, head, second));
        const T cosine = GET(cosines, AT2(cosines, token, pair));
        const T sine = GET(sines, AT2(sines, token, pair));
        PUT(out, AT3(out, token, head, first), a * cosine - b * sine);
        PUT(out, AT3(out, token, head, second), b * cosine + a * sine);
    }
}
