/* Reads the keys that say what is compiled, and how. */
#include "backends/compile/compile_commands.h"
#include "backends/targets/spec/spec.h"
#include "ops/base/file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Relative to the spec. A call's is made absolute, since its repro is built in another folder. */
static char *path_of(const sd_spec *spec, const char *name) {
    char *path = sd_path_beside(spec->path, name), *whole = spec->is_call ? realpath(path, NULL) : NULL;
    if (!whole) return path;
    free(path);
    return whole;
}

static sd_status read_source(const cJSON *json, sd_spec *spec, sd_error *err) {
    const char *name = sd_json_text(json, "source", "");
    spec->language = sd_source_is_compiled(name) ? SD_CUDA : sd_language_of(name);
    if (spec->is_call && (spec->language > SD_CUDA || sd_source_is_compiled(name)))
        return sd_fail(err, SD_BAD_INPUT,
                       "\"call\" names a host function, in a .cu, .c or .cpp file or a header; for "
                       "a kernel, write \"entry\"");
    if (!spec->is_call && spec->language != SD_CUDA && spec->language != SD_OPENCL)
        return sd_fail(err, SD_BAD_INPUT, "expected the kernel's file: .cl, .cu, .ptx or .cubin%s",
                       spec->language < SD_CUDA ? "; for a host function, write \"call\"" : "");
    spec->source_path = sd_path_beside(spec->path, name);
    if (sd_path_ends_with(name, ".cubin") && !sd_file_is_special(spec->source_path))
        return sd_file_read(spec->source_path, SD_LARGEST_SOURCE, &spec->source_text,
                            &spec->source_length, err);
    SD_TRY(sd_file_read_source(spec->source_path, SD_LARGEST_SOURCE, &spec->source_text, err));
    spec->source_length = strlen(spec->source_text);
    return SD_OK;
}

static sd_status parse_others(const cJSON *list, sd_spec *spec, sd_error *err) {
    SD_JSON_EACH(item, list) {
        const char *name = cJSON_IsString(item) ? item->valuestring : "";
        if (sd_language_of(name) > SD_CUDA || sd_is_header(name))
            return sd_fail(err, SD_BAD_INPUT, "expected .c, .cpp or .cu files");
        if (spec->other_count == SD_MAX_OTHER_SOURCES)
            return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d", SD_MAX_OTHER_SOURCES);
        char *path = sd_path_beside(spec->path, name), *text;
        if (sd_is_same_file(path, spec->source_path)) {
            free(path);
            continue;
        }
        spec->other[spec->other_count++].path = path;
        SD_TRY(sd_file_read_source(path, SD_LARGEST_SOURCE, &text, err));
        free(text);
    }
    return SD_OK;
}

/* A host header is in the language of the files that go with it. */
static void settle_header_language(sd_spec *spec) {
    if (spec->language != SD_CXX || !sd_is_header(spec->source_path) || !spec->other_count) return;
    spec->language = sd_path_ends_with(spec->source_path, ".h") ? SD_C : SD_CXX;
    for (int i = 0; i < spec->other_count; i++)
        spec->language = SD_MAX(spec->language, sd_language_of(spec->other[i].path));
}

static sd_status parse_compiler(const cJSON *json, sd_spec *spec, sd_error *err) {
    static const char *const of_kernels[] = {"nvrtc", "nvcc"}, *const of_calls[] = {"cc", "c++", "nvcc"};
    const char *const *compilers = spec->is_call ? of_calls : of_kernels;
    const int count = spec->is_call ? SD_COUNT(of_calls) : SD_COUNT(of_kernels);
    const char *name = sd_json_text(json, "compiler", "");
    const int which = sd_name_index(name, compilers, count);
    if (which < 0) return sd_fail_unknown(err, "compiler", name, compilers, count);
    if (spec->is_call) {
        spec->language = (sd_language)which;
        return SD_OK;
    }
    spec->use_nvcc = which == 1;
    return spec->language == SD_CUDA
               ? SD_OK
               : sd_fail(err, SD_BAD_INPUT, "only a .cu file has a choice of compiler");
}

/* A flag that loosens the maths says as much as the numerics key would, unless that is given. */
static void infer_numerics(const cJSON *json, const char *option, sd_numerics *numerics) {
    const bool relaxed = strstr(option, "-cl-fast-relaxed-math") || strstr(option, "-ffast-math") ||
                         strcmp(option, "-Ofast") == 0;
    const bool fast = relaxed || strstr(option, "use_fast_math") ||
                      strstr(option, "-cl-unsafe-math") || strstr(option, "-funsafe-math");
    if (fast && !sd_json_get(json, "math")) numerics->math = SD_MATH_FAST;
    if (!sd_json_get(json, "ftz"))
        numerics->ftz |=
            fast || strstr(option, "-ftz=true") || strstr(option, "-cl-denorms-are-zero");
    if (!sd_json_get(json, "nan"))
        numerics->finite_only |=
            relaxed || strstr(option, "-cl-finite-math-only") || strstr(option, "-ffinite-math-only");
}

