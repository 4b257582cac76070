/* One judged case in full: its values, its mismatches, and a picture of its buffers. */
#include "harness/stage/stage.h"

#include <stdlib.h>

enum {
    MOST_VALUES = 64,
    MOST_MISMATCHES = 8,
    MOST_CELLS = 64,
    CONTEXT = 2,
    FULL_GAP = 8,
    NOT_IN_VIEW = -1
};

typedef struct cell {
    int64_t place, image, element;
    const char *mark; /* NULL if nothing is amiss */
} cell;

typedef struct account {
    const sd_stage *stage;
    int region;
    const char *name;
    sd_dtype dtype;
    cJSON *mismatches, *counts;
} account;

static sd_word text_at(const account *a, const char *image, int64_t at) {
    return sd_value_text(a->dtype,
                         sd_decode(a->dtype, sd_load_bits(image + at, sd_itemsize(a->dtype))));
}

static bool is_written(const account *a, int64_t element) {
    return element != NOT_IN_VIEW && sd_is_output(a->stage->c.op, a->region) &&
           a->stage->eval.bound[a->region][element] != SD_UNTOUCHED;
}

static const char *mark_of(const account *a, int64_t image, int64_t element) {
    const sd_stage *stage = a->stage;
    const int size = sd_itemsize(a->dtype);
    const uint64_t got = sd_load_bits(stage->got + image, size),
                   sent = sd_load_bits(stage->sent + image, size);
    if (!is_written(a, element)) {
        const bool is_input = element != NOT_IN_VIEW && !sd_is_output(stage->c.op, a->region);
        return got == sent ? NULL : is_input ? "changed" : "stray";
    }
    if (sd_stage_element_is_right(stage, a->region, element, got)) return NULL;
    return got == sent && stage->c.op->operand[a->region].role == SD_OUTPUT && !stage->c.zeroed
               ? "unwritten"
               : "wrong";
}

static void add_cell(const account *a, const cell *c, cJSON *json) {
    const sd_stage *stage = a->stage;
    sd_json_set_int(json, "position", c->place);
    if (c->element != NOT_IN_VIEW) {
        int64_t coordinates[SD_MAX_RANK];
        sd_stage_coordinates(stage, a->region, c->element, coordinates);
        sd_json_set_list(json, "index", coordinates, stage->geometry.call.tensor[a->region].rank);
    }
    const bool written = is_written(a, c->element);
    const sd_word want =
        written
            ? sd_value_text(a->dtype, sd_round(a->dtype, stage->eval.value[a->region][c->element]))
            : text_at(a, stage->sent, c->image);
    sd_json_set_text(json, "want", want.text);
    sd_json_set_text(json, "got", text_at(a, stage->got, c->image).text);
    if (c->mark) sd_json_set_text(json, "kind", c->mark);
}

static void note_mismatch(const account *a, const cell *c) {
    sd_json_add_to(a->counts, c->mark, 1);
    if (sd_json_int(a->counts, c->mark) > MOST_MISMATCHES / 2) return;
    cJSON *json = cJSON_CreateObject();
    sd_json_set_text(json, "operand", a->name);
    add_cell(a, c, json);
    if (c->element == NOT_IN_VIEW) sd_json_set_list(json, "index", NULL, 0);
    if (is_written(a, c->element) && a->stage->eval.bound[a->region][c->element] > 0)
        sd_json_set_text(
            json, "bound",
            sd_value_text(SD_BF16, (sd_value){.f = a->stage->eval.bound[a->region][c->element]})
                .text);
    /* Elements of the view come before writes outside it. */
    int at = 0;
    for (const cJSON *item = a->mismatches->child; item; item = item->next)
        at += c->element == NOT_IN_VIEW || strcmp(sd_json_text(item, "kind", ""), "stray") != 0;
    if (at == cJSON_GetArraySize(a->mismatches))
        cJSON_AddItemToArray(a->mismatches, json);
    else
        cJSON_InsertItemInArray(a->mismatches, at, json);
}

/* Every staged element of the region, in order of place. The caller frees them. */
static cell *list_cells(const account *a, int64_t *count) {
    const sd_stage *stage = a->stage;
    const sd_region *region = &stage->region[a->region];
    const int size = sd_itemsize(a->dtype);
    const int64_t first_image = region->windows[0].image;
    const sd_window *last = &region->windows[region->window_count - 1];
    cell *cells = sd_alloc((size_t)(*count = (last->image + last->bytes - first_image) / size),
                           sizeof *cells);
    for (const sd_window *window = region->windows; window <= last; window++)
        for (int64_t at = 0; at < window->bytes; at += size)
            cells[(window->image + at - first_image) / size] =
                (cell){(window->at + at) / size, window->image + at, NOT_IN_VIEW};
    for (int64_t i = a->region < SD_FIRST_SCRATCH ? stage->geometry.model.tensor[a->region].numel
                                                  : 0;
         i-- > 0;)
        cells[(stage->places[a->region][i] - first_image) / size].element = i;
    for (cell *c = cells; c < cells + *count; c++) {
        const bool is_scratch = a->region >= SD_FIRST_SCRATCH && a->region < SD_TABLE &&
                                c->place >= 0 && c->place < region->bytes;
        if (!is_scratch && (c->mark = mark_of(a, c->image, c->element))) note_mismatch(a, c);
    }
    return cells;
}

