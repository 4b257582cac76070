#include "backends/devices/cuda/driver.h"

#include "backends/devices/device.h"

#include <dlfcn.h>

struct sd_cu_api sd_cu;

sd_status sd_cu_load(sd_error *err) {
    static const char *const symbols[] = {SD_CU_FUNCTIONS(SD_API_SYMBOL)};
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return sd_fail(err, SD_UNAVAILABLE,
                       "no CUDA driver (libcuda.so.1): it needs an NVIDIA GPU and NVIDIA's driver");
    const char *missing = sd_load_symbols(driver, symbols, SD_COUNT(symbols), &sd_cu);
    if (missing)
        return sd_fail(err, SD_UNAVAILABLE, "the CUDA driver lacks %s: upgrade it", missing);
    const int code = sd_cu.init(0);
    return code ? sd_cu_fail(err, SD_UNAVAILABLE, "the CUDA driver did not start", code) : SD_OK;
}

sd_status sd_cu_fail(sd_error *err, sd_status status, const char *what, int code) {
    const char *text = NULL;
    sd_cu.error_text(code, &text);
    return sd_fail(err, status, "%s: %s (CUDA error %d)", what, text ? text : "unknown", code);
}
