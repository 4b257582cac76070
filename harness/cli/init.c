#include "backends/compile/compile_commands.h"
#include "backends/compile/preprocess.h"
#include "backends/targets/spec/draft/draft.h"
#include "backends/targets/spec/spec.h"
#include "harness/cli/cli.h"
#include "ops/base/file.h"
#include "ops/catalogue/registry.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_NAMED = 6 };

typedef struct source_file {
    const char *path;
    sd_language language;
    char *written, *code; /* as it is; expanded, and without comments */
    sd_words missing;     /* the headers that were not found */
    sd_signature *function;
    int count;
} source_file;

static const char *file_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static sd_status read_flags(const sd_arguments *arguments, const source_file *file, sd_words *flags,
                            sd_error *err) {
    const char *database = sd_flag_text(arguments, "--compile-commands"),
               *options = sd_flag_text(arguments, "--options");
    sd_words all = {0};
    sd_status status = SD_OK;
    if (database) {
        sd_compile_commands commands;
        status = sd_compile_commands_load(database, &commands, err);
        if (status == SD_OK &&
            !sd_compile_commands_flags(&commands, file->path, file->language, &all))
            status = sd_fail(err, SD_BAD_INPUT, "%s has no entry for it", commands.path);
        sd_compile_commands_free(&commands);
    }
    if (options) sd_words_split(&all, options);
    /* The rest may be for another compiler than the one that preprocesses. */
    for (int i = 0; i < all.count; i++) {
        const char *flag = all.item[i];
        const bool is_short = flag[0] == '-' && flag[1] && strchr("IDU", flag[1]);
        if (is_short && flag[2]) SD_WORDS_ADD(flags, flag);
        if (((is_short && !flag[2]) || strcmp(flag, "-include") == 0) && i + 1 < all.count)
            SD_WORDS_ADD(flags, flag, all.item[++i]);
    }
    sd_words_free(&all);
    return status;
}

static bool is_candidate(const source_file *file, const sd_signature *function) {
    if (function->is_kernel) return true;
    return file->language != SD_OPENCL && !function->is_device_only &&
           strcmp(function->name, "main") != 0;
}

static sd_status read_functions(source_file *file, const char *text, sd_error *err) {
    sd_signatures_free(file->function, file->count);
    free(file->code);
    file->code = sd_code_only(text);
    SD_TRY(sd_signatures_read(text, &file->function, &file->count, err));
    int kept = 0;
    for (int i = 0; i < file->count; i++) {
        if (is_candidate(file, &file->function[i]))
            file->function[kept++] = file->function[i];
        else
            free(file->function[i].parameter);
    }
    file->count = kept;
    return SD_OK;
}

static sd_status read_source(const sd_arguments *arguments, source_file *file, sd_error *err) {
    const sd_screen screen = sd_screen_of(stderr);
    sd_words flags = {0};
    char *expanded = NULL;
    sd_status status = read_flags(arguments, file, &flags, err);
    if (status == SD_OK)
        status =
            sd_preprocess_alone(file->path, file->language, &flags, &file->missing, &expanded, err);
    sd_words_free(&flags);
    if (status == SD_UNAVAILABLE)
        sd_say(&screen, SD_WARN, "Macros are not expanded: %s.\n", err->text);
    if (status == SD_OK) status = read_functions(file, expanded, err);
    free(expanded);
    /* All of it may stand under an #if that the user's build makes true. */
    if (status == SD_UNAVAILABLE || (status == SD_OK && file->count == 0))
        status = read_functions(file, file->written, err);
    return status;
}

static bool is_named(const sd_signature *function, const char *name) {
    const size_t length = strlen(name), whole = strlen(function->name);
    return sd_path_ends_with(function->name, name) &&
           (whole == length || function->name[whole - length - 1] == ':');
}

/* Where the types of the function's namespace are likely to start. */
static const char *code_for(const source_file *file, const sd_signature *function) {
    const char *end = strrchr(function->name, ':');
    if (!end || end == function->name) return file->code;
    const char *start = memrchr(function->name, ':', (size_t)(--end - function->name));
    start = start ? start + 1 : function->name;
    char *opening = sd_format("namespace %.*s", (int)(end - start), start);
    const char *found = strstr(file->code, opening);
    free(opening);
    return found ? found : file->code;
}

