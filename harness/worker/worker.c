/* A worker process: it alone touches drivers and runs targets, so it alone can crash. */
#include "harness/worker/runner.h"
#include "ops/core/parallel.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static sd_runner runner;
static sd_targets targets;

static sd_status find_target(const char *origin, int ordinal, sd_target **target, sd_error *err) {
    for (int opened = 0; opened < 2; opened++) {
        for (int i = 0; i < targets.count; i++) {
            *target = targets.item[i];
            if ((*target)->ordinal == ordinal && strcmp((*target)->origin, origin) == 0)
                return SD_OK;
        }
        if (!opened) SD_TRY(sd_targets_open(origin, &targets, err));
    }
    return sd_fail(err, SD_BAD_INPUT, "%s changed during the run", origin);
}

static sd_status serve(sd_mailbox *mailbox, sd_error *err) {
    const sd_backend *backend;
    SD_TRY(sd_backend_find(mailbox->device.backend, &backend, err));
    if (mailbox->request == SD_LIST_DEVICES) {
        int count = 0;
        SD_TRY(backend->list(mailbox->devices, &count, err));
        mailbox->done = count;
        return SD_OK;
    }
    if (!runner.device) SD_TRY(backend->open(mailbox->device.index, &runner.device, err));
    if (mailbox->request == SD_RELEASE_MEMORY) {
        sd_runner_release(&runner);
        return SD_OK;
    }
    SD_TRY(find_target(mailbox->origin, mailbox->ordinal, &runner.target, err));
    runner.against = NULL;
    if (mailbox->against_origin[0])
        SD_TRY(
            find_target(mailbox->against_origin, mailbox->against_ordinal, &runner.against, err));
    sd_parallel_set_threads(mailbox->threads);
    return sd_runner_run(&runner, err);
}

int sd_worker_main(void) {
    /* No orphan may keep a GPU, and a crashing kernel must not fill the disk with cores. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* Long cases would otherwise get fresh pages from the system every time. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    sd_mailbox *mailbox =
        mmap(NULL, sizeof *mailbox, PROT_READ | PROT_WRITE, MAP_SHARED, SD_MAILBOX_FD, 0);
    if (mailbox == MAP_FAILED) {
        fputs("strideck: only strideck itself starts workers\n", stderr);
        return 2;
    }
    runner.mailbox = mailbox;
    for (char ring; read(SD_DOORBELL_FD, &ring, 1) == 1;) {
        mailbox->status = serve(mailbox, &mailbox->error);
        if (write(SD_DOORBELL_FD, &ring, 1) != 1) break;
    }
    _exit(0); /* drivers' exit handlers are slow, and can hang after a fault */
}
