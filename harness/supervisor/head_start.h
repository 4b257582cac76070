/* Describing a Python target takes seconds. What else a sweep will need can start meanwhile. */
#ifndef SD_HEAD_START_H
#define SD_HEAD_START_H

#include "harness/supervisor/worker_process.h"

/* Before the origins are opened, and on a thread that outlives the sweep. */
void sd_head_start(char *const *origins, int count, sd_trace trace);
/* An idle worker, or else one that is all zeros. The caller owns it. */
sd_worker_process sd_head_start_take_worker(void);

#endif
