/* The flags that a project's own build gives a file, from its compile_commands.json. */
#ifndef SD_COMPILE_COMMANDS_H
#define SD_COMPILE_COMMANDS_H

#include "backends/compile/toolchain.h"
#include "ops/base/json.h"

typedef struct sd_compile_commands {
    char *path;
    cJSON *entries;
} sd_compile_commands;

/* `path` is the file or its folder. To be freed even after an error. */
sd_status sd_compile_commands_load(const char *path, sd_compile_commands *commands, sd_error *err);
void sd_compile_commands_free(sd_compile_commands *commands);
/* Adds those that decide what the code means: includes, defines, the standard, the instruction
 * set and the maths. Paths become absolute. A header takes those of the nearest file in its
 * language. False if there is no entry for it. */
bool sd_compile_commands_flags(const sd_compile_commands *commands, const char *source,
                               sd_language language, sd_words *flags);

#endif
