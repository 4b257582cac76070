#include "backends/targets/libraries/libraries.h"

#include "ops/base/text.h"

#include <string.h>

static const sd_library libraries[] = {{"torch"},
                                       {"cupy"},
                                       {"numpy"},
                                       {"flaggems"},
                                       {"liger"},
                                       {"opinfo"},
                                       {"cublas", sd_cublas_open, sd_cublas_write_call},
                                       {"clblast", sd_clblast_open, sd_clblast_write_call},
{"ggml", sd_ggml_open, sd_ggml_write_call, sd_ggml_reference}};

const sd_library *sd_library_named(const char *name) {
    for (int i = 0; i < SD_COUNT(libraries); i++)
        if (strcmp(libraries[i].name, name) == 0) return &libraries[i];
    return NULL;
}

sd_status sd_library_fail_unknown(const char *name, sd_error *err) {
    const char *names[SD_COUNT(libraries)];
    for (int i = 0; i < SD_COUNT(libraries); i++) names[i] = libraries[i].name;
    return sd_fail_unknown(err, "library", name, names, SD_COUNT(names));
}
