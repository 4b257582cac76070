/* Importing a framework takes seconds, too long to pay for each crash. So a Python worker is forked
 * from a keeper, which has the imports and never touches a driver. When the worker dies the keeper
 * rings SD_RING_DIED, and it forks the next on SD_RING_FORK. */
#ifndef SD_KEEPER_H
#define SD_KEEPER_H

#include "backends/python/python.h"
#include "harness/mailbox.h"

/* Returns only in a worker, with how many came before it. */
int sd_keep_workers(sd_mailbox *mailbox, int (*fork_worker)(void));
/* The worker's main function, as the Python package calls it, with a request waiting. */
int sd_worker_main_in_python(const sd_python_hooks *hooks);

#endif
