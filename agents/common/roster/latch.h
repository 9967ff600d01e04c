/* A latch lets an agent's `open` wait for its targets to learn their metrics, so that the first client finds them. */
#ifndef ROSTER_LATCH_H
#define ROSTER_LATCH_H

#include <semaphore.h>
#include <stddef.h>
#include <stdint.h>

/* A target's part in it, which counts once however often it arrives. */
struct latch_share {
    sem_t *arrivals; /* NULL once it has arrived */
};

void latch_arrive(struct latch_share *share);
/* Returns when `count` have arrived, or after `patience`. */
void latch_wait(sem_t *arrivals, size_t count, int64_t patience);

#endif
