/* Reducing slabs to the columns of a grid.
 *
 * Where each row and each link falls in the grid is the same for all the instances of a metric, and mostly for all the
 * metrics of a block. So it is worked out once, and the loop over a series' values is only a few sums.
 * Each run is reduced into one spare set of columns, from which it moves on to its series, in pending.h. */
#include "links.h"
#include "pending.h"
#include "readers.h"

#include <math.h>
#include <stdlib.h>

/* One row of a slab, and the link that leads to it. */
struct place {
    int64_t from, tick; /* when the link begins, and when the row counts */
    int64_t elapsed;    /* of the link, by the monotonic clock; 0 if there is none */
    double seconds;     /* the same */
    ptrdiff_t column;   /* of the row */
    bool inside;        /* the whole link lies in that column */
    size_t last;        /* the last row from here on that has the same column, and the seconds of the links up to it: */
    double seconds_to_last;
    /* No link from this row on begins before the first of these columns, and none up to it ends after the second. */
    ptrdiff_t earliest, latest;
};

/* What is remembered of a metric. */
struct metric_columns {
    double factor;
    int64_t tick; /* of its last record */
    struct pending_set pending;
};

struct columns {
    const struct series_columns_reader *reader;
    const struct series_grid *grid;
    struct links links;
    struct series_total *spare;         /* one for each column; all zeros between runs */
    struct metric_columns *current;     /* the metric of the slab at hand, if any of its rows are wanted, */
    ptrdiff_t current_column;           /* and the column of the last of those */
    struct pending_set by_step;         /* for columns_add_step */
    METRIC_VECTOR(struct place) places; /* by row */
    struct placed {
        uint64_t block;
        const int64_t *time;
        size_t rows;
        int64_t previous, previous_monotonic, previous_tick;
    } placed; /* what `places` was worked out from */
};

static bool is_in_grid(const struct series_grid *grid, ptrdiff_t column)
{
    return column >= 0 && (size_t)column < grid->columns;
}

static bool is_same(const struct placed *a, const struct placed *b)
{
    return a->block && a->block == b->block && a->time == b->time && a->rows == b->rows && a->previous == b->previous &&
           a->previous_monotonic == b->previous_monotonic && a->previous_tick == b->previous_tick;
}

static void place_rows(struct columns *columns, const struct slab *slab, struct placed placed)
{
    const struct series_grid *grid = columns->grid;
    struct place *places = metric_grow(columns->places.items, &columns->places.capacity, slab->rows, sizeof *places);
    int64_t previous = placed.previous, monotonic = placed.previous_monotonic, tick = placed.previous_tick;

    for (size_t row = 0; row < slab->rows; row++) {
        struct place *place = &places[row];
        int64_t elapsed = slab->monotonic[row] - monotonic;

        *place = (struct place){
            .tick = metricd_series_tick(slab->time[row], slab->monotonic[row], previous, grid->start, grid->step)};
        place->column = series_column_of(grid, place->tick);
        place->from = link_start(tick, place->tick, slab->time[row] - previous, elapsed);
        if (previous && elapsed > 0 && place->from < place->tick && place->tick - place->from <= LONGEST_LINK)
            place->elapsed = elapsed;
        place->seconds = seconds_of(place->elapsed);
        place->inside =
            is_in_grid(grid, place->column) && place->from >= grid->start + (int64_t)place->column * grid->step;
        place->earliest = series_column_of(grid, place->from < place->tick ? place->from : place->tick);
        place->latest = place->column;
        if (row > 0 && places[row - 1].latest > place->latest)
            place->latest = places[row - 1].latest;
        previous = slab->time[row];
        monotonic = slab->monotonic[row];
        tick = place->tick;
    }
    for (size_t row = slab->rows; row-- > 0;) {
        bool goes_on = row + 1 < slab->rows && places[row + 1].column == places[row].column;

        places[row].last = goes_on ? places[row + 1].last : row;
        places[row].seconds_to_last = goes_on ? places[row + 1].seconds + places[row + 1].seconds_to_last : 0;
        if (row + 1 < slab->rows && places[row + 1].earliest < places[row].earliest)
            places[row].earliest = places[row + 1].earliest;
    }
    columns->places.items = places;
    columns->placed = placed;
}

/* The rise needs only its amount and its kind. */
static inline void add_increase(const struct series_grid *grid, struct series_total *totals, const struct place *place,
                                struct rise rise, double factor)
{
    if (place->inside) {
        rise_add(&totals[place->column], rise.amount * factor, place->seconds);
        return;
    }
    rise.from = place->from;
    rise.to = place->tick;
    rise.elapsed = place->elapsed;
    rise_spread(grid, totals, &rise, factor);
}

static struct metric_columns *remember_metric(const struct columns *columns, struct live_metric *metric)
{
    if (metric->answer)
        return metric->answer;

    struct metric_columns *known = metric_alloc(1, sizeof *known);
    known->factor = metric_units_factor(metric->desc.units, metric_units_base(metric->desc.units));
    if (metric->desc.semantics == METRIC_COUNTER && has_transient_instances(&metric->desc))
        known->pending.recorded = metric_alloc(columns->grid->columns, sizeof *known->pending.recorded);
    known->pending.reader = columns->reader;
    metric->answer = known;
    return known;
}

