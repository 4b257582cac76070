#include "backends/devices/cuda/toolkit_search.h"

#include "backends/compile/command.h"
#include "ops/base/file.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_TOOLKIT "/usr/local/cuda"

/* The last match of `pattern` under `folder`, which may be NULL; or NULL. The caller frees it. */
static char *find_under(const char *folder, const char *pattern) {
    if (!folder || !*folder) return NULL;
    sd_text whole = {0};
    for (const char *c = folder; *c; c++) sd_text_add(&whole, "%s%c", *c == '/' ? "" : "\\", *c);
    sd_text_add(&whole, "/%s", pattern);
    glob_t found = {0};
    char *path = glob(whole.chars, GLOB_BRACE, NULL, &found) == 0
                     ? sd_strdup(found.gl_pathv[found.gl_pathc - 1])
                     : NULL;
    globfree(&found);
    free(whole.chars);
    return path;
}

typedef void *opener(const char *folder);

static void *open_nvrtc_under(const char *folder) {
    char *path = find_under(folder, "{*/lib,targets/*/lib,lib,lib64}/libnvrtc.so.[1-9]*");
    if (!path) return NULL;
    /* NVRTC asks for its built-ins by their bare name, which finds them only if they are loaded. */
    char *beside = sd_path_folder(path), *builtins = find_under(beside, "libnvrtc-builtins.so.*");
    if (builtins) dlopen(builtins, RTLD_NOW);
    void *library = dlopen(path, RTLD_NOW);
    free(builtins);
    free(beside);
    free(path);
    return library;
}

static void *open_sanitizer_under(const char *folder) {
    char *path = find_under(folder, "{*/lib,*/compute-sanitizer,targets/*/"
                                    "lib,lib,lib64,compute-sanitizer}/libsanitizer-public.so");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    free(path);
    return library;
}

/* torch and CuPy bring NVRTC along. Nothing is imported from the working folder. */
static void *open_from_wheel(opener *open_under) {
    const char *python = getenv("STRIDECK_PYTHON");
    const char *const words[] = {python && *python ? python : "python3", "-c",
                                 "import sys; sys.path = [p for p in sys.path if p]; import "
                                 "nvidia; print(*nvidia.__path__, sep='\\n')",
                                 NULL};
    sd_text said = {0};
    sd_error ignored;
    void *library = NULL;
    if (sd_command_capture(words, NULL, NULL, &said, &ignored) == SD_OK && said.chars)
        for (char *rest = said.chars, *line; !library && (line = strsep(&rest, "\n"));)
            library = open_under(line);
    free(said.chars);
    return library;
}

/* `names` are for the system's own search, and end at NULL. */
static void *search(opener *open_under, const char *const *names) {
    void *library = open_under(getenv("CUDA_HOME"));
    if (!library) library = open_under(getenv("CUDA_PATH"));
    for (; *names && !library; names++) library = dlopen(*names, RTLD_NOW);
    if (!library) library = open_under(getenv("CONDA_PREFIX"));
    if (!library) library = open_under(DEFAULT_TOOLKIT);
    return library ? library : open_from_wheel(open_under);
}

void *sd_nvrtc_open(void) {
    return search(open_nvrtc_under,
                  (const char *const[]){"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12",
                                        "libnvrtc.so.11.2", NULL});
}

void *sd_sanitizer_open(void) {
    return search(open_sanitizer_under, (const char *const[]){"libsanitizer-public.so", NULL});
}

const char *sd_library_path(void *library) {
    const struct link_map *map = NULL;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

char *sd_nvrtc_include_folder(const char *library) {
    char *real = realpath(library, NULL), *beside = real ? sd_path_folder(real) : NULL;
    /* The wheels for CUDA 12 keep the headers in a package of their own. */
    char *header = find_under(beside, "{../../cuda_runtime,../targets/*,..}/include/cuda_fp16.h");
    const char *const toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), DEFAULT_TOOLKIT};
    for (int i = 0; i < SD_COUNT(toolkits) && !header; i++)
        header = find_under(toolkits[i], "include/cuda_fp16.h");
    char *folder = header ? sd_path_folder(header) : sd_strdup("");
    free(header);
    free(beside);
    free(real);
    return folder;
}
