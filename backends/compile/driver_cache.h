/* PoCL cannot work without a cache on disk, and trusts what it finds there. One that is damaged,
 * full or read-only shows as a missing device, a compile error or a crash. So a worker counts the
 * steps that lean on that cache, and if one does not succeed the supervisor tries a spare. */
#ifndef SD_DRIVER_CACHE_H
#define SD_DRIVER_CACHE_H

#include "ops/base/status.h"

/* For a worker. `unfinished` is to outlive it, and `spare` is "" for the usual cache. */
void sd_driver_cache_attach(_Atomic int *unfinished, const char *spare);
void sd_driver_cache_begin(void);
/* A step stays unfinished unless this is given SD_OK. Returns `status`. */
sd_status sd_driver_cache_end(sd_status status);

/* A scratch folder with room for a cache, or NULL. */
char *sd_driver_cache_make_spare(void);

#endif
