/* A compile_commands.json, and the flags that it gives a source and a header. */
#include "backends/compile/compile_commands.h"
#include "harness/bench/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    sd_compile_commands commands;
    sd_words flags = {0};
    sd_error err;
    if (sd_compile_commands_load(fuzz_file(bytes, size), &commands, &err) == SD_OK) {
        sd_compile_commands_flags(&commands, "bug.cu", SD_CUDA, &flags);
        sd_compile_commands_flags(&commands, "bug.cuh", SD_CUDA, &flags);
    }
    sd_words_free(&flags);
    sd_compile_commands_free(&commands);
    return 0;
}
