#ifndef SD_DRY_RUN_H
#define SD_DRY_RUN_H

#include "harness/supervisor/sweep/sweep.h"

/* `run --dry-run`: builds and plans all that a sweep would, says what it would do, and launches
 * nothing. */
sd_status sd_dry_run(const sd_sweep *sweep, sd_error *err);

#endif
