#include "harness/supervisor/execution.h"

enum { TRIES_IF_KILLED = 3 };

void sd_run_to_verdict(sd_executor *executor, const sd_case *c, double timeout, sd_verdict *verdict,
                       sd_detail **detail) {
    if (executor->isolates) sd_worker_process_retire(executor->worker);
    for (int attempt = 0; attempt < TRIES_IF_KILLED; attempt++) {
        const bool fresh = !executor->worker->pid;
        sd_post_one(executor, SD_RUN_CASES, c, detail != NULL);
        const sd_reply reply = sd_await_reply(executor, timeout, verdict);
        if (reply == SD_STOPPED || executor->status != SD_OK) return;
        const sd_mailbox *mailbox = executor->worker->mailbox;
        if (reply == SD_ANSWERED || mailbox->is_watching) {
            *verdict = mailbox->verdicts[0];
            if (detail) *detail = sd_detail_copy(&mailbox->detail);
            return;
        }
        if (mailbox->status == SD_WATCHDOG && c->scale != SD_SMALL) {
            sd_verdict_skip(verdict,
                            "it takes longer than the watchdog of this GPU's display allows");
            return;
        }
        /* Outside the target, it may have died of what an earlier case did to its memory. */
        if (reply == SD_KILLED || (!fresh && mailbox->clock.phase != SD_IN_TARGET)) continue;
        sd_blame_death(executor, verdict);
        return;
    }
}
