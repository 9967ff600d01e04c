/* From plots to picks, and from picks to the few that are shown. */
#include "select.h"

#include "panel.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

/* So many of a group's largest series are remembered after they have ended, in case they come back and grow. */
enum { PROMISING = 2 * MOST_LINES };

/* A list of the stacks to whose rest a series adds. */
struct sum_link {
    const struct plotted_metric *plotted;
    struct sum_link *next;
};

/* What is kept of each series while a table is filled. */
struct size_notes {
    double area, highest; /* the sum of the magnitudes of its means, and the largest magnitude of all */
    size_t columns;
    struct sum_link *sums;
};

static void add_to_sum(double *sum, double value)
{
    if (isfinite(value))
        *sum = isnan(*sum) ? value : *sum + value;
}

static void add_to_size(struct size_notes *size, struct value_summary value)
{
    if (!isfinite(value.mean))
        return;
    size->area += fabs(value.mean);
    size->highest = fmax(size->highest, fmax(value.max, -value.min));
    size->columns++;
}

static void observe(void *state, struct chart_series *series, size_t column, struct value_summary value)
{
    struct size_notes *notes = series->notes;

    (void)state;
    add_to_size(notes, value);
    for (const struct sum_link *link = notes->sums; link; link = link->next)
        if (plot_takes_instance(link->plotted->plot, series->is.instance))
            add_to_sum(&link->plotted->left_out[column], value.mean * link->plotted->factor);
}

static bool wants_for_sums(void *state, const struct table_metric *metric, struct chart_series *series)
{
    struct size_notes *notes = series->notes;

    (void)state;
    notes->sums = metric->notes;
    return notes->sums != NULL;
}

struct table_user selection_table_user(void)
{
    return (struct table_user){.notes_size = sizeof(struct size_notes), .observe = observe, .wants = wants_for_sums};
}

/* Values */

/* It is never below zero. Its extremes are known only if what is taken off kept still. */
static struct value_summary subtract(struct value_summary value, struct value_summary amount)
{
    if (isnan(value.mean) || isnan(amount.mean))
        return value;

    double mean = fmax(value.mean - amount.mean, 0);
    if (amount.min != amount.max)
        return (struct value_summary){mean, mean, mean};
    return (struct value_summary){fmax(value.min - amount.mean, 0), mean, fmax(value.max - amount.mean, 0)};
}

struct value_summary pick_at(const struct pick *pick, size_t column)
{
    struct value_summary value = series_at(pick->series, column);

    if (pick->minus)
        value = subtract(value, subtract(series_at(pick->minus, column), series_at(pick->minus_inner, column)));
    return summary_scaled(value, pick->per, column, pick->of->factor);
}

/* What it adds to the picture: its area, and a little for its highest point, so that a spike is not left out. */
static double size_of(const struct pick *pick)
{
    const struct chart_series *series = pick->series;
    const struct chart_table *table = pick->of->table;
    struct size_notes size = *(const struct size_notes *)series->notes;
    double scale = pick->of->factor;

    if (!table->is_partial && (pick->per || pick->minus)) {
        size = (struct size_notes){0};
        scale = 1;
        for (size_t column = series->first; column < series->first + series->cells.count; column++)
            add_to_size(&size, pick_at(pick, column));
    } else if (pick->per) {
        const struct size_notes *divisor = pick->per->notes;

        scale = divisor->area > 0 ? scale * (double)divisor->columns / divisor->area : 0;
    }
    return scale * (size.area / (double)table->grid.columns + size.highest / 10);
}

/* Picking */

static const struct table_metric *find_metric(const struct chart_table *table, const char *name)
{
    for (const struct table_metric *metric = table->metrics; name && metric; metric = metric->hh.next)
        if (metric->series && strcmp(metric->is.metric, name) == 0)
            return metric;
    return NULL;
}

static bool is_single(const struct table_metric *metric)
{
    return metric && metric->series && !metric->series->is.instance;
}

/* The same instance of another metric, or its single value; or NULL. */
static struct chart_series *partner_of(const struct table_metric *metric, const struct chart_series *series)
{
    if (!metric)
        return NULL;
    return is_single(metric) ? metric->series : table_find_instance(metric, &series->is);
}

