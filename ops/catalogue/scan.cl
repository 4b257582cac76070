/* A line is cut into runs: total each, scan the totals, then scan each run from its carry. */
#define OPERANDS TENSOR(x), TENSOR(out), SCRATCH, i64 dim, i64 lines, i64 parts
#define TOTALS ((GLOBAL T *)scratch)
#define FOR_EACH_IN_RUN(j, part)                                                                   \
    for (i64 length_ = SHAPE(x, dim), run_ = (length_ + parts - 1) / parts, j = (part) * run_,     \
             end_ = j + run_ < length_ ? j + run_ : length_;                                       \
         j < end_; j++)

KERNEL total_parts(OPERANDS) {
    FOR_EACH(i, lines * parts) {
        const i64 from = LINE(x, i / parts, dim), step = STRIDE(x, dim);
        T total = 0;
        FOR_EACH_IN_RUN(j, i % parts) total += GET(x, from + j * step);
        TOTALS[i] = total;
    }
}

KERNEL scan_totals(OPERANDS) {
    FOR_EACH(line, lines) {
        T carry = 0;
        for (i64 i = line * parts; i < (line + 1) * parts; i++) {
            const T total = TOTALS[i];
            TOTALS[i] = carry;
            carry += total;
        }
    }
}

KERNEL scan_parts(OPERANDS) {
    FOR_EACH(i, lines * parts) {
        const i64 from = LINE(x, i / parts, dim), from_step = STRIDE(x, dim);
        const i64 to = LINE(out, i / parts, dim), to_step = STRIDE(out, dim);
        T total = parts > 1 ? TOTALS[i] : 0;
        FOR_EACH_IN_RUN(j, i % parts) {
            total += GET(x, from + j * from_step);
            PUT(out, to + j * to_step, total);
        }
    }
}
