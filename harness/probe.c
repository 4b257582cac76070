#include "harness/probe.h"

#include "ops/registry.h"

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

bool sd_probe_is_alive(const sd_probe *probe) {
    return probe->status == SD_OK && !sd_stop_signal;
}

static void post(sd_probe *probe, const sd_case *cases, int count, int64_t margin, bool detail) {
    sd_link *link = probe->link;
    if (!sd_probe_is_alive(probe) || (probe->status = sd_link_open(link, &probe->error)) != SD_OK)
        return;
    sd_mailbox *mailbox = link->mailbox;
    if (mailbox->device.index != probe->device->index ||
        strcmp(mailbox->device.backend, probe->device->backend) != 0)
        sd_link_end_worker(link);
    mailbox->device = *probe->device;
    sd_copy_text(mailbox->origin, sizeof mailbox->origin, probe->target->origin);
    mailbox->ordinal = probe->target->ordinal;
    sd_copy_text(mailbox->against_origin, sizeof mailbox->against_origin,
                 probe->against ? probe->against->origin : "");
    mailbox->against_ordinal = probe->against ? probe->against->ordinal : 0;
    mailbox->threads = probe->limits.threads;
    mailbox->max_memory = probe->limits.max_memory;
    mailbox->margin = SD_MAX(margin, probe->margin);
    mailbox->detail = detail;
    mailbox->count = count;
    memcpy(mailbox->cases, cases, (size_t)count * sizeof *cases);
    probe->status = sd_link_post(link, SD_RUN_CASES, &probe->error);
}

/* A worker that ends outside the target is not the target's fault, unless an earlier case
 * overwrote the worker's own memory: only a fresh worker's death is held against anyone else. */
static void blame_the_rest(sd_probe *probe, sd_phase phase) {
    const char *said = probe->link->said;
    probe->status = phase == SD_IN_REFERENCE ? SD_BAD_INPUT : SD_UNAVAILABLE;
    sd_error_set(&probe->error, "%s: %s: %s%s%s", probe->target->contract.name,
                 phase == SD_IN_REFERENCE ? "the reference failed, not the kernel"
                                          : "the worker failed outside the kernel",
                 probe->error.text, *said ? "\n" : "", said);
}

static sd_reply await(sd_probe *probe, double timeout, sd_verdict *broke) {
    sd_verdict_skip(broke, "the run was stopped");
    if (probe->status != SD_OK || !probe->link->worker) return SD_STOPPED;
    const sd_reply reply = sd_link_wait(probe->link, timeout, &probe->error);
    if (reply == SD_ANSWERED) probe->status = probe->link->mailbox->status;
    if (reply == SD_KILLED) sd_verdict_skip(broke, "its worker was killed from outside");
    if (reply != SD_DIED && reply != SD_TIMED_OUT) return reply;
    sd_verdict_skip(broke, probe->error.text);
    sd_verdict_fail(broke, reply == SD_DIED ? SD_CRASH : SD_HANG, SD_NO_OPERAND);
    return reply;
}

void sd_probe_post(sd_probe *probe, const sd_case *cases, int count) {
    post(probe, cases, count, SD_BATCH_MARGIN, false);
}

/* An access that wraps lands in a decoy, and is still caught. */
static void excuse_whole_reads(const sd_probe *probe, const sd_case *c, sd_verdict *verdict) {
    if (probe->target->is_host_code && c->form == SD_INDEXED && sd_verdict_cost_a_worker(verdict))
        sd_verdict_skip(verdict, "it seems to read all of a giant operand, of which only the "
                                 "indexed rows have memory");
}

int sd_probe_collect(sd_probe *probe, sd_verdict *broke) {
    const double seconds = probe->impatient ? IMPATIENT_SECONDS : BATCH_SECONDS;
    if (await(probe, SD_MIN(seconds, probe->limits.timeout), broke) == SD_STOPPED) return 0;
    const sd_mailbox *mailbox = probe->link->mailbox;
    if (mailbox->done < mailbox->count)
        excuse_whole_reads(probe, &mailbox->cases[mailbox->done], broke);
    return mailbox->done;
}

