/* What the libFuzzer targets share. Each runs in the folder that ../fuzz.sh prepares. */
#ifndef SD_FUZZ_H
#define SD_FUZZ_H

#include "backends/targets/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Aborts, which libFuzzer reports, if a promise is broken. */
void fuzz_require(bool holds, const char *promise);
/* The input with a NUL after it. The caller frees it. */
char *fuzz_text(const uint8_t *bytes, size_t size);
/* Writes the input into the working folder, and returns its name. */
const char *fuzz_file(const uint8_t *bytes, size_t size);
/* Does with an accepted case all that needs no device: its id, launches, buffers and data. */
void fuzz_case(const sd_target *target, const sd_case *c);

#endif
