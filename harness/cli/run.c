#include "backends/compile/command.h"
#include "harness/cli/cli.h"
#include "harness/cli/dry_run.h"
#include "harness/cli/precompile.h"
#include "harness/supervisor/sweep/sweep.h"
#include "reports/assurance.h"
#include "reports/terminal.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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
    options->sizes = sd_flag_text(arguments, "--size");
    options->cases = (int64_t)cases;
    options->jobs = (int)jobs;
    options->strict = sd_flag_text(arguments, "--strict");
    options->dry_run = sd_flag_text(arguments, "--dry-run");
    options->resumes = sd_flag_text(arguments, "--resume");
    options->command = arguments->line;
    SD_TRY(sd_read_shard(arguments, &options->shard, &options->shards, err));
    return sd_read_limits(arguments, &options->limits, err);
}

static void show_progress(const sd_sweep *sweep) {
    const sd_screen screen = sd_screen_of(stderr);
    const sd_progress *progress = &sweep->progress;
    const double seconds = sd_now() - sweep->started;
    const double fraction =
        progress->deadline > 0
            ? SD_MAX(1 - (progress->deadline - sd_now()) / sweep->options.seconds, 0)
            : (double)progress->done / (double)SD_MAX(progress->total, 1);
    flockfile(stderr);
    sd_show_progress(&screen, fraction, seconds, progress->cases, progress->faults);
    funlockfile(stderr);
}

/* The report has it in full, once the run is over. */
static void announce(const cJSON *finding) {
    const sd_screen screen = sd_screen_of(stderr);
    const char *message = sd_json_text(finding, "message", "");
    flockfile(stderr);
    sd_clear_progress(&screen);
    sd_say(&screen, SD_BAD, "found: %s, %s on %s: %.*s\n", sd_json_text(finding, "target", ""),
           sd_json_text(finding, "op", ""), sd_json_text(finding, "backend", ""),
           (int)strcspn(message, "\n"), message);
    sd_say(&screen, SD_DIM, "       %s\n", sd_json_text(finding, "replay", ""));
    funlockfile(stderr);
}

static int judge(const sd_sweep *sweep, const cJSON *report, sd_status status, sd_error *err) {
    const cJSON *summary = sd_json_get(report, "summary");
    if (status == SD_BAD_INPUT) return SD_EXIT_BAD_INPUT;
    if (sd_stop_signal > 0) return 128 + sd_stop_signal;
    /* A launcher kills the siblings of a rank that fails, so it is `merge` that judges. */
    if (sweep->options.shards) return sd_exit_status(status);
    if (sd_report_count_new(report) > 0) return SD_EXIT_FINDINGS;
    if (status != SD_OK) return SD_EXIT_CANNOT_RUN;
    if (sd_json_int(summary, "passed") + sd_json_int(summary, "failed") > 0)
        return sd_exit_status(sd_report_check_tested(report, sweep->options.strict, err));
    if (sd_json_int(summary, "skipped") > 0)
        return sd_fail(err, SD_EXIT_CANNOT_RUN, "no case ran: every one was skipped");
    if (cJSON_GetArraySize(sweep->collection.not_run) > 0)
        return sd_fail(err, SD_EXIT_CANNOT_RUN, "no case ran: no target could be run");
    if (sweep->options.seconds > 0 && sd_now() > sweep->progress.deadline)
        return sd_fail(err, SD_EXIT_CANNOT_RUN, "no case ran before --time was spent");
    return sd_fail(err, SD_EXIT_BAD_INPUT,
                   "the op and \"requires\" allow no case of this --layout and --scale");
}

