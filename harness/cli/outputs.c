/* The files that run, triage and merge write. */
#include "harness/cli/cli.h"
#include "ops/base/file.h"
#include "reports/digest.h"
#include "reports/formats.h"

#include <stdlib.h>

static const struct {
    const char *flag, *title;
    char *(*print)(const cJSON *report);
} formats[SD_OUTPUT_COUNT] = {{"--json", "Report"},
                              {"--html", "Page", sd_report_html},
                              {"--junit", "JUnit", sd_report_junit},
                              {"--markdown", "Summary", sd_report_markdown},
                              {"--annotations", "Annotations", sd_report_annotations}};

static char *with_shard(const char *path, const char *shard) {
    const char *mark = shard ? strstr(path, "{shard}") : NULL;
    return mark ? sd_format("%.*s%s%s", (int)(mark - path), path, shard, mark + strlen("{shard}"))
                : sd_strdup(path);
}

static sd_status refuse(const sd_outputs *outputs, sd_output kind, sd_error *err) {
    return sd_fail(err, SD_BAD_INPUT, "%s would overwrite %s, which is an input",
                   formats[kind].flag, outputs->path[kind]);
}

/* A report may replace the report that it was made from. Nothing else may replace an input. */
static sd_status check_path(const sd_arguments *arguments, const sd_outputs *outputs,
                            sd_output kind, sd_error *err) {
    const char *path = outputs->path[kind];
    if (!*path) return sd_fail(err, SD_BAD_INPUT, "%s: the name is empty", formats[kind].flag);
    for (sd_output other = 0; other < kind; other++)
        if (sd_is_same_file(path, outputs->path[other]))
            return sd_fail(err, SD_BAD_INPUT, "%s and %s would both write %s", formats[other].flag,
                           formats[kind].flag, strcmp(path, "-") == 0 ? "to stdout" : path);
    bool is_input = sd_is_same_file(path, sd_flag_text(arguments, "--baseline")) && kind != SD_JSON;
    if (kind != SD_JSON || strcmp(arguments->command->name, "run") == 0)
        for (int i = 0; i < arguments->word_count; i++)
            is_input |= sd_is_same_file(path, arguments->word[i]);
    return is_input ? refuse(outputs, kind, err) : sd_file_check_writable(path, err);
}

sd_status sd_outputs_spare(const sd_outputs *outputs, const sd_targets *targets, sd_error *err) {
    for (sd_output kind = 0; kind < SD_OUTPUT_COUNT; kind++)
        for (int i = 0; i < targets->count && outputs->path[kind]; i++)
            if (sd_target_is_made_from(targets->item[i], outputs->path[kind]))
                return refuse(outputs, kind, err);
    return SD_OK;
}

sd_status sd_outputs_read(const sd_arguments *arguments, const char *default_json,
                          const char *shard, sd_outputs *outputs, sd_error *err) {
    const char *baseline = sd_flag_text(arguments, "--baseline");
    *outputs = (sd_outputs){.screen = sd_screen_of(stdout)};
    for (sd_output kind = 0; kind < SD_OUTPUT_COUNT; kind++) {
        const char *path = sd_flag_text(arguments, formats[kind].flag);
        if (!path && kind == SD_JSON) path = default_json;
        if (!path) continue;
        outputs->path[kind] = with_shard(path, shard);
        if (strcmp(path, "-") == 0) outputs->screen = sd_screen_of(stderr);
        SD_TRY(check_path(arguments, outputs, kind, err));
    }
    if (!baseline || sd_report_load(baseline, &outputs->baseline, err) == SD_OK) return SD_OK;
    return sd_fail_at(err, SD_BAD_INPUT, "--baseline");
}

sd_status sd_outputs_write(const sd_outputs *outputs, cJSON *report, sd_error *err) {
    const char *json = outputs->path[SD_JSON];
    sd_status status = json ? sd_json_save(json, report, err) : SD_OK;
    sd_report_rank(report);
    for (sd_output kind = SD_JSON + 1; kind < SD_OUTPUT_COUNT; kind++) {
        if (!outputs->path[kind]) continue;
        char *text = formats[kind].print(report);
        if (sd_file_write(outputs->path[kind], text, strlen(text), err) != SD_OK)
            status = SD_UNAVAILABLE;
        free(text);
    }
    return status;
}

void sd_outputs_announce(const sd_outputs *outputs) {
    for (sd_output kind = 0; kind < SD_OUTPUT_COUNT; kind++)
        if (outputs->path[kind] && strcmp(outputs->path[kind], "-") != 0)
            sd_say(&outputs->screen, SD_DIM, "%s: %s\n", formats[kind].title, outputs->path[kind]);
}

void sd_outputs_free(sd_outputs *outputs) {
    for (sd_output kind = 0; kind < SD_OUTPUT_COUNT; kind++) free(outputs->path[kind]);
    cJSON_Delete(outputs->baseline);
}
