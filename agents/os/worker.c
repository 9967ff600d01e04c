/* Threads for jobs that may block, or that need descriptors of their own. */
#include "worker.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#define REST_AFTER (300 * METRIC_SECOND)

struct os_worker {
    struct os_worker_def def;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool busy, ending, abandoned;
};

static void destroy(struct os_worker *worker)
{
    worker->def.release(worker->def.state);
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

/* False at the deadline. */
static bool await_change(struct os_worker *worker, int64_t deadline)
{
    struct timespec when = {deadline / METRIC_SECOND, deadline % METRIC_SECOND};

    if (deadline == METRIC_NEVER)
        return pthread_cond_wait(&worker->changed, &worker->lock) == 0;
    return pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC, &when) != ETIMEDOUT;
}

static void *work(void *argument)
{
    struct os_worker *worker = argument;
    int64_t rest_at = METRIC_NEVER;

    pthread_mutex_lock(&worker->lock);
    while (!worker->ending) {
        if (worker->busy) {
            pthread_mutex_unlock(&worker->lock);
            worker->def.job(worker->def.state);
            rest_at = worker->def.rest ? metric_time_monotonic() + REST_AFTER : METRIC_NEVER;
            pthread_mutex_lock(&worker->lock);
            worker->busy = false;
            pthread_cond_signal(&worker->changed);
        } else if (!await_change(worker, rest_at) && worker->def.rest) {
            worker->def.rest(worker->def.state);
            rest_at = METRIC_NEVER;
        }
    }
    bool abandoned = worker->abandoned;
    pthread_mutex_unlock(&worker->lock);
    if (abandoned)
        destroy(worker);
    return NULL;
}

struct os_worker *os_worker_new(struct os_worker_def def)
{
    struct os_worker *worker = metric_alloc(1, sizeof(*worker));

    worker->def = def;
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);
    if (pthread_create(&worker->thread, NULL, work, worker) == 0)
        return worker;
    destroy(worker);
    return NULL;
}

bool os_worker_run(struct os_worker *worker, int64_t time_limit)
{
    int64_t deadline = time_limit == METRIC_NEVER ? time_limit : metric_time_monotonic() + time_limit;

    pthread_mutex_lock(&worker->lock);
    assert(!worker->busy);
    worker->busy = true;
    pthread_cond_signal(&worker->changed);
    while (worker->busy && await_change(worker, deadline))
        continue;
    bool done = !worker->busy;
    pthread_mutex_unlock(&worker->lock);
    return done;
}

bool os_worker_is_busy(struct os_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    bool busy = worker->busy;
    pthread_mutex_unlock(&worker->lock);
    return busy;
}

void os_worker_free(struct os_worker *worker)
{
    if (!worker)
        return;
    pthread_t thread = worker->thread;

    pthread_mutex_lock(&worker->lock);
    bool abandoned = worker->busy;
    worker->abandoned = abandoned;
    worker->ending = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    if (abandoned) {
        pthread_detach(thread);
    } else {
        pthread_join(thread, NULL);
        destroy(worker);
    }
}
