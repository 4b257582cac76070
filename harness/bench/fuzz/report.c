/* A report, through a command that reads one. shard.json is the seeds' sibling. */
#include "reports/report.h"

#include "harness/bench/fuzz/fuzz.h"
#include "harness/cli/cli.h"

#include <stdlib.h>

extern const sd_command sd_triage_command, sd_merge_command, sd_repro_command;

/* The input's size picks one. The repro's target is named, so no path in the input is opened. */
static const struct {
    const sd_command *command;
    const char *line;
} uses[] = {
    {&sd_triage_command, "input.json --op * --status n*,k*,f* --html /dev/null"},
    {&sd_triage_command, "input.json --junit /dev/null --markdown /dev/null"},
    {&sd_triage_command, "--baseline shard.json -- input.json ID"},
    {&sd_merge_command, "input.json shard.json --baseline input.json --json /dev/null"},
    {&sd_repro_command, "-o nowhere -- input.json ID fill_flat_offsets/bug.json"},
};

/* `line` is words between spaces, in which ID stands for `id`. */
static void run(const sd_command *command, const char *line, const char *id) {
    char *copy = sd_strdup(line), *rest = copy, *words[32];
    int count = 0;
    for (char *word; (word = strsep(&rest, " "));)
        words[count++] = strcmp(word, "ID") == 0 ? (char *)id : word;
    sd_arguments arguments = {0};
    sd_error err;
    if (sd_arguments_parse(command, count, words, &arguments, &err) == SD_OK)
        command->run(&arguments, &err);
    sd_arguments_free(&arguments);
    free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    cJSON *report;
    sd_error err;
    if (sd_report_load(fuzz_file(bytes, size), &report, &err) != SD_OK) return 0;
    const char *id = sd_json_text(sd_json_get(report, "findings")->child, "id", "");
    run(uses[size % SD_COUNT(uses)].command, uses[size % SD_COUNT(uses)].line, id);
    cJSON_Delete(report);
    return 0;
}
