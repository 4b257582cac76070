#include "harness/reference/segments.h"

#include "ops/base/parallel.h"
#include "ops/core/reach.h"

#include <stdlib.h>

enum { BLOCK = 1 << 14 /* elements that a thread takes at once */ };

static void set_interval(const sd_segments *s, sd_dtype dtype, int64_t element, double low,
                         double high) {
    const int size = sd_itemsize(dtype);
    sd_store_bits(s->low + element * size, size,
                  sd_encode(dtype, (sd_value){.f = low == 0 ? -0.0 : low}));
    sd_store_bits(s->high + element * size, size,
                  sd_encode(dtype, (sd_value){.f = high == 0 ? 0.0 : high}));
}

/* It stops at the ends of the dtype, since a repro in Python compares numbers and not bits. */
static void set_integers(const sd_segments *s, sd_dtype dtype, int64_t element, int64_t want,
                         double bound) {
    const int size = sd_itemsize(dtype);
    const int64_t most = INT64_MAX >> (63 - sd_dtypes[dtype].digits),
                  least = sd_dtypes[dtype].is_signed ? -most - 1 : 0;
    const long double slack = floorl(bound);
    sd_store_bits(s->low + element * size, size, (uint64_t)(int64_t)fmaxl(want - slack, least));
    sd_store_bits(s->high + element * size, size, (uint64_t)(int64_t)fminl(want + slack, most));
}

static void set_overwritten(const sd_segments *s, sd_dtype dtype, int64_t element) {
    const double largest = dtype == SD_F8E4M3 ? sd_dtypes[dtype].largest : INFINITY;
    if (sd_is_float(dtype))
        set_interval(s, dtype, element, -largest, largest);
    else
        set_integers(s, dtype, element, 0, INFINITY);
}

/* Returns false if the element may be anything. */
static bool set_wanted(const sd_stage *stage, int operand, int64_t element, const sd_segments *s) {
    const sd_tensor *tensor = &stage->geometry.model->tensor[operand];
    const sd_dtype dtype = tensor->dtype;
    const int size = sd_itemsize(dtype);
    if (!sd_is_output(stage->c.op, operand)) {
        set_overwritten(s, dtype, element);
        return false;
    }
    const double bound = stage->eval.bound[operand][element];
    sd_value want = stage->eval.value[operand][element];
    if (tensor->range && sd_case_is_huge(&stage->c))
        want = sd_value_of(dtype, (double)sd_giant_index(&stage->c, &stage->geometry, operand,
                                                         (int64_t)sd_number_of(dtype, want)));
    uint64_t low = bound == SD_UNTOUCHED ? sd_stage_initial_bits(stage, operand, element)
                                         : sd_encode(dtype, want),
             high = low;
    if (sd_is_float(dtype) && bound != SD_UNTOUCHED && !(stage->c.op->traits & SD_MOVES_DATA)) {
        double least, most;
        sd_accepted_range(dtype, want.f, isinf(want.f) ? 0 : bound, &least, &most);
        if (bound == SD_UNSPECIFIED)
            most = -(least = dtype == SD_F8E4M3 ? -sd_dtypes[dtype].largest : -INFINITY);
        if (bound == SD_UNSPECIFIED ? !sd_case_is_huge(&stage->c) : !isnan(want.f)) {
            set_interval(s, dtype, element, least, most);
            return true;
        }
    }
    if (!sd_is_float(dtype) && bound >= 1 && bound != SD_UNSPECIFIED) {
        set_integers(s, dtype, element, sd_round(dtype, want).i, bound);
        return true;
    }
    const bool anything = bound == SD_UNSPECIFIED ||
                          (sd_is_float(dtype) && isnan(want.f) && sd_case_is_huge(&stage->c));
    if (anything) {
        /* All bit patterns, in the order that the check gives them. */
        low = sd_is_float(dtype) ? UINT64_MAX : 0;
        high = sd_is_float(dtype) ? UINT64_MAX >> (65 - 8 * size) : UINT64_MAX;
    }
    sd_store_bits(s->low + element * size, size, low);
    sd_store_bits(s->high + element * size, size, high);
    return !anything;
}

typedef struct tabling {
    const sd_stage *stage;
    int operand;
    const sd_segments *segments;
    float *sensitivity; /* of each block */
    _Atomic int64_t unspecified;
} tabling;

