/* Following live hosts on a thread of its own, so that whoever draws never waits for one.
 *
 * A metric is sampled from when it is first asked for, until it has not been asked for in a while. */
#ifndef CHART_FOLLOW_H
#define CHART_FOLLOW_H

#include "table.h"

enum { MOST_FOLLOWED_NAMES = 2000 };

struct follower;
struct followed;

struct host_state {
    bool up, heard; /* `heard` is false until the first answer or failure */
    char problem[sizeof((struct metric_error){0}).text], hostname[256];
    int64_t first; /* when it first answered, or 0 */
};

/* `keep` is how much of the past to remember. */
struct follower *follower_new(int64_t interval, int64_t keep) METRIC_NEVER_NULL;
/* Before it starts. The context is the follower's alone until that is freed. */
struct followed *follower_add(struct follower *follower, struct metric_context *context) METRIC_NEVER_NULL;
/* Starts the thread, unless there are no hosts. */
int follower_start(struct follower *follower, struct metric_error *err);
/* Stops the thread. Accepts NULL. */
void follower_free(struct follower *follower);

/* Any thread may call these. */
int64_t followed_interval(const struct followed *host);
struct host_state followed_state(struct followed *host);
/* Makes sure that the query's metrics are being sampled; with `for_good`, whether anyone asks for them or not. */
int followed_want(struct followed *host, const struct metric_query *query, bool for_good, struct metric_error *err);
/* The time from which all of them have been. */
int64_t followed_since(struct followed *host, const struct metric_query *query);
/* Adds their values to the table as history_read does, and notes the names that give nothing. */
void followed_read(struct followed *host, const struct metric_query *query, int64_t since, struct chart_table *table);

#endif