static bool have_same_units(const struct table_metric *a, const struct table_metric *b)
{
    return a->is.units.space == b->is.units.space && a->is.units.time == b->is.units.time;
}

/* If the chart draws the metric that a plot subtracts, then what is subtracted is that line. */
static const char *inner_minus_of(const struct chart *chart, const struct plot *plot)
{
    for (size_t i = 0; plot->minus && i < chart->plots.count; i++)
        if (strcmp(chart->plots.items[i].selector.name, plot->minus) == 0)
            return chart->plots.items[i].minus;
    return NULL;
}

static bool plot_takes_metric(const struct plot *plot, const struct table_metric *metric)
{
    if (plot->percentile && metric->is.percentile && metric->is.percentile != plot->percentile)
        return false;
    return metric_name_matches(metric->is.metric, plot->selector.name);
}

/* Single values are of one family with the others of their subtree. */
static size_t family_length(const struct table_metric *metric)
{
    const char *name = metric->is.metric;
    const char *dot = strrchr(name, '.');

    if (metric->has_instances || metric->is.percentile || !dot)
        return strlen(name);
    return (size_t)(dot - name) + 1;
}

static struct pick_group *open_group(struct selection *selection, const struct plotted_metric *plotted)
{
    size_t length = selection->chart->by_metric ? family_length(plotted->metric) : 0;
    struct metric_buffer key = {0};
    struct pick_group *group;

    metric_buffer_printf(&key, "%d %s\n%.*s", plotted->unit.kind, plotted->unit.suffix, (int)length,
                         plotted->metric->is.metric);
    HASH_FIND(hh, selection->groups, key.bytes, key.length, group);
    if (!group) {
        const char *own_key = metric_arena_copy(&selection->arena, key.bytes, key.length);

        group = metric_arena_alloc(&selection->arena, 1, sizeof *group);
        group->family = own_key + key.length - length;
        HASH_ADD_KEYPTR(hh, selection->groups, own_key, key.length, group);
    }
    metric_buffer_free(&key);
    return group;
}

/* `common` has what is the same for all the metrics of the plot. */
static struct plotted_metric *plot_metric(struct selection *selection, const struct plotted_metric *common,
                                          struct table_metric *metric)
{
    struct plotted_metric *plotted = metric_alloc(1, sizeof *plotted);

    *plotted = *common;
    plotted->metric = metric;
    if (plotted->minus && !have_same_units(metric, plotted->minus)) {
        plotted->minus = NULL;
        plotted->cannot_subtract = true;
    }
    if (plotted->minus_inner && !have_same_units(metric, plotted->minus_inner))
        plotted->minus_inner = NULL;
    plotted->unit = unit_of_quotient(&metric->is, plotted->per ? &plotted->per->is : NULL,
                                     selection->chart->dimensionless, &plotted->factor);
    plotted->group = open_group(selection, plotted);
    METRIC_PUSH(selection->metrics, plotted);
    return plotted;
}

static void pick_series(struct selection *selection, const struct plotted_metric *plotted)
{
    for (struct chart_series *series = plotted->metric->series; series; series = series->hh.next) {
        if (!series->has_values || !plot_takes_instance(plotted->plot, series->is.instance))
            continue;

        struct pick pick = {
            .of = plotted,
            .series = series,
            .per = partner_of(plotted->per, series),
            .minus = partner_of(plotted->minus, series),
            .minus_inner = partner_of(plotted->minus_inner, series),
            .position = selection->pick_count,
        };
        if (plotted->per && !pick.per)
            continue;
        pick.size = size_of(&pick);
        METRIC_PUSH(plotted->group->picks, pick);
        selection->pick_count++;
        selection->has_picks[plotted->plot - selection->chart->plots.items] = true;
    }
}

void selection_add(struct selection *selection, const struct plot *plot, const struct chart_table *table,
                   const char *source)
{
    const struct plotted_metric common = {
        .plot = plot,
        .table = table,
        .source = source,
        .per = find_metric(table, plot->per),
        .minus = find_metric(table, plot->minus),
        .minus_inner = find_metric(table, inner_minus_of(selection->chart, plot)),
    };

    if (plot_needs_divisor(plot) && !common.per)
        return;
    for (struct table_metric *metric = table->metrics; metric; metric = metric->hh.next)
        if (plot_takes_metric(plot, metric))
            pick_series(selection, plot_metric(selection, &common, metric));
}

