/* A merge sort of positions. Each work-item finds where one element lands, so no step needs a
 * barrier. The step that completes a line writes `out` instead of the scratch. */
#ifdef TOP
#define OPERANDS TENSOR(x), TENSOR(out), TENSOR(indices), SCRATCH, i64 dim, i64 descending, i64 k
#else
#define OPERANDS TENSOR(x), TENSOR(out), SCRATCH, i64 dim, i64 descending
#endif
#define RUN 32
#define ORDER(side, line) ((GLOBAL u32 *)scratch + (side) % 2 * NUMEL(x) + (line) * length)

/* Ties go by position, which makes the order total. */
DEVICE int precedes(T a, i64 a_at, T b, i64 b_at, i64 descending) {
    const T low = descending ? b : a, high = descending ? a : b;
    if (low == high || (IS_NAN(low) && IS_NAN(high))) return a_at < b_at;
    return low < high || IS_NAN(high);
}

/* Element `at` of the line that begins at `start` is number `rank` in order. */
#define RANKED(t) (LINE(t, line, dim) + rank * STRIDE(t, dim))
#define DELIVER_VALUE() (RAW(out, RANKED(out)) = RAW(x, start + at * step))
#if defined(TOP)
#define DELIVER() if (rank < k) DELIVER_VALUE(), PUT(indices, RANKED(indices), at)
#elif defined(POSITIONS)
#define DELIVER() PUT(out, RANKED(out), at)
#else
#define DELIVER() DELIVER_VALUE()
#endif

KERNEL sort_runs(OPERANDS) {
    const i64 length = SHAPE(x, dim), step = STRIDE(x, dim);
    FOR_EACH(i, NUMEL(x)) {
        const i64 line = i / length, at = i % length, start = LINE(x, line, dim);
        const i64 first = at / RUN * RUN;
        const T value = GET(x, start + at * step);
        i64 rank = first;
        for (i64 j = first; j < first + RUN && j < length; j++)
            rank += precedes(GET(x, start + j * step), j, value, at, descending);
        if (length > RUN)
            ORDER(0, line)[rank] = (u32)at;
        else
            DELIVER();
    }
}

KERNEL merge_runs(OPERANDS, i64 pass) {
    const i64 length = SHAPE(x, dim), step = STRIDE(x, dim), width = (i64)RUN << pass;
    FOR_EACH(i, NUMEL(x)) {
        const i64 line = i / length, slot = i % length, start = LINE(x, line, dim);
        GLOBAL const u32 *order = ORDER(pass, line);
        const i64 at = order[slot], other = (slot & -width) ^ width;
        const T value = GET(x, start + at * step);
        i64 low = other, high = other + width < length ? other + width : length;
        while (low < high) {
            const i64 probe = (low + high) / 2, rival = order[probe];
            if (precedes(GET(x, start + rival * step), rival, value, at, descending))
                low = probe + 1;
            else
                high = probe;
        }
        const i64 rank = (slot & ~width) + low - other;
        if (length > 2 * width)
            ORDER(pass + 1, line)[rank] = (u32)at;
        else
            DELIVER();
    }
}
