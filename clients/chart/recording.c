/* An archive's records, into columns. Plain numbers are read by column; histograms and derived metrics by record.
 *
 * As in replay, a rate covers the time between two records, and a gauge keeps its value until the next record. */
#include "recording.h"

#include "neighbours.h"

#include <errno.h>
#include <math.h>
#include <metric/archive.h>
#include <metric/derived.h>
#include <stdlib.h>

#define FARTHEST_NEIGHBOUR (25 * 3600 * METRIC_SECOND)
/* How far beyond the grid to look for the records on either side of its edges. */
#define LEAST_MARGIN (130 * METRIC_SECOND)

enum { STOP_FULL = 1, STOP_LATE, RUNS_TO_PROBE = 64 };

struct reading {
    struct table *table;
    int64_t deadline;
    uint64_t gaps;
    int64_t time, before; /* of the record in hand, and of the one before it */
};

typedef METRIC_VECTOR(struct metric_selector) selectors;

/* A discrete value lasts until it is replaced; but if it used to be recorded regularly, its instance has gone. */
static void end_discrete_values(struct reading *reading, int64_t time)
{
    struct table *table = reading->table;

    for (size_t i = 0; i < table->series.count; i++) {
        struct series *series = table->series.items[i];
        const struct record *last = &series->last;

        if (last->discrete && last->gaps == reading->gaps)
            series_hold(table, series, last->time,
                        last->spacing && time - last->time > 3 * last->spacing ? last->time : time, last->value);
    }
    reading->gaps++;
}

static bool follows(const struct reading *reading, const struct record *last, const struct metric_run *run)
{
    int64_t distance = run->time[0] - last->time;

    if (!last->time || last->gaps != reading->gaps || distance <= 0)
        return false;
    if (last->discrete)
        return true;
    if (run->desc->semantics == METRIC_COUNTER &&
        (last->epoch != run->epoch || last->id != (run->instance ? run->instance->id : 0)))
        return false;
    /* Runs also end where an instance is missing for a while. */
    return distance <= (last->spacing ? last->spacing * 3 / 2 + METRIC_SECOND / 2 : FARTHEST_NEIGHBOUR);
}

static inline double number_of(enum metric_type type, union metric_datum datum)
{
    return type >= METRIC_FLOAT                       ? datum.d
           : type == METRIC_I32 || type == METRIC_I64 ? (double)datum.i
                                                      : (double)datum.u;
}

/* Negative if it fell. Integers are subtracted as integers, so that large counters keep their last bits. */
static inline double increase_of(enum metric_type type, union metric_datum before, union metric_datum after)
{
    if (type >= METRIC_FLOAT)
        return after.d - before.d;
    bool fell = type == METRIC_I32 || type == METRIC_I64 ? after.i < before.i : after.u < before.u;
    return fell ? -1 : (double)(after.u - before.u);
}

/* The column that values are falling into. Most need no search for it. */
struct cursor {
    struct cell *cell;
    int64_t begin, end;
};

static struct cursor cursor_at(struct table *table, struct series *series, int64_t time)
{
    struct cell *cell = series_cell(table, series, time);

    if (!cell)
        return (struct cursor){NULL, METRIC_NEVER, INT64_MIN};
    size_t column = (size_t)(cell - series->cells);
    return (struct cursor){cell, grid_time(&table->grid, column) - table->grid.step, column_end(&table->grid, column)};
}

static void add_counters(struct table *table, struct series *series, const struct metric_run *run, double factor,
                         bool joined)
{
    enum metric_type type = run->desc->type;
    struct cursor cursor = {NULL, METRIC_NEVER, INT64_MIN};
    int64_t from = series->last.time, then = series->last.monotonic;
    union metric_datum before = series->last.datum;

    factor *= (double)METRIC_SECOND;
    for (size_t i = 0; i < run->count; i++, joined = true) {
        if (run->constant && i == 1)
            i = run->count - 1;
        union metric_datum datum = run->values[run->constant ? 0 : i];
        int64_t to = run->time[i], elapsed = run->monotonic[i] - then;
        double increase = increase_of(type, before, datum);

        if (joined && increase >= 0 && increase < INFINITY && elapsed > 0 && to > from) {
            double rate = increase * factor / (double)elapsed;

            if (from >= cursor.begin && to <= cursor.end && cursor.cell) {
                cell_add(cursor.cell, rate, (double)(to - from));
            } else if (to - from <= FARTHEST_NEIGHBOUR) {
                /* Time that the clock jumped over has no rate. */
                series_add_span(table, series, to - from > elapsed + METRIC_SECOND ? to - elapsed : from, to, rate, 1);
                cursor = cursor_at(table, series, to);
            }
        }
        from = to;
        then = run->monotonic[i];
        before = datum;
    }
}

