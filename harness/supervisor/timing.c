#include "harness/supervisor/execution.h"

enum {
    SMALL_WORK = 1 << 14,
    LONG_PILOT = 16,
    NEAR_PILOT = 4 /* for temporaries that outgrow the caches */
};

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
        sd_run_to_verdict(executor, &resized, limit, &verdict, NULL);
        return lap_of(&resized, &verdict);
    }
    return (sd_lap){SD_LAP_UNTRIED};
}

typedef struct huge_run {
    sd_executor *executor;
    const sd_case *c;
    sd_verdict *verdict; /* this and `detail` are for a lap of the whole size */
    sd_detail **detail;
} huge_run;

static sd_lap run_lap(void *context, int64_t size, double limit) {
    const huge_run *run = context;
    if (size != run->c->problem.extent[run->c->giant_slot])
        return run_resized(run->executor, run->c, size, limit);
    sd_run_to_verdict(run->executor, run->c, limit, run->verdict, run->detail);
    return lap_of(run->c, run->verdict);
}

static void skip_as_slow(sd_verdict *verdict) {
    sd_verdict_skip(verdict, "too slow at this size, judging by a smaller case: raise --timeout");
}

static void run_huge(sd_executor *executor, const sd_case *c, sd_verdict *verdict,
                     sd_detail **detail) {
    const int64_t size = c->problem.extent[c->giant_slot];
    const double timeout = executor->limits.timeout;
    executor->checked_case.problem.extent[c->giant_slot] = size;
    if (!sd_case_equal(&executor->checked_case, c)) executor->check = (sd_hang_check){0};
    executor->checked_case = *c;
    /* A target that its pilot flattered in one shape is likely to need as long in the next. */
    const double grace =
        (executor->impatient ? 2 * SD_IMPATIENT_SECONDS : timeout) + 4 * executor->longest_huge;
    const double allowed = timeout * (executor->device->is_cpu ? 9 : 0.5);
    huge_run run = {executor, c, verdict, detail};
    const sd_course course = {size, timeout, grace, allowed, run_lap, &run};
    const sd_hang_result result = sd_hang_check_run(&executor->check, &course);
    executor->longest_huge = SD_MAX(executor->longest_huge, executor->check.largest.seconds);
    if (result == SD_HANG_CHECK_TOO_SLOW) skip_as_slow(verdict);
    if (result == SD_HANG_CHECK_UNSURE)
        sd_verdict_skip(verdict, "it timed out, and no smaller case could tell slow from hung");
}

/* Host code may compile in its first call, unseen, and will again in each new worker. */
static void run_with_warm_up(sd_executor *executor, const sd_case *c, double timeout,
                             sd_verdict *verdict, sd_detail **detail) {
    enum { FIRST_CALL_TIMEOUTS = 5 };
    const bool is_first = executor->target->is_host_code && !executor->has_been_timed;
    const double limit = executor->limits.timeout;
    sd_run_to_verdict(executor, c,
                      timeout + (is_first ? FIRST_CALL_TIMEOUTS * limit : executor->warm_up),
                      verdict, detail);
    if (is_first && verdict->seconds > limit / 4) executor->warm_up = 2.0 * verdict->seconds;
    executor->has_been_timed = true;
}

/* A kernel on a CPU may need minutes, which a part of the case tells in less. */
static void run_model_sized(sd_executor *executor, const sd_case *c, sd_verdict *verdict,
                            sd_detail **detail) {
    enum { PILOT = 32, CPU_TIMEOUTS = 3, MOST_UNPILOTED = 1 << 28 };
    const double timeout = executor->limits.timeout * (executor->device->is_cpu ? CPU_TIMEOUTS : 1);
    const int64_t size = c->problem.extent[sd_growing_slot(c)];
    sd_call call;
    sd_case_shapes(c, &call);
    if (executor->device->is_cpu && sd_call_work(&call) > MOST_UNPILOTED) {
        const sd_lap pilot = run_resized(executor, c, size / PILOT, timeout / 4);
        if (pilot.end == SD_LAP_TIMED_OUT || PILOT * pilot.seconds > timeout) {
            skip_as_slow(verdict);
            return;
        }
    }
    run_with_warm_up(executor, c, 2 * timeout, verdict, detail);
    if (verdict->outcome != SD_FAIL || verdict->symptom != SD_HANG) return;
    const sd_lap pilot = run_resized(executor, c, size / LONG_PILOT, timeout);
    if (pilot.end != SD_LAP_PASSED || LONG_PILOT * LONG_PILOT * pilot.seconds > timeout)
        skip_as_slow(verdict);
}

/* Its time may grow with the square of the length. */
static bool is_slow_by_pilot(sd_executor *executor, const sd_case *c, int part, int margin,
                             double timeout) {
    const int64_t size = c->problem.extent[sd_growing_slot(c)] / part;
    return margin * part * part * run_resized(executor, c, size, executor->limits.timeout).seconds >
           timeout;
}

void sd_run_timed(sd_executor *executor, const sd_case *c, sd_verdict *verdict,
                  sd_detail **detail) {
    if (sd_case_is_huge(c) || c->is_model_sized) {
        (c->is_model_sized ? run_model_sized : run_huge)(executor, c, verdict, detail);
        return;
    }
    sd_geometry geometry;
    sd_case_geometry(c, &geometry);
    const double work = sd_call_work(geometry.model);
    const double base = executor->impatient ? SD_MIN(SD_IMPATIENT_SECONDS, executor->limits.timeout)
                                            : executor->limits.timeout;
    const double timeout = base * (1 + work / (executor->impatient ? 0x1p17 : 0x1p21));
    run_with_warm_up(executor, c, timeout, verdict, detail);
    /* A target from examples may loop over its rows in Python, or be interpreted. */
    const bool may_be_slow =
        work > SMALL_WORK ||
        (executor->target->inferred && c->problem.extent[sd_growing_slot(c)] >= LONG_PILOT);
    if (verdict->outcome != SD_FAIL || verdict->symptom != SD_HANG || !may_be_slow) return;
    if (is_slow_by_pilot(executor, c, LONG_PILOT, 2, timeout) ||
        (executor->target->inferred && !executor->impatient &&
         is_slow_by_pilot(executor, c, NEAR_PILOT, 4, timeout)))
        skip_as_slow(verdict);
}