static void tabulate_block(void *context, int64_t block) {
    tabling *t = context;
    const sd_tensor *model = &t->stage->geometry.model->tensor[t->operand];
    const int size = sd_itemsize(model->dtype);
    int64_t unspecified = 0;
    const int64_t first = block * BLOCK, end = SD_MIN(first + BLOCK, model->numel);
    for (int64_t i = first; i < end; i++) {
        if (t->segments->high)
            unspecified += !set_wanted(t->stage, t->operand, i, t->segments);
        else
            sd_store_bits(t->segments->low + i * size, size,
                          sd_stage_initial_bits(t->stage, t->operand, i));
    }
    if (t->segments->high && sd_is_output(t->stage->c.op, t->operand)) {
        const sd_reach reach = sd_reach_of(&t->stage->eval, t->operand, first, end);
        unspecified = SD_MAX(unspecified, end - first - reach.checked);
        t->sensitivity[block] = reach.sensitivity;
    }
    t->unspecified += unspecified;
}

static void add(sd_segments *s, sd_dtype dtype, int64_t first, int64_t count, int64_t element,
                int64_t period, int64_t drift) {
    const int size = sd_itemsize(dtype);
    s->item = sd_resize(s->item, (size_t)s->count + 1, sizeof *s->item);
    s->item[s->count++] = (sd_pattern){dtype,
                                       first * size,
                                       count,
                                       period,
                                       drift,
                                       s->low + element * size,
                                       s->high ? s->high + element * size : NULL};
}

void sd_segments_retile(sd_segments *s, const sd_stage *stage, int operand) {
    const sd_tensor *model = &stage->geometry.model->tensor[operand],
                    *real = &stage->geometry.call.tensor[operand];
    const sd_dtype dtype = model->dtype;
    const int axis = stage->geometry.giant_axis[operand];
    const bool wanted = s->high;
    s->count = 0;
    s->loose = s->unspecified ? s->unspecified * (real->numel / model->numel) : 0;
    if (axis == SD_NO_AXIS || !sd_case_is_huge(&stage->c)) {
        add(s, dtype, 0, model->numel, 0, model->numel, 0);
        return;
    }
    const sd_lines lines = sd_tensor_lines(model, axis);
    const int64_t length = real->shape[axis], inner = lines.inner;
    /* Positions along the giant extent move on with it. Poison does not. */
    const bool moves =
        model->range != real->range && (wanted || !sd_is_output(stage->c.op, operand));
    for (int64_t outer = 0; outer < lines.outer; outer++) {
        const int64_t first = outer * length * inner, element = outer * lines.length * inner;
        if (stage->c.form == SD_TILED)
            add(s, dtype, first, length * inner, element, lines.length * inner,
                moves ? model->range : 0);
        for (int64_t j = 0; j < lines.length && stage->c.form == SD_STRETCHED; j++) {
            const int64_t start = sd_giant_position(&stage->c, &stage->geometry, j);
            const int64_t end = j + 1 < lines.length
                                    ? sd_giant_position(&stage->c, &stage->geometry, j + 1)
                                    : length;
            add(s, dtype, first + start * inner, (end - start) * inner, element + j * inner, inner,
                moves && !sd_is_float(dtype));
            for (int64_t i = 0; i < inner && wanted && moves && sd_is_float(dtype); i++) {
                /* Positions may pass through f32 on their way to a narrower float. */
                const double slack = dtype == SD_F64 ? 0 : 0x1p-23;
                set_interval(s, dtype, element + j * inner + i, (double)start * (1 - slack),
                             (double)(end - 1) * (1 + slack));
                s->loose += end - start > 1 ? end - start : 0;
            }
        }
    }
}

sd_segments sd_segments_of(const sd_stage *stage, int operand, bool wanted) {
    const sd_tensor *model = &stage->geometry.model->tensor[operand];
    const size_t count = (size_t)model->numel, size = (size_t)sd_itemsize(model->dtype);
    sd_segments s = {.low = sd_alloc(count, size), wanted ? sd_alloc(count, size) : NULL};
    const int64_t blocks = sd_cdiv(model->numel, BLOCK);
    tabling t = {stage, operand, &s, sd_alloc((size_t)blocks + 1, sizeof(float))};
    sd_parallel_for(blocks, tabulate_block, &t);
    s.unspecified = t.unspecified;
    for (int64_t block = 0; block < blocks; block++)
        s.sensitivity = sd_keener(s.sensitivity, t.sensitivity[block]);
    free(t.sensitivity);
    sd_segments_retile(&s, stage, operand);
    return s;
}

void sd_segments_free(sd_segments *segments) {
    free(segments->item);
    free(segments->low);
    free(segments->high);
    *segments = (sd_segments){0};
}
