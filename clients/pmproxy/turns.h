/* Taking turns at costly work, so that no client keeps the others from theirs. */
#ifndef PMPROXY_TURNS_H
#define PMPROXY_TURNS_H

#include <metric/error.h>
#include <semaphore.h>
#include <sys/socket.h>

enum { TURNS_LANES = 251 };

/* A request waits in the lane of its address first, so those of one address never fill the common queue. */
struct turns {
    sem_t common, lanes[TURNS_LANES];
};

/* So many run at once; and of one address, one fewer, or one. */
void turns_init(struct turns *turns, unsigned places);
int turns_take(struct turns *turns, const struct sockaddr *client, struct metric_error *err);
void turns_give(struct turns *turns, const struct sockaddr *client);

#endif
