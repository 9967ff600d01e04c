/* Waiting for targets at start-up. */
#include "startup.h"

#include <metric/time.h>
#include <time.h>

void startup_report_done(struct startup_report *report)
{
    if (report->reports)
        sem_post(report->reports);
    report->reports = NULL;
}

void startup_wait(sem_t *reports, size_t count, int64_t time_limit)
{
    int64_t end = metric_time_monotonic() + time_limit;
    const struct timespec deadline = {end / METRIC_SECOND, end % METRIC_SECOND};

    while (count > 0 && sem_clockwait(reports, CLOCK_MONOTONIC, &deadline) == 0)
        count--;
}
