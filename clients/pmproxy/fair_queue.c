/* Two semaphores for each request: that of its address, and then the common one. */
#include "fair_queue.h"

#include <errno.h>
#include <netinet/in.h>
#include <time.h>

enum { MOST_SECONDS = 30 };

void fair_queue_init(struct fair_queue *queue, unsigned places)
{
    sem_init(&queue->common, 0, places);
    for (size_t i = 0; i < FAIR_QUEUE_LANES; i++)
        sem_init(&queue->lanes[i], 0, places > 1 ? places - 1 : 1);
}

/* One host can have every address of a /64. */
static uint64_t network_of(const struct sockaddr *client)
{
    if (client->sa_family == AF_INET)
        return ((const struct sockaddr_in *)client)->sin_addr.s_addr;

    const struct in6_addr *six = &((const struct sockaddr_in6 *)client)->sin6_addr;
    if (IN6_IS_ADDR_V4MAPPED(six))
        return six->s6_addr32[3];
    return (uint64_t)six->s6_addr32[0] << 32 | six->s6_addr32[1];
}

static sem_t *lane_of(struct fair_queue *queue, const struct sockaddr *client)
{
    return &queue->lanes[network_of(client) % FAIR_QUEUE_LANES];
}

int fair_queue_enter(struct fair_queue *queue, const struct sockaddr *client, struct metric_error *err)
{
    const struct timespec deadline = {time(NULL) + MOST_SECONDS};

    if (sem_timedwait(lane_of(queue, client), &deadline) == 0) {
        if (sem_timedwait(&queue->common, &deadline) == 0)
            return 0;
        sem_post(lane_of(queue, client));
    }
    return metric_fail(err, -EBUSY, "too busy with other requests; try again");
}

void fair_queue_leave(struct fair_queue *queue, const struct sockaddr *client)
{
    sem_post(&queue->common);
    sem_post(lane_of(queue, client));
}
