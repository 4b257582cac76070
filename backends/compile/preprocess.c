#include "backends/compile/preprocess.h"

#include "backends/compile/command.h"
#include "ops/base/file.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_TEXT = 256 << 20, MOST_MISSING = 300 };

/* A name that starts with a dash would be a flag. */
static void add_file(sd_words *command, const char *path) {
    sd_words_take(command, sd_format("%s%s", path[0] == '-' ? "./" : "", path));
}

sd_status sd_preprocess(const char *path, sd_language language, const sd_words *flags, char **text,
                        sd_error *err) {
    char *folder = sd_scratch_folder();
    if (!folder) return sd_fail(err, SD_UNAVAILABLE, "a compiler needs a temporary folder: set TMPDIR");
    char *output = sd_format("%s/expanded", folder);
    sd_words command = {0};
    sd_compiler_add(&command, language);
    sd_words_append(&command, flags);
    SD_WORDS_ADD(&command, "-w", "-E", "-x", language == SD_C ? "c" : "c++");
    add_file(&command, path);
    sd_status status = sd_compiler_run(&command, output, err);
    if (status == SD_BAD_INPUT) sd_error_set(err, "%s does not compile:\n%s", path, err->text);
    if (status == SD_OK) status = sd_file_read(output, LARGEST_TEXT, text, NULL, err);
    sd_words_free(&command);
    free(output);
    sd_scratch_folder_remove(folder);
    return status;
}

/* As gcc and clang word it. NULL if the log tells of none. The caller frees it. */
static char *missing_header(const char *log) {
    static const char mark[] = "fatal error: ";
    const char *name = log ? strstr(log, mark) : NULL;
    if (!name) return NULL;
    name += strlen(mark);
    const bool is_quoted = *name == '\'';
    const char *end = strstr(name, is_quoted ? "' file not found" : ": No such file");
    return end ? sd_format("%.*s", (int)(end - name - is_quoted), name + is_quoted) : NULL;
}

/* `stand_ins` lies so deep in a scratch folder that a few steps up stay inside that. */
static bool add_stand_in(const char *stand_ins, const char *name) {
    const char *rest = name;
    for (int up = 0; up < 4 && sd_starts_with(rest, "../"); up++) rest += strlen("../");
    if (rest[0] == '/' || strstr(rest, "..")) return false;
    char *path = sd_format("%s/%s", stand_ins, name), *folder = sd_path_folder(path);
    sd_error ignored;
    const bool made = sd_make_folders(folder) && sd_file_write(path, "\n", 1, &ignored) == SD_OK;
    free(folder);
    free(path);
    return made;
}

static void add_language(sd_words *command, sd_language language) {
    sd_compiler_add(command, SD_C);
    SD_WORDS_ADD(command, "-w", "-E", "-nostdinc", "-x", "c");
    if (language == SD_CXX || language == SD_CUDA) SD_WORDS_ADD(command, "-D__cplusplus=201703L");
    if (language == SD_CUDA)
        SD_WORDS_ADD(command, "-D__CUDACC__", "-D__NVCC__", "-D__CUDA_ARCH__=900",
                     "-DCUDART_VERSION=12000", "-DCUDA_VERSION=12000");
    if (language == SD_OPENCL)
        SD_WORDS_ADD(command, "-D__OPENCL_VERSION__=300", "-D__OPENCL_C_VERSION__=120",
                     "-Dcl_khr_fp16", "-Dcl_khr_fp64");
}

sd_status sd_preprocess_alone(const char *path, sd_language language, const sd_words *flags,
                              sd_words *missing, char **text, sd_error *err) {
    char *folder = sd_scratch_folder();
    if (!folder) return sd_fail(err, SD_UNAVAILABLE, "a compiler needs a temporary folder: set TMPDIR");
    char *output = sd_format("%s/expanded", folder), *stand_ins = sd_format("%s/1/2/3/4/5", folder);
    sd_make_folders(stand_ins);
    sd_words command = {0};
    add_language(&command, language);
    sd_words_append(&command, flags);
    SD_WORDS_ADD(&command, "-I", stand_ins);
    add_file(&command, path);
    sd_status status = SD_OK;
    for (bool again = true; again;) {
        sd_text log = {0};
        status = sd_command_capture((const char *const *)command.item, "LC_ALL=C", output, &log, err);
        char *name = status == SD_BAD_INPUT ? missing_header(log.chars) : NULL;
        again = name && missing->count < MOST_MISSING && add_stand_in(stand_ins, name);
        if (name) sd_words_take(missing, name);
        if (status == SD_BAD_INPUT && !name) status = SD_OK;
        free(log.chars);
    }
    if (status == SD_OK) status = sd_file_read(output, LARGEST_TEXT, text, NULL, err);
    sd_words_free(&command);
    free(stand_ins);
    free(output);
    sd_scratch_folder_remove(folder);
    return status;
}
