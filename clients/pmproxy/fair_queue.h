/* A queue for costly requests, in which no client can keep the others waiting. */
#ifndef PMPROXY_FAIR_QUEUE_H
#define PMPROXY_FAIR_QUEUE_H

#include <metric/error.h>
#include <semaphore.h>
#include <sys/socket.h>

enum { FAIR_QUEUE_LANES = 251 };

/* A request waits in the lane of its address first, so those of one address never fill the common queue. */
struct fair_queue {
    sem_t common, lanes[FAIR_QUEUE_LANES];
};

/* So many requests run at once; and of one address, one fewer, or one. */
void fair_queue_init(struct fair_queue *queue, unsigned places);
/* Waits for a place, and fails with -EBUSY if that takes too long. After success, fair_queue_leave must follow. */
int fair_queue_enter(struct fair_queue *queue, const struct sockaddr *client, struct metric_error *err);
void fair_queue_leave(struct fair_queue *queue, const struct sockaddr *client);

#endif
