/* Expands a file's macros and includes, so that its functions can be read. */
#ifndef SD_PREPROCESS_H
#define SD_PREPROCESS_H

#include "backends/compile/toolchain.h"

/* As its own compiler does. On SD_OK the caller frees `*text`. */
sd_status sd_preprocess(const char *path, sd_language language, const sd_words *flags, char **text,
                        sd_error *err);

/* For a draft, with nothing but a C compiler. Headers that are not beside the file or in a -I
 * folder count as empty, and are listed in `missing`; so names such as __global__ and int64_t stay
 * as they are. Errors in the text are passed over. */
sd_status sd_preprocess_alone(const char *path, sd_language language, const sd_words *flags,
                              sd_words *missing, char **text, sd_error *err);

#endif
