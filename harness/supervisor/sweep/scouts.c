#include "harness/supervisor/sweep/scouts.h"

#include "harness/supervisor/sweep/lanes.h"

#include <pthread.h>
#include <stdlib.h>

enum { NOT_PASSED, UNDER_WAY, PASSED };

struct sd_scouts {
    sd_executor executor;
    sd_case_list cases;
    sd_verdict verdict[SD_MOST_CASES];
    _Atomic int state[SD_MOST_CASES];
    _Atomic int next, at_work;
    int thread_count;
    pthread_t thread[SD_MOST_LANES];
};

/* One failure is likely to have many like it, and each may cost a worker or a timeout. */
static void *scout(void *context) {
    sd_scouts *s = context;
    sd_worker_process worker = {0};
    sd_executor executor = s->executor;
    executor.worker = &worker;
    for (int i; sd_executor_is_alive(&executor) && (i = s->next++) < s->cases.count;) {
        sd_case c;
        sd_case_list_get(&s->cases, i, &c);
        s->state[i] = UNDER_WAY;
        sd_execute_alone(&executor, &c, &s->verdict[i], NULL);
        s->state[i] = s->verdict[i].outcome == SD_PASS && sd_executor_is_alive(&executor)
                          ? PASSED
                          : NOT_PASSED;
        if (s->verdict[i].outcome == SD_FAIL) s->next = s->cases.count;
    }
    sd_worker_process_close(&worker);
    s->at_work--;
    return NULL;
}

sd_scouts *sd_scouts_send(const sd_executor *executor, const sd_case_list *cases, int count) {
    sd_scouts *s = sd_alloc(1, sizeof *s);
    s->executor = *executor;
    sd_case_list_copy(&s->cases, cases);
    for (; s->thread_count < SD_MIN(count, SD_MOST_LANES); s->thread_count++) {
        if (pthread_create(&s->thread[s->thread_count], NULL, scout, s) != 0) break;
        s->at_work++;
    }
    return s;
}

int sd_scouts_at_work(const sd_scouts *scouts) {
    return scouts ? scouts->at_work : 0;
}

static void await_all(sd_scouts *s) {
    while (s->thread_count > 0) pthread_join(s->thread[--s->thread_count], NULL);
}

bool sd_scouts_recall(sd_scouts *scouts, const sd_case *c, sd_verdict *verdict) {
    if (!scouts) return false;
    scouts->next = scouts->cases.count;
    for (int i = 0; i < scouts->cases.count; i++) {
        sd_case scouted;
        sd_case_list_get(&scouts->cases, i, &scouted);
        if (!sd_case_equal(&scouted, c)) continue;
        if (scouts->state[i] == UNDER_WAY) await_all(scouts);
        if (scouts->state[i] != PASSED) return false;
        *verdict = scouts->verdict[i];
        return true;
    }
    return false;
}

void sd_scouts_free(sd_scouts *scouts) {
    if (!scouts) return;
    scouts->next = scouts->cases.count;
    await_all(scouts);
    free(scouts);
}
