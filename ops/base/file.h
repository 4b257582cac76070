/* Whole files in and out. */
#ifndef SD_FILE_H
#define SD_FILE_H

#include "ops/base/status.h"

#include <stdbool.h>

/* On SD_OK the caller frees `*bytes`, which ends in an extra NUL. `length` may be NULL. */
sd_status sd_file_read(const char *path, size_t limit, char **bytes, size_t *length, sd_error *err);
/* Text for a compiler, without its byte order mark. It must be a regular file, and not UTF-16. */
sd_status sd_file_read_source(const char *path, size_t limit, char **text, sd_error *err);
/* A pipe, a device or a folder: reading one may never end, and it must never be replaced. */
bool sd_file_is_special(const char *path);
/* Replaces the file in one step, so that a failure leaves the old one. "-" is stdout. */
sd_status sd_file_write(const char *path, const void *bytes, size_t length, sd_error *err);
/* Says now whether sd_file_write could succeed later. */
sd_status sd_file_check_writable(const char *path, sd_error *err);
/* By any name. Two that do not exist yet are compared by name, and NULL is no file. */
bool sd_is_same_file(const char *one, const char *other);
bool sd_make_folders(const char *path);

/* The caller frees these two. */
char *sd_path_folder(const char *path);
char *sd_path_beside(const char *file, const char *relative);
bool sd_path_ends_with(const char *path, const char *ending);

/* A file that the build put into the program, by its path in the repository; NULL if none. */
const char *sd_embedded(const char *path);

#endif