/* A kernel comes before its launcher, since scripts rely on that. */
static int merit_of(const source_file *file, const sd_signature *function, const sd_op *op) {
    const int place = 8 * (op && sd_guess_op(function->name).op == op) + 4 * !function->is_included;
    if (function->is_kernel) return 1 + place + 2;
    if (!sd_can_draft(function, file->code)) return 0;
    return 1 + place + (function->launches || (file->language != SD_CUDA && !function->is_static));
}

static void name_the_others(const source_file *file, const sd_signature *chosen) {
    const sd_screen screen = sd_screen_of(stderr);
    sd_text others = {0};
    int count = 0;
    for (const sd_signature *f = file->function; f < file->function + file->count; f++)
        if (f != chosen && (f->is_kernel || f->launches || file->language != SD_CUDA) &&
            count++ < MOST_NAMED)
            sd_text_add(&others, "%s%s", count > 1 ? ", " : "", f->name);
    if (count > MOST_NAMED) sd_text_add(&others, " and %d more", count - MOST_NAMED);
    if (count)
        sd_say(&screen, SD_WARN, "This is for %s. --entry picks another: %s.\n", chosen->name,
               others.chars);
    free(others.chars);
}

static sd_status choose(const source_file *file, const char *name, const sd_op *op,
                        const sd_signature **chosen, sd_error *err) {
    enum { MOST_WEIGHED = 200 };
    if (file->count == 0)
        return sd_fail(err, SD_BAD_INPUT, "it defines no %sfunction",
                       file->language >= SD_CUDA ? "`__global__` or `kernel` " : "");
    const char **names = sd_alloc((size_t)file->count, sizeof *names);
    int best = -1;
    for (int i = 0; i < file->count; i++) {
        const sd_signature *function = &file->function[i];
        names[i] = function->name;
        const int merit = name ? is_named(function, name) + !strcmp(function->name, name) - 1
                          : i < MOST_WEIGHED || function->is_kernel ? merit_of(file, function, op)
                                                                    : 0;
        if (merit <= best) continue;
        best = merit;
        *chosen = function;
    }
    if (best < 0)
        sd_fail_unknown(err, file->language == SD_OPENCL ? "kernel" : "function", name, names,
                        file->count);
    free((void *)names);
    if (best < 0) return SD_BAD_INPUT;
    if (!name) name_the_others(file, *chosen);
    return SD_OK;
}

/* NVRTC has only the Toolkit's headers, and stdint.h. */
static bool needs_host_headers(const source_file *file) {
    for (int i = 0; i < file->missing.count; i++) {
        const char *name = file->missing.item[i];
        if (sd_starts_with(name, "cuda_runtime") ||
            (!sd_starts_with(name, "cuda_") && strcmp(name, "stdint.h") != 0))
            return true;
    }
    return false;
}

/* `path` as a spec in the folder of `to` must write it. The caller frees it. */
static char *path_from(const char *to, const char *path) {
    char *folder = sd_path_folder(to), *start = realpath(folder, NULL),
         *whole = realpath(path, NULL);
    const size_t length = start ? strlen(start) : 0;
    const bool is_below =
        start && whole && sd_starts_with(whole, start) && (whole[length] == '/' || !whole[length]);
    char *result = sd_strdup(!whole          ? path
                             : !is_below     ? whole
                             : whole[length] ? whole + length + 1
                                             : ".");
    free(whole);
    free(start);
    free(folder);
    return result;
}

static void list_options(const char *given, const char *to, sd_words *options) {
    sd_words words = {0};
    if (given) sd_words_split(&words, given);
    for (int i = 0; i < words.count; i++) {
        const char *word = words.item[i];
        if (!sd_starts_with(word, "-I") || (!word[2] && i + 1 == words.count)) {
            SD_WORDS_ADD(options, word);
            continue;
        }
        char *folder = path_from(to, word[2] ? word + 2 : words.item[++i]);
        sd_words_take(options, sd_format("-I%s", folder));
        free(folder);
    }
    sd_words_free(&words);
}

