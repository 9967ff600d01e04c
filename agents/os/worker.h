/* A thread that does one job at a time for the thread that made it. */
#ifndef OS_WORKER_H
#define OS_WORKER_H

#include "os.h"

struct os_worker;

struct os_worker_def {
    void *state; /* the worker owns it, since a job may outlive whoever asked for it */
    void (*job)(void *state);
    void (*rest)(void *state); /* may be NULL; runs after five minutes without a job */
    void (*release)(void *state);
};

/* NULL if no thread can be started; the state is then released. */
struct os_worker *os_worker_new(struct os_worker_def def);
/* Runs the job and waits for it. False if it took longer than `time_limit`: the state is then the worker's alone until
 * it is no longer busy. */
bool os_worker_run(struct os_worker *worker, int64_t time_limit);
/* Whether a job that took too long is still running. */
bool os_worker_is_busy(struct os_worker *worker);
/* Ends the thread and releases the state. A busy worker is left to do that by itself. It accepts NULL. */
void os_worker_free(struct os_worker *worker);

#endif