/* Takes `option`. */
static sd_status add_option(const cJSON *json, sd_spec *spec, char *option, sd_error *err) {
    if (spec->option_count == SD_MAX_OPTIONS) {
        free(option);
        return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d", SD_MAX_OPTIONS);
    }
    spec->option[spec->option_count++] = option;
    infer_numerics(json, option, &spec->target.contract.numerics);
    return sd_spec_check_template(spec, option, err);
}

/* A program needs each flag as a word of its own, though people write "-O3 -mavx2". */
static void split_flags(const char *text, sd_words *flags) {
    const char *start = text + strspn(text, " ");
    for (const char *c = start;; c++) {
        const bool parts = c[0] == ' ' && c[1] == '-' && (isalpha((unsigned char)c[2]) || c[2] == '-');
        if (*c && !parts) continue;
        const char *end = c, *space = memchr(start, ' ', (size_t)(c - start));
        while (end > start && end[-1] == ' ') end--;
        const bool has_value = space && space < end && start[0] == '-' && !strchr("DIL", start[1]);
        if (has_value) sd_words_take(flags, sd_format("%.*s", (int)(space - start), start));
        if (has_value) start = space + strspn(space, " ");
        if (end > start) sd_words_take(flags, sd_format("%.*s", (int)(end - start), start));
        if (!*c) return;
        start = c + 1;
    }
}

static sd_status add_users_flag(const cJSON *json, sd_spec *spec, const sd_words *flags, int *at,
                                sd_error *err) {
    const char *flag = flags->item[*at];
    const bool is_search = sd_starts_with(flag, "-I") || (spec->is_call && sd_starts_with(flag, "-L"));
    const bool is_define = spec->is_call && (sd_starts_with(flag, "-D") || sd_starts_with(flag, "-U"));
    const bool is_system = spec->is_call && strcmp(flag, "-isystem") == 0;
    if (is_search || is_define || is_system) {
        const char *value = is_system ? "" : flag + 2 + strspn(flag + 2, " ");
        if (!*value && *at + 1 == flags->count) return SD_OK;
        if (!*value) value = flags->item[++*at];
        char *path = is_define ? sd_strdup(value) : path_of(spec, value);
        char *option = sd_format("-%c%s", is_system ? 'I' : flag[1], path);
        free(path);
        return add_option(json, spec, option, err);
    }
    char *file = spec->is_call && flag[0] != '-' ? path_of(spec, flag) : NULL;
    if (file && access(file, F_OK) == 0) return add_option(json, spec, file, err);
    free(file);
    return add_option(json, spec, sd_strdup(flag), err);
}

static sd_status parse_options(const cJSON *json, sd_spec *spec, sd_error *err) {
    sd_words flags = {0};
    sd_status status = SD_OK;
    SD_JSON_EACH(item, sd_json_get(json, "options")) {
        if (!cJSON_IsString(item))
            status = sd_fail(err, SD_BAD_INPUT, "expected flags, such as [\"-DTILE=16\"]");
        else if (spec->is_call)
            split_flags(item->valuestring, &flags);
        else
            SD_WORDS_ADD(&flags, item->valuestring);
    }
    for (int at = 0; at < flags.count && status == SD_OK; at++)
        status = add_users_flag(json, spec, &flags, &at, err);
    sd_words_free(&flags);
    return status;
}

/* NVRTC knows few of nvcc's flags. */
static bool suits_compiler(const sd_spec *spec, const char *flag) {
    return spec->is_call || spec->use_nvcc || !(strstr(flag, "expt-") || strstr(flag, "extended-"));
}

static sd_status take_build_flags(const cJSON *json, const sd_compile_commands *commands,
                                  sd_spec *spec, sd_error *err) {
    sd_words flags = {0};
    bool is_listed = sd_compile_commands_flags(commands, spec->source_path, spec->language, &flags);
    for (sd_other_source *other = spec->other; other < spec->other + spec->other_count; other++) {
        const sd_language language = sd_language_of(other->path);
        if (!sd_compile_commands_flags(commands, other->path, language, &other->flags)) continue;
        for (int i = 0; i < other->flags.count; i++)
            infer_numerics(json, other->flags.item[i], &spec->target.contract.numerics);
        /* A wrapper that the project does not build takes the flags of what it wraps. */
        if (!is_listed && language == spec->language) sd_words_append(&flags, &other->flags);
        is_listed = true;
    }
    sd_status status = is_listed ? SD_OK
                                 : sd_fail(err, SD_BAD_INPUT, "%s has no entry for %s",
                                           commands->path, spec->source_path);
    for (int i = 0; i < flags.count && status == SD_OK; i++)
        if (suits_compiler(spec, flags.item[i]))
            status = add_option(json, spec, sd_strdup(flags.item[i]), err);
    sd_words_free(&flags);
    return status;
}

