#include "ops/base/parallel.h"

#include "ops/base/status.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static struct {
    pthread_mutex_t lock;
    pthread_cond_t posted, finished;
    int threads, started;
    int places, busy; /* helpers that may still join; helpers at work */
    void (*task)(void *, int64_t);
    void *context;
    int64_t count, grain;
    _Atomic int64_t next;
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, 1};

int sd_core_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

static void take_items(void) {
    for (int64_t first; (first = atomic_fetch_add(&pool.next, pool.grain)) < pool.count;)
        for (int64_t item = first; item < SD_MIN(first + pool.grain, pool.count); item++)
            pool.task(pool.context, item);
}

static void *help(void *unused) {
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        while (pool.places == 0) pthread_cond_wait(&pool.posted, &pool.lock);
        pool.places--;
        pool.busy++;
        pthread_mutex_unlock(&pool.lock);
        take_items();
        pthread_mutex_lock(&pool.lock);
        if (--pool.busy == 0) pthread_cond_signal(&pool.finished);
    }
    return unused;
}

void sd_parallel_set_threads(int count) {
    pool.threads = SD_MAX(count, 1);
}

void sd_parallel_start(int64_t count, void (*task)(void *, int64_t), void *context) {
    const int helpers = count < 2 ? 0 : (int)SD_MIN(pool.threads, count) - 1;
    for (pthread_t thread; pool.started < helpers; pool.started++)
        if (pthread_create(&thread, NULL, help, NULL) == 0) pthread_detach(thread);
    pthread_mutex_lock(&pool.lock);
    pool.task = task;
    pool.context = context;
    pool.count = count;
    pool.grain = 1 + count / 16 / pool.threads;
    pool.next = 0;
    pool.places = helpers;
    pthread_mutex_unlock(&pool.lock);
    if (helpers > 0) pthread_cond_broadcast(&pool.posted);
}

void sd_parallel_finish(void) {
    take_items();
    pthread_mutex_lock(&pool.lock);
    pool.places = 0;
    while (pool.busy > 0) pthread_cond_wait(&pool.finished, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

void sd_parallel_for(int64_t count, void (*task)(void *, int64_t), void *context) {
    sd_parallel_start(count, task, context);
    sd_parallel_finish();
}
