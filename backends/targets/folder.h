/* Finds the targets in a folder, which also holds files that must not be run. */
#ifndef SD_FOLDER_H
#define SD_FOLDER_H

#include "backends/targets/target.h"

/* What may be a target, and is not opened, goes into `targets->left_out`. */
sd_status sd_folder_open(const char *folder, sd_targets *targets, sd_error *err);

#endif
