/* What every built-in kernel builds on. DTYPE is the case's dtype and TYPE_x that of operand x.
 * An operand arrives as its buffer and a view: offset, rank, numel, contiguous, shape, strides.
 * Integer parameters arrive as i64, float ones as REAL, and `value` ones as STORED(DTYPE). */

typedef WIDE(DTYPE) T;
#define f64_is_f64 1
#define i64_is_8_bytes 1
#define f64_is_8_bytes 1
#if CAT(DTYPE, _is_f64)
typedef double REAL;
#else
typedef float REAL;
#endif
#define R(constant) ((REAL)(constant))
#define VALUE(bits) LOAD(DTYPE, bits)
#define IS_NAN(x) ((x) != (x))

typedef GLOBAL const i64 *view;
#define VIEW(t) CAT(t, _view)
#define BUFFER(t) CAT(t, _buffer)
#define TYPE(t) CAT(TYPE_, t)
#define TENSOR(t) GLOBAL STORED(TYPE(t)) * BUFFER(t), view VIEW(t)
#define SCRATCH GLOBAL u8 *scratch

#define OFFSET(t) VIEW(t)[0]
#define RANK(t) ((int)VIEW(t)[1])
#define NUMEL(t) VIEW(t)[2]
#define CONTIGUOUS(t) VIEW(t)[3]
#define SHAPE(t, axis) VIEW(t)[4 + (axis)]
#define STRIDE(t, axis) VIEW(t)[4 + RANK(t) + (axis)]

/* `place` counts from the start of the buffer, as the macros below give it. */
#define RAW(t, place) BUFFER(t)[place]
#define GET(t, place) LOAD(TYPE(t), RAW(t, place))
#define PUT(t, place, value) (RAW(t, place) = STORE(TYPE(t), value))

/* Unravels i over the shape of `walked`, and gives the place of those coordinates in `t`. Axis
 * `zeroed` is taken as 0; axis `absent` is not counted in i at all. */
DEVICE i64 locate(view t_view, view walked_view, i64 i, int zeroed, int absent) {
    i64 place = OFFSET(t);
    for (int axis = RANK(walked) - 1; axis >= 0 && i > 0; axis--) {
        if (axis == absent) continue;
        const i64 length = SHAPE(walked, axis), rest = i < length ? 0 : i / length;
        if (axis != zeroed) place += (i - rest * length) * STRIDE(t, axis);
        i = rest;
    }
    return place;
}

/* The i-th element in row-major order; the start of the i-th line along an axis. */
#define AT(t, i) (CONTIGUOUS(t) ? OFFSET(t) + (i) : locate(VIEW(t), VIEW(t), i, -1, -1))
#define LINE(t, i, axis) locate(VIEW(t), VIEW(t), i, -1, (int)(axis))
#define AT1(t, i) (OFFSET(t) + (i) * STRIDE(t, 0))
#define AT2(t, i, j) (AT1(t, i) + (j) * STRIDE(t, 1))
#define AT3(t, i, j, k) (AT2(t, i, j) + (k) * STRIDE(t, 2))
#define AT4(t, i, j, k, l) (AT3(t, i, j, k) + (l) * STRIDE(t, 3))

/* A group works on BLOCK / lanes lines at once. All of it stays in the loop, for the barriers'
 * sake, so `line` may be past the last. */
#define FOR_EACH_TEAM(line, lines, lanes)                                                          \
    for (i64 first_ = GROUP * (BLOCK / (lanes)), line = first_ + LANE / (lanes); first_ < (lines); \
         first_ += GROUPS * (BLOCK / (lanes)), line = first_ + LANE / (lanes))

/* The sum, or the largest, of the values of a team's work-items. */
DEVICE REAL team_reduce(LOCAL REAL *shared, int lanes, REAL value, int largest) {
    shared[LANE] = value;
    BARRIER();
    REAL result = shared[LANE & -lanes];
    for (int lane = 1; lane < lanes; lane++) {
        const REAL other = shared[(LANE & -lanes) + lane];
        result = largest ? fmax(result, other) : result + other;
    }
    BARRIER();
    return result;
}
