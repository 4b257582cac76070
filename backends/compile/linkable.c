#include "backends/compile/linkable.h"

#include "backends/compile/cache.h"
#include "backends/compile/command.h"
#include "backends/compile/dependencies.h"
#include "ops/base/file.h"
#include "ops/base/hash.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGEST_OUTPUT = 1 << 28 };

/* So that two threads do not build the same thing. Zeroed, a mutex is ready. */
static pthread_mutex_t locks[61];

static pthread_mutex_t *lock_for(uint64_t key) {
    return &locks[key % SD_COUNT(locks)];
}

static void add_host_flag(sd_words *command, sd_language language, const char *flag) {
    if (language == SD_CUDA) SD_WORDS_ADD(command, "-Xcompiler");
    SD_WORDS_ADD(command, flag);
}

void sd_unit_command(const sd_unit *unit, sd_words *command) {
    sd_compiler_add(command, unit->language);
    sd_words_append(command, &unit->flags);
    add_host_flag(command, unit->language, "-fPIC");
    add_host_flag(command, unit->language, "-ffunction-sections");
    add_host_flag(command, unit->language, "-fdata-sections");
    SD_WORDS_ADD(command, "-w", "-c");
}

void sd_linkable_link_flags(const sd_linkable *linkable, sd_words *command) {
    sd_words_append(command, &linkable->link_flags);
    SD_WORDS_ADD(command, "-Xlinker", "--gc-sections", "-lm");
    bool has_cxx = false;
    for (int u = 0; u < linkable->unit_count; u++) has_cxx |= linkable->unit[u].language == SD_CXX;
    if (has_cxx) SD_WORDS_ADD(command, "-lstdc++");
}

static sd_status make_folder(char **folder, sd_error *err) {
    if ((*folder = sd_scratch_folder())) return SD_OK;
    return sd_fail(err, SD_UNAVAILABLE, "a compiler needs a temporary folder: set TMPDIR");
}

static sd_status compile(const sd_unit *unit, sd_words *command, uint64_t key, sd_text *object,
                         sd_error *err) {
    char *folder;
    SD_TRY(make_folder(&folder, err));
    char *from = sd_format("%s/strideck_caller.%s", folder, sd_language_ending(unit->language)),
         *to = sd_format("%s/unit.o", folder), *rule = sd_format("%s/unit.d", folder);
    SD_WORDS_ADD(command, from, "-o", to, "-MD", "-MF", rule);
    sd_status status = sd_file_write(from, unit->text.chars, unit->text.length, err);
    if (status == SD_OK && (status = sd_compiler_run(command, NULL, err)) == SD_BAD_INPUT)
        sd_error_set(err, "%s does not compile:\n%s", unit->path, err->text);
    if (status == SD_OK)
        status = sd_file_read(to, LARGEST_OUTPUT, &object->chars, &object->length, err);
    if (status == SD_OK) sd_cache_put_dependent(key, rule, from, object);
    free(rule);
    free(to);
    free(from);
    sd_scratch_folder_remove(folder);
    return status;
}

/* Compilers also look for headers and libraries where these say. */
static uint64_t hash_command(const sd_words *command) {
    static const char *const names[] = {
        "CPATH",     "C_INCLUDE_PATH",     "CPLUS_INCLUDE_PATH", "LIBRARY_PATH",
        "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"};
    uint64_t key = sd_words_hash(sd_compiler_stamp(command), command);
    for (int i = 0; i < SD_COUNT(names); i++) {
        const char *value = getenv(names[i]);
        key = sd_hash_text(key, value ? value : "");
    }
    return key;
}

static sd_status object_of(const sd_unit *unit, sd_text *object, sd_error *err) {
    sd_words command = {0};
    sd_unit_command(unit, &command);
    uint64_t key = sd_hash_text(hash_command(&command), unit->text.chars);
    for (int i = 0; i < command.count; i++)
        if (strstr(command.item[i], "native")) key = sd_hash(key, sd_processor_stamp());
    pthread_mutex_lock(lock_for(key));
    const sd_status status =
        sd_cache_get_dependent(key, object) ? SD_OK : compile(unit, &command, key, object, err);
    pthread_mutex_unlock(lock_for(key));
    sd_words_free(&command);
    return status;
}

sd_status sd_unit_compile(const sd_unit *unit, sd_error *err) {
    sd_text object = {0};
    const sd_status status = object_of(unit, &object, err);
    free(object.chars);
    return status;
}

