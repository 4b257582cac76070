#include "backends/compile/includes.h"

#include "ops/base/file.h"
#include "ops/base/hash.h"

#include <stdlib.h>

enum { MOST_FILES = 4096, LARGEST_FILE = 64 << 20 };

typedef struct scan {
    const sd_source *source;
    uint64_t hash;
    const char *sought, *word; /* a file, and what one may hold; or NULL */
    bool found;
    int count;
    uint64_t seen[MOST_FILES]; /* hashes of contents */
} scan;

static void scan_text(scan *s, const char *path, const char *text);

/* Takes `path`. */
static void scan_file(scan *s, char *path) {
    char *text;
    sd_error ignored;
    if (s->count < MOST_FILES && !sd_file_is_special(path) &&
        sd_file_read(path, LARGEST_FILE, &text, NULL, &ignored) == SD_OK) {
        s->found |= sd_is_same_file(path, s->sought);
        const uint64_t hash = sd_hash_text(0, text);
        int known = 0;
        while (known < s->count && s->seen[known] != hash) known++;
        s->hash = sd_hash(s->hash, hash);
        if (known == s->count) {
            s->seen[s->count++] = hash;
            scan_text(s, path, text);
        }
        free(text);
    }
    free(path);
}

/* Follows every include, whatever #if surrounds it: too many files is harmless here. */
static void scan_text(scan *s, const char *path, const char *text) {
    s->found |= s->word && strstr(text, s->word);
    for (const char *at = text; (at = strstr(at, "include"));) {
        at += strlen("include");
        at += strspn(at, " \t");
        if (*at != '"' && *at != '<') continue;
        char *name = sd_format("%.*s", (int)strcspn(at + 1, "\">\n"), at + 1);
        scan_file(s, sd_path_beside(path, name));
        for (int i = 0; i < s->source->option_count; i++)
            if (strncmp(s->source->option[i], "-I", 2) == 0)
                scan_file(s, sd_format("%s/%s", s->source->option[i] + 2, name));
        free(name);
    }
}

uint64_t sd_source_hash(const sd_source *source) {
    scan s = {source, sd_hash_bytes(0, source->text, source->length)};
    if (source->on_disk) scan_text(&s, source->path, source->text);
    return s.hash;
}

bool sd_source_includes(const sd_source *source, const char *path) {
    scan s = {source, .sought = path};
    if (source->on_disk) scan_text(&s, source->path, source->text);
    return s.found;
}

bool sd_source_mentions(const sd_source *source, const char *word) {
    scan s = {source, .word = word};
    scan_text(&s, source->path, source->text);
    return s.found;
}
