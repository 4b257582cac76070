/* Reads a report that anyone may have written. */
#include "reports/report.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_REPORT = 128 << 20, MOST_KEYS = 512 };

/* Looking a key up takes as long as its object is wide. `descriptions` has a key for each target,
 * and is only ever walked. */
static sd_status check_widths(const cJSON *json, const cJSON *descriptions, sd_error *err) {
    if (json != descriptions && cJSON_IsObject(json) && cJSON_GetArraySize(json) > MOST_KEYS)
        return sd_fail(err, SD_BAD_INPUT, "more than the limit of %d keys", MOST_KEYS);
    for (const cJSON *item = json->child; item; item = item->next)
        if (check_widths(item, descriptions, err) != SD_OK)
            return item->string ? sd_fail_at(err, SD_BAD_INPUT, "%.60s", item->string)
                                : SD_BAD_INPUT;
    return SD_OK;
}

/* PowerShell, for one, saves a list of one object as that object. */
static void wrap_lone_object(cJSON *report, const char *key, const char *needed) {
    if (!sd_json_get(sd_json_get(report, key), needed)) return;
    cJSON *list = cJSON_CreateArray();
    cJSON_AddItemToArray(list, cJSON_DetachItemFromObjectCaseSensitive(report, key));
    sd_json_set(report, key, list);
}

/* Whether a shell reads it as `strideck replay` and literal words, and as nothing more. */
static bool is_just_a_replay(const char *line) {
    static const char start[] = "strideck replay ";
    if (strncmp(line, start, strlen(start)) != 0) return false;
    for (const char *c = line; *c; c++) {
        if (c[0] == '\\' && c[1] == '\'')
            c++;
        else if (*c == '\'')
            c = strchr(c + 1, '\'');
        else if (!isalnum((unsigned char)*c) && !strchr(" " SD_SHELL_PLAIN, *c))
            return false;
        if (!c) return false;
    }
    return true;
}

/* The line is shown for people to paste. */
static void mend_replay(cJSON *finding) {
    const cJSON *replay = sd_json_get(finding, "replay");
    if (!replay || (cJSON_IsString(replay) && is_just_a_replay(replay->valuestring))) return;
    sd_text line = {0};
    sd_text_add(&line, "strideck replay ");
    sd_text_add_shell_word(&line, sd_json_text(sd_json_get(finding, "case"), "id", ""));
    sd_text_add(&line, " TARGET");
    sd_json_set_text(finding, "replay", line.chars);
    free(line.chars);
}

sd_status sd_report_check_list(const cJSON *parent, const char *key, const char *needed,
                               sd_error *err) {
    const cJSON *list = sd_json_get(parent, key);
    int at = 0;
    if (!cJSON_IsArray(list)) return sd_fail(err, SD_BAD_INPUT, "%s: expected a list", key);
    for (const cJSON *item = list->child; item; item = item->next, at++)
        if (!sd_json_text(item, needed, NULL))
            return sd_fail(err, SD_BAD_INPUT, "%s[%d]: expected an object with the text \"%s\"",
                           key, at, needed);
    return SD_OK;
}

/* A baseline that was cut down by hand may have nothing but its findings. */
static sd_status check_shape(cJSON *report, sd_error *err) {
    static const char *const objects[] = {"run", "summary"};
    const int64_t format = sd_json_int(report, "strideck");
    if (format > SD_REPORT_FORMAT)
        return sd_fail(err, SD_BAD_INPUT,
                       "this report has the newer format %" PRId64
                       ", and this strideck reads %d: upgrade it",
                       format, SD_REPORT_FORMAT);
    if (format != SD_REPORT_FORMAT || !sd_json_get(report, "findings"))
        return sd_fail(err, SD_BAD_INPUT, "this is not a strideck report: it lacks %s",
                       format == SD_REPORT_FORMAT ? "\"findings\"" : "\"strideck\": 1");
    for (int i = 0; i < SD_COUNT(objects); i++) {
        if (!sd_json_get(report, objects[i])) cJSON_AddObjectToObject(report, objects[i]);
        if (!cJSON_IsObject(sd_json_get(report, objects[i])))
            return sd_fail(err, SD_BAD_INPUT, "%s: expected an object", objects[i]);
    }
    if (!sd_json_get(report, "coverage")) cJSON_AddArrayToObject(report, "coverage");
    wrap_lone_object(report, "coverage", "op");
    wrap_lone_object(report, "findings", "id");
    SD_TRY(sd_report_check_list(report, "coverage", "op", err));
    SD_TRY(sd_report_check_list(report, "findings", "id", err));
    for (cJSON *finding = sd_json_get(report, "findings")->child; finding; finding = finding->next)
        mend_replay(finding);
    return check_widths(report, sd_json_get(sd_json_get(report, "run"), "descriptions"), err);
}

sd_status sd_report_load(const char *path, cJSON **report, sd_error *err) {
    SD_TRY(sd_json_load(path, LARGEST_REPORT, report, err));
    if (check_shape(*report, err) == SD_OK) return SD_OK;
    cJSON_Delete(*report);
    *report = NULL;
    return sd_fail_at(err, SD_BAD_INPUT, "%s", path);
}
