#include "ops/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void make_room(sd_text *text, size_t more) {
    if (text->chars && text->length + more < text->capacity) return;
    text->capacity = 2 * (text->length + more) + 64;
    text->chars = sd_resize(text->chars, text->capacity, 1);
}

static void add_formatted(sd_text *text, const char *format, va_list args) {
    char *piece = NULL;
    const int count = vasprintf(&piece, format, args);
    if (count < 0) return;
    sd_text_add_bytes(text, piece, (size_t)count);
    free(piece);
}

void sd_text_add(sd_text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add_formatted(text, format, args);
    va_end(args);
}

void sd_text_add_bytes(sd_text *text, const void *bytes, size_t count) {
    make_room(text, count);
    memcpy(text->chars + text->length, bytes, count);
    text->length += count;
    text->chars[text->length] = '\0';
}

void sd_text_align(sd_text *text, size_t multiple) {
    const size_t gap = (multiple - text->length % multiple) % multiple;
    make_room(text, gap);
    memset(text->chars + text->length, 0, gap + 1);
    text->length += gap;
}

void sd_text_add_list(sd_text *text, const int64_t *items, int count) {
    sd_text_add(text, "[");
    for (int i = 0; i < count; i++) sd_text_add(text, "%s%" PRId64, i ? ", " : "", items[i]);
    sd_text_add(text, "]");
}

void sd_text_add_shell_word(sd_text *text, const char *word) {
    bool plain = *word != '\0';
    for (const char *c = word; *c; c++)
        plain &= isalnum((unsigned char)*c) || strchr(SD_SHELL_PLAIN, *c);
    if (plain) {
        sd_text_add(text, "%s", word);
        return;
    }
    sd_text_add(text, "'");
    for (const char *c = word; *c; c++) {
        if (*c == '\'') sd_text_add(text, "'\\'");
        sd_text_add_bytes(text, c, 1);
    }
    sd_text_add(text, "'");
}

char *sd_text_take(sd_text *text) {
    char *chars = text->chars ? text->chars : sd_strdup("");
    *text = (sd_text){0};
    return chars;
}

char *sd_format(const char *format, ...) {
    sd_text text = {0};
    va_list args;
    va_start(args, format);
    add_formatted(&text, format, args);
    va_end(args);
    return sd_text_take(&text);
}

void sd_copy_text(char *to, size_t size, const char *from) {
    const size_t length = strnlen(from, size - 1);
    memmove(to, from, length);
    to[length] = '\0';
}

size_t sd_utf8_mark_length(const char *bytes, size_t length) {
    return length >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3) ? 3 : 0;
}

bool sd_has_utf16_mark(const char *bytes, size_t length) {
    return length >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
}

sd_word sd_grouped(int64_t number) {
    char digits[24];
    const int count = snprintf(digits, sizeof digits, "%" PRId64, number);
    sd_word word = {{0}};
    for (int i = 0, at = 0; i < count; i++) {
        if (i > (number < 0) && (count - i) % 3 == 0) word.text[at++] = ',';
        word.text[at++] = digits[i];
    }
    return word;
}

sd_word sd_bytes(int64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    int unit = 0;
    for (; amount >= 1024 && unit < SD_COUNT(units) - 1; unit++) amount /= 1024;
    sd_word word;
    snprintf(word.text, sizeof word.text, "%.*f %s", unit > 0, amount, units[unit]);
    return word;
}

/* Edits from one to the other, a swap of neighbours counting as one. */
static int edit_distance(const char *a, const char *b) {
    enum { LONGEST = 40 };
    const int rows = (int)strnlen(a, LONGEST), columns = (int)strnlen(b, LONGEST);
    int cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            const bool differ =
                tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            int best = SD_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = SD_MIN(best, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = SD_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

sd_status sd_fail_unknown(sd_error *err, const char *kind, const char *name,
                          const char *const *valid, int count) {
    if (strcmp(name, "TODO") == 0) /* as `strideck init` leaves it */
        return sd_fail(err, SD_BAD_INPUT, "the %s is still TODO: fill it in", kind);
    if (count == 0) return sd_fail(err, SD_BAD_INPUT, "unknown %s \"%.200s\"", kind, name);
    int nearest = 0;
    for (int i = 1; i < count; i++)
        if (edit_distance(name, valid[i]) < edit_distance(name, valid[nearest])) nearest = i;
    return sd_fail(err, SD_BAD_INPUT, "unknown %s \"%.200s\"; did you mean \"%s\"?", kind, name,
                   valid[nearest]);
}

int sd_name_index(const char *name, const char *const *names, int count) {
    for (int i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0) return i;
    return -1;
}

bool sd_is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

size_t sd_name_length(const char *text) {
    size_t length = 0;
    while (sd_is_name_character(text[length])) length++;
    return length;
}

bool sd_is_identifier(const char *text) {
    return *text && !isdigit((unsigned char)*text) && !text[sd_name_length(text)];
}
