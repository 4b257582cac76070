/* A worker process: it alone touches drivers and runs targets, so it alone can crash. */
#include "backends/compile/driver_cache.h"
#include "backends/devices/tracer.h"
#include "backends/targets/loader.h"
#include "harness/worker/fork_server.h"
#include "harness/worker/runner.h"
#include "ops/base/parallel.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static sd_runner runner;
static sd_targets targets;
static sd_reference_device lent;

/* Like targets, they last as long as the worker. NULL if no kind serves. */
static sd_reference *reference_for(sd_target *target, sd_target *against) {
    static sd_reference **known;
    static int count;
    for (int i = 0; i < count; i++)
        if (known[i]->target == target && known[i]->against == against) return known[i];
    const sd_reference_kind *kind = sd_reference_kind_for(target, against);
    if (!kind) return NULL;
    sd_reference *made = sd_alloc(1, sizeof *made);
    *made =
        (sd_reference){kind, target, against, against ? reference_for(target, NULL) : NULL, &lent};
    known = sd_resize(known, (size_t)count + 1, sizeof(sd_reference *));
    return known[count++] = made;
}

static sd_status find_target(const char *origin, int ordinal, sd_target **target, sd_error *err) {
    for (int opened = 0; opened < 2; opened++) {
        for (int i = 0; i < targets.count; i++) {
            *target = targets.item[i];
            if ((*target)->ordinal == ordinal && strcmp((*target)->origin, origin) == 0)
                return SD_OK;
        }
        if (opened) break;
        runner.mailbox->origins_open++;
        SD_TRY(sd_targets_open(origin, &targets, err));
    }
    return sd_fail(err, SD_BAD_INPUT, "%s changed during the run", origin);
}

static bool is_python(const char *origin) {
    char *source = sd_origin_source(origin);
    const sd_loader *host = sd_loader_of(source);
    free(source);
    return host == &sd_python_loader;
}

static bool needs_an_interpreter(const sd_mailbox *mailbox) {
    if (sd_python) return false;
    if (mailbox->request == SD_READY_FOR_PYTHON) return true;
    return (mailbox->request == SD_RUN_CASES || mailbox->request == SD_EVALUATE_CASE) &&
           (is_python(mailbox->origin) || is_python(mailbox->against_origin));
}

/* Host code builds its OpenCL kernels out of sight, so any error of its may be the cache's. */
static sd_status run_cases(const sd_mailbox *mailbox, sd_error *err) {
    const sd_target *against = runner.reference->against;
    const bool builds_its_own = strcmp(mailbox->device.backend, "opencl") == 0 &&
                                mailbox->device.is_cpu &&
                                (runner.target->is_host_code || (against && against->is_host_code));
    if (!builds_its_own) return sd_runner_run(&runner, err);
    sd_driver_cache_begin();
    const sd_status status = sd_runner_run(&runner, err);
    for (int i = 0; i < mailbox->done; i++)
        if (mailbox->verdicts[i].outcome == SD_FAIL && mailbox->verdicts[i].symptom == SD_ERROR)
            return status;
    return sd_driver_cache_end(status);
}

static sd_status list_devices(const sd_backend *backend, sd_mailbox *mailbox, sd_error *err) {
    int count = 0;
    SD_TRY(backend->list(mailbox->devices, &count, err));
    const bool has_tracer = backend->tracer && backend->tracer->find(err) == SD_OK;
    for (sd_device_info *device = mailbox->devices;
         device < mailbox->devices + count && backend->tracer; device++) {
        device->has_tracer = has_tracer;
        sd_copy_text(device->tracer_note, sizeof device->tracer_note, err->text);
    }
    mailbox->done = count;
    return SD_OK;
}

static sd_status serve(sd_mailbox *mailbox, sd_error *err) {
    if (needs_an_interpreter(mailbox)) return sd_python_exec("work", NULL, NULL, err);
    const sd_backend *backend;
    SD_TRY(sd_backend_find(mailbox->device.backend, &backend, err));
    if (mailbox->request == SD_LIST_DEVICES) return list_devices(backend, mailbox, err);
    if (!runner.memory.device) {
        if (backend->tracer && mailbox->device.has_tracer && mailbox->trace != SD_TRACE_OFF)
            backend->tracer->attach();
        SD_TRY(backend->open(mailbox->device.index, &runner.memory.device, err));
    }
    if (mailbox->request == SD_READY_FOR_PYTHON) return SD_OK;
    if (mailbox->request == SD_RELEASE_MEMORY) {
        sd_memory_release(&runner.memory);
        return SD_OK;
    }
    SD_TRY(find_target(mailbox->origin, mailbox->ordinal, &runner.target, err));
    sd_target *against = NULL;
    if (mailbox->against_origin[0])
        SD_TRY(find_target(mailbox->against_origin, mailbox->against_ordinal, &against, err));
    runner.reference = reference_for(runner.target, against);
    if (!runner.reference)
        return sd_fail(err, SD_BAD_INPUT, "%s: its reference is of no known kind", mailbox->origin);
    runner.memory.limit = mailbox->max_memory;
    lent.device = runner.memory.device;
    lent.clock = &mailbox->clock;
    sd_parallel_set_threads(mailbox->threads);
    return mailbox->request == SD_EVALUATE_CASE ? sd_runner_evaluate(&runner, err)
                                                : run_cases(mailbox, err);
}

static void set_clock(bool running) {
    static double spent;
    sd_phase_clock *clock = &runner.mailbox->clock;
    /* Imports and compiles also happen while a target loads, when no clock runs anyway. */
    if (clock->phase != SD_IN_TARGET && !(clock->is_untimed && running)) return;
    if (!running) {
        spent = sd_now() - clock->start;
        sd_phase_enter(clock, SD_PREPARING);
    } else {
        clock->start = sd_now() - (clock->is_untimed ? spent : 0);
        clock->phase = SD_IN_TARGET;
    }
    clock->is_untimed = !running;
}

static bool attach(void) {
    /* No orphan may keep a GPU, and a crashing kernel must not fill the disk with cores. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_NAME, "strideck"); /* it was started as /proc/self/exe */
    signal(SIGINT, SIG_DFL); /* Python would raise it in the target, as though that had failed */
    /* Long cases would otherwise get fresh pages from the system every time. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    sd_loader_enter_worker(set_clock);
    runner.mailbox =
        mmap(NULL, sizeof(sd_mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, SD_MAILBOX_FD, 0);
    if (runner.mailbox == MAP_FAILED) {
        fputs("strideck: only strideck itself starts workers\n", stderr);
        return false;
    }
    sd_driver_cache_attach(&runner.mailbox->cache_steps, runner.mailbox->spare_cache);
    return true;
}

/* `rung` says that a request is waiting whose ring has been read already. */
static _Noreturn void serve_all(bool rung) {
    for (char ring = SD_RING; rung || read(SD_DOORBELL_FD, &ring, 1) == 1; rung = false) {
        runner.mailbox->status = serve(runner.mailbox, &runner.mailbox->error);
        fflush(stdout);
        if (write(SD_DOORBELL_FD, &ring, 1) != 1) break;
    }
    _exit(0); /* drivers' exit handlers are slow, and can hang after a fault */
}

int sd_worker_main(void) {
    if (!attach()) return 2;
    serve_all(false);
}

int sd_worker_main_in_python(const sd_python_hooks *hooks) {
    sd_python = hooks;
    if (!attach()) return 2;
    serve_all(sd_serve_forks(runner.mailbox, hooks->fork) == 0);
}
