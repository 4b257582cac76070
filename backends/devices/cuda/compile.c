#include "backends/devices/cuda/compile.h"

#include "backends/compile/cache.h"
#include "backends/compile/includes.h"
#include "ops/base/file.h"
#include "ops/base/hash.h"

#include <stdio.h>
#include <stdlib.h>

static uint64_t cache_key(const sd_source *source, const char *text, int architecture,
                          const char *compiler) {
    uint64_t key = sd_hash(sd_hash_text(sd_source_hash(source), compiler), (uint64_t)architecture);
    key = sd_hash_text(key, text);
    for (int i = 0; i < source->option_count; i++) key = sd_hash_text(key, source->option[i]);
    for (int i = 0; i < source->entry_count; i++) key = sd_hash_text(key, source->entry[i]);
    return key;
}

sd_status sd_cuda_compile(const sd_source *source, int architecture, sd_text *result,
                          sd_error *err) {
    sd_word version = {"nvcc"};
    const sd_status loaded = sd_nvrtc_version(&version, err); /* nvcc ships with the same one */
    if (loaded != SD_OK && !source->use_nvcc) return loaded;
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
        status = (source->use_nvcc ? sd_nvcc_compile : sd_nvrtc_compile)(source, text, names,
                                                                         architecture, result, err);
        for (char **name = names; *name; name++) free(*name);
        if (status == SD_OK)
            sd_cache_put(key, result);
        else
            free(sd_text_take(result));
    }
    free(text);
    return status;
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
