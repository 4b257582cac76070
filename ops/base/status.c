#include "ops/base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void sd_error_set(sd_error *err, const char *format, ...) {
    sd_error fresh; /* the arguments may point into `err` */
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, args);
    va_end(args);
    memcpy(err->text, fresh.text, strlen(fresh.text) + 1);
}

void sd_error_prefix(sd_error *err, const char *format, ...) {
    sd_error place;
    va_list args;
    va_start(args, format);
    vsnprintf(place.text, sizeof place.text, format, args);
    va_end(args);
    sd_error_set(err, "%s: %s", place.text, err->text);
}

static void *must_have(void *block) {
    if (block) return block;
    fputs("strideck: out of host memory\n", stderr);
    _exit(SD_EXIT_NO_MEMORY);
}

void *sd_alloc(size_t count, size_t size) {
    return must_have(calloc(SD_MAX(count, 1), SD_MAX(size, 1)));
}

void *sd_resize(void *block, size_t count, size_t size) {
    return must_have(reallocarray(block, SD_MAX(count, 1), SD_MAX(size, 1)));
}

char *sd_strdup(const char *text) {
    return must_have(strdup(text));
}

double sd_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
