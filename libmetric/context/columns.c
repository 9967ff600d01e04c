/* Reading an archive column by column: the calls of <metric-private/series.h>, and metric_archive_scan.
 *
 * Plain numbers come straight from the archive's columns. Histograms and derived metrics have none, so they are read
 * record by record, in a second pass. */
#include "archive.h"
#include "derivation.h"
#include "series/readers.h"

#include <metric/derived.h>
#include <metric/sampler.h>
#include <stdlib.h>

/* A query, parted by how its metrics are read. */
struct parted {
    struct metric_query by_column, by_record;
    struct metric_arena arena;
};

static int compare_selectors(const void *a, const void *b)
{
    return strcmp(((const struct metric_selector *)a)->name, ((const struct metric_selector *)b)->name);
}

/* Gives `into` the instances of `other` too. */
static void join_instances(struct metric_selector *into, const struct metric_selector *other,
                           struct metric_arena *arena)
{
    if (!into->instance_count || !other->instance_count) {
        into->instance_count = 0;
        return;
    }

    const char **names = metric_arena_alloc(arena, into->instance_count + other->instance_count, sizeof *names);
    memcpy(names, into->instances, into->instance_count * sizeof *names);
    memcpy(names + into->instance_count, other->instances, other->instance_count * sizeof *names);
    into->instances = names;
    into->instance_count += other->instance_count;
}

/* A metric that several selectors take must still come only once in each record. Returns how many are left. */
static size_t join_namesakes(struct metric_selector *selectors, size_t count, struct metric_arena *arena)
{
    size_t kept = 0;

    if (count)
        qsort(selectors, count, sizeof *selectors, compare_selectors);
    for (size_t i = 0; i < count; i++)
        if (kept && compare_selectors(&selectors[kept - 1], &selectors[i]) == 0)
            join_instances(&selectors[kept - 1], &selectors[i], arena);
        else
            selectors[kept++] = selectors[i];
    return kept;
}

static int part_query(struct parted *parted, struct metric_context *archive, const struct metric_query *query,
                      struct metric_error *err)
{
    struct metric_query names = {query->count, query->selectors, query->flags & ~(unsigned)METRIC_QUERY_HELP};
    struct metric_catalog *catalog;

    *parted = (struct parted){0};
    if (metric_context_describe(archive, &names, &catalog, err) != 0)
        return err->code;

    bool any_derived = derivation_applies(archive, query);
    struct metric_selector *plain = metric_arena_alloc(&parted->arena, catalog->count, sizeof *plain);
    struct metric_selector *other = metric_arena_alloc(&parted->arena, catalog->count, sizeof *other);
    size_t plain_count = 0, other_count = 0;
    for (const struct metric_desc *desc = catalog->descs; desc < catalog->descs + catalog->count; desc++) {
        struct metric_selector alone = query->selectors[desc->selector];

        if (desc->type == METRIC_NO_TYPE || desc->type == METRIC_STRING)
            continue;
        alone.name = metric_arena_strdup(&parted->arena, desc->name);
        if (desc->type == METRIC_HISTOGRAM || (any_derived && metric_context_derives(archive, desc->name)))
            other[other_count++] = alone;
        else
            plain[plain_count++] = alone;
    }
    metric_catalog_unref(catalog);

    /* By their own selectors, the columns also take in a metric that used to be a number. */
    parted->by_column = any_derived ? (struct metric_query){plain_count, plain, names.flags} : names;
    parted->by_record = (struct metric_query){join_namesakes(other, other_count, &parted->arena), other, names.flags};
    return 0;
}

/* Calls `take` with each sample of the stream, until that returns other than 0. */
static int each_sample(struct metric_context *archive, const struct metric_query *query,
                       const struct metric_window *window, int (*take)(const struct metric_sample *, const void *),
                       const void *argument, struct metric_error *err)
{
    struct metric_stream *stream;
    struct metric_sample *sample;
    int verdict = 0;

    if (!query->count)
        return 0;

    int rc = metric_stream_open(&stream, archive, query, window, err);
    if (rc < 0)
        return rc;
    while (verdict == 0) {
        rc = metric_stream_next(stream, &sample, err);
        if (rc < 0)
            break;
        verdict = take(sample, argument);
        metric_sample_unref(sample);
    }
    metric_stream_close(stream);
    return rc == 0 || rc == METRIC_EEND ? verdict : rc;
}

struct slab_taker {
    slab_fn *fn;
    void *argument;
};

static int give_record(const struct metric_sample *record, const void *argument)
{
    const struct slab_taker *taker = argument;
    int rc = 0;

    if (record->error)
        return slab_give_gap(record->time, taker->fn, taker->argument);
    for (size_t i = 0; rc == 0 && i < record->count; i++) {
        const struct metric_result *result = &record->results[i];

        if (is_recorded(result) && result->desc->type != METRIC_NO_TYPE && result->desc->type != METRIC_STRING)
            rc = slab_give_result(record, result, taker->fn, taker->argument);
    }
    return rc;
}

static int give_records(struct metric_context *archive, const struct metric_query *query, struct metric_window window,
                        struct slab_taker taker, struct metric_error *err)
{
    window.replay = METRIC_REPLAY_RECORDS;
    window.flags &= METRIC_FROM_FIRST_VALUE | METRIC_TO_LAST_VALUE;
    return each_sample(archive, query, &window, give_record, &taker, err);
}

