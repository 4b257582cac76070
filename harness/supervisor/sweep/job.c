#include "harness/supervisor/sweep/job.h"
#include "backends/devices/pages.h"
#include "harness/diagnose/finding.h"
#include "ops/base/skip_reasons.h"
#include "ops/core/reach.h"

#include <stdlib.h>

enum { BATCH_WORK = 1 << 19, FLAKY_RERUNS = 3, MOST_REASONS = 16, FIRST_MARGIN = 1 << 20 };
enum { BATCH_BY_EXAMPLE = 8 /* since one case may take a thousand times as long as the last */ };

#define SLICE_SECONDS 1.5 /* so that the journal stays fresh, however slow the target */
#define BATCH_SECONDS 0.4
#define QUICKENING 0.875  /* of the pace, with each quick batch, where it rises by steps */
#define LANE_SECONDS 0.75 /* of work that make it worth starting a lane */

/* Among a case's features: another shard counts it. */
enum { FOREIGN = 1 << SD_FEATURE_COUNT };

enum { NO_LANE = -1, BATCHES_OF_A_LANE = 6 /* that may await their turn to be settled */ };

static const int64_t weights[SD_SCALE_COUNT] = {1, 200, 4, 2000, 1000};

typedef struct batch {
    int lane; /* NO_LANE once it has its verdicts */
    double posted;
    uint8_t dtypes[SD_MOST_CASES];
    unsigned features[SD_MOST_CASES];
    sd_verdict verdicts[SD_MOST_CASES];
    sd_case_list cases;
} batch;

typedef struct pass {
    sd_job *job;
    sd_scale scale;
    int64_t end;  /* of the case numbers */
    int64_t most; /* cases that are still wanted */
    int64_t made;
    int faults; /* known at its start */
    double until;
    double began;
    int lanes; /* that it may use */
} pass;

bool sd_job_is_endless(const sd_job *job) {
    return job->progress->deadline > 0 && job->exactly == 0 &&
           !sd_target_is_unsupported(job->target);
}

static int64_t failures_left(const sd_job *job, sd_scale scale) {
    enum { ENOUGH_SMALL = 12, ENOUGH_OTHERS = 3 };
    if (!job->target->inferred || job->baseline || job->parts > 1 || job->progress->deadline > 0)
        return INT64_MAX;
    int64_t failed = 0;
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT; dtype++)
        failed += job->tally[dtype][scale].failed;
    return (scale == SD_SMALL ? ENOUGH_SMALL : ENOUGH_OTHERS) - failed;
}

bool sd_job_has_failed_enough(const sd_job *job, sd_scale scale) {
    return failures_left(job, scale) <= 0;
}

/* Every case that is made is also run, so it is the making that stops in time. */
static bool has_time(const pass *p) {
    if (sd_job_has_failed_enough(p->job, p->scale)) return false;
    const double deadline = p->job->progress->deadline, now = sd_now();
    return (deadline == 0 || now < deadline) && (p->made == 0 || now < p->until);
}

void sd_progress_start_clock(sd_progress *progress) {
    if (isinf(progress->deadline)) progress->deadline = sd_now() + progress->seconds_left;
}

static void count_reason(cJSON **counts, const char *reason) {
    if (!*counts) *counts = cJSON_CreateObject();
    const bool has_room =
        sd_json_get(*counts, reason) || cJSON_GetArraySize(*counts) < MOST_REASONS;
    sd_json_add_to(*counts, has_room ? reason : "further reasons of these kinds", 1);
}