static int sweep_and_report(sd_sweep *sweep, const sd_outputs *outputs, sd_error *err) {
    const sd_screen progress = sd_screen_of(stderr);
    const char *journal = sweep->options.journal;
    sweep->progress.announce = announce;
    const sd_status status = sd_sweep_run(sweep, show_progress, err);
    sd_clear_progress(&progress);
    if (sweep->journal_error[0]) sd_say(&progress, SD_WARN, "journal: %s\n", sweep->journal_error);
    cJSON *report = sd_sweep_report(sweep);
    int exit_status = judge(sweep, report, status, err);
    bool is_over = sweep->complete;
    /* A run that never began leaves an earlier report as it is. */
    if (sweep->progress.cases > 0 || sweep->progress.faults > 0 || sd_stop_signal > 0 ||
        ((sweep->options.shards || sweep->collection.not_run) && status == SD_OK)) {
        const sd_status saved = sd_outputs_write(outputs, report, err);
        sd_print_report(&outputs->screen, report);
        if (saved == SD_OK) sd_outputs_announce(outputs);
        if (saved != SD_OK) exit_status = SD_EXIT_CANNOT_RUN;
        is_over &= saved == SD_OK;
    }
    if (journal && is_over) unlink(journal);
    if (is_over) sd_sweep_forget_members(sweep);
    if (journal && access(journal, F_OK) == 0 && status != SD_BAD_INPUT)
        sd_say(&outputs->screen, SD_DIM, "The same command with --resume continues from %s\n",
               journal);
    cJSON_Delete(report);
    return exit_status;
}

/* NULL for stdout, a pipe or a device, which have no place beside them. The caller frees it. */
static char *journal_beside(const char *path) {
    struct stat info;
    if (strcmp(path, "-") == 0 || strncmp(path, "/dev/std", 8) == 0 ||
        (stat(path, &info) == 0 && !S_ISREG(info.st_mode)))
        return NULL;
    return sd_format("%s.journal", path);
}

/* With no journal it starts afresh, so that a job script may always say --resume. */
static sd_status resume(sd_sweep *sweep, sd_error *err) {
    const sd_screen screen = sd_screen_of(stderr);
    const char *journal = sweep->options.journal;
    if (!journal)
        return sd_fail(err, SD_BAD_INPUT,
                       "--resume: the journal lies beside the report, so --json must name a file");
    if (access(journal, F_OK) != 0) {
        sd_say(&screen, SD_DIM, "There is no %s: starting from the first case.\n", journal);
        return SD_OK;
    }
    SD_TRY(sd_sweep_resume(sweep, err));
    sd_say(&screen, SD_DIM, "Resuming after %s cases.\n", sd_grouped(sweep->progress.cases).text);
    return SD_OK;
}

static sd_status read_outputs(const sd_arguments *arguments, const sd_sweep_options *options,
                              sd_outputs *outputs, sd_error *err) {
    char *shard = sd_format("%d-of-%d", options->shard, options->shards);
    const sd_status status =
        options->shards
            ? sd_outputs_read(arguments, "strideck-report.{shard}.json", shard, outputs, err)
            : sd_outputs_read(arguments, "strideck-report.json", NULL, outputs, err);
    free(shard);
    return status;
}

static int dry_run(const sd_arguments *arguments, sd_error *err) {
    sd_sweep *sweep = sd_alloc(1, sizeof *sweep);
    sd_catch_stop_signals();
    sd_status status = read_options(arguments, &sweep->options, err);
    if (status == SD_OK) status = sd_sweep_plan(sweep, arguments->word, arguments->word_count, err);
    if (status == SD_OK) status = sd_dry_run(sweep, err);
    sd_sweep_free(sweep);
    free(sweep);
    return sd_stop_signal > 0 ? 128 + sd_stop_signal : sd_exit_status(status);
}