static void run_once(sd_probe *probe, const sd_case *c, double timeout, sd_verdict *verdict,
                     cJSON **detail) {
    for (int attempt = 0; attempt < TRIES_IF_KILLED; attempt++) {
        const bool fresh = !probe->link->worker;
        post(probe, c, 1, SD_ALONE_MARGIN, detail != NULL);
        const sd_reply reply = await(probe, timeout, verdict);
        if (reply == SD_STOPPED || probe->status != SD_OK) return;
        const sd_mailbox *mailbox = probe->link->mailbox;
        if (reply == SD_ANSWERED) {
            *verdict = mailbox->verdicts[0];
            if (detail) *detail = cJSON_Parse(mailbox->text);
            return;
        }
        if (reply == SD_KILLED) continue;
        if (mailbox->phase == SD_IN_TARGET) return;
        if (!fresh) continue;
        /* On a CPU device a kernel can wreck the heap, and the worker then dies later. */
        if (mailbox->phase == SD_PREPARING && mailbox->target_ran && probe->device->is_cpu) return;
        blame_the_rest(probe, mailbox->phase);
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

static sd_lap run_resized(sd_probe *probe, const sd_case *c, int64_t size, double limit) {
    for (int64_t multiple = 1; multiple <= 4096; multiple *= 2) {
        sd_case resized = *c;
        sd_verdict verdict;
        resized.problem.extent[sd_growing_slot(c)] = sd_round_up(size, multiple);
        if (!sd_contract_admits(&probe->target->contract, &resized)) continue;
        run_once(probe, &resized, limit, &verdict, NULL);
        return lap_of(&resized, &verdict);
    }
    return (sd_lap){SD_LAP_UNTRIED};
}

typedef struct huge_run {
    sd_probe *probe;
    const sd_case *c;
    sd_verdict *verdict; /* this and `detail` are for a lap of the whole size */
    cJSON **detail;
} huge_run;

static sd_lap run_lap(void *context, int64_t size, double limit) {
    const huge_run *run = context;
    if (size != run->c->problem.extent[run->c->giant_slot])
        return run_resized(run->probe, run->c, size, limit);
    run_once(run->probe, run->c, limit, run->verdict, run->detail);
    return lap_of(run->c, run->verdict);
}

static void skip_as_slow(sd_verdict *verdict) {
    sd_verdict_skip(verdict, "too slow at this size, judging by a smaller case: raise --timeout");
}

static void run_huge(sd_probe *probe, const sd_case *c, sd_verdict *verdict, cJSON **detail) {
    const int64_t size = c->problem.extent[c->giant_slot];
    const double timeout = probe->limits.timeout;
    probe->paced.problem.extent[c->giant_slot] = size;
    if (!sd_case_equal(&probe->paced, c)) probe->pace = (sd_pace){0};
    probe->paced = *c;
    /* A target that its pilot flattered in one shape is likely to need as long in the next. */
    const double grace =
        (probe->impatient ? 2 * IMPATIENT_SECONDS : timeout) + 4 * probe->longest_huge;
    const double allowed = timeout * (probe->device->is_cpu ? 9 : 0.5);
    huge_run run = {probe, c, verdict, detail};
    const sd_course course = {size, timeout, grace, allowed, run_lap, &run};
    const sd_pace_result result = sd_pace_run(&probe->pace, &course);
    probe->longest_huge = SD_MAX(probe->longest_huge, probe->pace.largest.seconds);
    if (result == SD_PACE_TOO_SLOW) skip_as_slow(verdict);
    if (result == SD_PACE_UNSURE)
        sd_verdict_skip(verdict, "it timed out, and no smaller case could tell slow from hung");
}

static void run_timed(sd_probe *probe, const sd_case *c, sd_verdict *verdict, cJSON **detail) {
    if (sd_case_is_huge(c)) {
        run_huge(probe, c, verdict, detail);
        return;
    }
    sd_geometry geometry;
    sd_case_geometry(c, &geometry);
    const double work = sd_call_work(&geometry.model);
    const double base =
        probe->impatient ? SD_MIN(IMPATIENT_SECONDS, probe->limits.timeout) : probe->limits.timeout;
    const double timeout = base * (1 + work / (probe->impatient ? 0x1p17 : 0x1p21));
    run_once(probe, c, timeout, verdict, detail);
    if (verdict->outcome != SD_FAIL || verdict->symptom != SD_HANG || work <= SMALL_WORK) return;
    /* Its time may grow with the square of the length. */
    const sd_lap pilot = run_resized(probe, c, c->problem.extent[sd_growing_slot(c)] / LONG_PILOT,
                                     probe->limits.timeout);
    if (2 * LONG_PILOT * LONG_PILOT * pilot.seconds > timeout) skip_as_slow(verdict);
}

/* A target may decline a shape, a dtype or a giant size. It is at fault only if it takes the same
 * data laid out densely. */
static bool dense_twin_runs(sd_probe *probe, const sd_case *c) {
    sd_case twin = *c;
    sd_verdict verdict;
    if (sd_case_is_huge(c) || sd_case_is_wide(c)) return false;
    for (sd_layout *layout = twin.layout; layout < twin.layout + SD_MAX_OPERANDS; layout++) {
        sd_layout_make_strides_dense(layout);
        layout->lead = 0;
    }
    if (!sd_contract_admits(&probe->target->contract, &twin) || sd_case_equal(&twin, c))
        return false;
    run_timed(probe, &twin, &verdict, NULL);
    return verdict.outcome != SD_SKIPPED && !sd_verdict_is_decline(&verdict);
}

void sd_probe_alone(sd_probe *probe, const sd_case *c, sd_verdict *verdict, cJSON **detail) {
    if (detail) *detail = NULL;
    run_timed(probe, c, verdict, detail);
    excuse_whole_reads(probe, c, verdict);
    if (!sd_verdict_is_decline(verdict)) return;
    const bool giant =
        sd_case_is_huge(c) || sd_case_is_wide(c); /* the other side got a small twin */
    if (probe->against ? !giant : dense_twin_runs(probe, c)) return;
    char *reason = sd_format("declined%s%s", verdict->note[0] ? ": " : "", verdict->note);
    sd_verdict_skip(verdict, reason);
    free(reason);
}

void sd_probe_release_memory(sd_probe *probe) {
    sd_error ignored;
    if (probe->link->worker && sd_link_post(probe->link, SD_RELEASE_MEMORY, &ignored) == SD_OK)
        sd_link_wait(probe->link, 0, &ignored);
}