static void count_case(const pass *p, const batch *b, int i) {
    sd_progress_start_clock(p->job->progress);
    const sd_verdict *verdict = &b->verdicts[i];
    sd_tally *tally = &p->job->tally[b->dtypes[i]][p->scale];
    if (b->features[i] & FOREIGN || verdict->is_no_case) return;
    if (verdict->outcome == SD_SKIPPED && !sd_executor_is_alive(&p->job->executor)) return;
    p->job->progress->cases++;
    if (verdict->outcome == SD_SKIPPED) {
        count_reason(&tally->skipped, verdict->note);
        return;
    }
    *(verdict->outcome == SD_PASS ? &tally->passed : &tally->failed) += 1;
    tally->checked += verdict->checked;
    tally->allowed_tf32 += verdict->outcome == SD_PASS && verdict->allowed_tf32;
    tally->watched += verdict->was_watched;
    if (verdict->outcome == SD_PASS && verdict->note[0])
        count_reason(&tally->unseen, verdict->note);
    for (int o = sd_operand_count(p->job->target->contract.op) - 1; o >= 0; o--)
        tally->sensitivity[o] = sd_keener(tally->sensitivity[o], verdict->sensitivity[o]);
    if (verdict->outcome == SD_PASS)
        tally->worst_ratio = SD_MAX(tally->worst_ratio, verdict->worst_ratio);
    for (unsigned rest = b->features[i]; rest; rest &= rest - 1)
        tally->layouts[__builtin_ctz(rest)]++;
}

static bool is_foreseen(const sd_job *job, const sd_case *c, sd_verdict *verdict) {
    const sd_fault *fault = sd_faults_foresee(&job->faults, c);
    if (!fault) return false;
    char *reason =
        sd_format(SD_SKIP_KNOWN_FAULT "%s", fault->verdict.symptom == SD_HANG ? "hang" : "crash");
    sd_verdict_skip(verdict, reason);
    free(reason);
    return true;
}

static int paced_length(const pass *p) {
    const double pace = p->job->pace[p->scale];
    if (pace > 0) return 1 + (int)SD_MIN(BATCH_SECONDS / pace, SD_MOST_CASES - 1);
    if (p->job->progress->deadline > 0) return 1;
    return p->lanes > 1 ? BATCH_BY_EXAMPLE / 2 : SD_MOST_CASES / 8;
}

static int batch_length(const pass *p) {
    const sd_job *job = p->job;
    const int paced = paced_length(p);
    if (p->scale == SD_MODEL) return 1;
    if (!job->target->inferred) return paced;
    if (p->scale == SD_LONG) return 1;
    if (p->scale == SD_WIDE || job->faults.count) return SD_MIN(paced, 2);
    if (p->scale != SD_SMALL || job->at.next[SD_SMALL] < SD_QUICK_BY_EXAMPLE ||
        paced < SD_LAYOUTS_OF_VALUES)
        return SD_MIN(paced, BATCH_BY_EXAMPLE);
    /* Cases that share their values stay together. */
    return SD_MIN(paced / SD_LAYOUTS_OF_VALUES, BATCH_BY_EXAMPLE) * SD_LAYOUTS_OF_VALUES -
           (int)(job->at.next[SD_SMALL] % SD_LAYOUTS_OF_VALUES);
}

static void generate(pass *p, batch *b, int most) {
    sd_job *job = p->job;
    double work = 0;
    sd_position *at = &job->at;
    most = has_time(p) ? SD_MIN(most, batch_length(p)) : 0;
    for (b->cases.count = 0; b->cases.count < most && work < BATCH_WORK &&
                             at->next[p->scale] < p->end && p->made < p->most &&
                             job->faults.count == p->faults;) {
        sd_case c;
        sd_call call;
        job->progress->done += weights[p->scale];
        at->misses[p->scale]++;
        if (!sd_job_draw(job, p->scale, at->next[p->scale]++, &c, &call)) continue;
        const bool is_own = job->parts == 0 || at->made % job->parts == job->part;
        at->misses[p->scale] = 0;
        at->made++;
        p->made++;
        if (!is_own && !at->runs_all) continue;
        if (sd_faults_avoid(&job->faults, &job->target->contract, &c)) sd_case_call(&c, &call);
        b->features[b->cases.count] = sd_case_features(&c, &call) | (is_own ? 0 : FOREIGN);
        work += p->scale == SD_WIDE ? BATCH_WORK / 64.0 : sd_call_work(&call);
        b->dtypes[b->cases.count] = c.dtype;
        if (is_foreseen(job, &c, &b->verdicts[b->cases.count]))
            count_case(p, b, b->cases.count);
        else
            sd_case_list_put(&b->cases, b->cases.count++, &c);
    }
}