static void take_rows(void *state, struct linked_rows *rows)
{
    struct columns *columns = state;
    const struct slab *slab = rows->slab;
    struct live_metric *metric = rows->metric;
    struct metric_columns *known = remember_metric(columns, metric);
    struct placed placed = {slab->block, slab->time, slab->rows};
    int64_t until = columns->reader->until;

    if (metric->has_record)
        placed = (struct placed){slab->block, slab->time, slab->rows, metric->time, metric->monotonic, known->tick};
    if (!is_same(&placed, &columns->placed))
        place_rows(columns, slab, placed);

    /* Beyond the grid, only the nearest record on either side matters. */
    const struct place *places = columns->places.items;
    if (places[0].column < 0)
        rows->begin = places[0].last;
    while (rows->end > rows->begin + 1 && places[rows->end - 2].column == (ptrdiff_t)columns->grid->columns)
        rows->end--;
    while (until && rows->end > rows->begin && slab->time[rows->end - 1] > until)
        rows->end--;
    rows->linked = rows->linked && rows->begin == 0;
    if (rows->end > rows->begin) {
        known->tick = places[rows->end - 1].tick;
        columns->current = known;
        columns->current_column = places[rows->end - 1].column;
    }

    for (size_t row = rows->begin; known->pending.recorded && !slab->failed && row < rows->end; row++)
        if (places[row].seconds > 0 && (row > rows->begin || rows->linked))
            add_increase(columns->grid, known->pending.recorded, &places[row], (struct rise){0}, 1);
}

static void *find_series(void *state, const struct linked_rows *rows, const struct linked_run *run, void *current)
{
    const struct series_columns_reader *reader = ((struct columns *)state)->reader;
    struct metric_columns *known = rows->metric->answer;
    struct pending_series *before = current;
    void *series = reader->find(reader->state, &run->key);

    if (!series)
        return NULL;
    if (before && before->series == series)
        return before;
    if (before) /* the instance has a new name */
        before->instances--;

    struct pending_series *pending = pending_find(&known->pending, series);
    pending->instances++;
    return pending;
}

/* For a constant run: the last row that can be taken together with this one. */
static size_t last_alike(const struct place *places, const struct linked_run *run, size_t row)
{
    size_t last_of_run = run->first + run->count - 1;

    return places[row].last < last_of_run ? places[row].last : last_of_run;
}

static void add_counter(const struct columns *columns, const struct linked_run *run, struct series_total *totals,
                        double factor)
{
    const struct place *places = columns->places.items;
    enum metric_type type = run->key.desc->type;
    union metric_datum before = run->before;

    for (size_t row = run->first; row < run->first + run->count; row++) {
        union metric_datum value = run_value(run, row - run->first);
        const struct place *place = &places[row];
        double amount;

        if ((row > run->first || run->has_before) && place->seconds > 0 &&
            counter_increase(type, before, value, &amount))
            add_increase(columns->grid, totals, place,
                         (struct rise){.amount = amount, .is_whole = !metricd_is_real(type)}, factor);
        before = value;
        if (run->constant && counter_increase(type, value, value, &amount)) {
            row = last_alike(places, run, row);

            double seconds = place->seconds_to_last - places[row].seconds_to_last;
            if (seconds > 0 && is_in_grid(columns->grid, place->column))
                series_total_add(&totals[place->column], 0, seconds);
        }
    }
}

/* What a counter did while it had no value counts only if all of that time lies in one column. */
static void add_absence(const struct columns *columns, const struct slab *slab, const struct linked_run *run,
                        struct series_total *totals, double factor)
{
    const struct series_grid *grid = columns->grid;
    const struct live_instance *left = run->returns_from;
    const struct place *place = &columns->places.items[run->first];
    int64_t from = metricd_series_tick(left->time, left->monotonic, 0, grid->start, grid->step);
    double amount;

    if (is_in_grid(grid, place->column) && series_column_of(grid, from + 1) == place->column &&
        counter_increase(slab->desc->type, left->value, run->values[0], &amount))
        rise_add(&totals[place->column], amount * factor, seconds_of(slab->monotonic[run->first] - left->monotonic));
}

static void add_gauge(const struct columns *columns, const struct linked_run *run, struct series_total *totals,
                      double factor)
{
    const struct place *places = columns->places.items;
    enum metric_type type = run->key.desc->type;
    bool is_discrete = run->key.desc->semantics == METRIC_DISCRETE;
    double before = run->has_before ? number_of(type, run->before) * factor : NAN;

    for (size_t row = run->first; row < run->first + run->count; row++) {
        double value = number_of(type, run_value(run, row - run->first)) * factor;
        const struct place *place = &places[row];
        size_t last = run->constant ? last_alike(places, run, row) : row;

        if (!place->inside && (place->seconds > 0 || is_discrete))
            metricd_series_hold(columns->grid, totals, place->from, place->tick, before);
        if (is_in_grid(columns->grid, place->column) && isfinite(value))
            series_total_add(&totals[place->column], value, (double)(last - row + 1));
        before = value;
        row = last;
    }
}

