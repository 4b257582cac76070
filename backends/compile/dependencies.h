/* Cache entries that hold only while the files that a compiler read stay as they were. */
#ifndef SD_DEPENDENCIES_H
#define SD_DEPENDENCIES_H

#include "ops/base/text.h"

/* On true the caller frees `bytes->chars`. */
bool sd_cache_get_dependent(uint64_t key, sd_text *bytes);
/* `rule` is the file that -MD wrote. `unit` is what was compiled: it is in the key already, and
 * was written just before the compiler started. */
void sd_cache_put_dependent(uint64_t key, const char *rule, const char *unit, const sd_text *bytes);
/* Differs between processors for which -march=native differs, as machines may share a cache. */
uint64_t sd_processor_stamp(void);

#endif