static void add_gauges(struct table *table, struct series *series, const struct metric_run *run, double factor,
                       bool joined)
{
    enum metric_type type = run->desc->type;
    struct cursor cursor = {NULL, METRIC_NEVER, INT64_MIN};
    int64_t from = series->last.time;
    double before = series->last.value;

    for (size_t i = 0; i < run->count; i++, joined = true) {
        double value = number_of(type, run->values[run->constant ? 0 : i]) * factor;
        int64_t time = run->time[i];

        if (time > cursor.end || time <= cursor.begin) {
            if (joined)
                series_hold(table, series, from, time, before);
            cursor = cursor_at(table, series, time);
        }
        if (cursor.cell && isfinite(value))
            cell_add(cursor.cell, value, 1);
        from = time;
        before = value;
    }
    series->last.value = before;
}

static int check(const struct reading *reading)
{
    return reading->table->full ? STOP_FULL : metric_time_monotonic() > reading->deadline ? STOP_LATE : 0;
}

static int take_run(const struct metric_run *run, void *argument)
{
    struct reading *reading = argument;
    double factor;

    if (!run->desc) {
        end_discrete_values(reading, run->time[0]);
        return 0;
    }
    struct identity identity = identity_of(run->desc, run->instance, &factor);
    struct series *series = table_reach(reading->table, &identity);
    if (!series)
        return check(reading);

    struct record *last = &series->last;
    size_t end = run->count - 1;
    bool joined = follows(reading, last, run);
    (run->desc->semantics == METRIC_COUNTER ? add_counters : add_gauges)(reading->table, series, run, factor, joined);
    if (end || (joined && last->monotonic))
        last->spacing = run->time[end] - (end ? run->time[end - 1] : last->time);
    else if (last->gaps != reading->gaps)
        last->spacing = 0;
    *last = (struct record){run->time[end],
                            run->monotonic[end],
                            last->spacing,
                            run->instance ? run->instance->id : 0,
                            run->epoch,
                            reading->gaps,
                            run->values[run->constant ? 0 : end],
                            last->value,
                            run->desc->semantics == METRIC_DISCRETE};
    return check(reading);
}

/* They may have been recorded just once, long before the window. */
static void recall_discrete_values(struct reading *reading, struct metric_context *archive, const selectors *names,
                                   int64_t time)
{
    struct metric_sample *sample;
    struct metric_error unused;

    if (!names->count || time <= metric_context_about(archive)->first ||
        metric_context_fetch(archive, &(struct metric_query){names->count, names->items}, time, &sample, &unused) < 0)
        return;
    for (const struct metric_result *result = sample->results; result < sample->results + sample->count; result++)
        for (size_t i = 0; i < result->count && metric_type_is_numeric(result->desc->type); i++)
            take_run(&(struct metric_run){result->desc, result->values[i].instance, 0, 1, &time, &(int64_t){0},
                                          &result->values[i].datum},
                     reading);
    metric_sample_unref(sample);
}

static void take_number(void *state, const struct identity *identity, double value, bool is_rate)
{
    struct reading *reading = state;
    struct series *series = table_reach(reading->table, identity);

    if (!series)
        return;
    if (is_rate && reading->before < reading->time) {
        series_add_span(reading->table, series, reading->before, reading->time, value, 1);
        return;
    }
    if (reading->before && series->last.time == reading->before)
        series_hold(reading->table, series, reading->before, reading->time, series->last.value);

    struct cell *cell = series_cell(reading->table, series, reading->time);
    if (cell)
        cell_add(cell, value, 1);
    series->last = (struct record){reading->time, .value = value};
}

static int read_by_record(struct reading *reading, struct metric_context *archive, const struct metric_query *query,
                          struct metric_window window, struct metric_error *err)
{
    struct metric_sampler *sampler = NULL;
    const struct metric_round *round;
    int64_t *times = metric_alloc(1, sizeof *times); /* of each metric's latest record */
    size_t known = 1;

