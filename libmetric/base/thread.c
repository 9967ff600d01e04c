/* Starting threads, and waiting. */
#include "thread.h"

#include <errno.h>
#include <metric/time.h>
#include <signal.h>
#include <stdio.h>

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument, struct metric_error *err)
{
    pthread_t started;
    sigset_t all, before;
    char short_name[16];

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&started, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (errno)
        return metric_fail_errno(err, "cannot start a thread");

    snprintf(short_name, sizeof short_name, "%s", name);
    pthread_setname_np(started, short_name);
    if (thread)
        *thread = started;
    else
        pthread_detach(started);
    return 0;
}

int poll_until(struct pollfd *fds, size_t count, int64_t deadline)
{
    if (deadline == METRIC_NEVER)
        return ppoll(fds, count, NULL, NULL);
    int64_t now = metric_time_monotonic();
    int64_t left = deadline > now ? deadline - now : 0;
    return ppoll(fds, count, &(struct timespec){left / METRIC_SECOND, left % METRIC_SECOND}, NULL);
}
