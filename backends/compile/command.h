/* Runs a compiler that is a program of its own. */
#ifndef SD_COMMAND_H
#define SD_COMMAND_H

#include "ops/base/text.h"

/* `words` ends at NULL. SD_UNAVAILABLE if the program is missing, is killed or fills the disk;
 * SD_BAD_INPUT, with what it printed, if it fails. */
sd_status sd_command_run(const char *const *words, sd_error *err);
/* The same with one more variable, such as "LC_ALL=C", and stdout sent to the file `output`; either
 * may be NULL. The caller frees `log`, which is all else that it printed. */
sd_status sd_command_capture(const char *const *words, const char *variable, const char *output,
                             sd_text *log, sd_error *err);

/* A new folder for its files, or NULL. sd_scratch_folder_remove empties it and frees the name. */
char *sd_scratch_folder(void);
void sd_scratch_folder_remove(char *folder);

#endif
