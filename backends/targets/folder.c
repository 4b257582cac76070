#include "backends/targets/folder.h"

#include "backends/targets/loader.h"
#include "backends/targets/spec/spec.h"
#include "ops/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { LARGEST_FILE = 1 << 30 };

typedef struct walk {
    sd_targets *targets;
    int count;
    struct stat *seen; /* so that links repeat nothing, and cannot go round */
} walk;

static void leave_out(walk *w, const char *path, const char *reason) {
    if (!w->targets->left_out) w->targets->left_out = cJSON_CreateArray();
    cJSON *entry = sd_json_append_object(w->targets->left_out);
    sd_json_set_text(entry, "path", path);
    sd_json_set_text(entry, "reason", reason);
}

static bool is_first_visit(walk *w, const struct stat *info) {
    for (int i = 0; i < w->count; i++)
        if (w->seen[i].st_ino == info->st_ino && w->seen[i].st_dev == info->st_dev) return false;
    w->seen = sd_resize(w->seen, (size_t)w->count + 1, sizeof *info);
    w->seen[w->count++] = *info;
    return true;
}

/* Folders also hold reports and other programs' JSON. A .json that does not parse may be a spec. */
static sd_status open_json(walk *w, const char *path, sd_error *err) {
    cJSON *json;
    if (sd_json_load(path, SD_LARGEST_SPEC, &json, err) != SD_OK) {
        if (strstr(path, "strideck-report")) return SD_OK;
        if (sd_path_ends_with(path, ".json")) return SD_BAD_INPUT;
        leave_out(w, path, err->text);
        return SD_OK;
    }
    const bool marked =
        sd_json_get(json, "strideck") || (sd_json_get(json, "op") && sd_json_get(json, "source"));
    const bool is_spec = marked && !sd_json_get(json, "findings");
    cJSON_Delete(json);
    return is_spec ? sd_spec_open(path, w->targets, err) : SD_OK;
}

static bool has_line(const char *text, const char *pattern) {
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0) return false;
    const bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

/* Only an import can tell whether a file has targets. One that merely may is not held to it. */
static sd_status open_python(walk *w, const char *path, const char *text, sd_error *err) {
    if (strstr(text, "\n@strideck.target(") ||
        (strstr(text, "from strideck import") && strstr(text, "\n@target(")))
        return sd_loader_open(&sd_python_loader, path, NULL, w->targets, err);
    const bool imports = has_line(text, "^[^#\"']*\\<(import|from)\\>[^#\"']*\\<strideck\\>");
    if (imports && has_line(text, "^[^#]*\\<target\\>")) {
        const int before = w->targets->count;
        const sd_status status = sd_loader_open(&sd_python_loader, path, NULL, w->targets, err);
        if (status == SD_OK || w->targets->count > before) return status;
        leave_out(w, path, err->text + strlen(path) + strlen(": "));
    } else if (has_line(text, "^[ \t]*@[[:alnum:]_.]*target")) {
        leave_out(w, path, "it does not import strideck: name it if it has targets");
    }
    return SD_OK;
}

static sd_status open_code(walk *w, const char *path, sd_error *err) {
    static const char symbol[] = "strideck_plugin_v1";
    char *bytes;
    size_t length;
    sd_status status = SD_OK;
    if (sd_file_read(path, LARGEST_FILE, &bytes, &length, err) != SD_OK) {
        leave_out(w, path, err->text + strlen(path) + strlen(": "));
        return SD_OK;
    }
    if (sd_path_ends_with(path, ".py"))
        status = open_python(w, path, bytes, err);
    else if (memmem(bytes, length, symbol, sizeof symbol))
        status = sd_loader_open(&sd_plugin_loader, path, NULL, w->targets, err);
    free(bytes);
    return status;
}

static sd_status open_entries(walk *w, const char *folder, sd_error *err);

static sd_status open_path(walk *w, const char *path, sd_error *err) {
    struct stat info;
    if (stat(path, &info) != 0) {
        leave_out(w, path, strerror(errno));
        return SD_OK;
    }
    if (S_ISDIR(info.st_mode)) return is_first_visit(w, &info) ? open_entries(w, path, err) : SD_OK;
    /* One spec may be linked beside several kernels, so files are not told apart by inode. */
    if (!S_ISREG(info.st_mode) || sd_path_ends_with(path, "/libstrideck.so")) return SD_OK;
    if (sd_is_spec_path(path)) return open_json(w, path, err);
    const bool is_code = sd_path_ends_with(path, ".py") || sd_path_ends_with(path, ".so");
    return is_code ? open_code(w, path, err) : SD_OK;
}

static bool is_link(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
}

/* Links come last, so that a folder which is also linked beside itself keeps its own name. */
static sd_status open_entries(walk *w, const char *folder, sd_error *err) {
    struct dirent **entries;
    const int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0) return sd_fail(err, SD_BAD_INPUT, "%s: %s", folder, strerror(errno));
    sd_status status = SD_OK;
    for (int i = 0; i < 2 * count && status == SD_OK; i++) {
        const char *name = entries[i < count ? i : i - count]->d_name;
        char *path = sd_format("%s%s%s", folder, sd_path_ends_with(folder, "/") ? "" : "/", name);
        if (name[0] != '.' && (is_link(path) && sd_file_is_special(path)) == (i >= count))
            status = open_path(w, path, err);
        free(path);
    }
    for (int i = 0; i < count; i++) free(entries[i]);
    free(entries);
    return status;
}

sd_status sd_folder_open(const char *folder, sd_targets *targets, sd_error *err) {
    walk w = {targets};
    const int before = targets->count, noted = cJSON_GetArraySize(targets->left_out);
    const sd_status status = open_path(&w, folder, err);
    free(w.seen);
    if (status != SD_OK || targets->count > before) return status;
    const cJSON *first = cJSON_GetArrayItem(targets->left_out, noted);
    if (!first) return sd_fail(err, SD_BAD_INPUT, "%s: there is no target in this folder", folder);
    return sd_fail(err, SD_BAD_INPUT, "%s: there is no target in this folder\n%s: %s", folder,
                   sd_json_text(first, "path", ""), sd_json_text(first, "reason", ""));
}