static void announce(sd_job *job, const sd_fault *fault) {
    cJSON *finding = sd_finding_json(&job->faults, fault, job->target, job->device);
    bool is_new = !job->baseline || job->at.replayed_baseline;
    SD_JSON_EACH(known, sd_json_get(job->baseline, "findings"))
        is_new &= !sd_json_equal(sd_json_get(known, "id"), sd_json_get(finding, "id"));
    if (is_new && job->faults.count > job->announced && sd_executor_is_alive(&job->executor))
        job->progress->announce(finding);
    job->announced = SD_MAX(job->announced, job->faults.count);
    cJSON_Delete(finding);
}

sd_fault *sd_job_explain(sd_job *job, const sd_case *before, const sd_case *c,
                         const sd_verdict *verdict, bool counts) {
    const int known = job->faults.count;
    /* The experiments on another fault must not slip to one that only the watch sees. */
    sd_case failing = *c;
    if (!verdict->only_watch_fails) failing.watch = SD_UNWATCHED;
    sd_fault *fault =
        before ? sd_faults_explain_after(&job->faults, &job->executor, before, &failing, verdict)
               : sd_faults_explain(&job->faults, &job->executor, &failing, verdict);
    if (fault) fault->uncounted += !counts;
    job->progress->faults += job->faults.count - known;
    if (fault && job->faults.count > known && job->progress->announce) announce(job, fault);
    return fault;
}

static void explain(sd_job *job, const batch *b, int i) {
    sd_case c;
    sd_case_list_get(&b->cases, i, &c);
    sd_job_explain(job, NULL, &c, &b->verdicts[i], !(b->features[i] & FOREIGN));
}

/* A fault may have been found since the case was made. */
static void steer_clear(const sd_job *job, batch *b, int i, sd_case *c) {
    sd_call call;
    sd_case_list_get(&b->cases, i, c);
    if (!sd_faults_avoid(&job->faults, &job->target->contract, c)) return;
    sd_case_call(c, &call);
    b->features[i] = sd_case_features(c, &call) | (b->features[i] & FOREIGN);
    sd_case_list_put(&b->cases, i, c);
}

/* Gives the case its final verdict, and returns whether it failed. */
static bool run_alone(sd_job *job, batch *b, int i) {
    sd_case c;
    steer_clear(job, b, i, &c);
    if (is_foreseen(job, &c, &b->verdicts[i])) return false;
    sd_execute_alone(&job->executor, &c, &b->verdicts[i], NULL);
    if (b->verdicts[i].outcome != SD_FAIL) return false;
    explain(job, b, i);
    return true;
}

/* Some case writes further than its margins reach: widens them until one is caught doing so. */
static bool hunt(sd_job *job, batch *b) {
    const int64_t before = job->executor.margin;
    bool caught = false;
    for (int64_t margin = SD_ALONE_MARGIN; margin <= SD_WIDEST_MARGIN && !caught; margin *= 8) {
        for (int i = 0; i < b->cases.count && margin > before; i++) {
            sd_case c;
            sd_case_list_get(&b->cases, i, &c);
            if (is_foreseen(job, &c, &b->verdicts[i]) ||
                !sd_retry_wider(&job->executor, &c, margin, &b->verdicts[i], NULL))
                continue;
            explain(job, b, i);
            caught = true;
        }
    }
    return caught;
}

