/* Columns of time, and putting values into them. */
#include "table.h"

#include <assert.h>
#include <math.h>
#include <metric-private/secrets.h>
#include <stdlib.h>

enum {
    MOST_CELLS = 2 << 20, /* that a first reading keeps, which is 64 MiB */
    FEW_SERIES = 20000,   /* so many are not worth forgetting */
};

int64_t round_step(int64_t least)
{
    static const int64_t milliseconds[] = {1,       2,       5,       10,       20,       50,      100,
                                           200,     500,     1000,    2000,     5000,     10000,   15000,
                                           30000,   60000,   120000,  180000,   300000,   600000,  900000,
                                           1800000, 3600000, 7200000, 10800000, 21600000, 43200000};

    for (size_t i = 0; i < METRIC_COUNT(milliseconds); i++)
        if (milliseconds[i] * METRIC_MILLISECOND >= least)
            return milliseconds[i] * METRIC_MILLISECOND;
    return metric_time_align(least, 86400 * METRIC_SECOND);
}

struct series_grid grid_over(int64_t from, int64_t to, int64_t step)
{
    int64_t start = metric_time_align(from, step) - step;

    return (struct series_grid){start, step, (size_t)((metric_time_align(to, step) - start) / step)};
}

struct identity identity_of(const struct metric_desc *raw, const struct metric_instance *instance)
{
    struct identity identity = {
        .metric = raw->name,
        .instance = instance ? instance->name : NULL,
        .units = metric_units_base(raw->units),
        .restricted = is_restricted(raw, instance),
        .indom = raw->indom,
    };

    if (raw->semantics == METRIC_COUNTER && raw->type != METRIC_HISTOGRAM) {
        identity.share = raw->units.time == 1 && !raw->units.space && !raw->units.count;
        identity.units.time--;
        identity.units.time_scale = METRIC_SEC;
    }
    return identity;
}

void identity_metric_key(const struct identity *identity, struct metric_buffer *key)
{
    const char head[] = {(char)identity->percentile, (char)identity->units.space, (char)identity->units.time,
                         (char)(identity->instance != NULL)};

    metric_buffer_clear(key);
    metric_buffer_add(key, head, sizeof head);
    metric_buffer_add_text(key, identity->metric);
}

const char *identity_instance_key(const struct identity *identity)
{
    if (identity->raw_instance)
        return identity->raw_instance;
    return identity->instance ? identity->instance : "";
}

int identity_compare(const struct identity *a, const struct identity *b)
{
    int order = strcmp(a->metric, b->metric);

    if (order == 0 && a->instance && b->instance)
        order = strverscmp(a->instance, b->instance);
    return order ? order : (int)a->percentile - (int)b->percentile;
}

/* Finding */

static struct table_metric *find_metric(struct chart_table *table, const struct identity *identity)
{
    struct table_metric *metric;

    identity_metric_key(identity, &table->key);
    HASH_FIND(hh, table->metrics, table->key.bytes, table->key.length, metric);
    return metric;
}

const struct table_metric *table_find_metric(struct chart_table *table, const struct identity *identity)
{
    return find_metric(table, identity);
}

struct chart_series *table_find_instance(const struct table_metric *metric, const struct identity *identity)
{
    const char *key = identity_instance_key(identity);
    struct chart_series *series;

    HASH_FIND_STR(metric->series, key, series);
    return series;
}

struct chart_series *table_find(struct chart_table *table, const struct identity *identity)
{
    const struct table_metric *metric = find_metric(table, identity);

    return metric ? table_find_instance(metric, identity) : NULL;
}

/* Adding and removing series */

static struct table_metric *open_metric(struct chart_table *table, const struct identity *identity)
{
    struct table_metric *metric = find_metric(table, identity);

    if (metric)
        return metric;

    const char *key = metric_arena_copy(&table->arena, table->key.bytes, table->key.length);
    metric = metric_arena_alloc(&table->arena, 1, sizeof *metric);
    metric->is = *identity;
    metric->is.metric = metric_arena_strdup(&table->arena, identity->metric);
    metric->is.indom = metric_arena_strdup(&table->arena, identity->indom);
    metric->has_instances = identity->instance != NULL;
    metric->is.instance = NULL;
    metric->is.raw_instance = NULL;
    HASH_ADD_KEYPTR(hh, table->metrics, key, table->key.length, metric);
    return metric;
}

