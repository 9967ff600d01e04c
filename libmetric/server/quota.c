/* Quotas. The connections of one user, or from one address, share a quota, so that opening more of them gains no larger
 * part of what all clients have between them. */
#include "session.h"

#include <assert.h>
#include <errno.h>
#include <metric-private/memory.h>
#include <search.h>
#include <stdlib.h>

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct metric_quota_key));
}

static struct quota *find(const struct metric_server *server, const struct metric_quota_key *key)
{
    struct quota **found = tfind(key, &server->quotas, compare_keys);

    return found ? *found : NULL;
}

struct quota *quota_join(struct metric_server *server, const struct metric_peer *peer)
{
    struct quota *quota = find(server, &peer->quota);

    if (!quota) {
        quota = metric_alloc(1, sizeof *quota);
        *quota = (struct quota){peer->quota, peer->admin};
        if (!tsearch(quota, &server->quotas, compare_keys))
            metricd_out_of_memory();
    }
    quota->clients++;
    return quota;
}

void quota_leave(struct metric_server *server, struct quota *quota)
{
    assert(quota->clients > 0);
    quota->clients--;
    if (quota->clients > 0)
        return;
    tdelete(quota, &server->quotas, compare_keys);
    free(quota->intervals.items);
    free(quota);
}

size_t quota_room(const struct quota *quota, size_t held, size_t left)
{
    if (quota->admin)
        return left;
    return left > held ? (left - held) / 2 : 0;
}

int metricd_server_has_room(const struct metric_server *server, const struct metric_peer *peer, uint64_t most,
                            struct metric_error *err)
{
    const struct quota *quota = find(server, &peer->quota);

    if (server->counts.clients >= most)
        return metric_fail(err, -EUSERS, "the daemon is at its limit of %zu clients", (size_t)most);
    if (quota && quota_room(quota, quota->clients, most - server->counts.clients) == 0)
        return metric_fail(err, -EUSERS, "this user or address has %zu connections, which is its share of the %zu",
                           quota->clients, (size_t)most);
    return 0;
}

static struct interval_use *find_interval(const struct quota *quota, int64_t interval)
{
    for (size_t i = 0; i < quota->intervals.count; i++)
        if (quota->intervals.items[i].interval == interval)
            return &quota->intervals.items[i];
    return NULL;
}

int quota_subscribe(struct set *set, int64_t interval, struct metric_error *err)
{
    struct quota *quota = set->session->quota;
    struct interval_use *use = find_interval(quota, interval);
    uint64_t rate = (SAMPLE_AS_METRICS + set->plan->count) * METRIC_SECOND / (uint64_t)interval;

    if (quota->admin)
        return 0;
    if (quota->rate + rate > MOST_QUOTA_RATE)
        return metric_fail(err, -E2BIG,
                           "the subscriptions of this user or address would pass the limit of %d metrics a second; "
                           "ask for fewer, or less often",
                           MOST_QUOTA_RATE);
    if (!use && quota->intervals.count == MOST_QUOTA_INTERVALS)
        return metric_fail(err, -E2BIG, "this user or address already uses the limit of %d different intervals",
                           MOST_QUOTA_INTERVALS);
    if (use)
        use->sets++;
    else
        METRIC_PUSH(quota->intervals, (struct interval_use){interval, 1});
    set->rate = rate;
    quota->rate += rate;
    return 0;
}

void quota_unsubscribe(struct set *set, int64_t interval)
{
    struct quota *quota = set->session->quota;
    struct interval_use *use = find_interval(quota, interval);

    if (!use)
        return;
    quota->rate -= set->rate;
    if (--use->sets == 0)
        *use = quota->intervals.items[--quota->intervals.count];
}