/* `suspect` failed in its batch and passed alone, as did the rest. */
static void settle_unrepeated(sd_job *job, batch *b, int suspect, const sd_verdict *seen) {
    for (int rerun = 0; rerun < FLAKY_RERUNS; rerun++)
        if (run_alone(job, b, suspect)) return;
    sd_case c, before;
    sd_case_list_get(&b->cases, suspect, &c);
    sd_case_list_get(&b->cases, SD_MAX(suspect - 1, 0), &before);
    if (sd_job_explain(job, &before, &c, seen, !(b->features[suspect] & FOREIGN))) {
        b->verdicts[suspect] = *seen;
        return;
    }
    /* With a fault known, its victims are no news. */
    if (job->faults.count > 0 || hunt(job, b) || !sd_executor_is_alive(&job->executor)) return;
    b->verdicts[suspect] = *seen;
    sd_faults_add_flaky(&job->faults, &c, seen);
    job->progress->faults++;
}

/* The run fails anyway, and each further diagnosis may take many seconds. */
static bool is_overdue(const sd_job *job) {
    enum { GRACE_SECONDS = 3 };
    const double deadline = job->progress->deadline;
    return job->faults.count > 0 && deadline > 0 && sd_now() > deadline + GRACE_SECONDS;
}

/* A failure in a batch counts only once it has been seen alone, so that no neighbour is blamed. */
static void settle(const pass *p, batch *b, int judged, const sd_verdict *broke) {
    sd_job *job = p->job;
    int64_t left = failures_left(job, p->scale);
    int suspect = -1;
    sd_verdict seen = *broke;
    bool confirmed = false;
    for (int i = 0; i < b->cases.count; i++) {
        /* The scale ends at the same case, however many were under way. */
        if (left <= 0) b->cases.count = i;
        if (left <= 0 || (i < judged && b->verdicts[i].outcome != SD_FAIL)) continue;
        if (is_overdue(job)) {
            sd_verdict_skip(&b->verdicts[i], "--time was spent before its failure was diagnosed");
            continue;
        }
        const sd_verdict in_batch = i < judged ? b->verdicts[i] : *broke;
        if (run_alone(job, b, i)) {
            confirmed = true;
            left--;
        } else if (suspect < 0 && b->verdicts[i].outcome == SD_PASS &&
                   in_batch.outcome == SD_FAIL && in_batch.symptom != SD_HANG) {
            suspect = i;
            seen = in_batch;
        }
    }
    if (suspect >= 0 && !confirmed) settle_unrepeated(job, b, suspect, &seen);
}

/* The first case has margins wide enough for a write that always lands far away. */
static void run_first(pass *p, batch *b) {
    sd_executor *executor = &p->job->executor;
    generate(p, b, 1);
    if (b->cases.count == 0) return;
    sd_case c;
    sd_case_list_get(&b->cases, 0, &c);
    sd_execute_alone(executor, &c, b->verdicts, NULL);
    sd_retry_wider(executor, &c, FIRST_MARGIN, b->verdicts, NULL);
    if (b->verdicts[0].outcome == SD_FAIL) explain(p->job, b, 0);
    count_case(p, b, 0);
    p->began = sd_now();
    p->until = p->began + SLICE_SECONDS;
}

static void drop_foreseen(const pass *p, batch *b) {
    int kept = 0;
    if (p->job->faults.count == 0) return;
    for (int i = 0; i < b->cases.count; i++) {
        sd_case c;
        steer_clear(p->job, b, i, &c);
        if (is_foreseen(p->job, &c, &b->verdicts[i])) {
            count_case(p, b, i);
            continue;
        }
        b->dtypes[kept] = b->dtypes[i];
        b->features[kept] = b->features[i];
        sd_case_list_put(&b->cases, kept++, &c);
    }
    b->cases.count = kept;
}

/* One slow batch may only have waited for a compiler, so the pace falls by steps. Among lanes it
 * is the other way round, since a long batch that does compile would leave the others idle. So it
 * is under --time, where such a batch would take the other jobs' turns. */
