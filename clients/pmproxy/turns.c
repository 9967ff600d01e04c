/* Turns. */
#include "turns.h"

#include <errno.h>
#include <netinet/in.h>
#include <time.h>

enum { MOST_SECONDS = 30 };

void turns_init(struct turns *turns, unsigned places)
{
    sem_init(&turns->common, 0, places);
    for (size_t i = 0; i < TURNS_LANES; i++)
        sem_init(&turns->lanes[i], 0, places > 1 ? places - 1 : 1);
}

/* One host can have every address of a /64. */
static sem_t *lane_of(struct turns *turns, const struct sockaddr *client)
{
    const struct in6_addr *six = &((const struct sockaddr_in6 *)client)->sin6_addr;
    uint64_t key = client->sa_family == AF_INET ? ((const struct sockaddr_in *)client)->sin_addr.s_addr
                   : IN6_IS_ADDR_V4MAPPED(six)  ? six->s6_addr32[3]
                                                : (uint64_t)six->s6_addr32[0] << 32 | six->s6_addr32[1];

    return &turns->lanes[key % TURNS_LANES];
}

int turns_take(struct turns *turns, const struct sockaddr *client, struct metric_error *err)
{
    const struct timespec deadline = {time(NULL) + MOST_SECONDS};

    if (sem_timedwait(lane_of(turns, client), &deadline) == 0) {
        if (sem_timedwait(&turns->common, &deadline) == 0)
            return 0;
        sem_post(lane_of(turns, client));
    }
    return metric_fail(err, -EBUSY, "too busy with other requests; try again");
}

void turns_give(struct turns *turns, const struct sockaddr *client)
{
    sem_post(&turns->common);
    sem_post(lane_of(turns, client));
}
