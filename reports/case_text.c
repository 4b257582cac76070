/* A case and what went wrong in it, in words and as a picture. */
#include "reports/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LINES = 4, LABEL = 10 };

/* "[2, 3]". The caller frees it. */
static char *list_text(const cJSON *list) {
    sd_text text = {0};
    sd_text_add(&text, "[");
    SD_JSON_EACH(item, list)
        sd_text_add(&text, "%s%" PRId64, text.length > 1 ? ", " : "", sd_json_as_int(item));
    sd_text_add(&text, "]");
    return sd_text_take(&text);
}

void sd_print_case(const sd_screen *screen, const cJSON *c) {
    sd_say(screen, SD_NORMAL, "%s", sd_json_text(c, "dtype", ""));
    for (const cJSON *param = sd_json_members(sd_json_get(c, "params")); param;
         param = param->next) {
        char *value = cJSON_IsArray(param)    ? list_text(param)
                      : cJSON_IsNumber(param) ? sd_format("%g", param->valuedouble)
                                              : cJSON_PrintUnformatted(param);
        sd_say(screen, SD_NORMAL, ", %s = %s", param->string, value);
        free(value);
    }
    sd_say(screen, SD_NORMAL, "\n");
    int width = 0;
    for (const cJSON *t = sd_json_members(sd_json_get(c, "tensors")); t; t = t->next)
        width = SD_MAX(width, (int)strnlen(t->string, 32));
    for (const cJSON *t = sd_json_members(sd_json_get(c, "tensors")); t; t = t->next) {
        char *shape = list_text(sd_json_get(t, "shape")),
             *stride = list_text(sd_json_get(t, "stride"));
        const char *shared = sd_json_text(t, "shared_with", NULL);
        sd_say(screen, SD_NORMAL, "    %-*s = %s", width, t->string,
               shared ? shared : sd_json_text(t, "view", ""));
        if (cJSON_IsFalse(sd_json_get(t, "present")))
            sd_say(screen, SD_DIM, "   left out\n");
        else
            sd_say(screen, SD_DIM, "   shape %s, stride %s, offset %" PRId64 "\n", shape, stride,
                   sd_json_int(t, "offset"));
        free(stride);
        free(shape);
    }
}

static void print_mismatch(const sd_screen *screen, const cJSON *m) {
    const char *kind = sd_json_text(m, "kind", "wrong"), *name = sd_json_text(m, "operand", "");
    const char *want = sd_json_text(m, "want", ""), *got = sd_json_text(m, "got", "");
    char *index = list_text(sd_json_get(m, "index"));
    if (strcmp(kind, "unwritten") == 0)
        sd_say(screen, SD_NORMAL, "  %s%s was never written; it should be %s.\n", name, index,
               want);
    else if (strcmp(kind, "stray") == 0 && strcmp(index, "[]") == 0)
        sd_say(screen, SD_NORMAL,
               "  Position %s of the buffer of %s is outside it, and was overwritten with %s.\n",
               sd_grouped(sd_json_int(m, "position")).text, name, got);
    else if (strcmp(kind, "wrong") != 0)
        sd_say(screen, SD_NORMAL, "  %s%s should be left alone, and was overwritten with %s.\n",
               name, index, got);
    else
        sd_say(screen, SD_NORMAL, "  %s%s is %s; it should be %s.\n", name, index, got, want);
    free(index);
}

static void print_source_text(const sd_screen *screen, const cJSON *source) {
    if (sd_json_text(source, "text", NULL))
        sd_say(screen, SD_BOLD, "    %s\n", sd_json_text(source, "text", ""));
}

static void print_source(const sd_screen *screen, const cJSON *source) {
    const cJSON *other = sd_json_get(source, "other");
    sd_say(screen, SD_NORMAL, "  %s:%" PRId64 " %s.\n", sd_json_text(source, "file", ""),
           sd_json_int(source, "line"), sd_json_text(source, "does", "makes the access"));
    print_source_text(screen, source);
    if (!other) return;
    sd_say(screen, SD_NORMAL, "  %s:%" PRId64 " makes the other access.\n",
           sd_json_text(other, "file", ""), sd_json_int(other, "line"));
    print_source_text(screen, other);
}

void sd_print_mismatches(const sd_screen *screen, const cJSON *finding) {
    const cJSON *rule = sd_json_get(finding, "rule");
    int64_t shown = 0;
    const cJSON *source = sd_json_get(finding, "source");
    /* Of a race, the line says the same. */
    if (sd_json_get(finding, "error") &&
        !(source && !strcmp(sd_json_text(finding, "symptom", ""), "data_race")))
        sd_say(screen, SD_NORMAL, "  %s: %s\n", sd_json_text(finding, "symptom", "error"),
               sd_json_text(finding, "error", ""));
    if (sd_json_get(finding, "output"))
        sd_say(screen, SD_DIM, "  It printed:\n" SD_QUOTE "%s\n",
               sd_json_text(finding, "output", ""));
    SD_JSON_EACH(mismatch, sd_json_get(finding, "mismatches")) {
        if (shown == MOST_LINES) break;
        print_mismatch(screen, mismatch);
        shown++;
    }
    const int64_t more = sd_json_total(sd_json_get(finding, "counts")) - shown;
    if (more > 0) sd_say(screen, SD_NORMAL, "  And %s more.\n", sd_grouped(more).text);
    if (source) print_source(screen, source);
    if (!rule || cJSON_IsTrue(sd_json_get(source, "follows_rule"))) return;
    char *index = list_text(sd_json_get(rule, "index"));
    sd_say(screen, SD_NORMAL,
           "  The access to %s%s belongs at position %s of its buffer, and went to %s.\n",
           sd_json_text(rule, "operand", ""), index, sd_grouped(sd_json_int(rule, "should")).text,
           sd_grouped(sd_json_int(rule, "went")).text);
    free(index);
}

