/* An entry is a hash of the files, their paths, each ending in a NUL, an empty path, and then the
 * bytes. */
#include "backends/compile/dependencies.h"

#include "backends/compile/cache.h"
#include "ops/base/file.h"
#include "ops/base/hash.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { LARGEST_FILE = 256 << 20 };

static bool add_to_hash(uint64_t *hash, const char *path) {
    char *text;
    size_t length;
    sd_error ignored;
    if (sd_file_is_special(path) || sd_file_read(path, LARGEST_FILE, &text, &length, &ignored))
        return false;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        *hash = sd_hash(*hash, word);
    }
    *hash = sd_hash_bytes(*hash, text + at, length - at);
    free(text);
    return true;
}

bool sd_cache_get_dependent(uint64_t key, sd_text *bytes) {
    uint64_t stored, hash = 0;
    if (!sd_cache_get(key, bytes)) return false;
    bool holds = bytes->length > sizeof stored;
    size_t at = sizeof stored;
    for (; holds && at < bytes->length && bytes->chars[at]; at += strlen(bytes->chars + at) + 1)
        holds = add_to_hash(&hash, bytes->chars + at);
    if (holds) memcpy(&stored, bytes->chars, sizeof stored);
    if (!holds || stored != hash || at >= bytes->length) {
        free(sd_text_take(bytes));
        return false;
    }
    bytes->length -= at + 1;
    memmove(bytes->chars, bytes->chars + at + 1, bytes->length);
    return true;
}

/* Reads one of make's words. Returns where it ends. */
static const char *read_path(const char *c, sd_text *path) {
    while (*c == ' ' || *c == '\t' || *c == '\n' || (c[0] == '\\' && c[1] == '\n')) c++;
    for (; *c && *c != ' ' && *c != '\n'; c++) {
        c += (c[0] == '\\' && (c[1] == ' ' || c[1] == '#')) || (c[0] == '$' && c[1] == '$');
        sd_text_add_bytes(path, c, 1);
    }
    return c;
}

static bool changed_since(const char *path, const struct timespec *start) {
    struct stat info;
    if (stat(path, &info) != 0) return true;
    return info.st_ctim.tv_sec == start->tv_sec ? info.st_ctim.tv_nsec > start->tv_nsec
                                                : info.st_ctim.tv_sec > start->tv_sec;
}

void sd_cache_put_dependent(uint64_t key, const char *rule, const char *unit,
                            const sd_text *bytes) {
    char *text;
    struct stat written;
    sd_error ignored;
    if (stat(unit, &written) != 0 || sd_file_read(rule, LARGEST_FILE, &text, NULL, &ignored))
        return;
    uint64_t hash = 0;
    sd_text entry = {0};
    sd_text_add_bytes(&entry, &hash, sizeof hash);
    const char *at = strstr(text, ": ");
    bool is_sound = at != NULL;
    if (is_sound) at++;
    while (is_sound && *at) {
        sd_text path = {0};
        at = read_path(at, &path);
        if (path.length && !sd_is_same_file(path.chars, unit)) {
            is_sound =
                add_to_hash(&hash, path.chars) && !changed_since(path.chars, &written.st_ctim);
            sd_text_add_bytes(&entry, path.chars, path.length + 1);
        }
        free(path.chars);
    }
    memcpy(entry.chars, &hash, sizeof hash);
    sd_text_add_bytes(&entry, "", 1);
    sd_text_add_bytes(&entry, bytes->chars, bytes->length);
    if (is_sound) sd_cache_put(key, &entry);
    free(entry.chars);
    free(text);
}

uint64_t sd_processor_stamp(void) {
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[8192];
    uint64_t stamp = 0;
    while (file && !stamp && fgets(line, sizeof line, file))
        if (!strncmp(line, "flags", 5) || !strncmp(line, "Features", 8))
            stamp = sd_hash_text(0, line);
    if (file) fclose(file);
    return stamp;
}
