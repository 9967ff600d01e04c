/* Parties. The connections of one user, or from one address, count together, so that opening more of them gains no
 * larger share of what all clients have between them. */
#include "session.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct metric_party_key));
}

static struct party *find(const struct metric_server *server, const struct metric_party_key *key)
{
    struct party **found = tfind(key, &server->parties, compare_keys);

    return found ? *found : NULL;
}

struct party *party_join(struct metric_server *server, const struct metric_peer *peer)
{
    struct party *party = find(server, &peer->party);

    if (!party) {
        party = metric_alloc(1, sizeof *party);
        *party = (struct party){peer->party, peer->admin};
        if (!tsearch(party, &server->parties, compare_keys))
            abort(); /* out of memory */
    }
    party->clients++;
    return party;
}

void party_leave(struct metric_server *server, struct party *party)
{
    if (--party->clients)
        return;
    tdelete(party, &server->parties, compare_keys);
    free(party->intervals.items);
    free(party);
}

size_t party_room(const struct party *party, size_t held, size_t left)
{
    return party->admin ? left : left > held ? (left - held) / 2 : 0;
}

int metricd_server_has_room(const struct metric_server *server, const struct metric_peer *peer, uint64_t most,
                            struct metric_error *err)
{
    const struct party *party = find(server, &peer->party);

    if (server->counts.clients >= most)
        return metric_fail(err, -EUSERS, "the daemon is at its limit of %zu clients", (size_t)most);
    if (party && party_room(party, party->clients, most - server->counts.clients) == 0)
        return metric_fail(err, -EUSERS, "this user or address has %zu connections, which is its share of the %zu",
                           party->clients, (size_t)most);
    return 0;
}

static struct interval_use *find_interval(const struct party *party, int64_t interval)
{
    for (size_t i = 0; i < party->intervals.count; i++)
        if (party->intervals.items[i].interval == interval)
            return &party->intervals.items[i];
    return NULL;
}

int party_subscribe(struct set *set, int64_t interval, struct metric_error *err)
{
    struct party *party = set->session->party;
    struct interval_use *use = find_interval(party, interval);
    uint64_t rate = (SAMPLE_AS_METRICS + set->plan->count) * METRIC_SECOND / (uint64_t)interval;

    if (party->admin)
        return 0;
    if (party->rate + rate > MOST_PARTY_RATE)
        return metric_fail(err, -E2BIG,
                           "the subscriptions of this user or address would pass the limit of %d metrics a second; "
                           "ask for fewer, or less often",
                           MOST_PARTY_RATE);
    if (!use && party->intervals.count == MOST_PARTY_INTERVALS)
        return metric_fail(err, -E2BIG, "this user or address already uses the limit of %d different intervals",
                           MOST_PARTY_INTERVALS);
    if (use)
        use->sets++;
    else
        METRIC_PUSH(party->intervals, (struct interval_use){interval, 1});
    party->rate += set->rate = rate;
    return 0;
}

void party_unsubscribe(struct set *set, int64_t interval)
{
    struct party *party = set->session->party;
    struct interval_use *use = find_interval(party, interval);

    if (!use)
        return;
    party->rate -= set->rate;
    if (--use->sets == 0)
        *use = party->intervals.items[--party->intervals.count];
}
