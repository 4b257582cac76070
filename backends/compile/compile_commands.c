#include "backends/compile/compile_commands.h"

#include "ops/base/file.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_DATABASE = 256 << 20, LARGEST_OPTIONS_FILE = 1 << 20 };

sd_status sd_compile_commands_load(const char *path, sd_compile_commands *commands, sd_error *err) {
    commands->path =
        sd_file_is_special(path) ? sd_format("%s/compile_commands.json", path) : sd_strdup(path);
    commands->entries = NULL;
    SD_TRY(sd_json_load(commands->path, LARGEST_DATABASE, &commands->entries, err));
    if (cJSON_IsArray(commands->entries)) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "%s: expected a list of entries, as CMake and Bear write",
                   commands->path);
}

void sd_compile_commands_free(sd_compile_commands *commands) {
    cJSON_Delete(commands->entries);
    free(commands->path);
}

/* Absolute, if it exists. The caller frees it. */
static char *path_in(const sd_compile_commands *commands, const cJSON *entry, const char *name) {
    char *folder = sd_path_beside(commands->path, sd_json_text(entry, "directory", "."));
    char *joined = name[0] == '/' ? sd_strdup(name) : sd_format("%s/%s", folder, name);
    char *whole = realpath(joined, NULL);
    free(folder);
    if (!whole) return joined;
    free(joined);
    return whole;
}

static const cJSON *find_entry(const sd_compile_commands *commands, const char *source,
                               sd_language language) {
    char *wanted = realpath(source, NULL);
    const cJSON *best = NULL;
    size_t most_shared = 0;
    for (const cJSON *entry = commands->entries->child; entry && wanted; entry = entry->next) {
        char *file = path_in(commands, entry, sd_json_text(entry, "file", ""));
        size_t shared = 0;
        while (wanted[shared] && wanted[shared] == file[shared]) shared++;
        const bool is_same = wanted[shared] == file[shared];
        const bool may_serve = sd_is_header(source) && sd_language_of(file) == language;
        free(file);
        if (shared + is_same <= most_shared || !(is_same || may_serve)) continue;
        best = entry;
        most_shared = shared + is_same;
    }
    free(wanted);
    return best;
}

/* CMake hands nvcc its include paths in a file. */
static void read_words(const sd_compile_commands *commands, const cJSON *entry, sd_words *words) {
    sd_words given = {0};
    SD_JSON_EACH(item, sd_json_get(entry, "arguments"))
        if (cJSON_IsString(item)) SD_WORDS_ADD(&given, item->valuestring);
    if (given.count == 0) sd_words_split(&given, sd_json_text(entry, "command", ""));
    for (int i = 0; i < given.count; i++) {
        const char *word = given.item[i];
        const bool follows = i + 1 < given.count &&
                             (strcmp(word, "--options-file") == 0 || strcmp(word, "-optf") == 0);
        if (!follows && word[0] != '@') {
            SD_WORDS_ADD(words, word);
            continue;
        }
        char *path = path_in(commands, entry, follows ? given.item[++i] : word + 1), *text;
        sd_error ignored; /* the compiler will say which header it misses */
        if (sd_file_read_source(path, LARGEST_OPTIONS_FILE, &text, &ignored) == SD_OK) {
            sd_words_split(words, text);
            free(text);
        }
        free(path);
    }
    sd_words_free(&given);
}

/* What follows `flag` in word `*at` or in the next, to which `*at` then moves; or NULL. */
static const char *value_of(const sd_words *words, int *at, const char *flag) {
    if (!sd_starts_with(words->item[*at], flag)) return NULL;
    const char *rest = words->item[*at] + strlen(flag);
    if (*rest) return rest + (*rest == '=');
    return *at + 1 < words->count ? words->item[++*at] : NULL;
}

static bool changes_meaning(const char *word) {
    static const char *const starts[] = {
        "-std=",        "--std=",        "-march=",          "-mcpu=",       "-mavx",
        "-msse",        "-mssse",        "-mfma",            "-mf16c",       "-mbmi",
        "-mamx",        "-mno-",         "-fopenmp",         "-ffast-math",  "-Ofast",
        "-ffp-contract", "-fwrapv",      "-fno-strict-aliasing", "-funsigned-char", "-fsigned-char",
        "-fno-finite-math", "--expt-",   "-expt-",           "--extended-lambda", "-extended-lambda",
        "--use_fast_math", "-use_fast_math", "-ftz=",        "--ftz="};
    for (int i = 0; i < SD_COUNT(starts); i++)
        if (sd_starts_with(word, starts[i])) return true;
    return false;
}

static void take_flag(const sd_compile_commands *commands, const cJSON *entry,
                      const sd_words *words, int *at, sd_words *flags) {
    static const char *const searched[] = {"-I", "-isystem", "-iquote", "-idirafter"};
    const char *word = words->item[*at], *value = NULL;
    for (int i = 0; i < SD_COUNT(searched) && !value; i++) value = value_of(words, at, searched[i]);
    if (value) {
        char *folder = path_in(commands, entry, value);
        sd_words_take(flags, sd_format("-I%s", folder));
        free(folder);
    } else if (strcmp(word, "-include") == 0 && *at + 1 < words->count) {
        char *beside = path_in(commands, entry, words->item[++*at]);
        SD_WORDS_ADD(flags, word, sd_file_stamp(beside) ? beside : words->item[*at]);
        free(beside);
    } else if ((value = value_of(words, at, "-D")) || (value = value_of(words, at, "-U"))) {
        sd_words_take(flags, sd_format("-%c%s", word[1], value));
    } else if (sd_starts_with(word, "-X") && !strchr(word, '=')) {
        ++*at; /* the next word is for another tool */
    } else if (changes_meaning(word)) {
        SD_WORDS_ADD(flags, word);
    }
}

bool sd_compile_commands_flags(const sd_compile_commands *commands, const char *source,
                               sd_language language, sd_words *flags) {
    const cJSON *entry = find_entry(commands, source, language);
    if (!entry) return false;
    sd_words words = {0};
    read_words(commands, entry, &words);
    for (int at = 1; at < words.count; at++) take_flag(commands, entry, &words, &at, flags);
    sd_words_free(&words);
    return true;
}
