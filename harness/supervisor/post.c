/* Puts a request into a worker's mailbox. */
#include "harness/supervisor/execution.h"

enum { MOST_ORIGINS = 24 /* for one worker */, MOST_DEATHS_WHILE_WATCHING = 3 };

bool sd_executor_is_alive(const sd_executor *executor) {
    return executor->status == SD_OK && !sd_stop_signal;
}

/* Fills in all but the cases. NULL if nothing more can run. */
static sd_mailbox *address(sd_executor *executor, int64_t margin, bool wants_detail) {
    sd_worker_process *worker = executor->worker;
    if (!sd_executor_is_alive(executor) ||
        (executor->status = sd_worker_process_open(worker, &executor->error)) != SD_OK)
        return NULL;
    sd_mailbox *mailbox = worker->mailbox;
    if (mailbox->device.index != executor->device->index ||
        strcmp(mailbox->device.backend, executor->device->backend) != 0)
        sd_worker_process_end(worker);
    /* Drivers do not give back all that a program took, so memory stays flat only this way. */
    if (mailbox->origins_open >= MOST_ORIGINS &&
        strcmp(mailbox->origin, executor->target->origin) != 0)
        sd_worker_process_retire(worker);
    mailbox->device = *executor->device;
    sd_copy_text(mailbox->origin, sizeof mailbox->origin, executor->target->origin);
    mailbox->ordinal = executor->target->ordinal;
    sd_copy_text(mailbox->against_origin, sizeof mailbox->against_origin,
                 executor->against ? executor->against->origin : "");
    mailbox->against_ordinal = executor->against ? executor->against->ordinal : 0;
    mailbox->threads = executor->limits.threads;
    mailbox->max_memory = executor->limits.max_memory;
    mailbox->trace = executor->limits.trace;
    mailbox->has_given_up_watching = executor->deaths_while_watching >= MOST_DEATHS_WHILE_WATCHING;
    mailbox->is_watching = false;
    mailbox->margin = SD_MAX(margin, executor->margin);
    mailbox->wants_detail = wants_detail;
    return mailbox;
}

void sd_executor_post(sd_executor *executor, const sd_case_list *cases) {
    sd_mailbox *mailbox = address(executor, SD_BATCH_MARGIN, false);
    if (!mailbox) return;
    sd_case_list_copy(&mailbox->cases, cases);
    executor->status = sd_worker_process_post(executor->worker, SD_RUN_CASES, &executor->error);
}

void sd_post_one(sd_executor *executor, sd_request request, const sd_case *c, bool wants_detail) {
    sd_mailbox *mailbox = address(executor, SD_ALONE_MARGIN, wants_detail);
    if (!mailbox) return;
    sd_case_list_put(&mailbox->cases, 0, c);
    mailbox->cases.count = 1;
    executor->status = sd_worker_process_post(executor->worker, request, &executor->error);
}
