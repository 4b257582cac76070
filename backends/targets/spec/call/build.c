/* Says which files a call compiles, and with which flags. */
#include "backends/targets/spec/call/call.h"

#include <dlfcn.h>
#include <stdlib.h>

static bool starts_with_any(const char *flag, const char *const *starts) {
    while (*starts && !sd_starts_with(flag, *starts)) starts++;
    return *starts != NULL;
}
#define IS_ANY(flag, ...) starts_with_any(flag, (const char *const[]){__VA_ARGS__, NULL})

/* Whether a flag for the source's compiler means the same to that of another language. */
static bool carries_over(const char *flag, sd_language from, sd_language to) {
    if (from == to || IS_ANY(flag, "-I", "-D", "-U", "-O", "-include")) return true;
    return from == SD_CUDA ? to == SD_CXX && IS_ANY(flag, "-std=") : !IS_ANY(flag, "-std=");
}

static void add_options(const sd_source *source, sd_language from, sd_language to,
                        sd_words *flags) {
    for (int i = 0; i < source->option_count; i++) {
        const char *flag = source->option[i];
        const bool has_value = i + 1 < source->option_count && source->option[i + 1][0] != '-';
        const bool is_for_linker = IS_ANY(flag, "-l", "-L", "-Wl,", "-Xlinker") &&
                                   !IS_ANY(flag, "-lineinfo");
        const int last = i + (has_value || (!strcmp(flag, "-Xlinker") && i + 1 < source->option_count) ||
                              (!strcmp(flag, "-Xcompiler") && i + 1 < source->option_count));
        for (int at = i; at <= last && !is_for_linker && carries_over(flag, from, to); at++)
            SD_WORDS_ADD(flags, source->option[at]);
        i = last;
    }
}

static void add_architecture(const sd_source *source, int architecture, sd_words *flags) {
    for (int i = 0; i < source->option_count; i++)
        if (IS_ANY(source->option[i], "-arch", "--gpu-architecture", "-gencode", "--generate-code"))
            return;
    sd_words_take(flags, architecture ? sd_format("-arch=sm_%d", architecture)
                                      : sd_strdup("-arch=native"));
}

static bool sets_optimisation(const sd_source *source) {
    for (int i = 0; i < source->option_count; i++)
        if (IS_ANY(source->option[i], "-O")) return true;
    return false;
}

static void set_flags(const sd_spec *spec, const sd_source *source, int architecture, bool wraps,
                      sd_unit *unit) {
    if (!sets_optimisation(source)) SD_WORDS_ADD(&unit->flags, "-O2");
    add_options(source, spec->language, unit->language, &unit->flags);
    if (unit->language == SD_CUDA) add_architecture(source, architecture, &unit->flags);
    if (wraps) SD_WORDS_ADD(&unit->flags, "-fwrapv");
}

sd_status sd_call_linkable(const sd_spec *spec, const sd_call *call, int architecture, bool wraps,
                           sd_linkable *linkable, sd_error *err) {
    sd_source source;
    sd_spec_source(spec, call, sd_spec_dialect(spec), &source);
    sd_unit *unit = &linkable->unit[linkable->unit_count++];
    *unit = (sd_unit){spec->language, spec->source_path};
    set_flags(spec, &source, architecture, wraps, unit);
    sd_status status = sd_caller_write(spec, call, &unit->flags, &unit->text, err);
    for (int i = 0; i < spec->other_count && status == SD_OK; i++) {
        const sd_other_source *other = &spec->other[i];
        unit = &linkable->unit[linkable->unit_count++];
        *unit = (sd_unit){sd_language_of(other->path), other->path};
        set_flags(spec, &source, architecture, wraps, unit);
        sd_words_append(&unit->flags, &other->flags);
        sd_text_add(&unit->text, "#define main main_of_source_%d\n", i);
        status = sd_add_include_line(&unit->text, other->path, err);
    }
    for (int i = 0; i < source.option_count; i++)
        if (!IS_ANY(source.option[i], "-I", "-D", "-U") || !source.option[i][2])
            SD_WORDS_ADD(&linkable->link_flags, source.option[i]);
    if (spec->language == SD_CUDA) add_architecture(&source, architecture, &linkable->link_flags);
    sd_words_append(&linkable->link_flags, &spec->libraries);
    sd_spec_source_free(&source);
    return status;
}

sd_status sd_call_build(const sd_spec *spec, const sd_call *call, int architecture, bool wraps,
                        bool loads, sd_kernel *kernel, sd_error *err) {
    sd_linkable *linkable = sd_alloc(1, sizeof *linkable);
    sd_text library = {0};
    void *loaded = NULL;
    sd_status status = sd_call_linkable(spec, call, architecture, wraps, linkable, err);
    if (status == SD_OK) status = sd_linkable_build(linkable, &library, err);
    if (status == SD_OK) sd_caller_read_signature(&library, kernel);
    if (status == SD_OK && loads) status = sd_library_load(&library, &loaded, err);
    if (loaded && !(kernel->handle = dlsym(loaded, "strideck_call")))
        status = sd_fail(err, SD_BAD_INPUT, "its options hide the caller: %s", dlerror());
    free(library.chars);
    sd_linkable_free(linkable);
    free(linkable);
    return status;
}
