/* Finding the series that each run belongs to. */
#include "summary.h"

#include <stdlib.h>

/* Leads from an instance's id, or from its name, to its series. */
struct alias {
    UT_hash_handle hh;
    struct series *series;
    char key[];
};

static struct metric *find_metric(struct summary *summary, const struct metric_desc *desc)
{
    struct metric *newest, *metric;

    HASH_FIND_STR(summary->metrics, desc->name, newest);
    for (metric = newest; metric; metric = metric->older)
        if (metric->desc.semantics == desc->semantics && metric_units_equal(metric->desc.units, desc->units) &&
            !metric->desc.indom == !desc->indom &&
            (metric->desc.type == METRIC_HISTOGRAM) == (desc->type == METRIC_HISTOGRAM))
            return metric;

    struct metric_units in_seconds = desc->units;
    in_seconds.time_scale = METRIC_SEC;
    metric = metric_arena_alloc(&summary->arena, 1, sizeof *metric);
    *metric = (struct metric){metric_desc_copy(desc, &summary->arena),
                              metric_units_factor(desc->units, in_seconds) * METRIC_SECOND, .older = newest};
    if (newest)
        HASH_DEL(summary->metrics, newest);
    HASH_ADD_KEYPTR(hh, summary->metrics, metric->desc.name, strlen(metric->desc.name), metric);
    return metric;
}

/* An id is always 8 bytes that end in a 9th of 1, and a name ends in its NUL. */
static struct alias *find_alias(struct summary *summary, struct metric *metric, const void *key, size_t length)
{
    struct alias *alias;

    HASH_FIND(hh, metric->aliases, key, length, alias);
    if (!alias) {
        alias = metric_arena_alloc(&summary->arena, 1, sizeof *alias + length);
        memcpy(alias->key, key, length);
        HASH_ADD_KEYPTR(hh, metric->aliases, alias->key, length, alias);
    }
    return alias;
}

/* The series that last had the run's name, if there is one and it is not another instance's still; else a new one. */
static struct series *resume(struct summary *summary, struct metric *metric, const struct metric_run *run,
                             struct series *namesake, bool same_id)
{
    if (namesake && (same_id || !namesake->has_last || namesake->gaps != summary->gaps ||
                     namesake->epoch != run->epoch || namesake->monotonic < run->monotonic[0])) {
        namesake->has_last = namesake->has_last && (same_id || metric->desc.semantics != METRIC_COUNTER);
        return namesake;
    }

    struct series *series = metric_arena_alloc(&summary->arena, 1, sizeof *series);
    METRIC_PUSH(metric->series, series);
    return series;
}

/* An instance is known by its id while its source runs, though it be renamed; after that, by its name. */
struct series *summary_find(struct summary *summary, const struct metric_run *run, const struct metric **found)
{
    struct metric *metric = find_metric(summary, run->desc);
    const char *name = run->instance ? run->instance->name : "";
    char id[9] = {[8] = 1};

    *found = metric;
    memcpy(id, &(uint64_t){run->instance ? run->instance->id : 0}, 8);
    struct alias *by_id = find_alias(summary, metric, id, sizeof id);
    struct series *series = by_id->series;
    bool continues = series && series->has_last && series->epoch == run->epoch && series->gaps == summary->gaps;
    if (continues && (!run->instance || strcmp(series->instance, name) == 0))
        return series;

    struct alias *by_name = find_alias(summary, metric, name, strlen(name) + 1);
    if (!continues)
        series = resume(summary, metric, run, by_name->series, by_name->series == by_id->series);
    free(series->instance);
    series->instance = run->instance ? metric_strdup(name) : NULL;
    return by_id->series = by_name->series = series;
}

static void end_all(struct summary *summary, int64_t time, bool forget)
{
    for (struct metric *newest = summary->metrics; newest; newest = newest->hh.next)
        for (struct metric *metric = newest; metric; metric = metric->older)
            for (size_t i = 0; (forget || metric->desc.semantics == METRIC_DISCRETE) && i < metric->series.count; i++) {
                if (metric->desc.semantics == METRIC_DISCRETE && !summary->binning)
                    series_extend(metric->series.items[i], time);
                metric->series.items[i]->has_last = false;
            }
}

static int take_run(const struct metric_run *run, void *argument)
{
    struct summary *summary = argument;
    const struct metric *metric;

    if (!run->desc) {
        end_all(summary, run->time[0], false);
        summary->gaps++;
        return 0;
    }

    struct series *series = summary_find(summary, run, &metric);
    series_add(summary, metric, series, run);
    progress_show(&summary->progress, run->time[0]);
    return 0;
}

static int compare_metrics(const struct metric *a, const struct metric *b)
{
    return strcmp(a->desc.name, b->desc.name);
}

static void bin_histograms(struct summary *summary)
{
    for (struct metric *newest = summary->metrics; newest; newest = newest->hh.next)
        for (struct metric *metric = newest; metric; metric = metric->older)
            for (size_t i = 0; i < metric->series.count; i++)
                series_bin_pile(summary, metric->series.items[i]);
}

int summary_take(struct summary *summary, const struct metric_query *query, const struct metric_catalog *catalog,
                 struct metric_error *err)
{
    struct cli *cli = summary->cli;
    int rc = 0;

    summary->progress = (struct progress){cli, cli->window.start, cli->window.end};
    /* The bins lie between the least and the most, so they need a second pass. */
    for (int pass = 0; rc == 0 && pass < (summary->bin_count ? 2 : 1); pass++) {
        summary->binning = pass > 0;
        rc = metric_archive_scan(cli->contexts.items[0], query, &cli->window, take_run, summary, err);
        end_all(summary, cli->window.end, true);
    }
    if (rc == 0)
        rc = histograms_take(summary, query, catalog, err);
    if (summary->bin_count)
        bin_histograms(summary);
    progress_hide(&summary->progress);
    HASH_SORT(summary->metrics, compare_metrics);
    return rc;
}

void summary_free(struct summary *summary)
{
    for (struct metric *newest = summary->metrics; newest; newest = newest->hh.next)
        for (struct metric *metric = newest; metric; metric = metric->older) {
            for (size_t i = 0; i < metric->series.count; i++) {
                free(metric->series.items[i]->sketch.buckets.items);
                pile_free(&metric->series.items[i]->pile);
                free(metric->series.items[i]->bins);
                free(metric->series.items[i]->instance);
            }
            free(metric->series.items);
            HASH_CLEAR(hh, metric->aliases);
        }
    HASH_CLEAR(hh, summary->metrics);
    metric_arena_free(&summary->arena);
}
