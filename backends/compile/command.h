/* Runs a compiler that is a program of its own. */
#ifndef SD_COMMAND_H
#define SD_COMMAND_H

#include "ops/base/text.h"

/* `words` ends at NULL. SD_UNAVAILABLE if the program is missing, is killed or fills the disk;
 * SD_BAD_INPUT, with what it printed, if it fails. */
sd_status sd_command_run(const char *const *words, sd_error *err);

/* A new folder for its files, or NULL. sd_scratch_folder_remove empties it and frees the name. */
char *sd_scratch_folder(void);
void sd_scratch_folder_remove(char *folder);

#endif
