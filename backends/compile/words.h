/* The words of a command line. */
#ifndef SD_WORDS_H
#define SD_WORDS_H

#include "ops/base/text.h"

/* Starts zeroed. It owns its words, and `item` ends at NULL once there is one. */
typedef struct sd_words {
    char **item;
    int count;
} sd_words;

/* Takes `word`. */
void sd_words_take(sd_words *words, char *word);
/* Copies a list that ends at NULL, or is NULL. */
void sd_words_add_all(sd_words *words, const char *const *more);
#define SD_WORDS_ADD(words, ...) sd_words_add_all(words, (const char *const[]){__VA_ARGS__, NULL})
void sd_words_append(sd_words *words, const sd_words *more);
/* Splits at spaces, heeding quotes and backslashes as a shell does. It expands nothing. */
void sd_words_split(sd_words *words, const char *line);
/* Each after a space, quoted for a shell. */
void sd_words_write(const sd_words *words, sd_text *text);
uint64_t sd_words_hash(uint64_t seed, const sd_words *words);
void sd_words_free(sd_words *words);

static inline bool sd_starts_with(const char *text, const char *start) {
    while (*start && *text == *start) text++, start++;
    return !*start;
}

#endif