static void note_pace(pass *p, const batch *b, int judged) {
    enum { SLOWING = 16, BATCHES_OF_A_SLICE = 8 };
    const double seconds = sd_now() - b->posted;
    double *pace = &p->job->pace[p->scale];
    const double measured = seconds / SD_MAX(judged, 1),
                 most = *pace > 0 ? SLOWING * *pace : BATCH_SECONDS / SLOWING;
    const bool is_wary = p->lanes > 1 || p->job->progress->deadline > 0;
    *pace = is_wary ? SD_MAX(measured, *pace * QUICKENING) : SD_MIN(measured, most);
    /* At the end of a slice, all lanes wait for the last. */
    if (p->lanes > 2) p->until = SD_MAX(p->until, p->began + BATCHES_OF_A_SLICE * seconds);
}

static void post(const pass *p, batch *b, int lane) {
    b->lane = lane;
    b->posted = sd_now();
    p->job->executor.worker = &p->job->lanes->worker[lane];
    sd_executor_post(&p->job->executor, &b->cases);
    /* A loop that is unrolled over a size may take many minutes to compile. */
    const double deadline = p->job->progress->deadline;
    if (deadline > 0 && sd_executor_is_alive(&p->job->executor))
        p->job->executor.worker->compile_deadline = deadline + p->job->executor.limits.timeout;
}

/* Its failures are diagnosed on its own lane, since the others may be busy. */
static void collect(pass *p, batch *b) {
    sd_executor *executor = &p->job->executor;
    sd_verdict broke;
    executor->worker = &p->job->lanes->worker[b->lane];
    b->lane = NO_LANE;
    if (!sd_executor_is_alive(executor)) {
        sd_worker_process_end(executor->worker);
        b->cases.count = 0;
        return;
    }
    int judged = sd_executor_collect(executor, &broke);
    note_pace(p, b, judged);
    if (judged)
        memcpy(b->verdicts, executor->worker->mailbox->verdicts, (size_t)judged * sizeof broke);
    if (sd_worker_process_compiles_too_late(executor->worker))
        while (judged < b->cases.count)
            sd_verdict_skip(&b->verdicts[judged++], "--time was spent while the target compiled");
    settle(p, b, judged, &broke);
}

/* The batches that are under way or await their turn, and then the next, which is made meanwhile.
 */
typedef struct queue {
    batch *ring;
    int size, oldest, next;
    unsigned busy;     /* lanes */
    unsigned troubled; /* of those: whose batch has ended, and needs its lane to be settled */
} queue;

static int after(const queue *q, int place) {
    return (place + 1) % q->size;
}

static bool has_no_failure(const sd_worker_process *worker) {
    const sd_mailbox *mailbox = worker->mailbox;
    bool has_none =
        sd_worker_process_has_succeeded(worker) && mailbox->done == mailbox->cases.count;
    for (int i = 0; has_none && i < mailbox->done; i++)
        has_none = mailbox->verdicts[i].outcome != SD_FAIL;
    return has_none;
}

/* A batch with no failure frees its lane at once, so that none waits for another's compiler. */
static void await_lanes(pass *p, queue *q) {
    sd_worker_process *workers = p->job->lanes->worker;
    const double limit = sd_executor_batch_seconds(&p->job->executor, &q->ring[q->oldest].cases);
    const unsigned ended = sd_worker_processes_watch(workers, q->busy & ~q->troubled, limit, true);
    for (int place = q->oldest; place != q->next; place = after(q, place)) {
        const int lane = q->ring[place].lane;
        if (lane == NO_LANE || !(ended & SD_BIT(lane))) continue;
        if (!has_no_failure(&workers[lane])) {
            q->troubled |= SD_BIT(lane);
            continue;
        }
        collect(p, &q->ring[place]);
        q->busy &= ~SD_BIT(lane);
    }
}

