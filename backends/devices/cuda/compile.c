#include "backends/devices/cuda/compile.h"

#include "backends/compile/cache.h"
#include "backends/compile/includes.h"
#include "backends/compile/words.h"
#include "ops/base/file.h"
#include "ops/base/hash.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t cache_key(const sd_source *source, const char *text, int architecture,
                          const char *compiler) {
    uint64_t key = sd_hash(sd_hash_text(sd_source_hash(source), compiler), (uint64_t)architecture);
    key = sd_hash_text(key, text);
    /* The line table names the file. */
    char *file = source->on_disk ? realpath(source->path, NULL) : NULL;
    if (file) key = sd_hash_text(key, file);
    free(file);
    for (int i = 0; i < source->option_count; i++) key = sd_hash_text(key, source->option[i]);
    for (int i = 0; i < source->entry_count; i++) key = sd_hash_text(key, source->entry[i]);
    return key;
}

/* A project's build names every GPU that it ships for, and just one is wanted here. */
static sd_source without_gencode(const sd_source *source) {
    sd_source kept = *source;
    kept.option_count = 0;
    for (int i = 0; i < source->option_count; i++) {
        const char *option = source->option[i];
        if (!strcmp(option, "-gencode") || !strcmp(option, "--generate-code"))
            i++;
        else if (!sd_starts_with(option, "-gencode") && !sd_starts_with(option, "--generate-code"))
            kept.option[kept.option_count++] = option;
    }
    return kept;
}

static bool lists_specific_architecture(const sd_source *source, const char *specific) {
    for (int i = 0; i < source->option_count; i++)
        if (strstr(source->option[i], specific)) return true;
    return false;
}

/* Instructions such as wgmma need the architecture that only this very GPU has, as sm_90a. */
static sd_status compile_for(const sd_source *source, const char *text, char *const *names,
                             int architecture, sd_text *result, sd_error *err) {
    enum { FIRST_WITH_SPECIFIC = 90 };
    const sd_source plain = without_gencode(source);
    sd_word specific, general;
    snprintf(specific.text, sizeof specific.text, "sm_%da", architecture);
    snprintf(general.text, sizeof general.text, "sm_%d", architecture);
    __typeof__(&sd_nvcc_compile) compile = source->use_nvcc ? sd_nvcc_compile : sd_nvrtc_compile;
    if (!lists_specific_architecture(source, specific.text)) {
        const sd_status status = compile(&plain, text, names, general.text, result, err);
        if (status != SD_BAD_INPUT || architecture < FIRST_WITH_SPECIFIC ||
            !strstr(err->text, ".target"))
            return status;
    }
    return compile(&plain, text, names, specific.text, result, err);
}

sd_status sd_cuda_compile(const sd_source *source, int architecture, sd_text *result,
                          sd_error *err) {
    sd_word version = {"nvcc"};
    const sd_status loaded = sd_nvrtc_version(&version, err); /* nvcc ships with the same one */
    if (loaded != SD_OK && !source->use_nvcc) return loaded;
    if (!source->use_nvcc) SD_TRY(sd_nvrtc_check_architecture(architecture, err));
    char *text = sd_format("%s\n#line 1 \"signature.cuh\"\n%s", source->text,
                           sd_embedded("backends/devices/cuda/embedded/signature.cuh"));
    const uint64_t key = cache_key(source, text, architecture, version.text) + source->use_nvcc;
    sd_status status = SD_OK;
    if (!sd_cache_get(key, result)) {
        char *names[2 * SD_MAX_ENTRIES + 1] = {0};
        for (int i = 0, at = 0; i < source->entry_count; i++) {
            names[at++] = sd_strdup(source->entry[i]);
            names[at++] =
                sd_format("strideck_signature<decltype(strideck_probe::of(%s))>", source->entry[i]);
        }
        status = compile_for(source, text, names, architecture, result, err);
        for (char **name = names; *name; name++) free(*name);
        if (status == SD_OK)
            sd_cache_put(key, result);
        else
            free(sd_text_take(result));
    }
    free(text);
    return status;
}

sd_status sd_cuda_compile_patches(int architecture, sd_text *cubin, sd_error *err) {
    char *text = sd_format("%s%s", sd_embedded("backends/devices/embedded/access.h"),
                           sd_embedded("backends/devices/cuda/embedded/patches.cu"));
    const sd_source source = {"patches.cu", text, strlen(text), .option_count = 1,
                              .option = {"-Xptxas=--compile-as-tools-patch"}};
    const sd_status status = sd_cuda_compile(&source, architecture, cubin, err);
    free(text);
    return status == SD_OK ? SD_OK : SD_UNAVAILABLE;
}

void sd_cuda_read_signature(const char *mangled, sd_kernel *kernel) {
    static const char *const kinds[] = {"value", "integer", "float", "struct"};
    kernel->slot_count = 0;
    for (const char *at = mangled; (at = strstr(at, "Li")); at += 2) {
        const int code = (int)strtol(at + 2, NULL, 10);
        if (kernel->slot_count++ >= SD_MAX_ARGUMENTS) continue;
        sd_slot *slot = &kernel->slot[kernel->slot_count - 1];
        *slot = (sd_slot){(sd_slot_kind)(code & 7), (sd_slot_kind)(code >> 3 & 7), code / 64};
        if (slot->kind != SD_SLOT_POINTER)
            snprintf(slot->text, sizeof slot->text, "a %d-byte %s", slot->size,
                     kinds[slot->kind & 3]);
        else if (slot->size)
            snprintf(slot->text, sizeof slot->text, "a pointer to %d-byte %ss", slot->size,
                     kinds[slot->pointee & 3]);
        else
            snprintf(slot->text, sizeof slot->text, "a pointer");
    }
}
