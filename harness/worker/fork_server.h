/* Importing a framework takes seconds, too long to pay for each crash. So a Python worker is forked
 * from a fork server, which has the imports and never touches a driver. When the worker dies the
 * fork server rings SD_RING_DIED, and it forks the next on SD_RING_FORK. */
#ifndef SD_FORK_SERVER_H
#define SD_FORK_SERVER_H

#include "backends/targets/python/python.h"
#include "harness/worker/mailbox.h"

/* Returns only in a worker, with how many came before it. */
int sd_serve_forks(sd_mailbox *mailbox, int (*fork_worker)(void));
/* The worker's main function, as the Python package calls it, with a request waiting. */
int sd_worker_main_in_python(const sd_python_hooks *hooks);

#endif