static char *draft_for(const sd_arguments *arguments, const source_file *file,
                       const sd_signature *function, const sd_op *op, const char *to) {
    const char *database = sd_flag_text(arguments, "--compile-commands");
    sd_op_guess guess = op ? (sd_op_guess){op} : sd_guess_op(function->name);
    if (!guess.op) guess = sd_guess_op(file_name(file->path));
    sd_words options = {0};
    list_options(sd_flag_text(arguments, "--options"), to, &options);
    char *source = path_from(to, file->path), *commands = database ? path_from(to, database) : NULL;
    const char *code = code_for(file, function);
    char *draft = sd_spec_draft(&(sd_draft_request){
        function, sd_can_draft(function, code) ? code : file->code, guess, op != NULL,
        function->is_kernel && file->language == SD_CUDA && needs_host_headers(file), source,
        commands, &options});
    free(commands);
    free(source);
    sd_words_free(&options);
    return draft;
}

static sd_status write_draft(const sd_arguments *arguments, const source_file *file,
                             const sd_signature *function, const sd_op *op, sd_error *err) {
    const char *path = file->path, *output = sd_flag_text(arguments, "--output");
    char *beside = sd_format("%.*s.json", (int)(strrchr(path, '.') - path), path);
    const bool to_file = !output || strcmp(output, "-") != 0;
    const char *to = output ? output : beside;
    char *draft = draft_for(arguments, file, function, op, to_file ? to : beside);
    const sd_status status =
        to_file && access(to, F_OK) == 0
            ? sd_fail(err, SD_BAD_INPUT,
                      "%s exists already: remove it, or name another file with -o", to)
            : sd_file_write(to, draft, strlen(draft), err);
    const sd_screen screen = sd_screen_of(stdout);
    if (status == SD_OK && to_file) {
        sd_say_lines(&screen, draft);
        sd_say(&screen, SD_NORMAL,
               "\nWrote %s. Settle each TODO, and then `strideck run --dry-run` it.\n", to);
    }
    free(draft);
    free(beside);
    return status;
}

static int init(const sd_arguments *arguments, sd_error *err) {
    source_file file = {arguments->word[0], sd_language_of(arguments->word[0])};
    const char *op_name = sd_flag_text(arguments, "--op");
    const sd_op *op = NULL;
    if (file.language == SD_NO_LANGUAGE)
        return sd_fail(err, SD_EXIT_BAD_INPUT,
                       "%s: expected a source or a header: .cu, .cl, .c or .cpp", file.path);
    if ((op_name && sd_op_find(op_name, &op, err) != SD_OK) ||
        sd_file_read_source(file.path, SD_LARGEST_SOURCE, &file.written, err) != SD_OK)
        return SD_EXIT_BAD_INPUT;
    const sd_signature *function = NULL;
    sd_status status = read_source(arguments, &file, err);
    if (status == SD_OK)
        status = choose(&file, sd_flag_text(arguments, "--entry"), op, &function, err);
    status = status == SD_OK ? write_draft(arguments, &file, function, op, err)
                             : sd_fail_at(err, status, "%s", file.path);
    if (status == SD_OK) err->text[0] = '\0';
    sd_words_free(&file.missing);
    sd_signatures_free(file.function, file.count);
    free(file.code);
    free(file.written);
    return sd_exit_status(status);
}

const sd_command sd_init_command = {
    "init",
    "SOURCE [options]",
    "Draft a spec for a kernel or a launcher, beside its file.\nEvery guess, and what could not be "
    "guessed, is marked TODO.",
    "  strideck init softmax.cu\n  strideck init kernels.cl --entry pick_rows --op index_select -o "
    "-\n  strideck init src/norm.cu --compile-commands build\n",
    1,
    1,
    init,
    {{"--op", "NAME", "what it computes; default: guessed from its name"},
     {"--entry", "NAME", "which kernel or host function; default: the first kernel"},
     {"--options", "FLAGS", "for its compiler, such as '-Iinclude -DTILE=16'"},
     {"--compile-commands", "FILE",
      "a compile_commands.json or its folder, for the project's flags"},
     {"--output", "FILE", "- is stdout; default: the source's name with .json", "-o"}}};