static char mark_of(const cJSON *cell) {
    static const char *const kinds[] = {"wrong", "unwritten", "stray", "changed"};
    return " !?*~"[1 + sd_name_index(sd_json_text(cell, "kind", ""), kinds, SD_COUNT(kinds))];
}

typedef enum line { POSITION, ELEMENT, WANT, GOT, LINES } line;

/* The caller frees it. An untouched gap is a dot, whatever its canary. */
static char *cell_text(const cJSON *cell, line which) {
    const cJSON *index = sd_json_get(cell, "index");
    if (which == POSITION) return sd_format("%" PRId64, sd_json_int(cell, "position"));
    if (which == ELEMENT) return index ? list_text(index) : sd_strdup(".");
    if (!index && (which == WANT || mark_of(cell) == ' ')) return sd_strdup(".");
    if (which == GOT && mark_of(cell) == '?') return sd_strdup("");
    return sd_strdup(sd_json_text(cell, which == WANT ? "want" : "got", ""));
}

static int cell_width(const cJSON *cell, line from, line to) {
    size_t width = 1;
    for (line which = from; which <= to; which++) {
        char *text = cell_text(cell, which);
        width = SD_MAX(width, strnlen(text, 40));
        free(text);
    }
    return (int)width;
}

static void print_cell(const sd_screen *screen, const cJSON *cell, line which, int width) {
    char *text = cell_text(cell, which);
    const char mark = (char)(which == GOT ? mark_of(cell) : ' ');
    sd_say(screen,
           mark != ' '    ? SD_BAD
           : which < WANT ? SD_DIM
                          : SD_NORMAL,
           " %*s%c", width, text, mark);
    free(text);
}

/* A new row starts wherever the last coordinate is 0. */
static void draw_grid(const sd_screen *screen, const char *name, const cJSON *cells, line which,
                      const char *caption) {
    int width = 1, used = 0;
    SD_JSON_EACH(cell, cells) {
        const int own = cell_width(cell, which, which);
        width = SD_MAX(width, own);
    }
    sd_say(screen, SD_BOLD, "%s%s", name, caption);
    SD_JSON_EACH(cell, cells) {
        const cJSON *index = sd_json_get(cell, "index");
        if (used == 0 || used + width + 2 > screen->width ||
            sd_json_as_int(cJSON_GetArrayItem(index, cJSON_GetArraySize(index) - 1)) == 0) {
            char *label = list_text(index);
            sd_say(screen, SD_DIM, "\n  %-*s", LABEL, label);
            free(label);
            used = LABEL + 2;
        }
        print_cell(screen, cell, which, width);
        used += width + 2;
    }
    sd_say(screen, SD_NORMAL, "%s\n", used ? "" : " is empty");
}

static bool follows_a_jump(const cJSON *cell, const cJSON *first) {
    return cell != first &&
           sd_json_int(cell, "position") != sd_json_int(cell->prev, "position") + 1;
}

static void draw_buffer(const sd_screen *screen, const cJSON *buffer) {
    static const char *const labels[] = {"position", "element", "want", "got"};
    const cJSON *cells = sd_json_get(buffer, "cells");
    sd_say(screen, SD_BOLD, "buffer of %s\n", buffer->string);
    for (const cJSON *start = cJSON_IsArray(cells) ? cells->child : NULL, *end; start;
         start = end) {
        int used = LABEL + 2;
        for (end = start;
             end && (end == start || used + cell_width(end, POSITION, GOT) + 6 <= screen->width);
             end = end->next)
            used += cell_width(end, POSITION, GOT) + 2 + 4 * follows_a_jump(end, start);
        for (line which = POSITION; which < LINES; which++) {
            sd_say(screen, SD_DIM, "  %-*s", LABEL, labels[which]);
            for (const cJSON *cell = start; cell != end; cell = cell->next) {
                if (follows_a_jump(cell, start))
                    sd_say(screen, SD_DIM, which == POSITION ? " ..." : "    ");
                print_cell(screen, cell, which, cell_width(cell, POSITION, GOT));
            }
            sd_say(screen, SD_NORMAL, "\n");
        }
        if (end) sd_say(screen, SD_NORMAL, "\n");
    }
}

void sd_draw_case(const sd_screen *screen, const cJSON *finding) {
    const cJSON *tensors = sd_json_get(sd_json_get(finding, "case"), "tensors");
    for (const cJSON *cells = sd_json_members(sd_json_get(finding, "values")); cells;
         cells = cells->next) {
        const cJSON *tensor = sd_json_get(tensors, cells->string);
        const bool is_output = cJSON_IsTrue(sd_json_get(tensor, "output"));
        double numel = 1;
        SD_JSON_EACH(extent, sd_json_get(tensor, "shape")) numel *= extent->valuedouble;
        draw_grid(screen, cells->string, cells, WANT, is_output ? ", wanted" : "");
        if (is_output) draw_grid(screen, cells->string, cells, GOT, ", got");
        if (numel > cJSON_GetArraySize(cells))
            sd_say(screen, SD_DIM, "  (the first %d elements)\n", cJSON_GetArraySize(cells));
    }
    for (const cJSON *buffer = sd_json_members(sd_json_get(finding, "buffers")); buffer;
         buffer = buffer->next)
        draw_buffer(screen, buffer);
    if (sd_json_get(finding, "values"))
        sd_say(screen, SD_DIM,
               "! wrong   ? never written   * stray write   ~ input changed   . gap or margin\n");
}