    window.replay = METRIC_REPLAY_RECORDS;
    int rc = metric_sampler_open(&sampler, &archive, 1, query, &window, METRIC_UTILISATION, err);
    while (rc == 0 && (rc = metric_sampler_next(sampler, -1, &round, err)) == 0) {
        const struct metric_sample *raw = round->readings->raw, *rates = round->readings->sample;

        if (raw->error || raw->count != known) {
            free(times);
            times = metric_alloc((known = raw->count) + 1, sizeof *times);
        }
        for (size_t i = 0; i < raw->count && !raw->error; i++) {
            /* A derived metric with no value, such as the latency of no requests, leaves a gap. */
            reading->time = raw->time;
            reading->before = times[i] ? times[i] : raw->time;
            if (raw->results[i].count || (raw->results[i].instances && raw->results[i].instances->count))
                times[i] = raw->time;
            each_number(&(struct metric_sample){.count = 1, .results = &raw->results[i]},
                        &(struct metric_sample){.count = 1, .results = &rates->results[i]}, take_number, reading);
        }
        rc = check(reading);
    }
    free(times);
    metric_sampler_close(sampler);
    return rc == METRIC_EEND ? 0 : rc;
}

struct sorted {
    selectors by_column, by_record, discrete;
};

static void sort_names(struct metric_context *archive, const struct metric_query *query,
                       const struct metric_catalog *catalog, struct table *table, struct sorted *sorted)
{
    for (size_t i = 0; i < query->count; i++)
        if (metric_context_derives(archive, query->selectors[i].name))
            METRIC_PUSH(sorted->by_record, query->selectors[i]);
        else
            METRIC_PUSH(sorted->by_column, query->selectors[i]);
    for (const struct metric_desc *desc = catalog->descs; desc < catalog->descs + catalog->count; desc++) {
        struct metric_selector alone = query->selectors[desc->selector];
        bool derived = metric_context_derives(archive, alone.name);

        alone.name = desc->name;
        if (desc->type == METRIC_NO_TYPE)
            table_note_absence(table, desc->name, METRIC_ENAME, metric_strerror(METRIC_ENAME));
        else if (desc->type == METRIC_STRING && strcmp(desc->name, query->selectors[desc->selector].name) == 0)
            table_note_absence(table, desc->name, -EINVAL, "its values are text, and cannot be drawn");
        else if (desc->type == METRIC_HISTOGRAM && !derived)
            METRIC_PUSH(sorted->by_record, alone);
        else if (desc->semantics == METRIC_DISCRETE && desc->type != METRIC_STRING && !derived)
            METRIC_PUSH(sorted->discrete, alone);
    }
}

int recording_read(struct metric_context *archive, const struct metric_query *query, struct table *table, int64_t until,
                   int64_t deadline, struct metric_error *err)
{
    const struct grid *grid = &table->grid;
    int64_t margin = grid->step * 2 > LEAST_MARGIN ? grid->step * 2 : LEAST_MARGIN;
    struct metric_window shown = {grid->start, grid_time(grid, grid->columns - 1)};
    int64_t end = shown.end + margin, last = metric_context_about(archive)->last;
    struct metric_window window = {grid->start > margin ? grid->start - margin : 1, end < until ? end : until};
    struct reading reading = {table, deadline};
    struct metric_catalog *catalog;
    struct sorted sorted = {0};

    if (metric_context_describe(archive, query, &catalog, err) != 0)
        return err->code;
    sort_names(archive, query, catalog, table, &sorted);

    int rc = 0;
    bool recorded = window.start <= last && window.start < window.end;
    if (recorded && sorted.by_column.count) {
        struct metric_window wide = widen_for_metrics(archive, catalog, shown, window, until);
        recall_discrete_values(&reading, archive, &sorted.discrete, wide.start);
        rc = metric_archive_scan(archive,
                                 &(struct metric_query){sorted.by_column.count, sorted.by_column.items, query->flags},
                                 &wide, take_run, &reading, err);
        end_discrete_values(&reading, (last < wide.end ? last : wide.end) + grid->step);
    }
    if (recorded && sorted.by_record.count && rc == 0)
        rc = read_by_record(&reading, archive,
                            &(struct metric_query){sorted.by_record.count, sorted.by_record.items, query->flags},
                            widen_for_records(archive, shown, window, until), err);
    free(sorted.by_column.items);
    free(sorted.by_record.items);
    free(sorted.discrete.items);
    metric_catalog_unref(catalog);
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
