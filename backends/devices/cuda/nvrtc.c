#include "backends/devices/cuda/compile.h"
#include "backends/devices/cuda/driver.h"
#include "backends/devices/cuda/toolkit_search.h"
#include "ops/base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(X)                                                                               \
    X(version, "nvrtcVersion", int *, int *)                                                       \
    X(architecture_count, "nvrtcGetNumSupportedArchs", int *)                                      \
    X(architectures, "nvrtcGetSupportedArchs", int *)                                              \
    X(create, "nvrtcCreateProgram", void **, const char *, const char *, int,                      \
      const char *const *, const char *const *)                                                    \
    X(destroy, "nvrtcDestroyProgram", void **)                                                     \
    X(add_name, "nvrtcAddNameExpression", void *, const char *)                                    \
    X(lowered_name, "nvrtcGetLoweredName", void *, const char *, const char **)                    \
    X(compile, "nvrtcCompileProgram", void *, int, const char *const *)                            \
    X(log_size, "nvrtcGetProgramLogSize", void *, size_t *)                                        \
    X(log, "nvrtcGetProgramLog", void *, char *)                                                   \
    X(cubin_size, "nvrtcGetCUBINSize", void *, size_t *)                                           \
    X(cubin, "nvrtcGetCUBIN", void *, char *)
/* clang-format on */

static struct { FUNCTIONS(SD_API_FIELD) } nvrtc;
static void *library;

sd_status sd_nvrtc_version(sd_word *version, sd_error *err) {
    static const char *const symbols[] = {FUNCTIONS(SD_API_SYMBOL)};
    if (!nvrtc.cubin) {
        library = sd_nvrtc_open();
        if (!library || sd_load_symbols(library, symbols, SD_COUNT(symbols), &nvrtc))
            return sd_fail(err, SD_UNAVAILABLE,
                           "NVRTC (libnvrtc.so, 11.2 or later) is missing: install the CUDA "
                           "Toolkit and name it in CUDA_HOME, or run `pip install "
                           "nvidia-cuda-nvrtc nvidia-cuda-runtime`");
    }
    int major = 0, minor = 0;
    nvrtc.version(&major, &minor);
    snprintf(version->text, sizeof version->text, "%d.%d", major, minor);
    return SD_OK;
}

const char *sd_nvrtc_path(void) {
    return library ? sd_library_path(library) : "";
}

sd_status sd_nvrtc_check_architecture(int architecture, sd_error *err) {
    int count = 0, known[256];
    if (nvrtc.architecture_count(&count) || count < 1 || count > SD_COUNT(known) ||
        nvrtc.architectures(known))
        return SD_OK;
    for (int i = 0; i < count; i++)
        if (known[i] == architecture) return SD_OK;
    return sd_fail(
        err, SD_UNAVAILABLE,
        "this GPU is sm_%d, and %s compiles for sm_%d to sm_%d: install %s CUDA Toolkit, "
        "and name it in CUDA_HOME",
        architecture, sd_nvrtc_path(), known[0], known[count - 1],
        architecture < known[0] ? "an older" : "a newer");
}

static int compile_with_options(void *program, const sd_source *source, const char *architecture) {
    char *toolkit = sd_nvrtc_include_folder(sd_nvrtc_path()),
         *folder = sd_path_folder(source->path);
    char *own[] = {sd_format("-I%s", folder), sd_format("-I%s", toolkit),
                   sd_format("-I%s/cccl", toolkit), sd_format("-arch=%s", architecture)};
    const char *options[1 + SD_MAX_OPTIONS + SD_COUNT(own)];
    int count = 0;
    options[count++] = "-w"; /* the log is shown only for an error, which warnings would bury */
    bool has_architecture = false;
    for (int i = 0; i < source->option_count; i++) {
        const char *option = source->option[i];
        has_architecture |= strstr(option, "-arch=") || strstr(option, "-architecture=");
        /* NVRTC always optimises, and refuses the flag that asks nvcc to. */
        if (strncmp(option, "-O", 2) != 0 || strlen(option) != 3) options[count++] = option;
    }
    for (int i = 0; i < SD_COUNT(own) - has_architecture; i++) options[count++] = own[i];
    const int code = nvrtc.compile(program, count, options);
    for (int i = 0; i < SD_COUNT(own); i++) free(own[i]);
    free(folder);
    free(toolkit);
    return code;
}

static sd_status fail_with_log(void *program, const sd_source *source, sd_error *err) {
    size_t size = 0;
    nvrtc.log_size(program, &size);
    char *log = sd_alloc(size + 1, 1);
    nvrtc.log(program, log);
    const char *hint =
        strstr(log, "open source file")
            ? "NVRTC has no host headers: if this is one, add \"compiler\": \"nvcc\" to the spec.\n"
            : "";
    const bool is_the_toolkit =
        strstr(log, "invalid value for --gpu-architecture") || strstr(log, "nvrtc-builtins");
    sd_error_set(err, "%s does not compile:\n%s%s", source->path, hint, log);
    free(log);
    return is_the_toolkit ? SD_UNAVAILABLE : SD_BAD_INPUT;
}

sd_status sd_nvrtc_compile(const sd_source *source, const char *text, char *const *names,
                           const char *architecture, sd_text *result, sd_error *err) {
    /* The one host header that nearly every kernel includes. */
    static const char integers[] =
        "#pragma once\ntypedef signed char int8_t; typedef unsigned char uint8_t;\n"
        "typedef short int16_t; typedef unsigned short uint16_t; typedef int int32_t;\n"
        "typedef unsigned uint32_t; typedef long int64_t; typedef unsigned long uint64_t;\n"
        "typedef long intptr_t; typedef unsigned long uintptr_t;\n";
    static const char *const headers[] = {integers}, *const header_names[] = {"stdint.h"};
    void *program = NULL;
    if (nvrtc.create(&program, text, source->path, 1, headers, header_names))
        return sd_fail(err, SD_UNAVAILABLE, "NVRTC did not start");
    for (char *const *name = names; *name; name++) nvrtc.add_name(program, *name);
    sd_status status = SD_OK;
    size_t size = 0;
    if (compile_with_options(program, source, architecture) || nvrtc.cubin_size(program, &size)) {
        status = fail_with_log(program, source, err);
    } else if (size == 0) {
        status = sd_fail(err, SD_BAD_INPUT,
                         "%s: options must name a real architecture (sm_), or none", source->path);
    } else {
        for (char *const *name = names; *name; name++) {
            const char *mangled = "";
            nvrtc.lowered_name(program, *name, &mangled);
            sd_text_add_bytes(result, mangled, strlen(mangled) + 1);
        }
        char *image = sd_alloc(size, 1);
        nvrtc.cubin(program, image);
        sd_text_add_bytes(result, image, size);
        free(image);
    }
    nvrtc.destroy(&program);
    return status;
}
