#if defined(EMBEDDING)
#define PARAMS
#define DIM 0
#elif defined(MAY_BE_FLAT)
#define PARAMS , i64 dim, i64 flat
#else
#define PARAMS , i64 dim
#endif
#ifndef DIM
#define DIM ((int)dim)
#endif
#ifndef MAY_BE_FLAT
#define flat 0
#endif
#define OPERANDS TENSOR(SOURCE), TENSOR(index), TENSOR(out) PARAMS

/* The place in the indexed tensor that goes with element i of the walked one. */
DEVICE i64 partner(view indexed_view, view walked_view, TENSOR(index), i64 i, int dim, int is_flat) {
#if defined(EMBEDDING)
    return AT2(indexed, GET(index, AT(index, i / SHAPE(indexed, 1))), i % SHAPE(indexed, 1));
#elif defined(PER_ELEMENT)
    const i64 position = GET(index, AT(index, i));
#else
    if (is_flat) return AT(indexed, GET(index, AT(index, i)));
    i64 inner = 1;
    for (int axis = dim + 1; axis < RANK(walked); axis++) inner *= SHAPE(walked, axis);
    const i64 position = GET(index, AT(index, i / inner % NUMEL(index)));
#endif
#ifndef EMBEDDING
    return locate(indexed_view, walked_view, i, dim, -1) + position * STRIDE(indexed, dim);
#endif
}

#define PARTNER(indexed, walked, i)                                                                \
    partner(VIEW(indexed), VIEW(walked), index_buffer, index_view, i, DIM, (int)flat)

#ifndef WRITES
KERNEL take(OPERANDS) {
    FOR_EACH(i, NUMEL(out)) RAW(out, AT(out, i)) = RAW(SOURCE, PARTNER(SOURCE, out, i));
}
#else
/* Stores `bits`, or adds their value, by compare-and-swap on the word that holds the element. */
DEVICE void put_atomically(GLOBAL STORED(DTYPE) * buffer, i64 place, STORED(DTYPE) bits, int adds) {
#if CAT(DTYPE, _is_8_bytes)
#define SWAP SWAP_64
    typedef u64 word;
#else
#define SWAP SWAP_32
    typedef u32 word;
#endif
    enum { PER_WORD = sizeof(word) / sizeof(STORED(DTYPE)) };
    union {
        word whole;
        STORED(DTYPE) part[PER_WORD];
    } cell;
    GLOBAL word *at = (GLOBAL word *)buffer + place / PER_WORD;
    word seen = 0, expected; /* a wrong guess costs one more round */
#ifdef PLAIN_ACCESS_MAY_RACE
    seen = *at;
#endif
    do {
        cell.whole = expected = seen;
        cell.part[place % PER_WORD] =
            adds ? STORE(DTYPE, VALUE(cell.part[place % PER_WORD]) + VALUE(bits)) : bits;
        seen = SWAP(at, expected, cell.whole);
    } while (seen != expected);
}

KERNEL put(OPERANDS) {
    FOR_EACH(i, NUMEL(SOURCE)) {
#if defined(ADDS)
        put_atomically(out_buffer, PARTNER(out, SOURCE, i), RAW(SOURCE, AT(SOURCE, i)), 1);
#elif defined(PLAIN_ACCESS_MAY_RACE)
        RAW(out, PARTNER(out, SOURCE, i)) = RAW(SOURCE, AT(SOURCE, i));
#else
        put_atomically(out_buffer, PARTNER(out, SOURCE, i), RAW(SOURCE, AT(SOURCE, i)), 0);
#endif
    }
}
#endif

#if defined(WRITES) && defined(MAY_BE_FLAT)
KERNEL clear(OPERANDS) {
    FOR_EACH(i, NUMEL(out)) PUT(out, AT(out, i), 0);
}
#endif
