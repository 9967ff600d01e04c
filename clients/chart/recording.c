/* An archive's records, into the columns of a table. The series layer does the reducing. */
#include "recording.h"

#include <errno.h>
#include <metric/archive.h>
#include <stdio.h>
#include <stdlib.h>

enum { STOP_LATE = 1 };

struct table_filling {
    struct chart_table *table;
    int64_t deadline;
};

static void *find_series(void *state, const struct series_key *key)
{
    const struct table_filling *filling = state;
    struct identity identity = identity_of(key->desc, key->instance);

    identity.percentile = key->percentile;
    return table_open_series(filling->table, &identity);
}

static void take_column(void *state, void *series, size_t column, const struct series_total *total)
{
    const struct table_filling *filling = state;

    table_add(filling->table, series, column, total);
}

static void release_series(void *state, void *series)
{
    const struct table_filling *filling = state;

    table_end_series(filling->table, series);
}

static int check_deadline(void *state)
{
    const struct table_filling *filling = state;

    return filling->deadline != METRIC_NEVER && metric_time_monotonic() > filling->deadline ? STOP_LATE : 0;
}

static int note_absences(struct metric_context *archive, const struct metric_query *query, struct chart_table *table,
                         struct metric_error *err)
{
    struct metric_catalog *catalog;

    if (metric_context_describe(archive, query, &catalog, err) != 0)
        return err->code;
    for (const struct metric_desc *desc = catalog->descs; desc < catalog->descs + catalog->count; desc++) {
        bool is_named = strcmp(desc->name, query->selectors[desc->selector].name) == 0;

        if (desc->type == METRIC_NO_TYPE)
            table_note_absence(table, desc->name, METRIC_ENAME, metric_strerror(METRIC_ENAME));
        else if (desc->type == METRIC_STRING && is_named)
            table_note_absence(table, desc->name, -EINVAL, "its values are text, and cannot be drawn");
    }
    metric_catalog_unref(catalog);
    return 0;
}

int recording_read(struct metric_context *archive, const struct metric_query *query, struct chart_table *table,
                   int64_t until, int64_t deadline, struct metric_error *err)
{
    struct table_filling filling = {table, deadline};
    struct series_columns_reader reader = {
        .grid = table->grid,
        .until = until == METRIC_NEVER ? 0 : until,
        .find = find_series,
        .take = take_column,
        .release = release_series,
        .check = check_deadline,
        .state = &filling,
    };

    bool is_whole_tree = query->count == 1 && !*query->selectors->name; /* which has no name that could be wrong */
    if (!table->is_second_reading && !is_whole_tree && note_absences(archive, query, table, err) < 0)
        return err->code;

    int rc = metricd_series_columns(archive, query, &reader, err);
    if (rc == STOP_LATE)
        return metric_fail(err, METRIC_ETIMEOUT, "reading it took too long; choose a shorter time or fewer metrics");
    return rc;
}

/* The spacing of records. It is a median, since a logger's first record is early, and any other may be late. */

enum { TIMES_TO_PROBE = 16, FEWEST_TIMES = 4, RUNS_TO_PROBE = 256 };

struct spacing_probe {
    int64_t finest; /* among the runs that were long enough to tell by themselves */
    int64_t finest_until;
    unsigned runs;
    /* Short runs are pieced together, for the first metric that has any. */
    char metric[METRIC_MAX_NAME + 1];
    int64_t times[TIMES_TO_PROBE];
    size_t time_count;
};

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;

    return (a > b) - (a < b);
}

/* Returns 0 for fewer than two times. */
static int64_t median_spacing(const int64_t *times, size_t count)
{
    int64_t spacings[TIMES_TO_PROBE];
    size_t found = 0;

    for (size_t i = 1; i < count && found < TIMES_TO_PROBE; i++)
        if (times[i] > times[i - 1])
            spacings[found++] = times[i] - times[i - 1];
    qsort(spacings, found, sizeof *spacings, compare_times);
    return found ? spacings[found / 2] : 0;
}

static void note_time(struct spacing_probe *probe, const char *metric, int64_t time)
{
    if (probe->time_count == 0)
        snprintf(probe->metric, sizeof probe->metric, "%s", metric);
    else if (time <= probe->times[probe->time_count - 1] || strcmp(probe->metric, metric) != 0)
        return;
    if (probe->time_count < TIMES_TO_PROBE)
        probe->times[probe->time_count++] = time;
}

/* Returns 1 once it has seen enough. */
static int probe_run(const struct metric_run *run, void *argument)
{
    struct spacing_probe *probe = argument;

    if (!run->desc || run->desc->semantics == METRIC_DISCRETE)
        return 0;
    if (probe->finest && (run->time[0] > probe->finest_until || ++probe->runs > RUNS_TO_PROBE))
        return 1;
    if (run->count < FEWEST_TIMES) {
        for (size_t i = 0; i < run->count; i++)
            note_time(probe, run->desc->name, run->time[i]);
        return probe->time_count == TIMES_TO_PROBE;
    }

    int64_t spacing = median_spacing(run->time, run->count);
    if (!probe->finest)
        probe->finest_until = run->time[run->count - 1];
    if (!probe->finest || spacing < probe->finest)
        probe->finest = spacing;
    return 0;
}

static int64_t spacing_of_numbers(struct metric_context *archive, const struct metric_query *query,
                                  const struct metric_window *window)
{
    struct spacing_probe probe = {0};
    struct metric_error unused;

    metric_archive_scan(archive, query, window, probe_run, &probe, &unused);
    return probe.finest ? probe.finest : median_spacing(probe.times, probe.time_count);
}

/* This is slower, but sees histograms and discrete values too. */
static int64_t spacing_of_records(struct metric_context *archive, const struct metric_query *query,
                                  struct metric_window window)
{
    struct spacing_probe probe = {0};
    struct metric_stream *stream;
    struct metric_sample *record;
    struct metric_error unused;

    window.replay = METRIC_REPLAY_RECORDS;
    if (metric_stream_open(&stream, archive, query, &window, &unused) < 0)
        return 0;
    for (int records = 0; records < 4 * TIMES_TO_PROBE; records++) {
        if (metric_stream_next(stream, &record, &unused) < 0)
            break;
        for (size_t i = 0; i < record->count; i++)
            if (record->results[i].count)
                note_time(&probe, record->results[i].desc->name, record->time);
        metric_sample_unref(record);
    }
    metric_stream_close(stream);
    return median_spacing(probe.times, probe.time_count);
}

int64_t recording_spacing(struct metric_context *archive, const struct metric_query *query, int64_t from, int64_t to)
{
    /* How far beyond the window to look, in seconds. It may lie between two records. */
    static const int64_t margins[] = {130, 3700, 90000};
    int64_t spacing = 0;

    for (size_t i = 0; !spacing && i < METRIC_COUNT(margins); i++) {
        int64_t margin = margins[i] * METRIC_SECOND;
        struct metric_window window = {from > margin ? from - margin : 1, to + margin};

        spacing = spacing_of_numbers(archive, query, &window);
        if (!spacing)
            spacing = spacing_of_records(archive, query, window);
    }
    return spacing;
}