static int take_step(const struct metric_sample *step, const void *columns)
{
    return columns_add_step(*(struct columns *const *)columns, step);
}

int metricd_series_columns(struct metric_context *archive, const struct metric_query *query,
                           const struct series_columns_reader *reader, struct metric_error *err)
{
    const struct archive_module *module = archive_module_of(archive, err);
    const struct series_grid *grid = &reader->grid;
    struct metric_window window = {grid->start ? grid->start : 1, series_column_end(grid, grid->columns - 1),
                                   grid->step};
    int64_t last = metric_context_about(archive)->latest;
    struct parted parted;

    if (!module || part_query(&parted, archive, query, err) < 0)
        return err->code;
    if (reader->until && reader->until < last)
        last = reader->until;
    if (window.end > last + grid->step)
        window.end = last + grid->step;

    int rc = 0;
    if (window.start < window.end && parted.by_column.count) {
        struct columns *columns = columns_open(reader);

        rc = module->slabs(archive, &parted.by_column, &window, true, columns_add, columns);
        columns_close(columns, last);
    }
    if (reader->until && window.end > reader->until)
        window.end = reader->until;
    window.replay = REPLAY_TOTALS;
    if (window.start < window.end && rc == 0) {
        struct columns *columns = columns_open(reader);

        rc = each_sample(archive, &parted.by_record, &window, take_step, &columns, err);
        columns_close(columns, last);
    }
    metric_arena_free(&parted.arena);
    return rc;
}

/* A window's ends as times, whether or not they were chosen. */
struct ends {
    int64_t start, end;
};

static struct ends ends_of(const struct metric_window *window)
{
    bool has_start = window->start && !(window->flags & METRIC_FROM_FIRST_VALUE);
    bool has_end = window->end && !(window->flags & METRIC_TO_LAST_VALUE);

    return (struct ends){has_start ? window->start : INT64_MIN, has_end ? window->end : INT64_MAX};
}

int metricd_series_figures(struct metric_context *archive, const struct metric_query *query,
                           const struct metric_window *window, const struct series_figures_reader *reader,
                           struct metric_error *err)
{
    const struct archive_module *module = archive_module_of(archive, err);
    struct metric_window wide = window ? *window : (struct metric_window){0};
    struct ends ends = ends_of(&wide);
    int64_t last = metric_context_about(archive)->last;
    struct parted parted;

    if (!module || part_query(&parted, archive, query, err) < 0)
        return err->code;
    if (ends.start > INT64_MIN + LARGEST_SLACK)
        wide.start -= LARGEST_SLACK;
    if (ends.end < INT64_MAX - LARGEST_SLACK)
        wide.end += LARGEST_SLACK;

    int rc = 0;
    if (parted.by_column.count) {
        struct figures *figures = figures_open(reader, ends.start, ends.end);

        rc = module->slabs(archive, &parted.by_column, &wide, false, figures_add, figures);
        figures_close(figures, last);
    }
    if (rc == 0) {
        struct figures *figures = figures_open(reader, ends.start, ends.end);

        rc = give_records(archive, &parted.by_record, wide, (struct slab_taker){figures_add, figures}, err);
        figures_close(figures, last);
    }
    metric_arena_free(&parted.arena);
    return rc;
}

struct run_taker {
    struct ends ends;
    metric_run_fn *fn;
    void *argument;
};

static int give_run(const struct run_taker *taker, const struct slab *slab, const struct slab_run *whole)
{
    size_t first = whole->first, end = whole->first + whole->count;

    while (first < end && slab->time[first] < taker->ends.start)
        first++;
    while (first < end && slab->time[end - 1] > taker->ends.end)
        end--;
    if (first == end)
        return 0;

    struct metric_run run = {slab->desc,         slab->desc->indom ? &whole->instance : NULL,
                             slab->epoch,        end - first,
                             slab->time + first, slab->monotonic + first};
    run.values = slab->load(slab, whole, &run.constant);
    if (!run.values)
        return 0;
    if (!run.constant)
        run.values += first - whole->first;
    return taker->fn(&run, taker->argument);
}

static int give_runs(const struct slab *slab, void *argument)
{
    const struct run_taker *taker = argument;
    bool in_window = slab->time[0] >= taker->ends.start && slab->time[0] <= taker->ends.end;
    int rc = 0;

    /* Nothing may be worked out across values that are lost, either. */
    if (in_window && (!slab->desc || slab->lost))
        return taker->fn(&(struct metric_run){.count = 1, .time = slab->time, .monotonic = slab->time},
                         taker->argument);
    for (size_t i = 0; rc == 0 && i < slab->run_count && metric_type_is_numeric(slab->desc->type); i++)
        rc = give_run(taker, slab, &slab->runs[i]);
    return rc;
}

int metric_archive_scan(struct metric_context *context, const struct metric_query *query,
                        const struct metric_window *window, metric_run_fn *fn, void *argument, struct metric_error *err)
{
    const struct archive_module *module = archive_module_of(context, err);
    struct metric_window chosen = window ? *window : (struct metric_window){0};
    struct run_taker taker = {ends_of(&chosen), fn, argument};

    if (!module)
        return err->code;
    if (derivation_applies(context, query))
        return give_records(context, query, chosen, (struct slab_taker){give_runs, &taker}, err);
    return module->slabs(context, query, &chosen, false, give_runs, &taker);
}
