#include "harness/supervisor/executor.h"

#include "ops/catalogue/registry.h"

#include <stdlib.h>

enum { SMALL_WORK = 1 << 14, LONG_PILOT = 16, TRIES_IF_KILLED = 3 };
#define BATCH_SECONDS 2.0 /* not a verdict: the cases of a slower batch are run one by one */
#define IMPATIENT_SECONDS 0.5

const sd_target *sd_counterpart(const sd_targets *others, const sd_target *target) {
    const sd_target *found = NULL;
    char *wanted = sd_op_signature(target->contract.op);
    for (int i = 0; i < others->count && !found; i++) {
        char *offered = sd_op_signature(others->item[i]->contract.op);
        if (strcmp(wanted, offered) == 0) found = others->item[i];
        free(offered);
    }
    free(wanted);
    return found;
}

sd_status sd_check_counterpart(const sd_targets *others, const sd_target *target, sd_error *err) {
    if (sd_counterpart(others, target)) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT,
                   "--against: %s has no %s to compare %s with; narrow the run with --op",
                   others->item[0]->origin, target->contract.op->name, target->contract.name);
}

bool sd_executor_is_alive(const sd_executor *executor) {
    return executor->status == SD_OK && !sd_stop_signal;
}

static void post(sd_executor *executor, const sd_case *cases, int count, int64_t margin,
                 bool detail) {
    sd_worker_process *worker = executor->worker;
    if (!sd_executor_is_alive(executor) ||
        (executor->status = sd_worker_process_open(worker, &executor->error)) != SD_OK)
        return;
    sd_mailbox *mailbox = worker->mailbox;
    if (mailbox->device.index != executor->device->index ||
        strcmp(mailbox->device.backend, executor->device->backend) != 0)
        sd_worker_process_end(worker);
    mailbox->device = *executor->device;
    sd_copy_text(mailbox->origin, sizeof mailbox->origin, executor->target->origin);
    mailbox->ordinal = executor->target->ordinal;
    sd_copy_text(mailbox->against_origin, sizeof mailbox->against_origin,
                 executor->against ? executor->against->origin : "");
    mailbox->against_ordinal = executor->against ? executor->against->ordinal : 0;
    mailbox->threads = executor->limits.threads;
    mailbox->max_memory = executor->limits.max_memory;
    mailbox->margin = SD_MAX(margin, executor->margin);
    mailbox->detail = detail;
    mailbox->count = count;
    memcpy(mailbox->cases, cases, (size_t)count * sizeof *cases);
    executor->status = sd_worker_process_post(worker, SD_RUN_CASES, &executor->error);
}

/* A worker that ends outside the target is not the target's fault, unless an earlier case
 * overwrote the worker's own memory: only a fresh worker's death is held against anyone else. */
static void blame_the_rest(sd_executor *executor, sd_phase phase) {
    const char *said = executor->worker->said;
    executor->status = phase == SD_IN_REFERENCE ? SD_BAD_INPUT : SD_UNAVAILABLE;
    sd_error_set(&executor->error, "%s: %s: %s%s%s", executor->target->contract.name,
                 phase == SD_IN_REFERENCE ? "the reference failed, not the kernel"
                                          : "the worker failed outside the kernel",
                 executor->error.text, *said ? "\n" : "", said);
}

static sd_reply await(sd_executor *executor, double timeout, sd_verdict *broke) {
    sd_verdict_skip(broke, "the run was stopped");
    if (executor->status != SD_OK || !executor->worker->pid) return SD_STOPPED;
    const sd_reply reply = sd_worker_process_wait(executor->worker, timeout, &executor->error);
    if (reply == SD_ANSWERED) executor->status = executor->worker->mailbox->status;
    if (reply == SD_KILLED) sd_verdict_skip(broke, "its worker was killed from outside");
    if (reply != SD_DIED && reply != SD_TIMED_OUT) return reply;
    sd_verdict_skip(broke, executor->error.text);
    sd_verdict_fail(broke, reply == SD_DIED ? SD_CRASH : SD_HANG, SD_NO_OPERAND);
    return reply;
}

void sd_executor_post(sd_executor *executor, const sd_case *cases, int count) {
    post(executor, cases, count, SD_BATCH_MARGIN, false);
}

