/* A disk cache of compiler output. It is only ever a shortcut: a missing, read-only or corrupt
 * cache costs a compile and nothing else, and concurrent runs may share it. */
#ifndef SD_CACHE_H
#define SD_CACHE_H

#include "ops/base/text.h"

/* $STRIDECK_CACHE, else strideck under $XDG_CACHE_HOME or ~/.cache; NULL if there is none.
 * The caller frees it. */
char *sd_cache_folder(void);
/* On true the caller frees `bytes->chars`. */
bool sd_cache_get(uint64_t key, sd_text *bytes);
void sd_cache_put(uint64_t key, const sd_text *bytes);

#endif
