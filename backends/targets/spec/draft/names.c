#include "backends/targets/spec/draft/names.h"

#include "ops/base/text.h"

#include <ctype.h>
#include <string.h>

static bool starts_word(const unsigned char *c) {
    return !isalnum(c[-1]) || !isdigit(c[-1]) != !isdigit(c[0]) ||
           (isupper(c[0]) && (islower(c[-1]) || islower(c[1])));
}

sd_name sd_name_split(const char *name) {
    sd_name split = {0};
    size_t length = 0;
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if (!isalnum(*c)) continue;
        if (split.count == 0 || starts_word(c)) {
            if (split.count == SD_COUNT(split.word)) break;
            split.count++;
            length = 0;
        }
        if (length + 1 < sizeof *split.word) split.word[split.count - 1][length++] = (char)tolower(*c);
    }
    return split;
}

bool sd_is_listed(const char *word, const char *list) {
    const size_t length = strlen(word);
    for (const char *at = list; *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, " ") == length && strncmp(at, word, length) == 0) return true;
    return false;
}

bool sd_name_has(const sd_name *name, const char *list) {
    for (int i = 0; i < name->count; i++)
        if (sd_is_listed(name->word[i], list)) return true;
    return false;
}
