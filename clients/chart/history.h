/* The recent past of a live host, in memory. Its user does the locking.
 *
 * Each series is a list of periods in which it had one value, so those that keep still cost almost nothing. The present
 * value of every series is always kept. The past has a bound, and when that is reached the metrics that hold the most
 * give some up: first the past of their smallest series, and only then the oldest values of the largest. */
#ifndef CHART_HISTORY_H
#define CHART_HISTORY_H

#include "table.h"

/* In periods. A series that has ended counts as several more, for its name. */
enum { MOST_PAST = 1 << 20 };

/* Set the first, and zero the rest. */
struct host_history {
    int64_t interval; /* between samples */
    struct kept_metric *metrics;
    size_t added; /* since it was last trimmed, in the units of MOST_PAST */
    struct metric_buffer key;
};

/* Adds the numbers and histograms of a sample. `rates` is what metric_rates_next made of `raw`. It counts at `tick`;
 * `previous` is the tick of the same stream's sample before it, or 0 after a gap. */
void history_add(struct host_history *history, const struct metric_sample *raw, const struct metric_sample *rates,
                 int64_t previous, int64_t tick);
/* Forgets what is older than `oldest` or later than `now`, and more if that is needed to stay within MOST_PAST. */
void history_trim(struct host_history *history, int64_t oldest, int64_t now);
/* The time after which nothing of the query's metrics has been dropped for want of room; or 0. */
int64_t history_complete_since(const struct host_history *history, const struct metric_query *query);
/* Adds to the table what the query's metrics did. Those that the table has already are taken only after `since`. */
void history_read(const struct host_history *history, const struct metric_query *query, int64_t since,
                  struct chart_table *table);
void history_free(struct host_history *history);

#endif
