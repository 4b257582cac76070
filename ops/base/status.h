/* How every function in strideck says that it could not do its own job. */
#ifndef SD_STATUS_H
#define SD_STATUS_H

#include <stddef.h>

typedef enum sd_status {
    SD_OK,
    SD_BAD_INPUT,   /* the user's command or file is wrong: exit 2 */
    SD_UNAVAILABLE, /* the machine cannot do it: exit 3 */
    SD_SKIP,        /* this one case cannot run here */
    SD_DEVICE_LOST, /* something faulted on it, and it is of no more use to this process */
    SD_WATCHDOG,    /* likewise, since the driver ended a kernel for taking too long */
} sd_status;

typedef struct sd_error {
    char text[8192]; /* room for a compiler's log */
} sd_error;

#define SD_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define SD_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define SD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SD_MAX(a, b) ((a) > (b) ? (a) : (b))
/* Only for functions that hold nothing to clean up. */
#define SD_TRY(call)                                                                               \
    do {                                                                                           \
        const sd_status tried_ = (call);                                                           \
        if (tried_ != SD_OK) return tried_;                                                        \
    } while (0)

void sd_error_set(sd_error *err, const char *format, ...) SD_PRINTF(2, 3);
/* Puts the place ("spec.json: args[2]") and a colon before the cause already in `err`. */
void sd_error_prefix(sd_error *err, const char *format, ...) SD_PRINTF(2, 3);

/* Each words `err` and yields `status`. */
#define sd_fail(err, status, ...) (sd_error_set(err, __VA_ARGS__), (status))
#define sd_fail_at(err, status, ...) (sd_error_prefix(err, __VA_ARGS__), (status))

/* These never return NULL: without host memory the process ends with SD_EXIT_NO_MEMORY. */
enum { SD_EXIT_NO_MEMORY = 3 };
void *sd_alloc(size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *sd_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *sd_strdup(const char *text) __attribute__((returns_nonnull));

/* Seconds on a clock that all processes of the machine share. */
double sd_now(void);

#endif
