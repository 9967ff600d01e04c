/* Views on sources. Each source is read once, for all the charts. */
#include "panel.h"
#include "select.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum { LACKED = 1, KNOWN = 2 }; /* by some source */

typedef METRIC_VECTOR(struct metric_selector) selectors;

/* What a panel is of. Those that have the same make a row. */
struct row {
    const struct chart *chart;
    const char *family;
    struct unit unit;
};

struct job {
    struct figure *figure;
    const struct view *view;
    const struct figure_request *request;
    struct reader *readers;
    int64_t deadline;
    METRIC_VECTOR(struct row) rows;
    unsigned *absences; /* for each plot of the view: LACKED and KNOWN */
    size_t cells;
};

static bool names_hosts(const struct chart *chart)
{
    for (size_t i = 0; i < chart->plots.count; i++)
        if (chart->plots.items[i].host)
            return true;
    return false;
}

static bool is_called(const struct reader *reader, const char *host)
{
    return strcmp(host, reader->source->name) == 0 || strcmp(host, reader->state.host.hostname) == 0;
}

/* In a chart that names hosts, a plot is drawn once: from its host, or else from the first source. */
static const struct reader *reader_for(const struct job *job, const struct plot *plot)
{
    for (size_t i = 0; plot->host && i < job->request->count; i++)
        if (strcmp(plot->host, job->readers[i].source->name) == 0)
            return &job->readers[i];
    for (size_t i = 0; plot->host && i < job->request->count; i++)
        if (is_called(&job->readers[i], plot->host))
            return &job->readers[i];
    return plot->host ? NULL : job->readers;
}

static void add_selectors(selectors *list, const struct plot *plot)
{
    METRIC_PUSH(*list, plot->selector);
    if (plot->per)
        METRIC_PUSH(*list, (struct metric_selector){plot->per});
}

/* With `named`, those of the charts that name hosts; else those of the others. */
static selectors selectors_for(const struct job *job, const struct reader *reader, bool named)
{
    selectors list = {0};

    for (const struct chart *chart = job->view->charts.items; chart < job->view->charts.items + job->view->charts.count;
         chart++)
        for (size_t i = 0; names_hosts(chart) == named && i < chart->plots.count; i++)
            if (named ? reader_for(job, &chart->plots.items[i]) == reader : !reader->source->only_by_name)
                add_selectors(&list, &chart->plots.items[i]);
    return list;
}

int figure_keep_sampling(const struct view *view, const struct source *source, struct metric_error *err)
{
    selectors list = {0};

    for (size_t i = 0; i < view->charts.count; i++)
        for (size_t j = 0; j < view->charts.items[i].plots.count; j++)
            add_selectors(&list, &view->charts.items[i].plots.items[j]);
    int rc = source->live ? followed_want(source->live, &(struct metric_query){list.count, list.items}, true, err) : 0;
    free(list.items);
    return rc;
}

static size_t top_of(const struct job *job, const struct chart *chart)
{
    return job->request->top ? job->request->top : chart->top ? chart->top : DEFAULT_TOP;
}

/* Leaves the table with only the series that each chart would draw, as judged from `rough`. */
static void keep_the_largest(struct job *job, struct table *rough, struct table *table)
{
    picks all = {0}, group = {0};

    for (const struct chart *chart = job->view->charts.items; chart < job->view->charts.items + job->view->charts.count;
         chart++) {
        all.count = 0;
        for (size_t i = 0; i < chart->plots.count; i++)
            pick_series(&all, chart, &chart->plots.items[i], rough, "", &rough->arena);
        while (pick_group(&all, &group, top_of(job, chart)))
            for (size_t i = 0; i < group.count && i < top_of(job, chart); i++) {
                table_reach(table, &group.items[i].series->is);
                if (group.items[i].per)
                    table_reach(table, &group.items[i].per->is);
            }
    }
    table->closed = true;
    free(all.items);
    free(group.items);
}

