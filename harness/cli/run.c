#include "harness/cli/cli.h"
#include "harness/sweep/sweep.h"
#include "ops/core/file.h"
#include "reports/terminal.h"

#include <stdlib.h>

static sd_status read_options(const sd_arguments *arguments, sd_sweep_options *options,
                              sd_error *err) {
    static const char *const presets[] = {"quick", "nightly"};
    const char *preset = sd_flag_text(arguments, "--preset");
    uint64_t cases = 0, jobs = 0;
    *options = (sd_sweep_options){sd_flag_text(arguments, "--op"),
                                  sd_flag_text(arguments, "--dtype"),
                                  sd_flag_text(arguments, "--layout"),
                                  sd_flag_text(arguments, "--scale"),
                                  sd_flag_text(arguments, "--backend"),
                                  preset && strcmp(preset, "nightly") == 0,
                                  .seed = 1};
    if (preset && sd_name_index(preset, presets, SD_COUNT(presets)) < 0)
        return sd_fail_unknown(err, "preset", preset, presets, SD_COUNT(presets));
    SD_TRY(sd_flag_count(arguments, "--seed", 0, UINT64_MAX, &options->seed, err));
    SD_TRY(sd_flag_count(arguments, "--cases", 1, UINT64_C(1000000000000), &cases, err));
    SD_TRY(sd_flag_count(arguments, "--jobs", 1, 1024, &jobs, err));
    SD_TRY(sd_flag_seconds(arguments, "--time", &options->seconds, err));
    options->against = sd_flag_text(arguments, "--against");
    options->cases = (int64_t)cases;
    options->jobs = (int)jobs;
    return sd_read_limits(arguments, &options->limits, err);
}

static void show_progress(const sd_sweep *sweep) {
    const sd_screen screen = sd_screen_of(stderr);
    const sd_progress *progress = &sweep->progress;
    const double seconds = sd_now() - sweep->started;
    const double fraction = progress->deadline > 0
                                ? seconds / sweep->options.seconds
                                : (double)progress->done / (double)SD_MAX(progress->total, 1);
    sd_show_progress(&screen, fraction, seconds, progress->cases, progress->faults);
}

static int judge(const sd_sweep *sweep, const cJSON *report, sd_status status, sd_error *err) {
    const cJSON *summary = sd_json_get(report, "summary");
    if (status == SD_BAD_INPUT) return SD_EXIT_BAD_INPUT;
    if (sd_stop_signal > 0) return 128 + sd_stop_signal;
    if (sd_report_count_new(report) > 0) return SD_EXIT_FINDINGS;
    if (status != SD_OK) return SD_EXIT_CANNOT_RUN;
    if (sd_json_int(summary, "passed") + sd_json_int(summary, "failed") > 0) return SD_EXIT_CLEAN;
    if (sd_json_int(summary, "skipped") > 0)
        return sd_fail(err, SD_EXIT_CANNOT_RUN, "no case ran: every one was skipped");
    if (sweep->options.seconds > 0 && sd_now() > sweep->progress.deadline)
        return sd_fail(err, SD_EXIT_CANNOT_RUN, "no case ran before --time was spent");
    return sd_fail(err, SD_EXIT_BAD_INPUT,
                   "the op and \"requires\" allow no case of this --layout and --scale");
}

static int sweep_and_report(const sd_arguments *arguments, sd_sweep *sweep, const char *path,
                            sd_error *err) {
    const sd_screen progress = sd_screen_of(stderr),
                    screen = sd_screen_of(strcmp(path, "-") == 0 ? stderr : stdout);
    const sd_status status = sd_sweep_run(sweep, show_progress, err);
    sd_clear_progress(&progress);
    cJSON *report = sd_sweep_report(sweep, arguments->line);
    int exit_status = judge(sweep, report, status, err);
    /* A run that never began leaves an earlier report as it is. */
    if (sweep->progress.cases > 0 || sd_stop_signal > 0) {
        const sd_status saved = sd_json_save(path, report, err);
        sd_print_report(&screen, report);
        if (saved != SD_OK)
            exit_status = SD_EXIT_CANNOT_RUN;
        else if (strcmp(path, "-") != 0)
            sd_say(&screen, SD_DIM, "Report: %s\n", path);
    }
    cJSON_Delete(report);
    return exit_status;
}

static int run(const sd_arguments *arguments, sd_error *err) {
    const char *path = sd_flag_text(arguments, "--json");
    if (!path) path = "strideck-report.json";
    sd_sweep *sweep = sd_alloc(1, sizeof *sweep);
    sd_catch_stop_signals();
    sd_status status = read_options(arguments, &sweep->options, err);
    if (status == SD_OK) status = sd_file_check_writable(path, err);
    if (status == SD_OK) status = sd_sweep_plan(sweep, arguments->word, arguments->word_count, err);
    if (status == SD_OK) err->text[0] = '\0';
    const int exit_status =
        status == SD_OK ? sweep_and_report(arguments, sweep, path, err) : sd_exit_status(status);
    sd_sweep_free(sweep);
    free(sweep);
    return exit_status;
}

const sd_command sd_run_command = {
    "run",
    "[TARGET...] [options]",
    "Sweep kernels with generated cases, and shrink and explain what fails.\n"
    "A TARGET is a kernel spec (.json) or a folder of them. With none, the built-in kernels run "
    "on\n"
    "every device found. A LIST has commas, and may have globs.",
    "  strideck run --op gather\n"
    "  strideck run my_kernel.json\n"
    "  strideck run kernels/ --dtype 'f*' --layout sliced --time 30s\n"
    "  strideck run my_kernel.json --scale wide,huge --max-memory 16G\n",
    0,
    INT_MAX,
    run,
    {{"--op", "LIST", "ops to run; `strideck list ops` names them"},
     {"--dtype", "LIST", "such as f32,bf16"},
     {"--layout", "LIST", "the layouts that may appear, such as dense,sliced,permuted"},
     {"--scale", "LIST", "small, long, wide, huge; on a CPU, huge runs only if named"},
     {"--backend", "LIST", "cuda, opencl or cpu, each with an optional :N"},
     {"--preset", "NAME", "quick (the default) or nightly"},
     {"--seed", "N", "default 1"},
     {"--cases", "N", "for each target, op and device"},
     {"--time", "TIME", "keep generating until it is spent, such as 30s or 2h"},
     {"--jobs", "N", "worker processes"},
     SD_LIMIT_FLAGS,
     {"--against", "TARGET", "takes the CPU reference's place"},
     {"--json", "FILE", "the report; - is stdout; default strideck-report.json"}}};
