#include "backends/targets/member.h"

#include "ops/base/file.h"
#include "ops/base/json.h"
#include "ops/base/text.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AGAINST ",against="
#define NAME ",name="

enum { LARGEST_PROBLEM = 16 << 20 };

bool sd_is_pair(const char *origin) {
    return strstr(origin, AGAINST) && access(origin, F_OK) != 0;
}

bool sd_is_member(const char *origin) {
    return strncmp(origin, SD_TABLE_OF_OPS "::", strlen(SD_TABLE_OF_OPS "::")) == 0 ||
           sd_is_pair(origin);
}

/* One that is damaged counts too, so that the error is about what it was meant to be. */
static bool is_problem_file(const char *path) {
    const bool is_python = sd_path_ends_with(path, ".py");
    char *text;
    cJSON *json = NULL;
    sd_error ignored;
    if ((!is_python && !sd_path_ends_with(path, ".json")) || sd_file_is_special(path) ||
        sd_file_read(path, LARGEST_PROBLEM, &text, NULL, &ignored) != SD_OK)
        return false;
    bool found;
    if (is_python)
        found = !strstr(text, "import strideck") && !strstr(text, "from strideck") &&
                (strstr(text, "get_inputs") || strstr(text, "class Model"));
    else if (sd_json_load(path, LARGEST_PROBLEM, &json, &ignored) == SD_OK)
        found = sd_json_get(json, "axes") || sd_json_get(json, "op_type");
    else
        found = strstr(text, "\"axes\"") || strstr(text, "\"op_type\"");
    cJSON_Delete(json);
    free(text);
    return found;
}

bool sd_is_problem(const char *path) {
    char *const roots[] = {(char *)path, NULL};
    FTS *walk = path && *path ? fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL) : NULL;
    if (!walk) return false;
    bool found = false;
    for (FTSENT *entry; !found && (entry = fts_read(walk));) {
        if (entry->fts_level > 0 && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F)
            found = is_problem_file(entry->fts_path);
    }
    fts_close(walk);
    return found;
}

char *sd_pair_origin(const char *solution, const char *against) {
    return sd_is_problem(against) ? sd_format("%s" AGAINST "%s", solution, against) : NULL;
}

bool sd_pair_has(const char *origin, const char *path) {
    char *solution = sd_strdup(origin), *problem = strstr(solution, AGAINST);
    bool found = false;
    if (problem) {
        *problem = '\0';
        problem += strlen(AGAINST);
        char *name = strstr(problem, NAME);
        if (name) *name = '\0';
        found = sd_is_same_file(solution, path) || sd_is_same_file(problem, path);
    }
    free(solution);
    return found;
}