/* One allocation holds the series, the user's notes, and the instance's name both raw and redacted. */
static struct chart_series *add_series(struct chart_table *table, struct table_metric *metric,
                                       const struct identity *identity)
{
    enum metric_redaction redaction = table->public_only ? METRIC_HIDE_ARGUMENTS : METRIC_MASK_SECRETS;
    const char *raw = identity_instance_key(identity);
    struct metric_buffer *redacted = &table->key;

    /* PCP names a process by its whole command line. */
    metric_buffer_clear(redacted);
    bool is_redacted = identity->instance && metricd_redact_name(redacted, metric->is.indom, raw, redaction);
    size_t raw_size = strlen(raw) + 1;
    size_t redacted_size = is_redacted ? redacted->length + 1 : 0;
    struct chart_series *series = metric_alloc(1, sizeof *series + table->user.notes_size + raw_size + redacted_size);
    char *names = (char *)(series + 1) + table->user.notes_size;

    series->notes = series + 1;
    series->is = metric->is;
    memcpy(names, raw, raw_size);
    if (is_redacted) {
        series->is.raw_instance = names;
        series->is.instance = memcpy(names + raw_size, metric_buffer_text(redacted), redacted_size);
    } else if (identity->instance) {
        series->is.instance = names;
    }
    HASH_ADD_KEYPTR(hh, metric->series, names, raw_size - 1, series);
    table->series_count++;
    return series;
}

static void drop_cells(struct chart_table *table, struct chart_series *series)
{
    table->cell_count -= series->cells.count;
    free(series->cells.items);
    memset(&series->cells, 0, sizeof series->cells);
}

static void remove_series(struct chart_table *table, struct table_metric *metric, struct chart_series *series)
{
    drop_cells(table, series);
    HASH_DEL(metric->series, series); // NOLINT(clang-analyzer-*): it cannot follow uthash's lists
    table->series_count--;
    free(series);
}

static void become_partial(struct chart_table *table)
{
    if (table->is_partial)
        return;
    table->is_partial = true;
    for (struct table_metric *metric = table->metrics; metric; metric = metric->hh.next)
        for (struct chart_series *series = metric->series; series; series = series->hh.next)
            drop_cells(table, series);
}

/* Only each time that the series have doubled, so that the cost for each of them stays constant. */
static void make_room(struct chart_table *table)
{
    if (table->is_second_reading || !table->user.make_room)
        return;
    if (table->series_count < FEW_SERIES || table->series_count < 2 * table->count_after_making_room)
        return;
    table->user.make_room(table->user.state, table);
    table->count_after_making_room = table->series_count;
}

struct chart_series *table_open_series(struct chart_table *table, const struct identity *identity)
{
    if (table->public_only && identity->restricted) {
        table_note_absence(table, identity->metric, METRIC_EDENIED, "it is not public");
        return NULL;
    }

    struct table_metric *metric = open_metric(table, identity);
    struct chart_series *series = table_find_instance(metric, identity);
    metric->was_read = true;
    if (series) {
        series->has_ended = false;
        return series;
    }
    if (table->is_second_reading && !table->user.wants)
        return NULL;

    make_room(table);
    series = add_series(table, metric, identity);
    if (table->is_second_reading && !table->user.wants(table->user.state, metric, series)) {
        remove_series(table, metric, series);
        return NULL;
    }
    return series;
}

void table_end_series(struct chart_table *table, struct chart_series *series)
{
    bool is_wanted = table->is_second_reading ? series->is_needed : series->has_values;

    series->has_ended = true;
    if (!is_wanted)
        remove_series(table, find_metric(table, &series->is), series);
}

void table_forget_ended(struct chart_table *table)
{
    size_t before = table->series_count;
    struct chart_series *series, *next;

    for (struct table_metric *metric = table->metrics; metric; metric = metric->hh.next) {
        HASH_ITER (hh, metric->series, series, next) {
            if (series->has_ended && !series->is_needed)
                remove_series(table, metric, series);
            else
                series->is_needed = false;
        }
    }
    if (table->series_count < before)
        become_partial(table);
}

