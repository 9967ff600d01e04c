/* An archive's records, into the columns of a table. The series layer does the reducing. */
#include "recording.h"

#include <errno.h>
#include <metric/archive.h>

/* How far beyond a window to look for records that tell their spacing. */
#define LEAST_MARGIN (130 * METRIC_SECOND)

enum { STOP_FULL = 1, STOP_LATE, RUNS_TO_PROBE = 64 };

struct reading {
    struct table *table;
    int64_t deadline;
};

static struct series_total *find_cells(void *state, const struct series_key *key)
{
    struct table *table = ((struct reading *)state)->table;
    struct identity identity = identity_of(key->desc, key->instance, &(double){0});

    identity.percentile = key->percentile;

    struct series *series = table_reach(table, &identity);
    return series ? series_cells(table, series) : NULL;
}

static int check(void *state)
{
    const struct reading *reading = state;

    if (reading->table->full)
        return STOP_FULL;
    return metric_time_monotonic() > reading->deadline ? STOP_LATE : 0;
}

static int note_absences(struct metric_context *archive, const struct metric_query *query, struct table *table,
                         struct metric_error *err)
{
    struct metric_catalog *catalog;

    if (metric_context_describe(archive, query, &catalog, err) != 0)
        return err->code;
    for (const struct metric_desc *desc = catalog->descs; desc < catalog->descs + catalog->count; desc++)
        if (desc->type == METRIC_NO_TYPE)
            table_note_absence(table, desc->name, METRIC_ENAME, metric_strerror(METRIC_ENAME));
        else if (desc->type == METRIC_STRING && strcmp(desc->name, query->selectors[desc->selector].name) == 0)
            table_note_absence(table, desc->name, -EINVAL, "its values are text, and cannot be drawn");
    metric_catalog_unref(catalog);
    return 0;
}

/* Those were recorded only just outside the grid. */
static void drop_empty_columns(struct table *table)
{
    for (size_t i = 0; i < table->series.count; i++) {
        struct series *series = table->series.items[i];
        size_t column = 0;

        while (series->cells && column < table->grid.columns && series->cells[column].weight == 0)
            column++;
        if (column == table->grid.columns) {
            series->cells = NULL;
            table->cells -= table->grid.columns;
        }
    }
}

int recording_read(struct metric_context *archive, const struct metric_query *query, struct table *table, int64_t until,
                   int64_t deadline, struct metric_error *err)
{
    struct reading reading = {table, deadline};
    struct series_columns_reader reader = {table->grid, until == METRIC_NEVER ? 0 : until, find_cells, check, &reading};

    if (note_absences(archive, query, table, err) < 0)
        return err->code;

    int rc = metricd_series_columns(archive, query, &reader, err);
    drop_empty_columns(table);
    if (rc == STOP_LATE)
        return metric_fail(err, METRIC_ETIMEOUT, "reading it took too long; choose a shorter time or fewer metrics");
    return rc < 0 ? rc : 0;
}

struct probe {
    int64_t spacing, previous;
    unsigned runs;
};

static int probe_run(const struct metric_run *run, void *argument)
{
    struct probe *probe = argument;
    size_t middle = run->count / 2; /* the first record may be early, and the last late */

    if (!run->desc || run->desc->semantics == METRIC_DISCRETE)
        return 0;
    int64_t spacing = middle            ? run->time[middle] - run->time[middle - 1]
                      : probe->previous ? run->time[0] - probe->previous
                                        : 0;
    probe->previous = run->time[0];
    if (spacing > 0 && (!probe->spacing || spacing < probe->spacing))
        probe->spacing = spacing;
    return ++probe->runs >= RUNS_TO_PROBE || middle > 1;
}

int64_t recording_spacing(struct metric_context *archive, const struct metric_query *query, int64_t from, int64_t to)
{
    struct probe probe = {0};
    struct metric_error unused;

    metric_archive_scan(archive, query,
                        &(struct metric_window){from > LEAST_MARGIN ? from - LEAST_MARGIN : 1, to + LEAST_MARGIN},
                        probe_run, &probe, &unused);
    return probe.spacing;
}
