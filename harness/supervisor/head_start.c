#include "harness/supervisor/head_start.h"

#include "backends/targets/libraries/libraries.h"
#include "backends/targets/python/python.h"
#include "harness/supervisor/devices.h"

#include <stdlib.h>

static sd_worker_process worker;

static void start_worker(const char *backend, sd_trace trace) {
    sd_error ignored;
    if (sd_python_prepare_to_pass_on(&ignored) != SD_OK ||
        sd_worker_process_open(&worker, &ignored) != SD_OK)
        return;
    sd_mailbox *mailbox = worker.mailbox;
    sd_copy_text(mailbox->device.backend, sizeof mailbox->device.backend, backend);
    /* Nothing is known of the device yet, and a tracer cannot be attached once it is open. */
    mailbox->device.has_tracer = true;
    mailbox->trace = trace;
    sd_worker_process_post(&worker, SD_READY_FOR_PYTHON, &ignored);
}

void sd_head_start(char *const *origins, int count, sd_trace trace) {
    const char *backend = getenv("STRIDECK_LIKELY_BACKEND"); /* from `compare` */
    if (backend) {
        sd_devices_ask_early(backend);
        start_worker(backend, trace);
    }
    for (int i = 0; i < count; i++) {
        char *source = sd_origin_source(origins[i]);
        const sd_library *library = sd_library_named(source);
        if (library && !library->open) sd_python_keep_warm(library->name);
        free(source);
    }
}

sd_worker_process sd_head_start_take_worker(void) {
    sd_error ignored;
    if (worker.pid && (sd_worker_process_wait(&worker, 0, &ignored) != SD_ANSWERED ||
                       worker.mailbox->status != SD_OK))
        sd_worker_process_end(&worker);
    const sd_worker_process taken = worker;
    worker = (sd_worker_process){0};
    return taken;
}