/* A lane takes a while to start, and a device's memory. */
static void start_lanes(const pass *p, const queue *q) {
    const sd_job *job = p->job;
    const batch *oldest = &q->ring[q->oldest];
    const double pace =
        SD_MAX(job->pace[p->scale], (sd_now() - oldest->posted) / SD_MAX(oldest->cases.count, 1));
    const double left = (double)(job->quota[p->scale] - job->at.next[p->scale]),
                 wanted = sd_job_is_endless(job) ? INFINITY
                                                 : 1 + SD_MIN(left * pace / LANE_SECONDS, left);
    sd_lanes_start(job->lanes, (int)SD_MIN(SD_MAX(wanted, 1), p->lanes), &job->executor);
}

static int idle_lane(const pass *p, const queue *q) {
    if (after(q, q->next) == q->oldest || !sd_executor_is_alive(&p->job->executor)) return NO_LANE;
    for (int lane = 0; lane < p->lanes; lane++)
        if (!(q->busy & SD_BIT(lane)) && sd_lane_is_ready(p->job->lanes, lane)) return lane;
    return NO_LANE;
}

static void settle_oldest(pass *p, queue *q) {
    batch *b = &q->ring[q->oldest];
    if (b->lane != NO_LANE) {
        q->busy &= ~SD_BIT(b->lane);
        q->troubled &= ~SD_BIT(b->lane);
        collect(p, b);
    } else if (sd_job_has_failed_enough(p->job, p->scale)) {
        b->cases.count = 0;
    }
    for (int i = 0; i < b->cases.count; i++) count_case(p, b, i);
    q->oldest = after(q, q->oldest);
    drop_foreseen(p, &q->ring[q->next]);
    if (q->ring[q->next].cases.count == 0) generate(p, &q->ring[q->next], SD_MOST_CASES);
}

static bool was_scouted(const pass *p, batch *b) {
    sd_case c;
    if ((p->scale != SD_LONG && p->scale != SD_MODEL) || b->cases.count != 1) return false;
    sd_case_list_get(&b->cases, 0, &c);
    b->lane = NO_LANE;
    return sd_scouts_recall(p->job->scouts, &c, b->verdicts);
}

static void run_batches(pass *p, queue q) {
    generate(p, q.ring, SD_MOST_CASES / 8);
    for (;;) {
        for (int lane; q.ring[q.next].cases.count > 0 && (lane = idle_lane(p, &q)) != NO_LANE;) {
            if (!was_scouted(p, &q.ring[q.next])) {
                post(p, &q.ring[q.next], lane);
                q.busy |= SD_BIT(lane);
            }
            generate(p, &q.ring[q.next = after(&q, q.next)], SD_MOST_CASES);
        }
        if (q.oldest == q.next) break;
        const int lane = q.ring[q.oldest].lane;
        if (p->lanes > 1 && sd_executor_is_alive(&p->job->executor) && lane != NO_LANE &&
            !(q.troubled & SD_BIT(lane))) {
            start_lanes(p, &q);
            await_lanes(p, &q);
        } else {
            settle_oldest(p, &q);
        }
    }
    p->job->executor.worker = p->job->lanes->worker;
}

static void run_one_by_one(pass *p, batch *b) {
    for (generate(p, b, 1); b->cases.count > 0 && sd_executor_is_alive(&p->job->executor);
         generate(p, b, 1)) {
        run_alone(p->job, b, 0);
        count_case(p, b, 0);
    }
}

bool sd_job_claims_memory(const sd_job *job, sd_scale scale) {
    /* A large GPU has room for a model-sized case of each worker, beside a huge one. */
    const bool is_roomy = !job->device->is_cpu && job->device->memory > INT64_C(32) << 30;
    return scale == SD_HUGE || (scale == SD_MODEL && !is_roomy) ||
           (scale == SD_WIDE && !job->device->is_sparse);
}

