/* The recent past of a live host, in memory. Its user does the locking. */
#ifndef CHART_HISTORY_H
#define CHART_HISTORY_H

#include "table.h"

enum { MOST_STRETCHES = 1 << 20, MOST_TRAILS = 50000 };

/* All zeros is an empty history. */
struct history {
    struct trail *trails;
    size_t stretches;
    int64_t forgotten; /* all before this time */
    struct metric_buffer key;
};

/* The series had this value from just after `from` until `to`. Time that it already covers is left as it is. */
void history_add(struct history *history, const struct identity *identity, int64_t from, int64_t to, double value);
/* Forgets what is older than `time`, and more if that is needed to stay within MOST_STRETCHES. */
void history_trim(struct history *history, int64_t time, int64_t now);
/* Adds to the table what the query's metrics did after `since`. */
void history_read(const struct history *history, const struct metric_query *query, int64_t since, struct table *table);
void history_free(struct history *history);

#endif
