#include "harness/cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

int sd_flag_total(const sd_command *command) {
    int total = 0;
    while (total < SD_MAX_FLAGS && command->flag[total].name) total++;
    return total;
}

char *sd_flag_form(const sd_flag *flag) {
    return sd_format("%s%s%s%s%s", flag->short_name ? flag->short_name : "",
                     flag->short_name ? ", " : "", flag->name, flag->value ? " " : "",
                     flag->value ? flag->value : "");
}

static sd_status find_flag(const sd_command *command, const char *name, int *index, sd_error *err) {
    const char *names[SD_MAX_FLAGS + 1];
    for (*index = 0; *index < sd_flag_total(command); ++*index) {
        const sd_flag *flag = &command->flag[*index];
        names[*index] = flag->name;
        if (strcmp(name, flag->name) == 0 ||
            (flag->short_name && strcmp(name, flag->short_name) == 0))
            return SD_OK;
    }
    names[*index] = "--help";
    return sd_fail_unknown(err, "option", name, names, *index + 1);
}

/* Reads the flag at `words[*at]`, and moves `*at` to its value if that is the next word. */
static sd_status take_flag(sd_arguments *arguments, int count, char **words, int *at,
                           sd_error *err) {
    const char *word = words[*at], *equals = strchr(word, '=');
    char *name = sd_format("%.*s", (int)strcspn(word, "="), word);
    int index;
    const sd_status status = find_flag(arguments->command, name, &index, err);
    free(name);
    SD_TRY(status);
    const sd_flag *flag = &arguments->command->flag[index];
    if (!flag->value && equals) return sd_fail(err, SD_BAD_INPUT, "%s takes no value", flag->name);
    if (flag->value && !equals && (*at + 1 == count || strncmp(words[*at + 1], "--", 2) == 0))
        return sd_fail(err, SD_BAD_INPUT, "%s needs a value: %s %s", flag->name, flag->name,
                       flag->value);
    const char *value = !flag->value ? "" : equals ? equals + 1 : words[++*at];
    char *before = arguments->value[index];
    /* A list that is given twice is one longer list. */
    const bool joins = before && flag->value && strcmp(flag->value, "LIST") == 0;
    arguments->value[index] = joins ? sd_format("%s,%s", before, value) : sd_strdup(value);
    free(before);
    return SD_OK;
}

sd_status sd_arguments_parse(const sd_command *command, int count, char **words,
                             sd_arguments *arguments, sd_error *err) {
    sd_text line = {0};
    sd_text_add(&line, "strideck %s", command->name);
    for (int i = 0; i < count; i++) {
        sd_text_add(&line, " ");
        sd_text_add_shell_word(&line, words[i]);
    }
    *arguments =
        (sd_arguments){command, line.chars, .word = sd_alloc((size_t)count, sizeof(char *))};
    bool only_words = false;
    for (int i = 0; i < count; i++) {
        if (only_words || words[i][0] != '-' || !words[i][1])
            arguments->word[arguments->word_count++] = words[i];
        else if (strcmp(words[i], "--") == 0)
            only_words = true;
        else
            SD_TRY(take_flag(arguments, count, words, &i, err));
    }
    if (arguments->word_count >= command->least_words &&
        arguments->word_count <= command->most_words)
        return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "too %s arguments; usage: strideck %s %s",
                   arguments->word_count < command->least_words ? "few" : "many", command->name,
                   command->usage);
}

void sd_arguments_free(sd_arguments *arguments) {
    for (int i = 0; i < SD_MAX_FLAGS; i++) free(arguments->value[i]);
    free(arguments->word);
    free(arguments->line);
}

void sd_print_help(const sd_screen *screen, const sd_command *command) {
    sd_say(screen, SD_BOLD, "strideck %s %s\n\n", command->name, command->usage);
    sd_say_lines(screen, command->summary);
    if (command->flag[0].name) sd_say(screen, SD_NORMAL, "\nOptions:\n");
    for (int i = 0; i < sd_flag_total(command); i++) {
        char *form = sd_flag_form(&command->flag[i]);
        sd_say(screen, SD_NORMAL, "  %-20s %s\n", form, command->flag[i].help);
        free(form);
    }
    sd_say(screen, SD_NORMAL, "\nExamples:\n");
    sd_say_lines(screen, command->examples);
}

