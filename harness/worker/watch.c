/* Chooses which cases of a batch are watched, and how. */
#include "harness/worker/watch.h"

#include "backends/devices/tracer.h"
#include "harness/worker/batch.h"

#include <stdio.h>

/* The line is worth a traced call only to whoever wants the case in full. */
static bool wants_line(const sd_batch *b, int item) {
    const sd_mailbox *mailbox = b->runner->mailbox;
    const sd_verdict *verdict = sd_batch_verdict(b, item);
    const sd_case *c = &sd_batch_stage(b, item)->c;
    return mailbox->device.has_tracer && mailbox->wants_detail && mailbox->detail.is_given &&
           verdict->outcome == SD_FAIL && verdict->symptom <= SD_STRAY_WRITE &&
           !sd_case_is_huge(c) && !c->is_model_sized;
}

static bool wants_watch(const sd_batch *b, int item) {
    const sd_case *c = &sd_batch_stage(b, item)->c;
    return c->watch && c->scale <= SD_LONG && sd_batch_is_pending(b, item);
}

static sd_status watch(sd_runner *runner, const sd_stage *stage, sd_verdict *verdict,
                       sd_error *err) {
    sd_mailbox *mailbox = runner->mailbox;
    const bool has_passed = verdict->outcome == SD_PASS;
    mailbox->watched_case = (int)(verdict - mailbox->verdicts);
    mailbox->is_watching = true;
    const sd_status status =
        (mailbox->device.has_tracer ? sd_watch_by_tracer : sd_watch_by_guard_pages)(runner, stage,
                                                                                    verdict, err);
    if (status == SD_DEVICE_LOST || status == SD_WATCHDOG) return status;
    mailbox->is_watching = false;
    sd_phase_enter(&mailbox->clock, SD_PREPARING);
    if (status == SD_OK || !has_passed) return SD_OK;
    snprintf(verdict->note, sizeof verdict->note, "anything, since %.180s", err->text);
    const bool may_go_on =
        mailbox->trace != SD_TRACE_ALL || (status == SD_SKIP && mailbox->device.has_tracer);
    return may_go_on ? SD_OK : sd_fail_at(err, SD_UNAVAILABLE, "--trace all");
}

sd_status sd_batch_watch(const sd_batch *b, sd_error *err) {
    const sd_mailbox *mailbox = b->runner->mailbox;
    if (mailbox->trace == SD_TRACE_OFF || !sd_device_can_be_watched(&mailbox->device)) return SD_OK;
    /* These notes stay if the worker dies before it comes to their cases. */
    for (int i = 0; i < b->count; i++) {
        sd_verdict *verdict = sd_batch_verdict(b, i);
        if (wants_watch(b, i))
            sd_copy_text(verdict->note, sizeof verdict->note,
                         "anything, since an earlier watched call had crashed or timed out");
    }
    sd_status status = SD_OK;
    for (int i = 0; i < b->count && !mailbox->has_given_up_watching && status == SD_OK; i++)
        if (wants_watch(b, i) || wants_line(b, i))
            status = watch(b->runner, sd_batch_stage(b, i), sd_batch_verdict(b, i), err);
    if (mailbox->device.has_tracer && status != SD_DEVICE_LOST && status != SD_WATCHDOG)
        b->runner->memory.device->backend->tracer->rest();
    return status;
}