/* If there are too many series to hold, a first reading with few columns finds those that will be drawn. */
static int read_table(struct job *job, struct reader *reader, bool named, struct table *table, struct metric_error *err)
{
    const struct series_grid *grid = &job->figure->grid;
    selectors list = selectors_for(job, reader, named);
    struct metric_query query = {list.count, list.items};
    struct table rough = {{grid->start, grid->step * (int64_t)grid->columns / 8, 8}, job->request->public_only};

    *table = (struct table){*grid, rough.public_only};
    int rc = list.count ? reader_fill(reader, &query, table, job->deadline, err) : 0;
    if (rc == 0 && table->full && (rc = reader_fill(reader, &query, &rough, job->deadline, err)) == 0 && !rough.full) {
        table_free(table);
        *table = (struct table){*grid, rough.public_only};
        keep_the_largest(job, &rough, table);
        METRIC_PUSH(job->figure->notes,
                    metric_arena_format(&job->figure->arena,
                                        "%s: of %zu series only the largest were read, so stacks leave out the others",
                                        reader->source->name, rough.series.count));
        rc = reader_fill(reader, &query, table, job->deadline, err);
    }
    if (rc == 0 && table->full)
        rc = metric_fail(err, -E2BIG,
                         "past the limit of %d series, or %d values in all of them; choose fewer metrics or columns",
                         MOST_SERIES, MOST_CELLS);
    job->figure->pending |= table->pending && (reader->state.host.up || !reader->state.host.heard);
    table_free(&rough);
    free(list.items);
    return rc < 0 ? metric_wrap(err, "%s", reader->source->name) : 0;
}

static size_t row_of(struct job *job, const struct chart *chart, const char *family, const struct unit *unit)
{
    for (size_t i = 0; i < job->rows.count; i++)
        if (job->rows.items[i].chart == chart && strcmp(job->rows.items[i].family, family) == 0 &&
            unit_fits(&job->rows.items[i].unit, unit))
            return i;
    METRIC_PUSH(job->rows, (struct row){chart, metric_arena_strdup(&job->figure->arena, family), *unit});
    return job->rows.count - 1;
}

static struct panel panel_for(struct job *job, const struct chart *chart, const char *source)
{
    struct metric_arena *arena = &job->figure->arena;
    bool named = names_hosts(chart);

    return (struct panel){chart->title ? expand_text(chart->title, source, NULL, arena) : NULL,
                          named ? NULL : metric_arena_strdup(arena, source),
                          .style = chart->style,
                          .low = isnan(chart->low) ? 0 : chart->low,
                          .high = isnan(chart->high) ? 0 : chart->high,
                          .fixed_low = !isnan(chart->low),
                          .fixed_high = !isnan(chart->high),
                          .legend = chart->legend};
}

static int add_panels(struct job *job, const struct chart *chart, picks *all, const char *source,
                      struct metric_error *err)
{
    struct figure *figure = job->figure;
    size_t top = top_of(job, chart), most = job->request->most_cells;
    picks group = {0};
    int rc = 0;

    if (chart->hide_zeros)
        hide_zeros(all);
    while (rc == 0 && pick_group(all, &group, top)) {
        struct panel panel = panel_for(job, chart, source);

        job->cells += (group.count < top ? group.count : top) * figure->grid.columns;
        if (figure->panels.count == MOST_PANELS) {
            rc = metric_fail(err, -E2BIG, "more than the limit of %d charts; choose fewer metrics or sources",
                             MOST_PANELS);
        } else if (most && job->cells > most) {
            rc = metric_fail(err, -E2BIG, "more than the limit of %zu points; choose fewer metrics, sources or columns",
                             most);
        } else {
            panel.row = row_of(job, chart, group.items->family, &group.items->unit);
            panel_fill(&panel, figure, &group, top, names_hosts(chart));
            panel.fixed_high &= !panel.note || group.items->per || !group.items->plot->per;
            panel_measure(&panel, figure);
            METRIC_PUSH(figure->panels, panel);
        }
    }
    free(group.items);
    return rc;
}