static void drop_picks(struct selection *selection)
{
    for (struct pick_group *group = selection->groups; group; group = group->hh.next) {
        free(group->picks.items);
        free(group->sums.items);
        memset(&group->picks, 0, sizeof group->picks);
        memset(&group->sums, 0, sizeof group->sums);
        group->shown = 0;
    }
    while (selection->metrics.count)
        free(selection->metrics.items[--selection->metrics.count]);
    selection->pick_count = 0;
    free(selection->has_picks);
}

void selection_begin(struct selection *selection)
{
    drop_picks(selection);
    selection->has_picks = metric_alloc(selection->chart->plots.count + 1, sizeof *selection->has_picks);
}

void selection_free(struct selection *selection)
{
    drop_picks(selection);
    HASH_CLEAR(hh, selection->groups);
    free(selection->metrics.items);
    metric_arena_free(&selection->arena);
    *selection = (struct selection){selection->chart, selection->top};
}

/* Choosing */

static int by_place(const void *left, const void *right)
{
    const struct pick *a = left, *b = right;

    if (a->of->plot != b->of->plot)
        return a->of->plot > b->of->plot ? 1 : -1;

    int order = identity_compare(&a->series->is, &b->series->is);
    if (order)
        return order;
    return a->position > b->position ? 1 : -1;
}

static int by_size_and_place(const void *left, const void *right)
{
    const struct pick *a = left, *b = right;

    if (a->size != b->size)
        return a->size < b->size ? 1 : -1;
    return by_place(a, b);
}

static bool any_pick_moves(const struct selection *selection)
{
    for (const struct pick_group *group = selection->groups; group; group = group->hh.next)
        for (size_t i = 0; i < group->picks.count; i++)
            if (group->picks.items[i].size > 0)
                return true;
    return false;
}

static void hide_zeros(struct pick_group *group)
{
    size_t kept = 0;

    for (size_t i = 0; i < group->picks.count; i++)
        if (group->picks.items[i].size != 0 || !group->picks.items[i].series->is.instance)
            group->picks.items[kept++] = group->picks.items[i];
    group->picks.count = kept;
}

/* Puts the largest `most` picks of each group first. */
static void take_largest(struct selection *selection, size_t most)
{
    bool hides_zeros = selection->chart->hide_zeros && any_pick_moves(selection);

    for (struct pick_group *group = selection->groups; group; group = group->hh.next) {
        if (hides_zeros)
            hide_zeros(group);
        group->shown = group->picks.count < most ? group->picks.count : most;
        if (group->shown < group->picks.count)
            qsort(group->picks.items, group->picks.count, sizeof *group->picks.items, by_size_and_place);
    }
}

void selection_choose(struct selection *selection)
{
    take_largest(selection, selection->top);
    for (struct pick_group *group = selection->groups; group; group = group->hh.next)
        if (group->shown)
            qsort(group->picks.items, group->shown, sizeof *group->picks.items, by_place);
}

/* Tables that cannot hold everything */

static void mark(struct chart_series *series)
{
    if (series)
        series->is_needed = true;
}

static void mark_all(const struct table_metric *metric)
{
    for (struct chart_series *series = metric ? metric->series : NULL; series; series = series->hh.next)
        series->is_needed = true;
}

void selection_mark_shown(struct selection *selection, const struct chart_table *table)
{
    for (struct pick_group *group = selection->groups; group; group = group->hh.next) {
        for (size_t i = 0; i < group->shown; i++) {
            const struct pick *pick = &group->picks.items[i];

            if (pick->of->table != table)
                continue;
            mark(pick->series);
            mark(pick->per);
            mark(pick->minus);
            mark(pick->minus_inner);
        }
    }
    for (size_t i = 0; i < selection->metrics.count; i++)
        if (selection->metrics.items[i]->table == table && is_single(selection->metrics.items[i]->per))
            mark_all(selection->metrics.items[i]->per);
}

/* A series cannot be judged without its partner, and the two are not read at the same moment. So unless the divisor is
 * a single value, all of both are remembered. */
