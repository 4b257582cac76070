#include "harness/stage/repro.h"

#include "backends/targets/collection.h"
#include "backends/targets/libraries/libraries.h"
#include "backends/targets/loader.h"
#include "backends/targets/member.h"
#include "backends/targets/spec/spec.h"
#include "harness/cli/cli.h"
#include "harness/reference/reference.h"
#include "harness/stage/reported.h"
#include "harness/supervisor/devices.h"
#include "ops/base/file.h"
#include "ops/core/holding.h"
#include "ops/custom/own.h"
#include "reports/report.h"

#include <stdlib.h>

/* Reading a spec runs nothing, but opening a plugin, a Python file or a folder runs its code. */
static bool is_safe_to_open(const char *origin) {
    char *source = sd_origin_source(origin); /* "a.py::b.json" is a Python file */
    const bool safe = strcmp(origin, SD_BUILTIN) == 0 || sd_library_named(source) ||
                      (sd_is_spec_path(source) && !sd_file_is_special(source));
    free(source);
    return safe && !sd_is_pair(origin);
}

/* A benchmark's problem is part of the target, and no other target. */
static const char *other_target(const sd_arguments *arguments) {
    const char *against = sd_flag_text(arguments, "--against");
    return sd_is_problem(against) ? NULL : against;
}

static sd_status ask_worker(const sd_arguments *arguments, const cJSON *finding,
                            const sd_target *target, sd_stage *stage, sd_error *err) {
    const char *against = other_target(arguments);
    const bool needs_device = against || target->inferred || sd_op_lacks_reference(stage->c.op);
    sd_targets others = {0};
    sd_worker_process worker = {0};
    sd_device_info device = {"cpu"};
    sd_executor executor = {&worker, target, &device};
    sd_status status = sd_read_limits(arguments, &executor.limits, err);
    if (status == SD_OK && against) status = sd_targets_open(against, &others, err);
    if (status == SD_OK && against) status = sd_check_counterpart(&others, target, err);
    if (status == SD_OK) executor.against = sd_counterpart(&others, target);
    if (status == SD_OK && needs_device)
        status = sd_device_for(sd_json_text(finding, "backend", NULL), target, &device, err);
    if (status == SD_OK) status = sd_executor_evaluate(&executor, stage, err);
    sd_worker_process_close(&worker);
    sd_targets_free(&others);
    return status;
}

static bool has_made_inputs(const sd_op *op) {
    for (int o = 0; o < sd_operand_count(op); o++)
        if (op->operand[o].holding && op->operand[o].holding->is_made) return true;
    return false;
}

/* `why` the reference did not give them. */
static sd_status take_from_report(const cJSON *finding, const char *why, sd_stage *stage,
                                  sd_error *err) {
    const sd_screen screen = sd_screen_of(stderr);
    int64_t unknown;
    if (has_made_inputs(stage->c.op))
        return sd_fail(err, SD_UNAVAILABLE, "the case's data cannot be made: %s", why);
    if (sd_stage_want_as_reported(stage, finding, &unknown, err) != SD_OK)
        return sd_fail(err, SD_BAD_INPUT, "%s, and %s", err->text, why);
    if (unknown > 0)
        sd_say(&screen, SD_WARN,
               "# The program leaves %s results unchecked: the report does not hold them, and %s\n",
               sd_grouped(unknown).text, why);
    return SD_OK;
}

/* The user's code runs only in a worker, and only if the command line names it. */
static sd_status find_values(const sd_arguments *arguments, const cJSON *report,
                             const cJSON *finding, const sd_target *target, sd_stage *stage,
                             sd_error *err) {
    const bool named = arguments->word_count > 2, against = other_target(arguments);
    if (against && !named) return sd_fail(err, SD_BAD_INPUT, "--against: name the TARGET too");
    if (!against && !sd_op_is_own(stage->c.op)) {
        sd_reference reference = {sd_reference_kind_for(target, NULL), (sd_target *)target};
        return sd_reference_evaluate(&reference, stage, NULL, err);
    }
    if (!against && sd_op_lacks_reference(stage->c.op) &&
        sd_json_get(sd_json_get(sd_json_get(report, "run"), "plan"), "against"))
        return take_from_report(
            finding,
            "they came from another target: name the TARGET, and give --against as the run did",
            stage, err);
    if (!named)
        return take_from_report(finding, "the reference is run only if you name the TARGET too",
                                stage, err);
    const sd_status status = ask_worker(arguments, finding, target, stage, err);
    if (status == SD_OK || status == SD_BAD_INPUT || (against && !sd_op_is_own(stage->c.op)))
        return status;
    char *why =
        sd_format("the reference gave none: %.*s", (int)strcspn(err->text, "\n"), err->text);
    const sd_status taken = take_from_report(finding, why, stage, err);
    free(why);
    return taken;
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
    if (sd_json_get(finding, "after"))
        return sd_fail(err, SD_BAD_INPUT,
                       "this fault takes two calls, and a program makes one: use its replay line, "
                       "which has --after");
    const char *origin = named ? arguments->word[2] : sd_json_text(finding, "origin", "");
    if (!named && !is_safe_to_open(origin))
        return sd_fail(
            err, SD_BAD_INPUT,
            "this finding is in %.500s, which is code: to run it, name it as TARGET after "
            "the finding's id",
            origin);
    char *pair = named ? sd_pair_origin(origin, sd_flag_text(arguments, "--against")) : NULL;
    sd_collection_place(sd_json_text(finding, "backend", NULL));
    const sd_status opened = sd_open_case(
        sd_json_text(sd_json_get(finding, "case"), "id", ""), pair ? pair : origin,
        pair || (named && sd_is_spec_path(origin)) ? NULL : sd_json_text(finding, "target", NULL),
        targets, &target, &c, err);
    free(pair);
    if (opened != SD_OK && !named)
        sd_error_set(err, "%s\nIf the target has moved, name it after the finding's id.",
                     err->text);
    SD_TRY(opened);
    if (!sd_make_folders(folder)) return sd_fail(err, SD_BAD_INPUT, "cannot write into %s", folder);
    sd_text_add(commands, "cd ");
    sd_text_add_shell_word(commands, folder);
    sd_text build = {0};
    sd_stage *stage = sd_alloc(1, sizeof *stage);
    sd_stage_begin(stage, &c, &target->contract.numerics);
    sd_status status = find_values(arguments, report, finding, target, stage, err);
    if (status == SD_OK) status = sd_write_repro(target, stage, finding, folder, &build, err);
    sd_stage_free(stage);
    free(stage);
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
    "moved since the run, is not a spec, or defines its own op.",
    "  strideck repro strideck-report.json 0368305c953d -o repro\n",
    2,
    3,
    repro,
    {{"--output", "FOLDER", "made if it is missing", "-o"},
     {"--against", "TARGET", "takes the reference's place, as in the run"},
     SD_LIMIT_FLAGS}};
