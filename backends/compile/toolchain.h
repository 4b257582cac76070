/* The compilers that are programs of their own: which there are, and running one. */
#ifndef SD_TOOLCHAIN_H
#define SD_TOOLCHAIN_H

#include "backends/compile/words.h"

typedef enum sd_language { SD_C, SD_CXX, SD_CUDA, SD_OPENCL, SD_NO_LANGUAGE } sd_language;

/* By its ending. A .h file counts as C++. */
sd_language sd_language_of(const char *path);
bool sd_is_header(const char *path);
/* Of a file in it: "c", "cpp" or "cu". */
const char *sd_language_ending(sd_language language);

/* Adds $CC or cc, $CXX or c++, or the Toolkit's nvcc. */
void sd_compiler_add(sd_words *words, sd_language language);
/* Changes when the program that a command names is replaced. */
uint64_t sd_compiler_stamp(const sd_words *command);
/* Changes when the file does; 0 if there is none. */
uint64_t sd_file_stamp(const char *path);

/* SD_BAD_INPUT carries its first error, and SD_UNAVAILABLE says what to install. `output` is a
 * file for what it prints to stdout, or NULL. */
sd_status sd_compiler_run(const sd_words *command, const char *output, sd_error *err);
/* Has `notice` called whenever this thread is about to compile or link. NULL ends that. */
void sd_compiler_watch(void (*notice)(void *context), void *context);

/* `#include "path"` on a line of its own. Fails for a path that C cannot spell. */
sd_status sd_add_include_line(sd_text *text, const char *path, sd_error *err);

#endif