static const char *absence_of(const struct plot *plot, const struct table *table, int *code, struct metric_arena *arena)
{
    const struct absence *absence = table_absence(table, plot->selector.name);

    if (!absence && plot->per && strcmp(plot->per, "hinv.ncpu") != 0)
        absence = table_absence(table, plot->per);
    *code = absence ? absence->code : 0;
    return absence ? metric_arena_format(arena, "%s: %s", absence->name, absence->cause) : NULL;
}

/* A plot that must be there and is not gets a panel that says why, or in a chart with others a note. */
static void explain_absences(struct job *job, const struct chart *chart, const picks *all, const struct table *tables,
                             const struct reader *only, size_t first_plot)
{
    struct figure *figure = job->figure;
    bool shown = all->count && !chart->by_metric;

    for (size_t i = 0; i < chart->plots.count; i++) {
        const struct plot *plot = &chart->plots.items[i];
        const struct reader *reader = only ? only : reader_for(job, plot);
        const struct table *table = only ? tables : reader ? &tables[reader - job->readers] : NULL;
        bool picked = false;
        int code = 0;

        for (size_t j = 0; j < all->count; j++)
            picked |= all->items[j].plot == plot;
        const char *cause = !reader  ? metric_arena_format(&figure->arena, "%s is not among the sources", plot->host)
                            : picked ? NULL
                                     : absence_of(plot, table, &code, &figure->arena);
        job->absences[first_plot + i] |= code == METRIC_ENAME ? LACKED : KNOWN;
        if (picked || plot->optional || (reader && !reader->state.host.up) || (shown && !cause))
            continue;
        if (shown) {
            figure->panels.items[figure->panels.count - 1].note = cause;
        } else if (figure->panels.count < MOST_PANELS) {
            struct panel panel = panel_for(job, chart, (reader ? reader : job->readers)->source->name);

            panel.title = panel.title ? panel.title : metric_arena_strdup(&figure->arena, plot->selector.name);
            panel.unit = unit_of((struct metric_units){0}, false);
            panel.row = row_of(job, chart, chart->by_metric ? plot->selector.name : "", &panel.unit);
            panel.problem = cause ? cause : table && table->pending ? "Waiting for values" : "No values in this time";
            METRIC_PUSH(figure->panels, panel);
            shown = !chart->by_metric;
        }
    }
}

/* The charts that name no hosts, from the table of `only`; or if that is NULL the others, from a table for each. */
static int add_charts(struct job *job, struct table *tables, const struct reader *only, struct metric_error *err)
{
    const struct reader *first = only ? only : job->readers;
    picks all = {0};
    size_t first_plot = 0;
    int rc = 0;

    for (size_t c = 0; rc == 0 && c < job->view->charts.count; first_plot += job->view->charts.items[c++].plots.count) {
        const struct chart *chart = &job->view->charts.items[c];

        if (names_hosts(chart) != !only)
            continue;
        all.count = 0;
        for (const struct plot *plot = chart->plots.items; plot < chart->plots.items + chart->plots.count; plot++) {
            const struct reader *reader = only ? only : reader_for(job, plot);

            if (reader)
                pick_series(&all, chart, plot, only ? tables : &tables[reader - job->readers], reader->source->name,
                            &job->figure->arena);
        }
        if ((rc = add_panels(job, chart, &all, first->source->name, err)) == 0)
            explain_absences(job, chart, &all, tables, only, first_plot);
    }
    free(all.items);
    return rc;
}

static int read_sources(struct job *job, struct metric_error *err)
{
    size_t count = job->request->count;
    struct table *tables = metric_alloc(count, sizeof *tables);
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < count; i++) {
        if (!job->readers[i].source->only_by_name && (rc = read_table(job, &job->readers[i], false, tables, err)) == 0)
            rc = add_charts(job, tables, &job->readers[i], err);
        table_free(tables);
    }
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = read_table(job, &job->readers[i], true, &tables[i], err);
    if (rc == 0)
        rc = add_charts(job, tables, NULL, err);
    for (size_t i = 0; i < count; i++)
        table_free(&tables[i]);
    free(tables);
    return rc;
}

