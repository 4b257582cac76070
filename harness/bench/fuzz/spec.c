/* A spec, with any own op; then cases drawn for it, and their launches. */
#include "backends/targets/spec/spec.h"
#include "cases/generate/generate.h"
#include "harness/bench/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    sd_target *target;
    sd_error err;
    if (sd_spec_load(fuzz_file(bytes, size), &target, &err) != SD_OK) return 0;
    const sd_generator generator = {&target->contract, target->contract.dtypes, SD_ALL_FEATURES, 1};
    sd_case c;
    sd_call call;
    if (sd_generate(&generator, SD_SMALL, 0, &c, &call)) {
        fuzz_case(target, &c);
        if (sd_generate(&generator, size % SD_SCALE_COUNT, (int64_t)size, &c, &call))
            fuzz_case(target, &c);
    }
    sd_target_free(target);
    return 0;
}
