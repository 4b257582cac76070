#include "harness/cli/cli.h"
#include "harness/worker/runner.h"
#include "reports/report.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMMANDS(X) X(run) X(replay) X(triage) X(repro) X(merge) X(init) X(list) X(doctor)

#define DECLARE(name) extern const sd_command sd_##name##_command;
#define LIST(name) &sd_##name##_command,
COMMANDS(DECLARE)
static const sd_command *const commands[] = {COMMANDS(LIST)};

static void print_overview(FILE *file) {
    const sd_screen screen = sd_screen_of(file);
    sd_say(&screen, SD_BOLD,
           "strideck finds the faults in GPU kernels that a few dense tensors miss.\n\n");
    for (int i = 0; i < SD_COUNT(commands); i++)
        sd_say(&screen, SD_NORMAL, "  strideck %s %s\n      %.*s\n", commands[i]->name,
               commands[i]->usage, (int)strcspn(commands[i]->summary, "\n"), commands[i]->summary);
    sd_say(&screen, SD_NORMAL,
           "\nExamples:\n  strideck run --op gather\n  strideck run my_kernel.json\n  strideck run "
           "--help\n\n"
           "Also: strideck --version, --man (the man page), --completion bash|zsh|fish\n"
           "Exit status: 0 nothing new found, 1 new findings, 2 bad usage or input, 3 could not "
           "run.\n");
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int run_command(const char *name, bool help, int count, char **words, sd_error *err) {
    const char *names[] = {[SD_COUNT(commands)] = "--version", "--man", "--completion"};
    for (int i = 0; i < SD_COUNT(commands); i++) names[i] = commands[i]->name;
    const int index = sd_name_index(name, names, SD_COUNT(commands));
    if (index < 0)
        return sd_exit_status(sd_fail_unknown(err, "command", name, names, SD_COUNT(names)));
    for (int i = 0; i < count; i++) help |= asks_for_help(words[i]);
    if (help) {
        const sd_screen screen = sd_screen_of(stdout);
        sd_print_help(&screen, commands[index]);
        return SD_EXIT_CLEAN;
    }
    sd_arguments arguments = {0};
    const sd_status status = sd_arguments_parse(commands[index], count, words, &arguments, err);
    const int exit_status =
        status == SD_OK ? commands[index]->run(&arguments, err) : sd_exit_status(status);
    sd_arguments_free(&arguments);
    return exit_status;
}

static int dispatch(int argc, char **argv, sd_error *err) {
    const bool help = argc > 1 && (asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0);
    if (argc < 2 + help) {
        print_overview(help ? stdout : stderr);
        return help ? SD_EXIT_CLEAN : SD_EXIT_BAD_INPUT;
    }
    if (strcmp(argv[1], "--worker") == 0) return sd_worker_main();
    if (strcmp(argv[1], "--completion") == 0)
        return sd_exit_status(sd_print_completion(argv[2], err));
    if (strcmp(argv[1], "--version") == 0)
        puts("strideck " SD_VERSION);
    else if (strcmp(argv[1], "--man") == 0)
        sd_print_manual(commands, SD_COUNT(commands));
    else if (strcmp(argv[1], "--complete") == 0)
        sd_complete(commands, SD_COUNT(commands), argc - 2, argv + 2);
    else
        return run_command(argv[1 + help], help, argc - 2 - help, argv + 2 + help, err);
    return SD_EXIT_CLEAN;
}

/* As on a full disk. That a pipe's reader or a terminal has gone is no failure. */
static bool output_was_lost(void) {
    struct stat info;
    if (fflush(stdout) != 0 && errno == ENOSPC) return true;
    return ferror(stdout) && fstat(STDOUT_FILENO, &info) == 0 && S_ISREG(info.st_mode);
}

int main(int argc, char **argv) {
    static sd_error err;
    int exit_status = dispatch(argc, argv, &err);
    if (output_was_lost() && exit_status == SD_EXIT_CLEAN)
        exit_status = sd_fail(&err, SD_EXIT_CANNOT_RUN, "cannot write all of the output");
    if (err.text[0] && exit_status != SD_EXIT_CLEAN) {
        const sd_screen screen = sd_screen_of(stderr);
        sd_say(&screen, SD_BAD, "strideck: ");
        sd_say(&screen, SD_NORMAL, "%s\n", err.text);
    }
    return exit_status;
}
