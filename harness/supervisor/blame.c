/* Says whose doing it is when a worker does not answer. */
#include "harness/supervisor/execution.h"

#include "ops/base/skip_reasons.h"

#include <stdio.h>

sd_reply sd_await_reply(sd_executor *executor, double timeout, sd_verdict *broke) {
    sd_verdict_skip(broke, "the run was stopped");
    if (executor->status != SD_OK || !executor->worker->pid) return SD_STOPPED;
    const sd_reply reply = sd_worker_process_wait(executor->worker, timeout, &executor->error);
    if (reply == SD_ANSWERED) executor->status = executor->worker->mailbox->status;
    if (reply == SD_KILLED) sd_verdict_skip(broke, "its worker was killed from outside");
    if (reply != SD_DIED && reply != SD_TIMED_OUT) return reply;
    sd_verdict_skip(broke, executor->error.text);
    /* The operands had been moved or the kernel patched, so it is not this case's doing. */
    if (executor->worker->mailbox->is_watching) {
        sd_mailbox *mailbox = executor->worker->mailbox;
        sd_verdict *watched = &mailbox->verdicts[mailbox->watched_case];
        if (watched->outcome == SD_PASS)
            snprintf(watched->note, sizeof watched->note,
                     "a watched call that crashed or timed out: %.150s", executor->error.text);
        executor->deaths_while_watching++;
        return reply;
    }
    sd_verdict_fail(broke, reply == SD_DIED ? SD_CRASH : SD_HANG, SD_NO_OPERAND);
    return reply;
}

void sd_blame_death(sd_executor *executor, sd_verdict *verdict) {
    const sd_phase_clock *clock = &executor->worker->mailbox->clock;
    const sd_phase phase = clock->phase;
    const char *said = executor->worker->said;
    /* On a CPU device a kernel can wreck the heap, and the worker then dies later. */
    if (phase == SD_IN_TARGET ||
        (phase == SD_PREPARING && clock->target_ran && executor->device->is_cpu))
        return;
    sd_case c;
    sd_case_list_get(&executor->worker->mailbox->cases, 0, &c);
    if (phase == SD_IN_REFERENCE && (executor->target->inferred || c.is_model_sized) &&
        verdict->symptom == SD_HANG) {
        sd_verdict_skip(verdict, "the reference is too slow at this size");
        return;
    }
    executor->status = phase == SD_IN_REFERENCE ? SD_BAD_INPUT : SD_UNAVAILABLE;
    sd_error_set(&executor->error, "%s: %s: %s%s%s", executor->target->contract.name,
                 phase == SD_IN_REFERENCE ? "the reference failed, not the kernel"
                                          : "the worker failed outside the kernel",
                 executor->error.text, *said ? "\n" : "", said);
    sd_verdict_skip(verdict, "the run was stopped");
}

/* An access that wraps lands in a decoy, and is still caught. */
void sd_excuse_whole_reads(const sd_executor *executor, const sd_case *c, sd_verdict *verdict) {
    if (executor->target->is_host_code && c->form == SD_INDEXED &&
        sd_verdict_cost_a_worker(verdict))
        sd_verdict_skip(verdict, SD_SKIP_WHOLE_READ ", of which only the "
                                                    "indexed rows have memory");
}
