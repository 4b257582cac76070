#include "backends/devices/cuda/sanitizer.h"

#include "backends/devices/cuda/toolkit_search.h"
#include "backends/devices/device.h"

struct sd_san_api sd_san;

sd_status sd_san_load(sd_error *err) {
    static const char *const symbols[] = {SD_SAN_FUNCTIONS(SD_API_SYMBOL)};
    void *library = sd_sanitizer_open();
    if (!library)
        return sd_fail(err, SD_UNAVAILABLE,
                       "NVIDIA's Sanitizer API (libsanitizer-public.so) is missing: install the "
                       "CUDA Toolkit and name it in CUDA_HOME, or run `pip install "
                       "nvidia-cuda-sanitizer-api`");
    const char *missing = sd_load_symbols(library, symbols, SD_COUNT(symbols), &sd_san),
               *path = sd_library_path(library);
    if (missing) return sd_fail(err, SD_UNAVAILABLE, "%s lacks %s: upgrade it", path, missing);
    return sd_fail(err, SD_OK, "%s", path);
}

sd_status sd_san_check(int code, const char *what, sd_error *err) {
    const char *text = NULL;
    if (code == 0) return SD_OK;
    sd_san.result_text(code, &text);
    return sd_fail(err, SD_UNAVAILABLE, "the Sanitizer API could not %s: %s", what,
                   text ? text : "unknown error");
}
