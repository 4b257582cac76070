/* nvcc has no way to ask for a mangled name, so a variable is set to each kernel's address and
 * the names are read from the PTX. */
#include "backends/compile/command.h"
#include "backends/compile/toolchain.h"
#include "backends/devices/cuda/compile.h"
#include "ops/base/file.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_OUTPUT = 1 << 28 };

static sd_status write_unit(const char *path, const sd_source *source, const char *text,
                            char *const *names, sd_error *err) {
    sd_text unit = {0};
    if (!strpbrk(source->path, "\"\\\n")) sd_text_add(&unit, "#line 1 \"%s\"\n", source->path);
    sd_text_add(&unit, "%s\n", text);
    for (int i = 0; names[i]; i++)
        sd_text_add(&unit, "__device__ void *strideck_entry_%d = (void *)&%s;\n", i, names[i]);
    const sd_status status = sd_file_write(path, unit.chars, unit.length, err);
    free(unit.chars);
    return status;
}

static sd_status run_nvcc(const sd_source *source, const char *architecture, const char *phase,
                          const char *from, const char *to, sd_error *err) {
    sd_words command = {0};
    sd_compiler_add(&command, SD_CUDA);
    SD_WORDS_ADD(&command, phase, from, "-o", to, "-w", "-I");
    sd_words_take(&command, sd_path_folder(source->path));
    sd_words_take(&command, sd_format("-arch=%s", architecture));
    for (int i = 0; i < source->option_count; i++) SD_WORDS_ADD(&command, source->option[i]);
    const sd_status status = sd_compiler_run(&command, NULL, err);
    if (status == SD_BAD_INPUT)
        sd_error_set(err, "%s does not compile:\n%s", source->path, err->text);
    sd_words_free(&command);
    return status;
}

static sd_status add_names(const char *ptx, char *const *names, sd_text *result, sd_error *err) {
    for (int i = 0; names[i]; i++) {
        char *variable = sd_format("strideck_entry_%d = ", i);
        const char *at = strstr(ptx, variable);
        const size_t skip = strlen(variable);
        free(variable);
        if (!at) return sd_fail(err, SD_BAD_INPUT, "nvcc made no kernel of %s", names[i]);
        sd_text_add_bytes(result, at + skip, strcspn(at + skip, ";"));
        sd_text_add_bytes(result, "", 1);
    }
    return SD_OK;
}

sd_status sd_nvcc_compile(const sd_source *source, const char *text, char *const *names,
                          const char *architecture, sd_text *result, sd_error *err) {
    char *folder = sd_scratch_folder();
    if (!folder) return sd_fail(err, SD_UNAVAILABLE, "nvcc needs a temporary folder: set TMPDIR");
    char *unit = sd_format("%s/unit.cu", folder), *ptx_path = sd_format("%s/unit.ptx", folder);
    char *cubin_path = sd_format("%s/unit.cubin", folder), *ptx = NULL, *cubin = NULL;
    size_t size = 0;
    sd_status status = write_unit(unit, source, text, names, err);
    if (status == SD_OK) status = run_nvcc(source, architecture, "-ptx", unit, ptx_path, err);
    if (status == SD_OK)
        status = run_nvcc(source, architecture, "-cubin", ptx_path, cubin_path, err);
    if (status == SD_OK) status = sd_file_read(ptx_path, LARGEST_OUTPUT, &ptx, NULL, err);
    if (status == SD_OK) status = sd_file_read(cubin_path, LARGEST_OUTPUT, &cubin, &size, err);
    if (status == SD_OK) status = add_names(ptx, names, result, err);
    if (status == SD_OK) sd_text_add_bytes(result, cubin, size);
    free(cubin);
    free(ptx);
    free(cubin_path);
    free(ptx_path);
    free(unit);
    sd_scratch_folder_remove(folder);
    return status;
}
