/* Compiles and links a shared library from the user's files, through the cache. */
#ifndef SD_LINKABLE_H
#define SD_LINKABLE_H

#include "backends/compile/toolchain.h"

enum { SD_MAX_UNITS = 65 };

typedef struct sd_unit {
    sd_language language;
    const char *path; /* of the user's file that `text` includes, for errors */
    sd_text text;
    sd_words flags;
} sd_unit;

/* Starts zeroed. Only what the functions named strideck_* need is linked, so the rest of a file
 * may use symbols that nothing provides. */
typedef struct sd_linkable {
    int unit_count;
    sd_unit unit[SD_MAX_UNITS];
    sd_words link_flags; /* for the compiler of the first unit; libraries among them */
} sd_linkable;

/* Leaves the object in the cache. Several threads may call these two at once. */
sd_status sd_unit_compile(const sd_unit *unit, sd_error *err);
/* On SD_OK the caller frees `library->chars`. */
sd_status sd_linkable_build(const sd_linkable *linkable, sd_text *library, sd_error *err);
void sd_linkable_free(sd_linkable *linkable);

/* The command that compiles a unit, short of its files; and what follows the objects in a link. */
void sd_unit_command(const sd_unit *unit, sd_words *command);
void sd_linkable_link_flags(const sd_linkable *linkable, sd_words *command);

/* The library stays for as long as the process. */
sd_status sd_library_load(const sd_text *library, void **handle, sd_error *err);

#endif