const char *sd_flag_text(const sd_arguments *arguments, const char *name) {
    int index;
    sd_error unknown;
    return find_flag(arguments->command, name, &index, &unknown) == SD_OK ? arguments->value[index]
                                                                          : NULL;
}

sd_status sd_flag_count(const sd_arguments *arguments, const char *name, uint64_t least,
                        uint64_t most, uint64_t *value, sd_error *err) {
    const char *text = sd_flag_text(arguments, name);
    char *end;
    if (!text) return SD_OK;
    errno = 0;
    *value = strtoull(text, &end, 10);
    if (isdigit((unsigned char)*text) && !*end && !errno && *value >= least && *value <= most)
        return SD_OK;
    return sd_fail(err, SD_BAD_INPUT,
                   "%s: expected a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", name,
                   least, most, text);
}

typedef struct unit {
    const char *name;
    double worth;
} unit;

/* 0 if it is not a positive number and one of the units. */
static double quantity(const char *text, const unit *units, int count) {
    char *end;
    const double number = strtod(text, &end);
    for (int i = 0; i < count; i++)
        if (strcasecmp(end + strspn(end, " "), units[i].name) == 0 && number > 0 &&
            number * units[i].worth < 0x1p60)
            return number * units[i].worth;
    return 0;
}

sd_status sd_flag_seconds(const sd_arguments *arguments, const char *name, double *value,
                          sd_error *err) {
    static const unit units[] = {{"", 1},   {"s", 1},    {"ms", 1e-3},
                                 {"m", 60}, {"min", 60}, {"h", 3600}};
    const char *text = sd_flag_text(arguments, name);
    if (!text || (*value = quantity(text, units, SD_COUNT(units))) > 0) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT,
                   "%s: expected a time such as 500ms, 30s, 10m or 2h, not \"%s\"", name, text);
}

static sd_status flag_bytes(const sd_arguments *arguments, const char *name, int64_t *value,
                            sd_error *err) {
    static const unit units[] = {{"", 1},        {"K", 0x1p10},   {"KB", 0x1p10},  {"KiB", 0x1p10},
                                 {"M", 0x1p20},  {"MB", 0x1p20},  {"MiB", 0x1p20}, {"G", 0x1p30},
                                 {"GB", 0x1p30}, {"GiB", 0x1p30}, {"T", 0x1p40},   {"TB", 0x1p40},
                                 {"TiB", 0x1p40}};
    const char *text = sd_flag_text(arguments, name);
    if (!text || (*value = (int64_t)quantity(text, units, SD_COUNT(units))) > 0) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "%s: expected a size such as 512M or 16G, not \"%s\"", name,
                   text);
}

sd_status sd_read_limits(const sd_arguments *arguments, sd_limits *limits, sd_error *err) {
    *limits = (sd_limits){.timeout = 10, .threads = 1};
    SD_TRY(sd_flag_seconds(arguments, "--timeout", &limits->timeout, err));
    static const char *const traces[] = {[SD_TRACE_AUTO] = "auto", "all", "off"};
    const char *trace = sd_flag_text(arguments, "--trace");
    const int chosen = trace ? sd_name_index(trace, traces, SD_COUNT(traces)) : SD_TRACE_AUTO;
    if (chosen < 0) return sd_fail_unknown(err, "--trace", trace, traces, SD_COUNT(traces));
    limits->trace = (sd_trace)chosen;
    return flag_bytes(arguments, "--max-memory", &limits->max_memory, err);
}

int sd_exit_status(sd_status status) {
    return status == SD_OK          ? SD_EXIT_CLEAN
           : status == SD_BAD_INPUT ? SD_EXIT_BAD_INPUT
                                    : SD_EXIT_CANNOT_RUN;
}