/* Moves the spare columns from `first` to `last`, which may lie outside the grid, to a series. */
static void empty_spare(struct columns *columns, const struct metric_columns *known, struct pending_series *pending,
                        ptrdiff_t first, ptrdiff_t last)
{
    for (ptrdiff_t column = first < 0 ? 0 : first; column <= last && is_in_grid(columns->grid, column); column++) {
        if (columns->spare[column].weight > 0)
            pending_add(&known->pending, pending, (size_t)column, &columns->spare[column], 1);
        columns->spare[column] = (struct series_total){0};
    }
}

static void take_run(void *state, const struct linked_rows *rows, const struct linked_run *run, void *pending)
{
    struct columns *columns = state;
    const struct metric_columns *known = rows->metric->answer;
    const struct place *places = columns->places.items;

    if (run->key.desc->semantics == METRIC_COUNTER) {
        if (run->returns_from)
            add_absence(columns, rows->slab, run, columns->spare, known->factor);
        add_counter(columns, run, columns->spare, known->factor);
    } else {
        add_gauge(columns, run, columns->spare, known->factor);
    }
    empty_spare(columns, known, pending, places[run->first].earliest, places[run->first + run->count - 1].latest);
}

static void end_instance(void *state, const struct live_metric *metric, const struct live_instance *instance,
                         int64_t until)
{
    struct columns *columns = state;
    const struct series_grid *grid = columns->grid;
    const struct metric_columns *known = metric->answer;
    struct pending_series *pending = instance->answer;

    pending->instances--;
    if (metric->desc.semantics != METRIC_DISCRETE || !instance->is_known || until <= instance->time)
        return;

    double value = number_of(metric->desc.type, instance->value) * known->factor;
    int64_t until_monotonic = instance->monotonic + (until - instance->time);
    int64_t from = metricd_series_tick(instance->time, instance->monotonic, 0, grid->start, grid->step);
    int64_t to = metricd_series_tick(until, until_monotonic, instance->time, grid->start, grid->step);
    metricd_series_hold(grid, columns->spare, from, to, value);
    empty_spare(columns, known, pending, series_column_of(grid, from), series_column_of(grid, to));
}

static void finish_metric(void *state __attribute__((unused)), struct live_metric *metric)
{
    struct metric_columns *known = metric->answer;

    if (!known)
        return;
    pending_close(&known->pending);
    free(known->pending.recorded);
    free(known);
}

struct columns *columns_open(const struct series_columns_reader *reader)
{
    static const struct link_reader link_reader = {take_rows, find_series, take_run, end_instance, finish_metric};
    struct columns *columns = metric_alloc(1, sizeof *columns);

    *columns = (struct columns){reader, &reader->grid, {&link_reader, columns}, .by_step = {reader}};
    columns->spare = metric_alloc(reader->grid.columns, sizeof *columns->spare);
    return columns;
}

static int check(const struct series_columns_reader *reader)
{
    return reader->check ? reader->check(reader->state) : 0;
}

int columns_add(const struct slab *slab, void *state)
{
    struct columns *columns = state;

    columns->current = NULL;
    links_add(&columns->links, slab);
    if (columns->current)
        pending_advance(&columns->current->pending, columns->current_column);
    return check(columns->reader);
}

void columns_close(struct columns *columns, int64_t last)
{
    /* The column in which the recording ends has the discrete values too. */
    links_close(&columns->links, last + columns->grid->step);
    pending_close(&columns->by_step);
    free(columns->spare);
    free(columns->places.items);
    free(columns);
}

static void add_totals(struct pending_set *set, const struct metric_result *result, size_t column)
{
    static const unsigned percentiles[] = SERIES_PERCENTILES;
    const struct series_columns_reader *reader = set->reader;
    const struct step_totals *totals = result->reserved;
    struct metric_desc recorded = *result->desc;
    size_t each = recorded.type == METRIC_HISTOGRAM ? SERIES_PERCENTILE_COUNT : 1;
    double factor = metric_units_factor(totals->recorded.units, metric_units_base(totals->recorded.units));

    recorded.type = totals->recorded.type;
    recorded.semantics = totals->recorded.semantics;
    recorded.units = totals->recorded.units;
    for (size_t i = 0; i < result->count * each; i++) {
        struct series_key key = {&recorded, result->values[i / each].instance, each > 1 ? percentiles[i % each] : 0};
        void *series = totals->items[i].weight > 0 ? reader->find(reader->state, &key) : NULL;

        if (series)
            pending_add(set, pending_find(set, series), column, &totals->items[i], factor);
    }
}

int columns_add_step(struct columns *columns, const struct metric_sample *step)
{
    ptrdiff_t column = series_column_of(columns->grid, step->time);

    for (size_t i = 0; is_in_grid(columns->grid, column) && i < step->count; i++)
        if (step->results[i].reserved)
            add_totals(&columns->by_step, &step->results[i], (size_t)column);
    pending_advance(&columns->by_step, column);
    return check(columns->reader);
}
