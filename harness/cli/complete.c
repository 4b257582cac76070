/* Shell completion. The scripts ask the program, so they know every command, flag and op. */
#include "harness/cli/cli.h"
#include "harness/diagnose/fault.h"
#include "ops/base/file.h"
#include "ops/catalogue/registry.h"
#include "reports/report.h"

#include <stdlib.h>

static const char *const shells[] = {"bash", "zsh", "fish"};

/* The word under the cursor. Only what follows its first `kept` characters is being completed. */
typedef struct partial {
    const char *text;
    int kept;
} partial;

static void offer(partial word, const char *name) {
    const char *rest = word.text + word.kept;
    if (strncmp(name, rest, strlen(rest)) == 0) printf("%.*s%s\n", word.kept, word.text, name);
}

static void offer_all(partial word, const char *const *names, int count) {
    for (int i = 0; i < count; i++) offer(word, names[i]);
}

/* "ops|devices|targets ...": a usage may start with the choices for the first word. */
static void offer_choices(partial word, const char *usage) {
    char *choices = sd_format("%.*s", (int)strcspn(usage, " "), usage), *rest = NULL;
    if (strchr(choices, '|'))
        for (char *name = strtok_r(choices, "|", &rest); name; name = strtok_r(NULL, "|", &rest))
            offer(word, name);
    free(choices);
}

static void offer_values(partial word, const char *flag) {
    const char *comma = strrchr(word.text + word.kept, ',');
    if (comma) word.kept = (int)(comma + 1 - word.text);
    if (strcmp(flag, "--op") == 0)
        for (int i = 0; i < sd_op_count(); i++) offer(word, sd_op_at(i)->name);
    if (strcmp(flag, "--dtype") == 0)
        for (int i = 0; i < SD_DTYPE_COUNT; i++) offer(word, sd_dtypes[i].name);
    if (strcmp(flag, "--backend") == 0)
        for (int i = 0; sd_backends[i]; i++) offer(word, sd_backends[i]->name);
    if (strcmp(flag, "--layout") == 0) {
        offer_all(word, sd_feature_names, SD_FEATURE_COUNT);
        offer(word, "sliced");
    }
    if (strcmp(flag, "--trace") == 0) offer_choices(word, "auto|all|off");
    if (strcmp(flag, "--preset") == 0) offer_choices(word, "quick|nightly");
    if (strcmp(flag, "--scale") == 0) offer_all(word, sd_scale_names, SD_SCALE_COUNT);
    if (strcmp(flag, "--cause") == 0)
        for (int i = 0; i < SD_CAUSE_COUNT; i++) offer(word, sd_causes[i]->name);
    if (strcmp(flag, "--symptom") == 0) offer_all(word, sd_symptom_names, SD_SYMPTOM_COUNT);
    if (strcmp(flag, "--status") == 0) offer_all(word, sd_standing_names, SD_OTHER_STATUS);
}

/* `words[0]` is the command's name, and `words[last]` is under the cursor. */
static void complete_in(const sd_command *command, int last, char **words) {
    const partial word = {words[last], 0};
    const char *equals = strchr(word.text, '=');
    if (word.text[0] == '-' && equals) {
        char *flag = sd_format("%.*s", (int)(equals - word.text), word.text);
        offer_values((partial){word.text, (int)(equals + 1 - word.text)}, flag);
        free(flag);
    } else if (word.text[0] == '-') {
        for (int i = 0; i < sd_flag_total(command); i++) offer(word, command->flag[i].name);
        offer(word, "--help");
    } else if (last == 1) {
        offer_choices(word, command->usage);
    } else {
        offer_values(word, words[last - 1 - (strcmp(words[last - 1], "=") == 0)]);
    }
}

void sd_complete(const sd_command *const *commands, int count, int word_count, char **words) {
    static const char *const options[] = {"--help", "--version", "--man", "--completion"};
    if (word_count == 0) return;
    const int last = word_count - 1;
    const partial word = {words[last], 0};
    const bool wants_a_command = last == 0 || (last == 1 && strcmp(words[0], "help") == 0);
    for (int i = 0; i < count; i++) {
        if (wants_a_command)
            offer(word, commands[i]->name);
        else if (strcmp(words[0], commands[i]->name) == 0)
            complete_in(commands[i], last, words);
    }
    if (last == 0 && word.text[0] == '-') offer_all(word, options, SD_COUNT(options));
    if (last == 1 && strcmp(words[0], "--completion") == 0)
        offer_all(word, shells, SD_COUNT(shells));
}

sd_status sd_print_completion(const char *shell, sd_error *err) {
    if (!shell) return sd_fail(err, SD_BAD_INPUT, "--completion needs a shell: bash, zsh or fish");
    char *path = sd_format("harness/cli/embedded/completion.%s", shell);
    const char *script = sd_embedded(path);
    free(path);
    if (!script) return sd_fail_unknown(err, "shell", shell, shells, SD_COUNT(shells));
    fputs(script, stdout);
    return SD_OK;
}