static void mark_pairs(const struct plot *plot, const struct chart_table *table)
{
    const struct table_metric *per = find_metric(table, plot->per);

    mark_all(per);
    mark_all(find_metric(table, plot->minus));
    if (!plot_needs_divisor(plot) || is_single(per))
        return;
    for (const struct table_metric *metric = table->metrics; metric; metric = metric->hh.next)
        if (plot_takes_metric(plot, metric))
            mark_all(metric);
}

void selection_mark_promising(struct selection *selection, const struct chart_table *table)
{
    take_largest(selection, PROMISING);
    selection_mark_shown(selection, table);
    for (size_t i = 0; i < selection->chart->plots.count; i++)
        mark_pairs(&selection->chart->plots.items[i], table);
}

void selection_count_forgotten(struct selection *selection)
{
    for (struct pick_group *group = selection->groups; group; group = group->hh.next)
        for (size_t i = group->shown; i < group->picks.count; i++)
            if (group->picks.items[i].series->has_ended && !group->picks.items[i].series->is_needed)
                group->forgotten++;
    selection_begin(selection);
}

static double *open_sum(struct selection *selection, const struct plotted_metric *plotted)
{
    struct pick_group *group = plotted->group;
    size_t columns = plotted->table->grid.columns;
    size_t count = group->sums.count;

    /* The metrics of one plot come one after another. */
    if (count && group->sums.items[count - 1].of->plot == plotted->plot)
        return group->sums.items[count - 1].means;

    double *means = metric_arena_alloc(&selection->arena, columns, sizeof *means);
    for (size_t column = 0; column < columns; column++)
        means[column] = NAN;
    METRIC_PUSH(group->sums, (struct left_out_sum){plotted, means});
    return means;
}

static bool is_shown(const struct plotted_metric *plotted, const struct chart_series *series)
{
    for (size_t i = 0; i < plotted->group->shown; i++)
        if (plotted->group->picks.items[i].series == series && plotted->group->picks.items[i].of == plotted)
            return true;
    return false;
}

static struct sum_link *prepend(struct selection *selection, const struct plotted_metric *plotted,
                                struct sum_link *next)
{
    struct sum_link *link = metric_arena_alloc(&selection->arena, 1, sizeof *link);

    *link = (struct sum_link){plotted, next};
    return link;
}

static void prepare_sum(struct selection *selection, struct plotted_metric *plotted)
{
    struct table_metric *metric = plotted->metric;

    if (plotted->minus || (plotted->per && !is_single(plotted->per))) {
        plotted->group->lacks_sum = true;
        return;
    }
    plotted->left_out = open_sum(selection, plotted);
    metric->notes = prepend(selection, plotted, metric->notes);

    /* A series that is shown elsewhere may be among the rest here. */
    for (struct chart_series *series = metric->series; series; series = series->hh.next) {
        struct size_notes *notes = series->notes;

        if (!is_shown(plotted, series))
            notes->sums = prepend(selection, plotted, notes->sums);
    }
}

void selection_prepare_sums(struct selection *selection, struct chart_table *table)
{
    assert(table->is_second_reading);
    for (size_t i = 0; style_is_stacked(selection->chart->style) && i < selection->metrics.count; i++) {
        struct plotted_metric *plotted = selection->metrics.items[i];
        const struct pick_group *group = plotted->group;

        if (plotted->table == table && group->shown && group_size(group) > group->shown)
            prepare_sum(selection, plotted);
    }
}

void group_sum_rest(const struct pick_group *group, double *sums, size_t columns)
{
    for (size_t i = group->shown; i < group->picks.count; i++) {
        const struct pick *pick = &group->picks.items[i];

        if (pick->of->table->is_second_reading)
            continue;
        for (size_t j = 0; j < pick->series->cells.count; j++)
            add_to_sum(&sums[pick->series->first + j], pick_at(pick, pick->series->first + j).mean);
    }
    for (size_t i = 0; i < group->sums.count; i++) {
        const struct left_out_sum *sum = &group->sums.items[i];

        for (size_t column = 0; column < columns; column++) {
            double divisor = sum->of->per ? series_at(sum->of->per->series, column).mean : 1;

            add_to_sum(&sums[column], sum->means[column] / divisor);
        }
    }
}
