/* Fills and checks buffers. Element i of a run is at at[i], or else at first + i. It starts as
 * before[i % period] and must end between low and high, or unchanged if there are none. Each
 * period adds its drift. A guard is what lies around and between a tensor's elements. */
struct repro_run {
    int is_guard;
    int64_t first, count, period, before_drift, drift;
    const int64_t *at;
    const void *before, *low, *high;
    int axis_count;   /* above 0 if the tables repeat along several axes, and end with a gap's value
                       */
    int64_t axes[32]; /* stride, extent, period and stride in the tables, from the outermost */
};
struct repro_buffer {
    const char *name;
    int size;
    uint64_t infinity; /* its bits, for floats; 0 for integers */
    int64_t lowest, end;
    int run_count;
    const struct repro_run *runs;
    char *start;
    int side; /* if 1 or -1, its memory ends or starts `edge` bytes after `start` */
    int64_t edge;
};
static char repro_chunk[8 << 20], repro_last_chunk[sizeof repro_chunk];

static uint64_t repro_bits(const struct repro_buffer *b, const void *table, int64_t i) {
    uint64_t bits = 0;
    memcpy(&bits, (const char *)table + i * b->size, b->size);
    return bits;
}

static int repro_within(const struct repro_buffer *b, uint64_t got, uint64_t low, uint64_t high) {
    const uint64_t sign = 1ull << (8 * b->size - 1), mask = sign | (sign - 1);
    if (b->infinity && (low & ~sign) > b->infinity) return (got & ~sign) > b->infinity; /* NaN */
    if (b->infinity && low == (b->infinity | sign) && high == b->infinity) return 1; /* anything */
#define REPRO_ORDER(x) (!b->infinity ? (x) : (x)&sign ? ~(x) : (x) | sign)
    return ((REPRO_ORDER(got) - REPRO_ORDER(low)) & mask) <=
           ((REPRO_ORDER(high) - REPRO_ORDER(low)) & mask);
}

static void repro_print(const struct repro_buffer *b, uint64_t bits) {
    union {
        uint64_t bits;
        float f32;
        double f64;
    } as = {bits};
    if (b->infinity && b->size >= 4)
        printf("%.9g", b->size == 4 ? as.f32 : as.f64);
    else
        printf(b->infinity || b->size < 8 ? "0x%llx" : "%lld", (long long)bits);
}

static int64_t repro_entry(const struct repro_run *run, int64_t i) {
    int64_t entry = 0;
    for (const int64_t *axis = run->axes; axis < run->axes + 4 * run->axis_count;
         i %= axis[0], axis += 4) {
        if (i / axis[0] >= axis[1]) return run->period - 1;
        entry += i / axis[0] % axis[2] * axis[3];
    }
    return i ? run->period - 1 : entry;
}

/* Writes a run, or with `wrong` checks it, a chunk at a time. Where whole periods fill a chunk, one
 * that equals the last is not gone through again. */
static void repro_visit(const struct repro_buffer *b, const struct repro_run *run, int64_t *wrong) {
    const int64_t room = run->at ? 1 : (int64_t)sizeof repro_chunk / b->size;
    const int repeats = !run->at && !run->axis_count && !run->drift && !run->before_drift &&
                        run->period <= room && run->count > room;
    const int64_t most = repeats ? room - room % run->period : room;
    int64_t phase = 0, lap = 0, wrong_in_last = 0;
    for (int64_t done = 0, count; done < run->count; done += count) {
        const int64_t first = run->at ? run->at[done] : run->first + done;
        count = run->count - done < most ? run->count - done : most;
        if (wrong) repro_copy(repro_chunk, b->start + first * b->size, count * b->size);
        const int is_known =
            repeats && done > 0 &&
            (!wrong || (count == most && !memcmp(repro_chunk, repro_last_chunk, count * b->size)));
        const int64_t wrong_before = wrong ? *wrong : 0;
        for (int64_t i = 0; i < count && !is_known;
             i++, phase = phase + 1 < run->period ? phase + 1 : (lap++, 0)) {
            if (run->axis_count) phase = repro_entry(run, done + i);
            const uint64_t before = repro_bits(b, run->before, phase) + run->before_drift * lap;
            const uint64_t low =
                run->low ? repro_bits(b, run->low, phase) + run->drift * lap : before;
            const uint64_t high =
                run->low ? repro_bits(b, run->high, phase) + run->drift * lap : before;
            const uint64_t got = repro_bits(b, repro_chunk, i);
            if (!wrong) memcpy(repro_chunk + i * b->size, &before, b->size);
            if (!wrong || repro_within(b, got, low, high) || ++*wrong > 10) continue;
            printf("%s, position %lld%s: got ", b->name, (long long)(first + i),
                   run->is_guard ? " (not an element)" : "");
            repro_print(b, got), printf(", expected "), repro_print(b, low), printf("\n");
        }
        if (!wrong) {
            repro_copy(b->start + first * b->size, repro_chunk, count * b->size);
        } else if (is_known) {
            *wrong += wrong_in_last;
        } else if (repeats) {
            wrong_in_last = *wrong - wrong_before;
            memcpy(repro_last_chunk, repro_chunk, count * b->size);
        }
    }
}

static void repro_fill(struct repro_buffer *b) {
    const int64_t below = (-b->lowest * b->size + 255) / 256 * 256;
    b->start = b->side > 0   ? repro_allocate_at_edge(b->edge, 1)
               : b->side < 0 ? repro_allocate_at_edge(b->end * b->size - b->edge, -1) - b->edge
                             : repro_allocate(below + b->end * b->size) + below;
    for (int r = 0; r < b->run_count; r++) repro_visit(b, &b->runs[r], NULL);
}

/* Elements are checked first, and then made guards again so that the guards can be. */
static int64_t repro_check(const struct repro_buffer *b) {
    int64_t wrong = 0;
    for (int r = b->run_count - 1; r >= 0; r--) {
        const struct repro_run *run = &b->runs[r], *guard = b->runs;
        repro_visit(b, run, &wrong);
        for (int64_t i = 0; run->at && i < run->count; i++) {
            const int64_t phase = (run->at[i] % guard->period + guard->period) % guard->period;
            repro_copy(b->start + run->at[i] * b->size,
                       (const char *)guard->before + phase * b->size, b->size);
        }
    }
    return wrong;
}

__attribute__((unused)) static char *repro_upload(const void *bytes, size_t size) {
    char *copy = repro_allocate(size + 8);
    if (size) repro_copy(copy, bytes, size);
    return copy;
}
#define REPRO_LIST(type, count, ...)                                                               \
    ({                                                                                             \
        const type items[] = {__VA_ARGS__};                                                        \
        repro_upload(items, count * sizeof(type));                                                 \
    })
