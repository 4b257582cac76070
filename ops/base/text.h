/* Building strings, and wording names and numbers for people. */
#ifndef SD_TEXT_H
#define SD_TEXT_H

#include "ops/base/status.h"

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed. */
typedef struct sd_text {
    char *chars;
    size_t length, capacity;
} sd_text;

void sd_text_add(sd_text *text, const char *format, ...) SD_PRINTF(2, 3);
void sd_text_add_bytes(sd_text *text, const void *bytes, size_t count);
/* Adds zero bytes until the length is a multiple. */
void sd_text_align(sd_text *text, size_t multiple);
/* "[2, 3]" */
void sd_text_add_list(sd_text *text, const int64_t *items, int count);
/* What a shell takes literally, besides letters and digits. */
#define SD_SHELL_PLAIN "_-./:=,+"
/* Quoted, if need be, so that a shell reads it as one word. */
void sd_text_add_shell_word(sd_text *text, const char *word);
/* Hands over the string, which is never NULL, and leaves `text` empty. */
char *sd_text_take(sd_text *text);
/* The caller frees the result. */
char *sd_format(const char *format, ...) SD_PRINTF(1, 2);
/* Copies as much as fits. */
void sd_copy_text(char *to, size_t size, const char *from);

/* The byte order marks with which editors start a file. The length is 0 if there is none. */
size_t sd_utf8_mark_length(const char *bytes, size_t length);
bool sd_has_utf16_mark(const char *bytes, size_t length);

/* Returned by value, to be used within one expression. */
typedef struct sd_word {
    char text[48];
} sd_word;
sd_word sd_grouped(int64_t number); /* 65,535 */
sd_word sd_bytes(int64_t bytes);    /* 8.0 GiB */

/* Fails with: unknown op "gahter"; did you mean "gather"? */
sd_status sd_fail_unknown(sd_error *err, const char *kind, const char *name,
                          const char *const *valid, int count);
/* The position of `name` in `names`, or -1. */
int sd_name_index(const char *name, const char *const *names, int count);

/* A letter, digit or underscore; and how many of those `text` starts with. */
bool sd_is_name_character(char c);
size_t sd_name_length(const char *text);
/* As C has it. */
bool sd_is_identifier(const char *text);

#endif
