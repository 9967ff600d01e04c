/* Looking near each edge first, and further only for the metrics that were not there. */
#include "neighbours.h"

#include <metric/archive.h>
#include <metric/derived.h>
#include <stdlib.h>

/* Two records of a metric that is recorded hourly. */
#define REACH (125 * 60 * METRIC_SECOND)

struct search {
    struct table seen; /* a series for each metric, whose `last` has the record that the window must take in */
    bool as_one;       /* all metrics count as the same */
    bool earlier;
};

static int note_run(const struct metric_run *run, void *argument)
{
    struct search *search = argument;
    struct series *metric =
        run->desc ? table_reach(&search->seen, &(struct identity){search->as_one ? "" : run->desc->name}) : NULL;

    if (!metric)
        return 0;
    struct record *found = &metric->last;
    int64_t latest = run->time[run->count - 1];
    if (!search->earlier) {
        found->time = found->time && found->time < run->time[0] ? found->time : run->time[0];
    } else if (latest > found->time) {
        /* The record before it tells a series that is seldom recorded from one that was missing for a while. */
        found->spacing = run->count > 1 ? latest - run->time[run->count - 2] : found->time ? latest - found->time : 0;
        found->time = latest;
    }
    return 0;
}

static int stop_at_first(const struct metric_run *run, void *argument)
{
    note_run(run, argument);
    return run->desc != NULL;
}

/* Where the window should end on one side: at `margin`, or between there and `limit`. A NULL catalog is anything. */
static int64_t reach_out(struct metric_context *archive, const struct metric_catalog *catalog, int64_t edge,
                         int64_t margin, int64_t limit)
{
    struct search search = {.as_one = !catalog, .earlier = limit < margin};
    struct metric_window near = {search.earlier ? margin : edge, search.earlier ? edge : margin};
    struct metric_window far = {search.earlier ? limit : margin, search.earlier ? margin : limit};
    METRIC_VECTOR(struct metric_selector) names = {0};
    struct metric_error unused;
    size_t lacking = 0;

    if (!catalog)
        METRIC_PUSH(names, (struct metric_selector){""});
    for (size_t i = 0; catalog && i < catalog->count; i++) {
        const struct metric_desc *desc = &catalog->descs[i];
        if (metric_type_is_numeric(desc->type) && desc->semantics != METRIC_DISCRETE &&
            !metric_context_derives(archive, desc->name))
            METRIC_PUSH(names, (struct metric_selector){desc->name});
    }
    if (names.count)
        metric_archive_scan(archive, &(struct metric_query){names.count, names.items}, &near,
                            names.count == 1 ? stop_at_first : note_run, &search, &unused);
    for (size_t i = 0; i < names.count; i++)
        if (!table_find(&search.seen, &(struct identity){names.items[i].name}))
            names.items[lacking++] = names.items[i];
    table_free(&search.seen);

    if (lacking)
        metric_archive_scan(archive, &(struct metric_query){lacking, names.items}, &far, note_run, &search, &unused);
    for (size_t i = 0; i < search.seen.series.count; i++) {
        const struct record *found = &search.seen.series.items[i]->last;
        int64_t time = found->time - found->spacing;
        margin = (search.earlier ? time < margin : time > margin) ? time : margin;
    }
    table_free(&search.seen);
    free(names.items);
    return margin;
}

struct metric_window widen_for_metrics(struct metric_context *archive, const struct metric_catalog *catalog,
                                       struct metric_window shown, struct metric_window wide, int64_t until)
{
    int64_t first = metric_context_about(archive)->first, last = metric_context_about(archive)->last;
    int64_t earliest = shown.start - REACH > first ? shown.start - REACH : first;
    int64_t latest = shown.end + REACH < last ? shown.end + REACH : last;

    latest = latest < until ? latest : until;
    if (earliest < wide.start && wide.start < last)
        wide.start = reach_out(archive, catalog, shown.start, wide.start, earliest);
    if (latest > wide.end && wide.end > first)
        wide.end = reach_out(archive, catalog, shown.end, wide.end, latest);
    return wide;
}

struct metric_window widen_for_records(struct metric_context *archive, struct metric_window shown,
                                       struct metric_window wide, int64_t until)
{
    return widen_for_metrics(archive, NULL, shown, wide, until);
}