void table_begin_again(struct chart_table *table)
{
    struct chart_series *series, *next;

    for (struct table_metric *metric = table->metrics; metric; metric = metric->hh.next) {
        metric->was_read = false;
        HASH_ITER (hh, metric->series, series, next) {
            if (series->is_needed) {
                drop_cells(table, series);
                memset(series->notes, 0, table->user.notes_size);
            } else {
                remove_series(table, metric, series);
            }
        }
    }
    table->is_partial = false;
    table->is_second_reading = true;
    table->first_observed = 0;
}

void table_free(struct chart_table *table)
{
    struct chart_series *series, *next;

    for (struct table_metric *metric = table->metrics; metric; metric = metric->hh.next)
        HASH_ITER (hh, metric->series, series, next)
            remove_series(table, metric, series);
    HASH_CLEAR(hh, table->metrics);
    table_clear_absences(table);
    metric_buffer_free(&table->key);
    metric_arena_free(&table->arena);
    *table = (struct chart_table){0};
}

/* Columns */

static struct value_summary summary_of(const struct series_total *cell)
{
    if (cell->weight == 0)
        return (struct value_summary){NAN, NAN, NAN};

    struct series_total total = series_total_widened(*cell);
    double mean = total.sum / total.weight;
    /* One value, but for rounding, has no spread. */
    if (total.max - total.min <= 1e-12 * fabs(mean))
        return (struct value_summary){cell->min, cell->min, cell->min};
    return (struct value_summary){total.min, mean, total.max};
}

struct value_summary series_at(const struct chart_series *series, size_t column)
{
    if (!series || column < series->first || column - series->first >= series->cells.count)
        return (struct value_summary){NAN, NAN, NAN};
    return summary_of(&series->cells.items[column - series->first]);
}

/* A series has cells only from its first value to its last, so one that lived briefly costs little. */
static struct series_total *open_cell(struct chart_table *table, struct chart_series *series, size_t column)
{
    size_t count = series->cells.count;

    if (count == 0)
        series->first = column;

    size_t before = column < series->first ? series->first - column : 0;
    size_t after = column >= series->first + count ? column + 1 - series->first - count : 0;
    struct series_total *cells =
        metric_grow(series->cells.items, &series->cells.capacity, before + count + after, sizeof *cells);

    if (before) {
        memmove(cells + before, cells, count * sizeof *cells);
        memset(cells, 0, before * sizeof *cells);
    }
    memset(cells + before + count, 0, after * sizeof *cells);
    series->first -= before;
    series->cells.items = cells;
    series->cells.count += before + after;
    table->cell_count += before + after;
    return &cells[column - series->first];
}

void table_add(struct chart_table *table, struct chart_series *series, size_t column, const struct series_total *total)
{
    bool keeps_cells = table->is_second_reading ? series->is_needed : !table->is_partial;

    assert(column < table->grid.columns && total->weight > 0);
    series->has_values = true;
    table->has_values = true;
    if (table->user.observe && column >= table->first_observed)
        table->user.observe(table->user.state, series, column, summary_of(total));
    if (keeps_cells)
        series_total_merge(open_cell(table, series, column), *total);
    if (!table->is_second_reading && table->cell_count > MOST_CELLS)
        become_partial(table);
}

/* Absences */

const struct absence *table_absence(const struct chart_table *table, const char *name)
{
    struct absence *absence;

    HASH_FIND_STR(table->absences, name, absence);
    return absence;
}

void table_note_absence(struct chart_table *table, const char *name, int code, const char *cause)
{
    struct metric_buffer masked = {0};

    if (table_absence(table, name))
        return;
    metricd_mask(&masked, cause, METRIC_TEXT_PROSE);

    struct absence *absence = metric_arena_alloc(&table->arena, 1, sizeof *absence);
    absence->name = metric_arena_strdup(&table->arena, name);
    absence->cause = metric_arena_strdup(&table->arena, metric_buffer_text(&masked));
    absence->code = code;
    HASH_ADD_KEYPTR(hh, table->absences, absence->name, strlen(name), absence);
    metric_buffer_free(&masked);
}

void table_clear_absences(struct chart_table *table)
{
    HASH_CLEAR(hh, table->absences);
}
