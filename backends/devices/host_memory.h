/* How much memory this process may have: the machine's, or its control group's share, which is
 * where Slurm and containers put their limits. */
#ifndef SD_HOST_MEMORY_H
#define SD_HOST_MEMORY_H

#include <stdint.h>

typedef struct sd_host_bytes {
    int64_t total, spare;
} sd_host_bytes;

/* `root` is the folder that holds proc and sys: "" for the machine's own. */
sd_host_bytes sd_host_memory(const char *root);

#endif
