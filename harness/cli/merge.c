#include "reports/merge.h"
#include "harness/cli/cli.h"
#include "reports/assurance.h"
#include "reports/baseline.h"
#include "reports/terminal.h"

#include <stdlib.h>

static int judge(const cJSON *report, bool strict, sd_error *err) {
    const cJSON *summary = sd_json_get(report, "summary");
    char *missing = sd_report_shards_text(report, false);
    if (missing) {
        sd_error_set(err, "missing: %s", missing);
        free(missing);
        return SD_EXIT_CANNOT_RUN;
    }
    if (sd_report_count_new(report) > 0) return SD_EXIT_FINDINGS;
    if (!cJSON_IsTrue(sd_json_get(sd_json_get(report, "run"), "complete")))
        return sd_fail(err, SD_EXIT_CANNOT_RUN, "a shard did not finish: run it with --resume");
    if (sd_json_int(summary, "passed") + sd_json_int(summary, "failed") > 0)
        return sd_exit_status(sd_report_check_tested(report, strict, err));
    return sd_fail(err, SD_EXIT_CANNOT_RUN, "no case ran in any shard");
}

static int merge(const sd_arguments *arguments, sd_error *err) {
    sd_outputs outputs;
    cJSON *report = NULL;
    sd_status status = sd_outputs_read(arguments, "strideck-report.json", NULL, &outputs, err);
    if (status == SD_OK)
        status = sd_reports_merge(arguments->word, arguments->word_count,
                                  sd_flag_text(arguments, "--union"), &report, err);
    if (status == SD_OK) {
        if (outputs.baseline) sd_report_apply_baseline(report, outputs.baseline);
        status = sd_outputs_write(&outputs, report, err);
        sd_print_report(&outputs.screen, report);
    }
    if (status == SD_OK) sd_outputs_announce(&outputs);
    const int exit_status = status == SD_OK
                                ? judge(report, sd_flag_text(arguments, "--strict"), err)
                                : sd_exit_status(status);
    cJSON_Delete(report);
    sd_outputs_free(&outputs);
    return exit_status;
}

const sd_command sd_merge_command = {
    "merge",
    "REPORT... [options]",
    "Join the shards of one run into one report, and judge it.\n"
    "If a shard is missing, the rest are still joined, and the exit status is 3.",
    "  strideck merge strideck-report.*-of-4.json --json night.json\n"
    "  strideck merge shards/*.json --baseline last.json --html night.html\n",
    1,
    INT_MAX,
    merge,
    {{"--union", NULL, "join whole runs of different targets, not shards"},
     SD_STRICT_FLAG,
     SD_REPORT_FLAGS,
     {"--json", "FILE", "the report; - is stdout; default strideck-report.json"}}};