/* An access that wraps lands in a decoy, and is still caught. */
static void excuse_whole_reads(const sd_executor *executor, const sd_case *c, sd_verdict *verdict) {
    if (executor->target->is_host_code && c->form == SD_INDEXED &&
        sd_verdict_cost_a_worker(verdict))
        sd_verdict_skip(verdict, "it seems to read all of a giant operand, of which only the "
                                 "indexed rows have memory");
}

int sd_executor_collect(sd_executor *executor, sd_verdict *broke) {
    const double seconds = executor->impatient ? IMPATIENT_SECONDS : BATCH_SECONDS;
    if (await(executor, SD_MIN(seconds, executor->limits.timeout), broke) == SD_STOPPED) return 0;
    const sd_mailbox *mailbox = executor->worker->mailbox;
    if (mailbox->done < mailbox->count)
        excuse_whole_reads(executor, &mailbox->cases[mailbox->done], broke);
    return mailbox->done;
}

static void run_once(sd_executor *executor, const sd_case *c, double timeout, sd_verdict *verdict,
                     cJSON **detail) {
    for (int attempt = 0; attempt < TRIES_IF_KILLED; attempt++) {
        const bool fresh = !executor->worker->pid;
        post(executor, c, 1, SD_ALONE_MARGIN, detail != NULL);
        const sd_reply reply = await(executor, timeout, verdict);
        if (reply == SD_STOPPED || executor->status != SD_OK) return;
        const sd_mailbox *mailbox = executor->worker->mailbox;
        if (reply == SD_ANSWERED) {
            *verdict = mailbox->verdicts[0];
            if (detail) *detail = cJSON_Parse(mailbox->text);
            return;
        }
        if (reply == SD_KILLED) continue;
        if (mailbox->phase == SD_IN_TARGET) return;
        if (!fresh) continue;
        /* On a CPU device a kernel can wreck the heap, and the worker then dies later. */
        if (mailbox->phase == SD_PREPARING && mailbox->target_ran && executor->device->is_cpu)
            return;
        blame_the_rest(executor, mailbox->phase);
        sd_verdict_skip(verdict, "the run was stopped");
        return;
    }
}

static sd_lap lap_of(const sd_case *c, const sd_verdict *verdict) {
    sd_lap lap = {SD_LAP_PASSED, c->problem.extent[sd_growing_slot(c)], verdict->seconds};
    if (verdict->outcome == SD_SKIPPED || sd_verdict_is_decline(verdict))
        lap.end = SD_LAP_UNTRIED;
    else if (verdict->outcome == SD_FAIL)
        lap.end = verdict->symptom == SD_HANG ? SD_LAP_TIMED_OUT : SD_LAP_FAILED;
    return lap;
}

static sd_lap run_resized(sd_executor *executor, const sd_case *c, int64_t size, double limit) {
    for (int64_t multiple = 1; multiple <= 4096; multiple *= 2) {
        sd_case resized = *c;
        sd_verdict verdict;
        resized.problem.extent[sd_growing_slot(c)] = sd_round_up(size, multiple);
        if (!sd_contract_admits(&executor->target->contract, &resized)) continue;
        run_once(executor, &resized, limit, &verdict, NULL);
        return lap_of(&resized, &verdict);
    }
    return (sd_lap){SD_LAP_UNTRIED};
}

typedef struct huge_run {
    sd_executor *executor;
    const sd_case *c;
    sd_verdict *verdict; /* this and `detail` are for a lap of the whole size */
    cJSON **detail;
} huge_run;

static sd_lap run_lap(void *context, int64_t size, double limit) {
    const huge_run *run = context;
    if (size != run->c->problem.extent[run->c->giant_slot])
        return run_resized(run->executor, run->c, size, limit);
    run_once(run->executor, run->c, limit, run->verdict, run->detail);
    return lap_of(run->c, run->verdict);
}

static void skip_as_slow(sd_verdict *verdict) {
    sd_verdict_skip(verdict, "too slow at this size, judging by a smaller case: raise --timeout");
}

