#include "ops/base/file.h"

#include "ops/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

sd_status sd_file_read(const char *path, size_t limit, char **bytes, size_t *length,
                       sd_error *err) {
    FILE *file = fopen(path, "rbe");
    if (!file) return sd_fail(err, SD_BAD_INPUT, "%s: %s", path, strerror(errno));
    struct stat info;
    bool too_large = fstat(fileno(file), &info) == 0 && (size_t)info.st_size > limit;
    sd_text text = {0};
    char chunk[65536];
    for (size_t got; !too_large && (got = fread(chunk, 1, sizeof chunk, file)) > 0;)
        if (!(too_large = text.length + got > limit)) sd_text_add_bytes(&text, chunk, got);
    sd_status status = SD_OK;
    if (ferror(file)) status = sd_fail(err, SD_BAD_INPUT, "%s: %s", path, strerror(errno));
    if (too_large)
        status = sd_fail(err, SD_BAD_INPUT, "%s: larger than the limit of %s", path,
                         sd_bytes((int64_t)limit).text);
    fclose(file);
    if (status != SD_OK) {
        free(text.chars);
        return status;
    }
    if (length) *length = text.length;
    *bytes = sd_text_take(&text);
    return SD_OK;
}

bool sd_file_is_special(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && !S_ISREG(info.st_mode);
}

sd_status sd_file_read_source(const char *path, size_t limit, char **text, sd_error *err) {
    char *bytes;
    size_t length;
    if (sd_file_is_special(path)) return sd_fail(err, SD_BAD_INPUT, "%s: not a regular file", path);
    SD_TRY(sd_file_read(path, limit, &bytes, &length, err));
    /* With a mark or without, UTF-16 has a zero byte in its first ASCII character. */
    const bool is_wide = strlen(bytes) < SD_MIN(length, 4) || sd_has_utf16_mark(bytes, length);
    *text = is_wide ? NULL : sd_strdup(bytes + sd_utf8_mark_length(bytes, length));
    free(bytes);
    if (*text) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "%s: compilers do not read UTF-16: save it as UTF-8", path);
}

static bool write_all(int fd, const char *bytes, size_t length) {
    while (length > 0) {
        const ssize_t wrote = write(fd, bytes, length);
        if (wrote < 0 && errno == EINTR) continue;
        if (wrote < 0) return false;
        bytes += wrote;
        length -= (size_t)wrote;
    }
    return true;
}

static bool write_and_close(int fd, const void *bytes, size_t length, bool sync) {
    if (fd < 0) return false;
    const bool wrote = write_all(fd, bytes, length) && (!sync || fsync(fd) == 0);
    return (close(fd) == 0) && wrote;
}

/* Puts the bytes in a draft beside the file, then keeps or drops the draft. */
static bool write_draft(const char *path, const void *bytes, size_t length, bool keep) {
    char *linked = realpath(path, NULL);
    const char *final = linked ? linked : path;
    char *draft = sd_format("%s.%d.tmp", final, (int)gettid());
    const int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    const bool wrote = write_and_close(fd, bytes, length, keep) && (!keep || !rename(draft, final));
    const int cause = errno;
    if (!wrote || !keep) unlink(draft);
    free(draft);
    free(linked);
    errno = cause;
    return wrote;
}

sd_status sd_file_write(const char *path, const void *bytes, size_t length, sd_error *err) {
    bool wrote;
    if (strcmp(path, "-") == 0)
        wrote = fflush(stdout) == 0 && write_all(STDOUT_FILENO, bytes, length);
    else if (sd_file_is_special(path))
        wrote = write_and_close(open(path, O_WRONLY | O_CLOEXEC), bytes, length, false);
    else
        wrote = write_draft(path, bytes, length, true);
    if (wrote) return SD_OK;
    return sd_fail(err, SD_UNAVAILABLE, "cannot write %s: %s", path, strerror(errno));
}

sd_status sd_file_check_writable(const char *path, sd_error *err) {
    struct stat info;
    if (strcmp(path, "-") == 0) return SD_OK;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return sd_fail(err, SD_BAD_INPUT, "cannot write %s: it is a folder", path);
    if (sd_file_is_special(path) ? access(path, W_OK) == 0 : write_draft(path, "\n", 1, false))
        return SD_OK;
    const sd_status status = errno == ENOSPC || errno == EDQUOT ? SD_UNAVAILABLE : SD_BAD_INPUT;
    return sd_fail(err, status, "cannot write %s: %s", path, strerror(errno));
}

bool sd_make_folders(const char *path) {
    char *partial = sd_format("%s/", path);
    for (char *slash = partial + 1; (slash = strchr(slash, '/')); slash++) {
        *slash = '\0';
        mkdir(partial, 0777);
        *slash = '/';
    }
    const bool usable = access(partial, W_OK) == 0;
    free(partial);
    return usable;
}

char *sd_path_folder(const char *path) {
    char *copy = sd_strdup(path);
    char *folder = sd_strdup(dirname(copy));
    free(copy);
    return folder;
}

char *sd_path_beside(const char *file, const char *relative) {
    const char *slash = strrchr(file, '/');
    if (relative[0] == '/' || !slash) return sd_strdup(relative);
    return sd_format("%.*s/%s", (int)(slash - file), file, relative);
}

bool sd_path_ends_with(const char *path, const char *ending) {
    const size_t length = strlen(path), tail = strlen(ending);
    return length >= tail && strcasecmp(path + length - tail, ending) == 0;
}

bool sd_is_same_file(const char *one, const char *other) {
    struct stat a, b;
    if (!one || !other) return false;
    if (stat(one, &a) != 0 || stat(other, &b) != 0) return strcmp(one, other) == 0;
    return S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}
