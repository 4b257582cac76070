#include "backends/compile/cache.h"

#include "ops/base/file.h"
#include "ops/base/hash.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LARGEST_ENTRY = 1 << 28 };

char *sd_cache_folder(void) {
    const char *own = getenv("STRIDECK_CACHE"), *shared = getenv("XDG_CACHE_HOME"),
               *home = getenv("HOME");
    if (own && *own) return sd_strdup(own);
    if (shared && *shared) return sd_format("%s/strideck", shared);
    return home && *home ? sd_format("%s/.cache/strideck", home) : NULL;
}

static char *entry_path(uint64_t key, bool create) {
    char *folder = sd_cache_folder();
    const bool usable = folder && (!create || sd_make_folders(folder));
    char *path = usable ? sd_format("%s/%016" PRIx64, folder, key) : NULL;
    free(folder);
    return path;
}

/* An entry ends in a checksum of its key and bytes. */
bool sd_cache_get(uint64_t key, sd_text *bytes) {
    char *path = entry_path(key, false);
    sd_error ignored;
    uint64_t check;
    *bytes = (sd_text){0};
    bool found =
        path &&
        sd_file_read(path, LARGEST_ENTRY, &bytes->chars, &bytes->length, &ignored) == SD_OK &&
        bytes->length >= sizeof check;
    free(path);
    if (found) {
        bytes->length -= sizeof check;
        memcpy(&check, bytes->chars + bytes->length, sizeof check);
        bytes->chars[bytes->length] = '\0';
        found = check == sd_hash_bytes(key, bytes->chars, bytes->length);
    }
    if (!found) free(sd_text_take(bytes));
    return found;
}

void sd_cache_put(uint64_t key, const sd_text *bytes) {
    char *path = entry_path(key, true);
    if (!path) return;
    const uint64_t check = sd_hash_bytes(key, bytes->chars, bytes->length);
    sd_text entry = {0};
    sd_error ignored;
    sd_text_add_bytes(&entry, bytes->chars, bytes->length);
    sd_text_add_bytes(&entry, &check, sizeof check);
    sd_file_write(path, entry.chars, entry.length, &ignored);
    free(entry.chars);
    free(path);
}
