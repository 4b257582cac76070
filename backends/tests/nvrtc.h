#ifndef SD_TEST_NVRTC_H
#define SD_TEST_NVRTC_H

#include "backends/devices/cuda/compile.h"

#include <criterion/criterion.h>
#include <stdlib.h>

/* In CI it must be there. */
static inline void skip_without_nvrtc(void) {
    sd_word version;
    sd_error err;
    const bool found = sd_nvrtc_version(&version, &err) == SD_OK;
    cr_assert(found || !getenv("CI"), "%s", err.text);
    if (!found) cr_skip_test("%s", err.text);
}

#endif
