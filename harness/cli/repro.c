#include "harness/stage/repro.h"

#include "backends/targets/libraries/libraries.h"
#include "backends/targets/loader.h"
#include "backends/targets/spec/spec.h"
#include "harness/cli/cli.h"
#include "ops/base/file.h"
#include "reports/report.h"

#include <stdlib.h>

/* Reading a spec runs nothing, but opening a plugin, a Python file or a folder runs its code. */
static bool is_safe_to_open(const char *origin) {
    char *source = sd_origin_source(origin); /* "a.py::b.json" is a Python file */
    const bool safe = strcmp(origin, SD_BUILTIN) == 0 || sd_library_named(source) ||
                      (sd_is_spec_path(source) && !sd_file_is_special(source));
    free(source);
    return safe;
}

static sd_status write_program(const sd_arguments *arguments, const cJSON *report,
                               sd_targets *targets, sd_text *commands, sd_error *err) {
    const char *folder = sd_flag_text(arguments, "--output");
    const bool named = arguments->word_count > 2;
    const cJSON *finding;
    const sd_target *target;
    sd_case c;
    if (!folder) return sd_fail(err, SD_BAD_INPUT, "say where to write it: -o FOLDER");
    if (sd_report_find(report, arguments->word[1], &finding, err) != SD_OK)
        return sd_fail_at(err, SD_BAD_INPUT, "%s", arguments->word[0]);
    const char *origin = named ? arguments->word[2] : sd_json_text(finding, "origin", "");
    if (!named && !is_safe_to_open(origin))
        return sd_fail(
            err, SD_BAD_INPUT,
            "this finding is in %.500s, which is code: to run it, name it as TARGET after "
            "the finding's id",
            origin);
    const sd_status opened = sd_open_case(
        sd_json_text(sd_json_get(finding, "case"), "id", ""), origin,
        named && sd_is_spec_path(origin) ? NULL : sd_json_text(finding, "target", NULL), targets,
        &target, &c, err);
    if (opened != SD_OK && !named)
        sd_error_set(err, "%s\nIf the target has moved, name it after the finding's id.",
                     err->text);
    SD_TRY(opened);
    if (!sd_make_folders(folder)) return sd_fail(err, SD_BAD_INPUT, "cannot write into %s", folder);
    sd_text_add(commands, "cd ");
    sd_text_add_shell_word(commands, folder);
    sd_text build = {0};
    const sd_status status = sd_write_repro(target, &c, finding, folder, named, &build, err);
    if (status == SD_OK) sd_text_add(commands, " && %s", build.chars);
    free(build.chars);
    return status;
}

static int repro(const sd_arguments *arguments, sd_error *err) {
    const sd_screen screen = sd_screen_of(stdout);
    cJSON *report = NULL;
    sd_targets targets = {0};
    sd_text commands = {0};
    sd_status status = sd_report_load(arguments->word[0], &report, err);
    if (status == SD_OK) status = write_program(arguments, report, &targets, &commands, err);
    if (status == SD_OK) sd_say_lines(&screen, commands.chars);
    free(commands.chars);
    sd_targets_free(&targets);
    cJSON_Delete(report);
    return sd_exit_status(status);
}

const sd_command sd_repro_command = {
    "repro",
    "REPORT FINDING_ID [TARGET] -o FOLDER",
    "Write a program that shows a finding without strideck, and print how to build and run it.\n"
    "It fails on the fault, and passes once the kernel's file is mended. Name the TARGET if it "
    "has\n"
    "moved since the run, or is not a spec.",
    "  strideck repro strideck-report.json 0368305c953d -o repro\n",
    2,
    3,
    repro,
    {{"--output", "FOLDER", "made if it is missing", "-o"}}};