/* An archive is copied into the library, so a newer one needs a new link. */
static uint64_t stamp_archives(uint64_t key, const sd_words *flags) {
    for (int i = 0; i < flags->count; i++) {
        const char *flag = flags->item[i];
        if (flag[0] == '/' && !sd_file_is_special(flag)) key = sd_hash(key, sd_file_stamp(flag));
        for (int f = 0; f < flags->count && sd_starts_with(flag, "-l"); f++) {
            if (!sd_starts_with(flags->item[f], "-L")) continue;
            char *path = sd_format("%s/lib%s.a", flags->item[f] + 2, flag + 2);
            key = sd_hash(key, sd_file_stamp(path));
            free(path);
        }
    }
    return key;
}

static sd_status save_in(const char *folder, const char *name, const sd_text *bytes, char **path,
                         sd_error *err) {
    *path = sd_format("%s/%s", folder, name);
    return sd_file_write(*path, bytes->chars, bytes->length, err);
}

static sd_status link_objects(const sd_linkable *linkable, const sd_text *objects,
                              sd_text *library, sd_error *err) {
    static char exports[] = "{ global: strideck_*; local: *; };\n";
    char *folder, *path;
    SD_TRY(make_folder(&folder, err));
    sd_words command = {0};
    sd_compiler_add(&command, linkable->unit[0].language);
    sd_status status = save_in(folder, "exports", &(sd_text){exports, sizeof exports - 1}, &path, err);
    SD_WORDS_ADD(&command, "-shared", "-Xlinker", "--no-undefined", "-Xlinker", "--version-script",
                 "-Xlinker", path);
    free(path);
    for (int u = 0; u < linkable->unit_count && status == SD_OK; u++) {
        char *name = sd_format("%d.o", u);
        status = save_in(folder, name, &objects[u], &path, err);
        sd_words_take(&command, path);
        free(name);
    }
    sd_linkable_link_flags(linkable, &command);
    path = sd_format("%s/library.so", folder);
    SD_WORDS_ADD(&command, "-o", path);
    if (status == SD_OK && (status = sd_compiler_run(&command, NULL, err)) == SD_BAD_INPUT)
        sd_error_set(err, "%s does not link%s:\n%s", linkable->unit[0].path,
                     strstr(err->text, "undefined ")
                         ? " (list what defines this under \"sources\" or \"libraries\")"
                         : "",
                     err->text);
    if (status == SD_OK)
        status = sd_file_read(path, LARGEST_OUTPUT, &library->chars, &library->length, err);
    free(path);
    sd_words_free(&command);
    sd_scratch_folder_remove(folder);
    return status;
}

sd_status sd_linkable_build(const sd_linkable *linkable, sd_text *library, sd_error *err) {
    sd_text objects[SD_MAX_UNITS] = {{0}};
    sd_words command = {0};
    sd_compiler_add(&command, linkable->unit[0].language);
    sd_linkable_link_flags(linkable, &command);
    uint64_t key = stamp_archives(hash_command(&command), &linkable->link_flags);
    sd_words_free(&command);
    sd_status status = SD_OK;
    for (int u = 0; u < linkable->unit_count && status == SD_OK; u++) {
        status = object_of(&linkable->unit[u], &objects[u], err);
        key = sd_hash_bytes(key, objects[u].chars, objects[u].length);
    }
    pthread_mutex_lock(lock_for(key));
    if (status == SD_OK && !sd_cache_get(key, library) &&
        (status = link_objects(linkable, objects, library, err)) == SD_OK)
        sd_cache_put(key, library);
    pthread_mutex_unlock(lock_for(key));
    for (int u = 0; u < linkable->unit_count; u++) free(objects[u].chars);
    return status;
}

void sd_linkable_free(sd_linkable *linkable) {
    for (int u = 0; u < linkable->unit_count; u++) {
        free(linkable->unit[u].text.chars);
        sd_words_free(&linkable->unit[u].flags);
    }
    sd_words_free(&linkable->link_flags);
}

/* The file stays open: the loader knows a library by its name, which must not come again. */
sd_status sd_library_load(const sd_text *library, void **handle, sd_error *err) {
    const int file = memfd_create("strideck-launcher", MFD_CLOEXEC);
    if (file < 0 || write(file, library->chars, library->length) != (ssize_t)library->length)
        return sd_fail(err, SD_UNAVAILABLE, "cannot hold the compiled code: %s", strerror(errno));
    char *path = sd_format("/proc/self/fd/%d", file);
    *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
    return *handle ? SD_OK : sd_fail(err, SD_BAD_INPUT, "it cannot be loaded: %s", dlerror());
}
