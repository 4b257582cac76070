/* The rule that a compiler's -MD writes, and the cache entry that is made of it. */
#include "backends/compile/dependencies.h"
#include "backends/compile/cache.h"
#include "harness/bench/fuzz/fuzz.h"

#include <stdlib.h>

enum { FROM_RULE = 1, AS_STORED };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (memchr(bytes, '/', size)) return -1; /* its paths are read, so they stay in this folder */
    setenv("STRIDECK_CACHE", "cache", 1);
    const sd_text input = {.chars = fuzz_text(bytes, size), .length = size};
    const char *file = fuzz_file(bytes, size);
    sd_text found;

    sd_cache_put(FROM_RULE, &(sd_text){.chars = ""});
    sd_cache_put_dependent(FROM_RULE, file, file, &input);
    if (sd_cache_get_dependent(FROM_RULE, &found))
        fuzz_require(found.length == size && !memcmp(found.chars, bytes, size),
                     "an entry gives back what was put in it");
    free(found.chars);

    sd_cache_put(AS_STORED, &input);
    sd_cache_get_dependent(AS_STORED, &found);
    free(found.chars);
    free(input.chars);
    return 0;
}
