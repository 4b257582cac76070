#include "backends/compile/words.h"

#include "ops/base/hash.h"

#include <ctype.h>
#include <stdlib.h>

void sd_words_take(sd_words *words, char *word) {
    words->item = sd_resize(words->item, (size_t)words->count + 2, sizeof(char *));
    words->item[words->count++] = word;
    words->item[words->count] = NULL;
}

void sd_words_add_all(sd_words *words, const char *const *more) {
    for (; more && *more; more++) sd_words_take(words, sd_strdup(*more));
}

void sd_words_append(sd_words *words, const sd_words *more) {
    sd_words_add_all(words, (const char *const *)more->item);
}

void sd_words_split(sd_words *words, const char *line) {
    for (const char *c = line; *(c += strspn(c, " \t\r\n\f\v"));) {
        sd_text word = {0};
        for (char quote = 0; *c && (quote || !isspace((unsigned char)*c)); c++) {
            if (quote ? *c == quote : *c == '"' || *c == '\'') {
                quote = (char)(quote ? 0 : *c);
                continue;
            }
            c += *c == '\\' && c[1] && (!quote || (quote == '"' && strchr("\"\\$`", c[1])));
            sd_text_add_bytes(&word, c, 1);
        }
        sd_words_take(words, sd_text_take(&word));
    }
}

void sd_words_write(const sd_words *words, sd_text *text) {
    for (int i = 0; i < words->count; i++) {
        sd_text_add(text, " ");
        sd_text_add_shell_word(text, words->item[i]);
    }
}

uint64_t sd_words_hash(uint64_t seed, const sd_words *words) {
    for (int i = 0; i < words->count; i++) seed = sd_hash_text(seed, words->item[i]);
    return seed;
}

void sd_words_free(sd_words *words) {
    for (int i = 0; i < words->count; i++) free(words->item[i]);
    free(words->item);
    *words = (sd_words){0};
}
