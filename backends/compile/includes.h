/* A fingerprint of a kernel's source, for caches and reports. */
#ifndef SD_INCLUDES_H
#define SD_INCLUDES_H

#include "backends/devices/device.h"

/* Covers the text, and every file that it includes from beside it or from a -I folder. */
uint64_t sd_source_hash(const sd_source *source);
/* Whether `path` is one of those files. */
bool sd_source_includes(const sd_source *source, const char *path);
/* Whether the text or one of those files has this word. */
bool sd_source_mentions(const sd_source *source, const char *word);

#endif