static int run(const sd_arguments *arguments, sd_error *err) {
    if (sd_flag_text(arguments, "--dry-run")) return dry_run(arguments, err);
    char *scratch_cache = NULL;
    sd_sweep *sweep = sd_alloc(1, sizeof *sweep);
    sd_outputs outputs = {0};
    sd_catch_stop_signals();
    sd_status status = read_options(arguments, &sweep->options, err);
    if (status == SD_OK) status = read_outputs(arguments, &sweep->options, &outputs, err);
    char *journal = status == SD_OK ? journal_beside(outputs.path[SD_JSON]) : NULL;
    sweep->options.journal = journal;
    sweep->options.baseline = outputs.baseline;
    if (status == SD_OK) status = sd_sweep_plan(sweep, arguments->word, arguments->word_count, err);
    if (status == SD_OK) status = sd_outputs_spare(&outputs, &sweep->targets, err);
    if (status == SD_OK) status = sd_outputs_spare(&outputs, &sweep->against, err);
    if (status == SD_OK && sweep->options.resumes) status = resume(sweep, err);
    if (status == SD_OK) status = sd_precompile(sweep, &scratch_cache, err);
    if (status == SD_OK) err->text[0] = '\0';
    const int exit_status =
        status == SD_OK ? sweep_and_report(sweep, &outputs, err) : sd_exit_status(status);
    sd_sweep_free(sweep);
    sd_outputs_free(&outputs);
    sd_scratch_folder_remove(scratch_cache);
    free(journal);
    free(sweep);
    return exit_status;
}

const sd_command sd_run_command = {
    "run",
    "[TARGET...] [options]",
    "Sweep kernels with generated cases, and shrink and explain what fails.\n"
    "A TARGET is a kernel spec (.json), a plugin (.so), a Python file (.py), a folder of those,\n"
    "or a library: torch, opinfo, cupy, numpy, flaggems, liger, cublas, clblast or ggml. It is\n"
    "code, and runs with your rights. With none, the built-in kernels run on every device found.\n"
    "Cases come in five scales: small; long, on one axis; model, as large as a model's tensors;\n"
    "wide, a few elements gigabytes apart; and huge, past 2^31 elements.\n"
    "A LIST has commas, and may have globs.",
    "  strideck run --op gather\n"
    "  strideck run my_kernel.json\n"
    "  strideck run kernels/ --dtype 'f*' --layout sliced --time 30s\n"
    "  strideck run my_kernel.json --scale wide,huge --max-memory 16G\n"
    "  strideck run kernels/ --preset nightly --baseline last.json --html report.html\n"
    "  strideck run solutions/ --against problems/\n"
    "  mpirun -n 4 strideck run kernels/ --shard auto\n",
    0,
    INT_MAX,
    run,
    {{"--op", "LIST", "ops to run; `strideck list ops` names them"},
     {"--dtype", "LIST", "such as f32,bf16"},
     {"--layout", "LIST", "the layouts that may appear, such as dense,sliced,permuted"},
     {"--scale", "LIST", "default: all five; on a CPU, model and huge run only if named"},
     {"--size", "LIST", "the only values of a named size, such as d=64,128"},
     {"--backend", "LIST", "cuda, opencl or cpu, each with an optional :N"},
     {"--preset", "NAME", "quick (the default), or nightly, which has 20 times the cases"},
     {"--seed", "N", "another gives other cases; default 1"},
     {"--cases", "N", "how many cases, for each target, op and device"},
     {"--time", "TIME", "go on to new cases for this long, such as 30s or 2h"},
     {"--jobs", "N", "how many worker processes; default: by the cores and GPUs"},
     SD_LIMIT_FLAGS,
     {"--trace", "WHICH", "cases to watch for stray reads and races: auto, all or off"},
     {"--against", "TARGET", "compare with this, not the CPU reference; or a benchmark's problems"},
     {"--shard", "I/N", "one of N shares, from 1; auto asks mpirun or Slurm"},
     SD_STRICT_FLAG,
     {"--dry-run", NULL, "compile, check the arguments and show some calls; it needs no GPU"},
     {"--resume", NULL, "go on from where the same command was stopped, if it was"},
     SD_REPORT_FLAGS,
     {"--json", "FILE", "the report; - is stdout; default strideck-report.json"}}};
