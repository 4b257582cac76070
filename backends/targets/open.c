/* Finds the targets that an origin names. */
#include "backends/targets/target.h"

#include "backends/targets/libraries/libraries.h"
#include "backends/targets/loader.h"
#include "backends/targets/spec/spec.h"
#include "ops/base/file.h"
#include "ops/catalogue/registry.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

extern const sd_target_kind sd_reference_kind;

static sd_status open_builtins(sd_targets *targets, sd_error *err) {
    for (int i = 0, count = sd_op_count(); i < count; i++) {
        sd_target *target;
        SD_TRY(sd_spec_builtin(sd_op_at(i), &target, err));
        sd_targets_add(targets, target, SD_BUILTIN, i);
    }
    return SD_OK;
}

static sd_status open_references(sd_targets *targets) {
    for (int i = 0, count = sd_op_count(); i < count; i++) {
        const sd_op *op = sd_op_at(i);
        sd_target *target = sd_alloc(1, sizeof *target);
        *target = (sd_target){&sd_reference_kind,
                              {sd_strdup(SD_REFERENCE), op, {op}, op->dtypes, SD_BIT(SD_I64)},
                              .backend = "cpu",
                              .is_builtin = true};
        sd_targets_add(targets, target, SD_REFERENCE, i);
    }
    return SD_OK;
}

static sd_status open_spec(const char *path, sd_targets *targets, sd_error *err) {
    sd_target *target;
    SD_TRY(sd_spec_load(path, &target, err));
    sd_targets_add(targets, target, path, 0);
    return SD_OK;
}

/* Folders also hold reports and other programs' JSON. A file that does not parse may be a spec. */
static bool may_be_a_spec(const char *path) {
    cJSON *json;
    sd_error ignored;
    if (!sd_path_ends_with(path, ".json")) return false;
    if (sd_json_load(path, SD_LARGEST_SPEC, &json, &ignored) != SD_OK)
        return !strstr(path, "strideck-report");
    const bool marked =
        sd_json_get(json, "strideck") || (sd_json_get(json, "op") && sd_json_get(json, "source"));
    const bool is_spec = marked && !sd_json_get(json, "findings");
    cJSON_Delete(json);
    return is_spec;
}

/* Folders also hold other libraries and scripts, which must not be run. */
static bool may_be_loadable(const char *path) {
    enum { LARGEST_FILE = 1 << 30 };
    char *bytes;
    size_t length;
    sd_error ignored;
    if (!sd_loader_of(path) || sd_path_ends_with(path, "/libstrideck.so") ||
        sd_file_read(path, LARGEST_FILE, &bytes, &length, &ignored) != SD_OK)
        return false;
    static const char symbol[] = "strideck_plugin_v1";
    const bool marked =
        sd_loader_of(path) == &sd_plugin_loader
            ? memmem(bytes, length, symbol, sizeof symbol) != NULL
            : strstr(bytes, "\n@strideck.target(") ||
                  (strstr(bytes, "from strideck import") && strstr(bytes, "\n@target("));
    free(bytes);
    return marked;
}

static sd_status open_folder(const char *folder, sd_targets *targets, sd_error *err) {
    struct dirent **entries;
    const int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0) return sd_fail(err, SD_BAD_INPUT, "%s: %s", folder, strerror(errno));
    sd_status status = SD_OK;
    for (int i = 0; i < count; i++) {
        char *path = sd_format("%s%s%s", folder, sd_path_ends_with(folder, "/") ? "" : "/",
                               entries[i]->d_name);
        struct stat info;
        if (status == SD_OK && entries[i]->d_name[0] != '.' && lstat(path, &info) == 0) {
            if (S_ISDIR(info.st_mode))
                status = open_folder(path, targets, err);
            else if (may_be_a_spec(path))
                status = open_spec(path, targets, err);
            else if (may_be_loadable(path))
                status = sd_loader_open(sd_loader_of(path), path, NULL, targets, err);
        }
        free(path);
        free(entries[i]);
    }
    free(entries);
    return status;
}

const sd_loader *sd_loader_of(const char *source) {
    const sd_library *library = sd_library_named(source);
    if (library) return library->open ? &sd_plugin_loader : &sd_python_loader;
    if (sd_path_ends_with(source, ".py")) return &sd_python_loader;
    return sd_path_ends_with(source, ".so") ? &sd_plugin_loader : NULL;
}

/* `name` chooses one target of a plugin, a Python file or a library. */
static sd_status open_source(const char *source, const char *name, sd_targets *targets,
                             sd_error *err) {
    const sd_loader *loader = sd_loader_of(source);
    struct stat info = {0};
    if (!sd_library_named(source) && stat(source, &info) != 0) {
        const char *cause = strerror(errno);
        if (strpbrk(source, "./")) return sd_fail(err, SD_BAD_INPUT, "%s: %s", source, cause);
        sd_library_fail_unknown(source, err);
        return sd_fail(err, SD_BAD_INPUT, "%s: %s, and %s", source, cause, err->text);
    }
    if (loader && !S_ISDIR(info.st_mode)) return sd_loader_open(loader, source, name, targets, err);
    if (name)
        return sd_fail(err, SD_BAD_INPUT,
                       "%s: only a plugin, a Python file or a library takes ::%s", source, name);
    if (S_ISDIR(info.st_mode)) {
        const int before = targets->count;
        SD_TRY(open_folder(source, targets, err));
        return targets->count > before
                   ? SD_OK
                   : sd_fail(err, SD_BAD_INPUT, "%s: there is no target in this folder", source);
    }
    if (sd_path_ends_with(source, ".json")) return open_spec(source, targets, err);
    return sd_fail(
        err, SD_BAD_INPUT,
        "%s: a target is a kernel's spec (.json), a plugin (.so), a Python file (.py), a "
        "folder of those, or a bundled library's name",
        source);
}

sd_status sd_targets_open(const char *origin, sd_targets *targets, sd_error *err) {
    if (strcmp(origin, SD_BUILTIN) == 0) return open_builtins(targets, err);
    if (strcmp(origin, SD_REFERENCE) == 0) return open_references(targets);
    char *source = sd_origin_source(origin);
    const char *rest = origin + strlen(source);
    const sd_status status = open_source(source, *rest ? rest + strlen("::") : NULL, targets, err);
    free(source);
    return status;
}