static sd_status parse_compile_commands(const cJSON *json, sd_spec *spec, sd_error *err) {
    const char *name = sd_json_text(json, "compile_commands", "");
    if (!*name) return sd_fail(err, SD_BAD_INPUT, "expected the path of a compile_commands.json");
    char *path = sd_path_beside(spec->path, name);
    sd_compile_commands commands;
    sd_status status = sd_compile_commands_load(path, &commands, err);
    spec->compile_commands = sd_strdup(commands.path);
    if (status == SD_OK) status = take_build_flags(json, &commands, spec, err);
    sd_compile_commands_free(&commands);
    free(path);
    return status;
}

/* So that the loader finds a library where the linker did. */
static void add_search_path(sd_words *flags, const char *folder) {
    SD_WORDS_ADD(flags, "-Xlinker", "-rpath", "-Xlinker", folder);
}

static sd_status add_library(sd_spec *spec, const char *name, sd_error *err) {
    const bool is_folder = sd_starts_with(name, "-L");
    const bool is_file = name[0] != '-' && (strchr(name, '/') || strstr(name, ".so") ||
                                            sd_path_ends_with(name, ".a") || sd_path_ends_with(name, ".o"));
    if (!is_file && !is_folder) {
        sd_words_take(&spec->libraries, sd_format("%s%s", name[0] == '-' ? "" : "-l", name));
        return SD_OK;
    }
    char *path = path_of(spec, is_folder ? name + 2 + strspn(name + 2, " ") : name);
    char *folder = is_folder ? sd_strdup(path) : sd_path_folder(path);
    const sd_status status = access(path, R_OK) == 0
                                 ? SD_OK
                                 : sd_fail(err, SD_BAD_INPUT, "%s: %s", path, strerror(errno));
    /* nvcc goes by a file's ending, and does not know "libx.so.1". */
    if (is_file && strstr(path, ".so.")) SD_WORDS_ADD(&spec->libraries, "-Xlinker");
    sd_words_take(&spec->libraries, sd_format("%s%s", is_folder ? "-L" : "", path));
    if (is_folder || strstr(path, ".so")) add_search_path(&spec->libraries, folder);
    free(folder);
    free(path);
    return status;
}

static sd_status parse_libraries(const cJSON *list, sd_spec *spec, sd_error *err) {
    int count = 0;
    SD_JSON_EACH(item, list) {
        if (!cJSON_IsString(item) || !item->valuestring[0])
            return sd_fail(err, SD_BAD_INPUT, "expected names or files, such as [\"cublas\"]");
        if (++count > SD_MAX_OPTIONS)
            return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d", SD_MAX_OPTIONS);
        SD_TRY(add_library(spec, item->valuestring, err));
    }
    for (int i = 0; i < spec->option_count && spec->is_call; i++)
        if (sd_starts_with(spec->option[i], "-L")) add_search_path(&spec->libraries, spec->option[i] + 2);
    return SD_OK;
}

static sd_status choose_backend(sd_spec *spec, sd_error *err) {
    spec->target.backend = spec->language == SD_CUDA     ? "cuda"
                           : spec->language == SD_OPENCL ? "opencl"
                                                         : "cpu";
    for (int i = 0; i < spec->other_count && spec->language != SD_CUDA; i++)
        if (sd_language_of(spec->other[i].path) == SD_CUDA)
            return sd_fail(err, SD_BAD_INPUT,
                           "%s is CUDA, and %s would run on the CPU: add \"compiler\": \"nvcc\"",
                           spec->other[i].path, spec->source_path);
    return SD_OK;
}

static sd_status under(const char *key, sd_status status, sd_error *err) {
    return status == SD_OK ? SD_OK : sd_fail_at(err, SD_BAD_INPUT, "%s", key);
}

sd_status sd_spec_parse_sources(const cJSON *json, sd_spec *spec, sd_error *err) {
    if (!spec->target.is_builtin) {
        SD_TRY(under("source", read_source(json, spec, err), err));
        SD_TRY(under("sources", parse_others(sd_json_get(json, "sources"), spec, err), err));
        settle_header_language(spec);
        if (sd_json_get(json, "compiler")) SD_TRY(under("compiler", parse_compiler(json, spec, err), err));
        SD_TRY(under("sources", choose_backend(spec, err), err));
    }
    /* First, so that the spec's own options have the last word. */
    if (sd_json_get(json, "compile_commands"))
        SD_TRY(under("compile_commands", parse_compile_commands(json, spec, err), err));
    SD_TRY(under("options", parse_options(json, spec, err), err));
    return under("libraries", parse_libraries(sd_json_get(json, "libraries"), spec, err), err);
}
