/* One judged case in full: its values, its mismatches, and a picture of its buffers. */
#include "harness/judge/classify.h"
#include "harness/judge/judge.h"

#include <stdlib.h>

enum { CONTEXT = 2, FULL_GAP = 8 };

/* A cell in the images. `element` counts in the model. */
typedef struct staged {
    int64_t place, image, element;
    bool is_bad;
} staged;

typedef struct account {
    const sd_stage *stage;
    int region;
    sd_detail *detail;
} account;

static uint64_t bits_at(const account *a, const char *image, const staged *at) {
    return sd_load_bits(image + at->image, sd_itemsize(sd_region_dtype(a->stage, a->region)));
}

static bool is_output(const account *a) {
    return a->region < SD_FIRST_SCRATCH && sd_is_output(a->stage->c.op, a->region);
}

static bool is_written(const account *a, const staged *at) {
    return at->element != SD_NOT_IN_VIEW && is_output(a) &&
           a->stage->eval.bound[a->region][at->element] != SD_UNTOUCHED;
}

static bool is_bad(const account *a, const staged *at) {
    if (at->element != SD_NOT_IN_VIEW && sd_may_overwrite(a->stage->eval.numerics, a->region))
        return false;
    const uint64_t got = bits_at(a, a->stage->got, at);
    return is_written(a, at) ? !sd_element_is_right(a->stage, a->region, at->element, got)
                             : got != bits_at(a, a->stage->sent, at);
}

static sd_cell cell_of(const account *a, const staged *at) {
    const sd_stage *stage = a->stage;
    const bool in_view = at->element != SD_NOT_IN_VIEW, written = is_written(a, at);
    const uint64_t sent = bits_at(a, stage->sent, at), got = bits_at(a, stage->got, at);
    return (sd_cell){
        at->place,
        in_view ? sd_stage_real_element(stage, a->region, at->element) : SD_NOT_IN_VIEW,
        written ? sd_encode(sd_region_dtype(stage, a->region),
                            stage->eval.value[a->region][at->element])
                : sent,
        got,
        at->is_bad,
        sd_classify(&stage->c,
                    (sd_miss){a->region, in_view && (written || !is_output(a)), got == sent})};
}

/* Every staged element of the region, in order of place. The caller frees them. */
static staged *list_cells(const account *a, int64_t *count) {
    const sd_stage *stage = a->stage;
    const sd_region *region = &stage->region[a->region];
    const int size = sd_itemsize(sd_region_dtype(stage, a->region));
    const int64_t first_image = region->windows[0].image;
    const sd_window *last = &region->windows[region->window_count - 1];
    staged *cells = sd_alloc((size_t)(*count = (last->image + last->bytes - first_image) / size),
                             sizeof *cells);
    for (const sd_window *window = region->windows; window <= last; window++)
        for (int64_t at = 0; at < window->bytes; at += size)
            cells[(window->image + at - first_image) / size] =
                (staged){(window->at + at) / size, window->image + at, SD_NOT_IN_VIEW};
    for (int64_t i = a->region < SD_FIRST_SCRATCH ? stage->geometry.model->tensor[a->region].numel
                                                  : 0;
         i-- > 0;)
        cells[(stage->places[a->region][i] - first_image) / size].element = i;
    for (staged *c = cells; c < cells + *count; c++) {
        const bool is_scratch = a->region >= SD_FIRST_SCRATCH && a->region < SD_TABLE &&
                                c->place >= 0 && c->place < region->bytes;
        if (!is_scratch && (c->is_bad = is_bad(a, c)))
            sd_detail_add_mismatch(
                a->detail,
                (sd_mismatch){a->region, cell_of(a, c),
                              is_written(a, c) ? stage->eval.bound[a->region][c->element] : 0},
                1);
    }
    return cells;
}

/* The distance to the nearest cell on one side that is in the view or marked, up to a limit. */
static int64_t reach(const staged *cells, int64_t count, int64_t i, int direction) {
    for (int64_t step = 0; step <= FULL_GAP; step++) {
        const int64_t j = i + direction * step;
        if (j >= 0 && j < count && (cells[j].is_bad || cells[j].element != SD_NOT_IN_VIEW))
            return llabs(cells[j].place - cells[i].place);
    }
    return INT32_MAX;
}

/* The view, what is amiss, short gaps, and a little around them; from just before the first fault
 * if that is too much. */
static void add_picture(const account *a, const staged *cells, int64_t count) {
    int64_t start = 0, shown_before = 0;
    while (start < count && !cells[start].is_bad) start++;
    if (start == count && !is_output(a)) return;
    if (start == count) start = 0;
    for (; start > 0 && shown_before < SD_MOST_CELLS / 4; start--)
        shown_before += cells[start - 1].element != SD_NOT_IN_VIEW;

    sd_picture *picture = &a->detail->picture[a->region];
    picture->is_drawn = true;
    picture->length =
        a->stage->region[a->region].bytes / sd_itemsize(sd_region_dtype(a->stage, a->region));
    for (int64_t i = start; i < count && !picture->is_cut; i++) {
        const int64_t before = reach(cells, count, i, -1), after = reach(cells, count, i, 1);
        if (SD_MIN(before, after) <= CONTEXT || before + after <= FULL_GAP)
            picture->is_cut =
                !sd_detail_add_cell(a->detail, &picture->cells, cell_of(a, &cells[i]));
    }
}

/* The first elements in row-major order: as they went in, or as they came out, with their marks. */
static void add_values(const account *a) {
    const sd_stage *stage = a->stage;
    for (int64_t i = 0; i < SD_MIN(stage->geometry.model->tensor[a->region].numel, SD_MOST_CELLS);
         i++) {
        int64_t coordinates[SD_MAX_RANK];
        sd_stage_coordinates(stage, a->region, i, coordinates);
        staged at = {
            sd_rule_place(SD_RULE_TRUE, &stage->geometry.call.tensor[a->region], coordinates),
            stage->places[a->region][i], i};
        at.is_bad = is_output(a) && is_bad(a, &at);
        sd_detail_add_cell(a->detail, &a->detail->values[a->region], cell_of(a, &at));
    }
}

void sd_describe(const sd_stage *stage, sd_reference *reference, sd_detail *detail) {
    sd_detail_begin(detail);
    detail->has_cells = true;
    for (account a = {stage, 0, detail}; a.region < SD_REGION_COUNT;
         a.region = sd_next_region(stage, a.region)) {
        if (a.region < SD_FIRST_SCRATCH) add_values(&a);
        if (stage->region[a.region].window_count == 0) continue;
        int64_t count;
        staged *cells = list_cells(&a, &count);
        add_picture(&a, cells, count);
        free(cells);
    }
    if (detail->mismatch_count) detail->explanation = sd_explain(stage, reference);
}
