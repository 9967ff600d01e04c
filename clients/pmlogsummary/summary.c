/* Finding the line that each series belongs to.
 *
 * An instance keeps its line for as long as it is there, even if it is renamed. One that comes later under the same
 * name carries that line on, so that a disk has one line across a restart. */
#include "summary.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

struct named_line {
    UT_hash_handle hh;
    struct summary_line *line;
    char name[];
};

static bool sums_up_alike(const struct metric_desc *a, const struct metric_desc *b)
{
    return a->semantics == b->semantics && metric_units_equal(a->units, b->units) && !a->indom == !b->indom &&
           (a->type == METRIC_HISTOGRAM) == (b->type == METRIC_HISTOGRAM);
}

static struct summary_metric *find_metric(struct summary *summary, const struct metric_desc *desc)
{
    struct summary_metric *newest, *metric;

    HASH_FIND_STR(summary->metrics, desc->name, newest);
    for (metric = newest; metric; metric = metric->older)
        if (sums_up_alike(&metric->desc, desc))
            return metric;

    metric = metric_arena_alloc(&summary->arena, 1, sizeof *metric);
    *metric = (struct summary_metric){metric_desc_copy(desc, &summary->arena), 1, .older = newest};
    if (desc->semantics == METRIC_COUNTER && desc->type != METRIC_HISTOGRAM) {
        struct metric_units in_seconds = desc->units;

        in_seconds.time_scale = METRIC_SEC;
        metric->factor = metric_units_factor(desc->units, in_seconds);
    }
    if (newest)
        HASH_DEL(summary->metrics, newest);
    HASH_ADD_KEYPTR(hh, summary->metrics, metric->desc.name, strlen(metric->desc.name), metric);
    return metric;
}

static struct named_line *find_name(struct summary *summary, struct summary_metric *metric, const char *name)
{
    size_t length = strlen(name);
    struct named_line *named;

    HASH_FIND(hh, metric->by_name, name, length, named);
    if (!named) {
        named = metric_arena_alloc(&summary->arena, 1, sizeof *named + length + 1);
        memcpy(named->name, name, length);
        HASH_ADD_KEYPTR(hh, metric->by_name, named->name, length, named);
    }
    return named;
}

static struct summary_line *new_line(struct summary *summary, struct summary_metric *metric)
{
    if (summary->lines_reached == summary->lines.count) {
        struct summary_line *line = metric_arena_alloc(&summary->arena, 1, sizeof *line);

        line->factor = metric->factor;
        METRIC_PUSH(summary->lines, line);
        METRIC_PUSH(metric->lines, line);
    }
    return summary->lines.items[summary->lines_reached++];
}

static struct series_figures *find_line(void *state, const struct series_key *key, struct series_figures *current)
{
    struct summary *summary = state;
    struct summary_line *line = (struct summary_line *)current;
    const char *name = key->instance ? key->instance->name : "";

    if (line && (!key->instance || strcmp(line->instance, name) == 0))
        return current;

    struct summary_metric *metric = find_metric(summary, key->desc);
    struct named_line *named = find_name(summary, metric, name);
    if (!line)
        line = named->line && !named->line->is_open ? named->line : new_line(summary, metric);
    named->line = line;
    line->is_open = true;
    free(line->instance);
    line->instance = key->instance ? metric_strdup(name) : NULL;
    return &line->reading;
}

static void end_line(void *state, struct series_figures *reading)
{
    (void)state;
    ((struct summary_line *)reading)->is_open = false;
}

static void add_to_bin(const struct summary *summary, struct summary_line *line, double value, uint64_t count)
{
    double width = (line->figures.most - line->figures.least) / (double)summary->bin_count;
    double place = width > 0 ? ceil((value - line->figures.least) / width) - 1 : 0;
    size_t bin = 0;

    if (place > 0)
        bin = place < (double)summary->bin_count ? (size_t)place : summary->bin_count - 1;
    if (!line->bins)
        line->bins = metric_alloc(summary->bin_count, sizeof *line->bins);
    line->bins[bin] += count;
}

static void observe(void *state, struct series_figures *reading, double value, uint64_t count)
{
    const struct summary *summary = state;
    struct summary_line *line = (struct summary_line *)reading;

    if (summary->binning)
        add_to_bin(summary, line, value * line->factor, count);
    else
        sketch_add(&line->sketch, value * line->factor, count);
}

static void add_histogram(void *state, struct series_figures *reading, const struct metric_histogram *added,
                          int64_t time)
{
    if (!((const struct summary *)state)->binning)
        buckets_add(&((struct summary_line *)reading)->buckets, reading, added, time);
}

static int show_progress(void *state, int64_t time)
{
    progress_show(&((struct summary *)state)->progress, time);
    return 0;
}

static int read_archive(struct summary *summary, const struct metric_query *query, struct metric_error *err)
{
    struct series_figures_reader reader = {find_line, end_line, NULL, add_histogram, show_progress, summary};

    if (summary->percentiles || summary->binning)
        reader.observe = observe;
    return metricd_series_figures(summary->cli->contexts.items[0], query, &summary->cli->window, &reader, err);
}

static void keep_figures(struct summary_line *line)
{
    assert(!line->is_open);
    line->figures = line->reading;
    line->figures.total *= line->factor;
    line->figures.least *= line->factor;
    line->figures.most *= line->factor;
}

static void forget_names(struct summary *summary)
{
    for (struct summary_metric *newest = summary->metrics; newest; newest = newest->hh.next)
        for (struct summary_metric *metric = newest; metric; metric = metric->older)
            HASH_CLEAR(hh, metric->by_name);
}

/* The bins lie between the least and the most, so they need a second pass. A histogram's buckets go in at their upper
 * bounds. */
static int fill_bins(struct summary *summary, const struct metric_query *query, struct metric_error *err)
{
    for (size_t i = 0; i < summary->lines.count; i++) {
        struct summary_line *line = summary->lines.items[i];

        for (size_t j = 0; j < line->buckets.bounds.count; j++)
            add_to_bin(summary, line, line->buckets.bounds.items[j], line->buckets.counts.items[j]);
    }
    forget_names(summary);
    summary->lines_reached = 0;
    summary->binning = true;
    return read_archive(summary, query, err);
}

static int compare_metrics(const struct summary_metric *a, const struct summary_metric *b)
{
    return strcmp(a->desc.name, b->desc.name);
}

int summary_take(struct summary *summary, const struct metric_query *query, struct metric_error *err)
{
    struct cli *cli = summary->cli;

    summary->progress = (struct progress){cli, cli->window.start, cli->window.end};

    int rc = read_archive(summary, query, err);
    for (size_t i = 0; i < summary->lines.count; i++)
        keep_figures(summary->lines.items[i]);
    if (rc == 0 && summary->bin_count)
        rc = fill_bins(summary, query, err);
    progress_hide(&summary->progress);
    HASH_SORT(summary->metrics, compare_metrics);
    return rc;
}

void summary_free(struct summary *summary)
{
    for (size_t i = 0; i < summary->lines.count; i++) {
        struct summary_line *line = summary->lines.items[i];

        free(line->sketch.buckets.items);
        buckets_free(&line->buckets);
        free(line->bins);
        free(line->instance);
    }
    free(summary->lines.items);
    forget_names(summary);
    for (struct summary_metric *newest = summary->metrics; newest; newest = newest->hh.next)
        for (struct summary_metric *metric = newest; metric; metric = metric->older)
            free(metric->lines.items);
    HASH_CLEAR(hh, summary->metrics);
    metric_arena_free(&summary->arena);
}
