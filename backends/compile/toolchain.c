#include "backends/compile/toolchain.h"

#include "backends/compile/command.h"
#include "ops/base/file.h"
#include "ops/base/hash.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINES_OF_AN_ERROR = 12, LONGEST_LINE = 400 };

static const struct {
    const char *ending;
    sd_language language;
    bool is_header;
} endings[] = {{".c", SD_C},          {".cpp", SD_CXX},     {".cc", SD_CXX},
               {".cxx", SD_CXX},      {".h", SD_CXX, true}, {".hpp", SD_CXX, true},
               {".hh", SD_CXX, true}, {".cu", SD_CUDA},     {".cuh", SD_CUDA, true},
               {".cl", SD_OPENCL}};

static _Thread_local struct {
    void (*notice)(void *context);
    void *context;
} watcher;

sd_language sd_language_of(const char *path) {
    for (int i = 0; i < SD_COUNT(endings); i++)
        if (sd_path_ends_with(path, endings[i].ending)) return endings[i].language;
    return SD_NO_LANGUAGE;
}

bool sd_is_header(const char *path) {
    for (int i = 0; i < SD_COUNT(endings); i++)
        if (sd_path_ends_with(path, endings[i].ending)) return endings[i].is_header;
    return false;
}

const char *sd_language_ending(sd_language language) {
    return language == SD_C ? "c" : language == SD_CXX ? "cpp" : "cu";
}

static char *find_nvcc(void) {
    const char *const homes[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    for (int i = 0; i < SD_COUNT(homes); i++) {
        char *path = sd_format("%s/bin/nvcc", homes[i] ? homes[i] : "");
        if (homes[i] && access(path, X_OK) == 0) return path;
        free(path);
    }
    return sd_strdup("nvcc");
}

void sd_compiler_add(sd_words *words, sd_language language) {
    const char *chosen = getenv(language == SD_CXX ? "CXX" : "CC");
    const int before = words->count;
    if (language == SD_CUDA)
        sd_words_take(words, find_nvcc());
    else if (chosen)
        sd_words_split(words, chosen);
    if (words->count == before) SD_WORDS_ADD(words, language == SD_CXX ? "c++" : "cc");
}

uint64_t sd_file_stamp(const char *path) {
    struct stat info;
    if (stat(path, &info) != 0) return 0;
    const int64_t facts[] = {info.st_size, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
    return sd_hash_bytes(info.st_ino, facts, sizeof facts);
}

uint64_t sd_compiler_stamp(const sd_words *command) {
    const char *program = command->item[0], *folders = getenv("PATH");
    if (strchr(program, '/') || !folders) return sd_file_stamp(program);
    uint64_t stamp = 0;
    for (const char *at = folders; *at && !stamp; at += strcspn(at, ":"), at += *at == ':') {
        char *path = sd_format("%.*s/%s", (int)strcspn(at, ":"), at, program);
        stamp = sd_file_stamp(path);
        free(path);
    }
    return stamp;
}

static bool reports_an_error(const char *line, size_t length) {
    static const char *const signs[] = {
        "error:",      "error   :",          "error #", "fatal", "undefined ",
        "cannot find", "multiple definition"};
    for (int i = 0; i < SD_COUNT(signs); i++)
        if (memmem(line, length, signs[i], strlen(signs[i]))) return true;
    return false;
}

/* The first error with the lines that explain it. Later ones mostly follow from it. */
static void keep_first_error(const char *log, sd_error *err) {
    sd_text kept = {0};
    int lines = 0;
    for (const char *line = log; *line && lines < LINES_OF_AN_ERROR;) {
        const size_t length = strcspn(line, "\n");
        const bool is_error = reports_an_error(line, length);
        if (lines > 0 && (is_error || length == 0)) break;
        if (lines > 0 || is_error)
            sd_text_add(&kept, "%s%.*s", lines++ ? "\n" : "", (int)SD_MIN(length, LONGEST_LINE),
                        line);
        line += length + (line[length] == '\n');
    }
    if (kept.chars) sd_error_set(err, "%s", kept.chars);
    free(kept.chars);
}

sd_status sd_compiler_run(const sd_words *command, const char *output, sd_error *err) {
    if (watcher.notice && !output) watcher.notice(watcher.context);
    /* Its messages are searched, so they must be in English. */
    sd_text log = {0};
    const sd_status status =
        sd_command_capture((const char *const *)command->item, "LC_ALL=C", output, &log, err);
    if (status == SD_BAD_INPUT && log.chars) keep_first_error(log.chars, err);
    if (status == SD_UNAVAILABLE && !log.chars)
        sd_error_set(err, "%s: %s", err->text,
                     sd_path_ends_with(command->item[0], "nvcc")
                         ? "install the CUDA Toolkit, or set CUDA_HOME"
                         : "install gcc and g++, or set CC and CXX");
    free(log.chars);
    return status;
}

void sd_compiler_watch(void (*notice)(void *context), void *context) {
    watcher.notice = notice;
    watcher.context = context;
}

sd_status sd_add_include_line(sd_text *text, const char *path, sd_error *err) {
    char *whole = realpath(path, NULL);
    const bool can_spell = whole && !strpbrk(whole, "\"\n\r");
    if (can_spell) sd_text_add(text, "#include \"%s\"\n", whole);
    const bool exists = whole != NULL;
    free(whole);
    if (can_spell) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "%s: %s", path,
                   exists ? "a compiler cannot include a path that has a quote or a line break"
                          : "no such file");
}
