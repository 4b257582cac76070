#include "harness/worker/fork_server.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Rings that were meant for the dead worker are dropped. */
static bool report_death_and_wait(void) {
    char ring = SD_RING_DIED;
    if (write(SD_DOORBELL_FD, &ring, 1) != 1) return false;
    while (ring != SD_RING_FORK)
        if (read(SD_DOORBELL_FD, &ring, 1) != 1) return false;
    return true;
}

int sd_serve_forks(sd_mailbox *mailbox, int (*fork_worker)(void)) {
    for (int earlier = 0;; earlier++) {
        const pid_t worker = fork_worker();
        if (worker < 0) _exit(1);
        if (worker == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            mailbox->forked_worker = getpid();
            return earlier;
        }
        int result = 0;
        while (waitpid(worker, &result, 0) < 0 && errno == EINTR) continue;
        mailbox->forked_result = result;
        if (!report_death_and_wait()) _exit(0);
    }
}