static void run_huge(sd_executor *executor, const sd_case *c, sd_verdict *verdict, cJSON **detail) {
    const int64_t size = c->problem.extent[c->giant_slot];
    const double timeout = executor->limits.timeout;
    executor->checked_case.problem.extent[c->giant_slot] = size;
    if (!sd_case_equal(&executor->checked_case, c)) executor->check = (sd_hang_check){0};
    executor->checked_case = *c;
    /* A target that its pilot flattered in one shape is likely to need as long in the next. */
    const double grace =
        (executor->impatient ? 2 * IMPATIENT_SECONDS : timeout) + 4 * executor->longest_huge;
    const double allowed = timeout * (executor->device->is_cpu ? 9 : 0.5);
    huge_run run = {executor, c, verdict, detail};
    const sd_course course = {size, timeout, grace, allowed, run_lap, &run};
    const sd_hang_result result = sd_hang_check_run(&executor->check, &course);
    executor->longest_huge = SD_MAX(executor->longest_huge, executor->check.largest.seconds);
    if (result == SD_HANG_CHECK_TOO_SLOW) skip_as_slow(verdict);
    if (result == SD_HANG_CHECK_UNSURE)
        sd_verdict_skip(verdict, "it timed out, and no smaller case could tell slow from hung");
}

static void run_timed(sd_executor *executor, const sd_case *c, sd_verdict *verdict,
                      cJSON **detail) {
    if (sd_case_is_huge(c)) {
        run_huge(executor, c, verdict, detail);
        return;
    }
    sd_geometry geometry;
    sd_case_geometry(c, &geometry);
    const double work = sd_call_work(&geometry.model);
    const double base = executor->impatient ? SD_MIN(IMPATIENT_SECONDS, executor->limits.timeout)
                                            : executor->limits.timeout;
    const double timeout = base * (1 + work / (executor->impatient ? 0x1p17 : 0x1p21));
    run_once(executor, c, timeout, verdict, detail);
    if (verdict->outcome != SD_FAIL || verdict->symptom != SD_HANG || work <= SMALL_WORK) return;
    /* Its time may grow with the square of the length. */
    const sd_lap pilot = run_resized(
        executor, c, c->problem.extent[sd_growing_slot(c)] / LONG_PILOT, executor->limits.timeout);
    if (2 * LONG_PILOT * LONG_PILOT * pilot.seconds > timeout) skip_as_slow(verdict);
}

/* A target may decline a shape, a dtype or a giant size. It is at fault only if it takes the same
 * data laid out densely. */
static bool dense_twin_runs(sd_executor *executor, const sd_case *c) {
    sd_case twin = *c;
    sd_verdict verdict;
    if (sd_case_is_huge(c) || sd_case_is_wide(c)) return false;
    for (sd_layout *layout = twin.layout; layout < twin.layout + SD_MAX_OPERANDS; layout++) {
        sd_layout_make_strides_dense(layout);
        layout->lead = 0;
    }
    if (!sd_contract_admits(&executor->target->contract, &twin) || sd_case_equal(&twin, c))
        return false;
    run_timed(executor, &twin, &verdict, NULL);
    return verdict.outcome != SD_SKIPPED && !sd_verdict_is_decline(&verdict);
}

void sd_execute_alone(sd_executor *executor, const sd_case *c, sd_verdict *verdict,
                      cJSON **detail) {
    if (detail) *detail = NULL;
    run_timed(executor, c, verdict, detail);
    excuse_whole_reads(executor, c, verdict);
    if (!sd_verdict_is_decline(verdict)) return;
    const bool giant =
        sd_case_is_huge(c) || sd_case_is_wide(c); /* the other side got a small twin */
    if (executor->against ? !giant : dense_twin_runs(executor, c)) return;
    char *reason = sd_format("declined%s%s", verdict->note[0] ? ": " : "", verdict->note);
    sd_verdict_skip(verdict, reason);
    free(reason);
}

void sd_executor_release_memory(sd_executor *executor) {
    sd_error ignored;
    if (executor->worker->pid &&
        sd_worker_process_post(executor->worker, SD_RELEASE_MEMORY, &ignored) == SD_OK)
        sd_worker_process_wait(executor->worker, 0, &ignored);
}