/* The distance to the nearest cell on one side that is in the view or marked, up to a limit. */
static int64_t reach(const cell *cells, int64_t count, int64_t i, int direction) {
    for (int64_t step = 0; step <= FULL_GAP; step++) {
        const int64_t j = i + direction * step;
        if (j >= 0 && j < count && (cells[j].mark || cells[j].element != NOT_IN_VIEW))
            return llabs(cells[j].place - cells[i].place);
    }
    return INT32_MAX;
}

/* The view, what is amiss, short gaps, and a little around them; from just before the first fault
 * if that is too much. */
static void add_picture(const account *a, const cell *cells, int64_t count, cJSON *buffers) {
    int64_t start = 0, shown_before = 0;
    while (start < count && !cells[start].mark) start++;
    if (start == count &&
        !(a->region < SD_FIRST_SCRATCH && sd_is_output(a->stage->c.op, a->region)))
        return;
    if (start == count) start = 0;
    for (; start > 0 && shown_before < MOST_CELLS / 4; start--)
        shown_before += cells[start - 1].element != NOT_IN_VIEW;
    cJSON *picture = cJSON_AddObjectToObject(buffers, a->name),
          *list = cJSON_AddArrayToObject(picture, "cells");
    sd_json_set_int(picture, "length", a->stage->region[a->region].bytes / sd_itemsize(a->dtype));
    for (int64_t i = start, shown = 0; i < count; i++) {
        const int64_t before = reach(cells, count, i, -1), after = reach(cells, count, i, 1);
        if (SD_MIN(before, after) > CONTEXT && before + after > FULL_GAP) continue;
        if (shown++ == MOST_CELLS) {
            cJSON_AddTrueToObject(picture, "cut");
            return;
        }
        add_cell(a, &cells[i], sd_json_append_object(list));
    }
}

/* The first elements in row-major order: as they went in, or as they came out, with their marks. */
static void add_values(const account *a, cJSON *values) {
    const sd_stage *stage = a->stage;
    const bool is_output = sd_is_output(stage->c.op, a->region);
    cJSON *list = cJSON_AddArrayToObject(values, a->name);
    for (int64_t i = 0; i < SD_MIN(stage->geometry.model.tensor[a->region].numel, MOST_VALUES);
         i++) {
        const int64_t image = stage->places[a->region][i];
        int64_t coordinates[SD_MAX_RANK];
        sd_stage_coordinates(stage, a->region, i, coordinates);
        const cell c = {
            sd_rule_place(SD_RULE_TRUE, &stage->geometry.call.tensor[a->region], coordinates),
            image, i, is_output ? mark_of(a, image, i) : NULL};
        cJSON *json = sd_json_append_object(list);
        add_cell(a, &c, json);
        if (!is_output) cJSON_DeleteItemFromObjectCaseSensitive(json, "got");
    }
}

cJSON *sd_stage_describe(const sd_stage *stage, const sd_target *target) {
    cJSON *json = cJSON_CreateObject();
    account a = {stage, .mismatches = cJSON_AddArrayToObject(json, "mismatches"),
                 cJSON_AddObjectToObject(json, "counts")};
    cJSON *values = cJSON_AddObjectToObject(json, "values"),
          *buffers = cJSON_AddObjectToObject(json, "buffers");
    for (a.region = 0; a.region < SD_REGION_COUNT; a.region++) {
        a.name = a.region < SD_FIRST_SCRATCH ? stage->c.op->operand[a.region].name
                 : a.region < SD_TABLE       ? target->scratch_name[a.region - SD_FIRST_SCRATCH]
                                             : "(list arguments)";
        if (!a.name) continue;
        a.dtype = sd_region_dtype(stage, a.region);
        if (a.region < SD_FIRST_SCRATCH) add_values(&a, values);
        if (stage->region[a.region].window_count == 0) continue;
        int64_t count;
        cell *cells = list_cells(&a, &count);
        add_picture(&a, cells, count, buffers);
        free(cells);
    }
    cJSON *rule = a.mismatches->child ? sd_stage_explain(stage) : NULL;
    if (rule) sd_json_set(json, "rule", rule);
    return json;
}
