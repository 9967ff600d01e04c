/* Waiting for targets at start-up. An agent's `open` waits until each of its targets has learnt its metrics or has
 * failed to, so that the first client finds them. Each target reports once, through a semaphore of the agent's. */
#ifndef DYNAMIC_STARTUP_H
#define DYNAMIC_STARTUP_H

#include <semaphore.h>
#include <stddef.h>
#include <stdint.h>

/* One target's report. */
struct startup_report {
    sem_t *reports; /* NULL once it has been made */
};

/* Makes the report. Further calls do nothing. */
void startup_report_done(struct startup_report *report);
/* Returns when `count` targets have reported, or after `time_limit`. */
void startup_wait(sem_t *reports, size_t count, int64_t time_limit);

#endif