/* Puts the panels in the view's order, each row's in the sources', and gives those of a row one axis. */
static void arrange(struct job *job)
{
    struct figure *figure = job->figure;
    size_t count = figure->panels.count, placed = 0, rows = 0;
    struct panel *sorted = metric_alloc(count + 1, sizeof *sorted);

    for (size_t c = 0; c < job->view->charts.count; c++)
        for (size_t row = 0; row < job->rows.count; row++) {
            size_t first = placed;
            double low = INFINITY, high = -INFINITY;

            for (size_t i = 0; job->rows.items[row].chart == &job->view->charts.items[c] && i < count; i++)
                if (figure->panels.items[i].row == row) {
                    sorted[placed++] = figure->panels.items[i];
                    low = fmin(low, figure->panels.items[i].low);
                    high = fmax(high, figure->panels.items[i].high);
                }
            for (struct panel *panel = sorted + first; panel < sorted + placed; panel++) {
                panel->row = rows;
                panel->low = panel->fixed_low ? panel->low : low;
                panel->high = panel->fixed_high ? panel->high : high;
            }
            rows += placed > first;
        }
    free(figure->panels.items);
    figure->panels.items = sorted;
    figure->panels.capacity = count + 1;
}

static void list_unknown(struct job *job)
{
    const unsigned *absences = job->absences;

    for (const struct chart *chart = job->view->charts.items; chart < job->view->charts.items + job->view->charts.count;
         chart++)
        for (size_t i = 0; i < chart->plots.count; i++)
            if (*absences++ == LACKED && !chart->plots.items[i].optional)
                METRIC_PUSH(job->figure->unknown,
                            metric_arena_strdup(&job->figure->arena, chart->plots.items[i].selector.name));
}

static int choose_grid(struct job *job, struct metric_error *err)
{
    struct figure *figure = job->figure;
    int64_t span = figure->to - figure->from, step = job->request->step, finest = 0;

    /* Looking costs a little, and nothing is recorded so seldom that it would matter to steps of an hour. */
    for (size_t i = 0;
         !step && i < job->request->count && step_for(span, job->request->width, 0) < 3600 * METRIC_SECOND; i++)
        for (int named = 0; named < 2; named++) {
            selectors list = selectors_for(job, &job->readers[i], named);
            int64_t spacing = list.count
                                  ? reader_spacing(&job->readers[i], &(struct metric_query){list.count, list.items},
                                                   figure->from, figure->to)
                                  : 0;

            finest = spacing && (!finest || spacing < finest) ? spacing : finest;
            free(list.items);
        }
    step = step ? step : step_for(span, job->request->width, finest ? finest : METRIC_SECOND);
    if (check_steps(job->request, span, step, err) < 0)
        return err->code;
    figure->grid = grid_over(figure->from, figure->to, step);
    return 0;
}

int figure_of_view(struct figure *figure, const struct view *view, const struct figure_request *request,
                   struct metric_error *err)
{
    *figure = (struct figure){0};
    if (request->count == 0)
        return metric_fail(err, -EINVAL, "there is no source");

    struct job job = {figure,
                      view,
                      request,
                      metric_alloc(request->count, sizeof *job.readers),
                      request->patience ? metric_time_monotonic() + request->patience : METRIC_NEVER,
                      .absences = metric_alloc(view->plot_count + 1, sizeof *job.absences)};

    figure->title = metric_arena_strdup(&figure->arena, view->title);
    for (size_t i = 0; i < request->count; i++)
        reader_open(&job.readers[i], request->sources[i]);
    int rc = figure_begin(figure, job.readers, request->count, request->from, request->to, err);
    if (rc == 0 && (rc = choose_grid(&job, err)) == 0 && (rc = read_sources(&job, err)) == 0) {
        arrange(&job);
        list_unknown(&job);
    }
    for (size_t i = 0; i < request->count; i++) {
        figure_take_notes(figure, &job.readers[i]);
        reader_close(&job.readers[i]);
    }
    free(job.readers);
    free(job.rows.items);
    free(job.absences);
    return rc;
}
