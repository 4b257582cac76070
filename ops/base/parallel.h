/* One pool of threads for the process. Only one thread at a time may hand it work. */
#ifndef SD_PARALLEL_H
#define SD_PARALLEL_H

#include <stdint.h>

/* The cores that this process may use. */
int sd_core_count(void);
/* How many threads, the caller among them, share later work. It starts as 1. */
void sd_parallel_set_threads(int count);
/* Calls `task` for each item below `count`, in any order, and returns when all are done. */
void sd_parallel_for(int64_t count, void (*task)(void *context, int64_t item), void *context);
/* The same in two halves. The other threads start at once, and the caller joins them to finish. */
void sd_parallel_start(int64_t count, void (*task)(void *context, int64_t item), void *context);
void sd_parallel_finish(void);

#endif