static int usable_lanes(const sd_job *job, sd_scale scale) {
    enum { HOST_GIB_OF_A_MODEL_CASE = 4 };
    if (sd_job_claims_memory(job, scale) || !sd_can_use_lanes(job->target)) return 1;
    if (scale == SD_SMALL || scale == SD_WIDE)
        return SD_MAX(job->lanes->count - sd_scouts_at_work(job->scouts), 1);
    if (scale != SD_MODEL) return job->lanes->count;
    const int64_t fit = (sd_pages_free_memory(NULL) >> 30) / HOST_GIB_OF_A_MODEL_CASE;
    return job->executor.limits.max_memory ? 1 : (int)SD_MAX(SD_MIN(job->lanes->count, fit), 1);
}

static void list_for_scouts(const sd_job *job, sd_scale scale, int64_t number,
                            sd_case_list *cases) {
    sd_case c;
    sd_call call;
    if (sd_job_draw(job, scale, number, &c, &call)) sd_case_list_put(cases, cases->count++, &c);
}

/* For a preset's run from examples that has many lanes. Its large cases are a third of its work. */
static void send_scouts(sd_job *job, sd_case_list *cases) {
    enum { LEAST_LANES = 8, MOST_OF_A_SCALE = 128 };
    const int count = job->lanes->count * 3 / 8;
    if (!job->target->inferred || job->lanes->count < LEAST_LANES || job->faults.count ||
        job->scouts || job->parts > 1 || job->exactly || job->progress->deadline > 0)
        return;
    cases->count = 0;
    const int64_t models = usable_lanes(job, SD_MODEL) > count ? job->quota[SD_MODEL] : 0;
    for (int64_t n = 0; n < SD_MIN(models, MOST_OF_A_SCALE); n++)
        list_for_scouts(job, SD_MODEL, n, cases);
    /* From the last, so that the lanes start on those that are left before they wait for any. */
    for (int64_t n = SD_MIN(job->quota[SD_LONG], MOST_OF_A_SCALE) - 1; n >= 0; n--)
        list_for_scouts(job, SD_LONG, n, cases);
    job->scouts = sd_scouts_send(&job->executor, cases, SD_MIN(count, cases->count));
}

void sd_job_run_cases(sd_job *job, sd_scale scale, int64_t numbers, int64_t most) {
    pass p = {job,
              scale,
              job->at.next[scale] + numbers,
              most,
              .faults = job->faults.count,
              sd_now() + SLICE_SECONDS,
              sd_now(),
              usable_lanes(job, scale)};
    queue q = {.size = p.lanes > 1 ? BATCHES_OF_A_LANE * p.lanes : 2};
    q.ring = sd_resize(NULL, (size_t)q.size, sizeof *q.ring);
    const bool claims = sd_job_claims_memory(job, scale);
    if (claims) pthread_mutex_lock(job->memory_lock);
    if (scale == SD_SMALL && job->at.next[scale] == 0) {
        run_first(&p, q.ring);
        send_scouts(job, &q.ring->cases);
        p.lanes = usable_lanes(job, scale);
    }
    if (scale == SD_HUGE || (scale == SD_MODEL && p.lanes == 1))
        run_one_by_one(&p, q.ring);
    else
        run_batches(&p, q);
    if (claims || scale == SD_MODEL) sd_lanes_release_memory(job->lanes, p.lanes);
    if (claims) pthread_mutex_unlock(job->memory_lock);
    free(q.ring);
}

int64_t sd_weight_of(const int64_t numbers[SD_SCALE_COUNT]) {
    int64_t weight = 0;
    for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++)
        weight += numbers[scale] * weights[scale];
    return weight;
}

void sd_job_free(sd_job *job) {
    sd_scouts_free(job->scouts);
    job->scouts = NULL;
    sd_faults_free(&job->faults);
    cJSON_Delete(job->earlier);
    cJSON_Delete(job->unseen);
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT; dtype++)
        for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++) {
            cJSON_Delete(job->tally[dtype][scale].skipped);
            cJSON_Delete(job->tally[dtype][scale].unseen);
        }
}
