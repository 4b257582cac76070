/* The command line. Each command is one sd_command, listed in main.c. */
#ifndef SD_CLI_H
#define SD_CLI_H

#include "harness/supervisor/executor.h"
#include "reports/screen.h"

enum { SD_EXIT_CLEAN, SD_EXIT_FINDINGS, SD_EXIT_BAD_INPUT, SD_EXIT_CANNOT_RUN, SD_MAX_FLAGS = 32 };

typedef struct sd_flag {
    const char *name;  /* "--op" */
    const char *value; /* "LIST"; NULL for a switch */
    const char *help;
    const char *short_name; /* "-o", or NULL */
} sd_flag;

typedef struct sd_command sd_command;

typedef struct sd_arguments {
    const sd_command *command;
    char *line;                /* the whole command, quoted for a shell */
    char *value[SD_MAX_FLAGS]; /* of each flag; NULL if it was not given */
    char **word;               /* what is not a flag */
    int word_count;
} sd_arguments;

struct sd_command {
    const char *name, *usage, *summary, *examples;
    int least_words, most_words;
    /* Returns the exit status. What it leaves in `err` is printed. */
    int (*run)(const sd_arguments *arguments, sd_error *err);
    sd_flag flag[SD_MAX_FLAGS];
};

/* `arguments` starts zeroed, and is to be freed even after an error. */
sd_status sd_arguments_parse(const sd_command *command, int count, char **words,
                             sd_arguments *arguments, sd_error *err);
void sd_arguments_free(sd_arguments *arguments);
void sd_print_help(const sd_screen *screen, const sd_command *command);
int sd_flag_total(const sd_command *command);
/* "-o, --output FOLDER". The caller frees it. */
char *sd_flag_form(const sd_flag *flag);

/* These print to stdout: the man page, a shell's completion script, and the candidates for the last
 * of `words`, which is what that script asks for. */
void sd_print_manual(const sd_command *const *commands, int count);
sd_status sd_print_completion(const char *shell, sd_error *err);
void sd_complete(const sd_command *const *commands, int count, int word_count, char **words);

/* NULL if the flag was not given. */
const char *sd_flag_text(const sd_arguments *arguments, const char *name);
/* These leave `*value` alone if the flag was not given. */
sd_status sd_flag_count(const sd_arguments *arguments, const char *name, uint64_t least,
                        uint64_t most, uint64_t *value, sd_error *err);
sd_status sd_flag_seconds(const sd_arguments *arguments, const char *name, double *value,
                          sd_error *err);

/* clang-format off */
#define SD_LIMIT_FLAGS                                                                             \
    {"--timeout", "TIME", "limit for a small case, more for a larger; default 10s"},               \
    {"--max-memory", "SIZE", "limit for each device, such as 16G; what does not fit is skipped"}
/* clang-format on */
sd_status sd_read_limits(const sd_arguments *arguments, sd_limits *limits, sd_error *err);

/* clang-format off */
#define SD_STRICT_FLAG {"--strict", NULL, "exit 3 if this machine could not run some of it"}
#define SD_REPORT_FLAGS                                                                            \
    {"--baseline", "REPORT", "findings that are in it are known, and do not fail the run"},        \
    {"--html", "FILE", "a page with coverage, findings and pictures, that works offline"},         \
    {"--junit", "FILE", "JUnit XML, for a CI system"},                                             \
    {"--markdown", "FILE", "a job summary"}, \
    {"--annotations", "FILE", "new findings at their lines, as GitHub Actions reads them"}
/* clang-format on */

typedef enum sd_output {
    SD_JSON,
    SD_HTML,
    SD_JUNIT,
    SD_MARKDOWN,
    SD_ANNOTATIONS,
    SD_OUTPUT_COUNT
} sd_output;

/* What SD_REPORT_FLAGS and --json ask for. */
typedef struct sd_outputs {
    char *path[SD_OUTPUT_COUNT]; /* NULL if it is not wanted */
    cJSON *baseline;             /* or NULL */
    sd_screen screen;            /* stdout, unless a file goes there */
} sd_outputs;

/* Loads the baseline, and checks that the files can be written. `default_json` may be NULL. If
 * `shard` is not, it replaces {shard} in the paths. To be freed even after an error. */
sd_status sd_outputs_read(const sd_arguments *arguments, const char *default_json,
                          const char *shard, sd_outputs *outputs, sd_error *err);
/* Writes all that can be written, and leaves the findings ranked. */
/* Refuses an output that would replace a file of one of the targets. */
sd_status sd_outputs_spare(const sd_outputs *outputs, const sd_targets *targets, sd_error *err);
sd_status sd_outputs_write(const sd_outputs *outputs, cJSON *report, sd_error *err);
void sd_outputs_announce(const sd_outputs *outputs);
void sd_outputs_free(sd_outputs *outputs);

/* Reads --shard. Both numbers are 0 if it was not given. */
sd_status sd_read_shard(const sd_arguments *arguments, int *shard, int *shards, sd_error *err);

int sd_exit_status(sd_status status);

/* Finds the target in `origin` that a case id or name is for, and reads the case. `name` may be
 * NULL. The target belongs to `targets`. */
sd_status sd_open_case(const char *id, const char *origin, const char *name, sd_targets *targets,
                       const sd_target **target, sd_case *c, sd_error *err);

#endif
