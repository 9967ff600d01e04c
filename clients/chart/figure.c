/* Making the figure of a view.
 *
 * Most charts are drawn once for each source. A chart whose plots name their hosts is drawn only once, from all of
 * them. So the work goes in rounds: one for each source, and a last one for the charts that name hosts. In each round
 * the sources are read into tables, once for all its charts; the charts choose their series; a table that was too large
 * to keep its columns is read again for those; and the panels are made. At the end they are put in the view's order. */
#include "lines.h"
#include "panel.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

typedef METRIC_VECTOR(struct metric_selector) selector_vector;

/* What a panel is of. Those that have the same make a row. */
struct panel_row {
    const struct chart *chart;
    const char *family;
    struct unit unit;
};

/* What the sources had to say of a plot's metric. */
struct plot_verdict {
    bool is_lacked, is_known; /* by some source */
};

struct view_job {
    struct figure *figure;
    const struct view *view;
    const struct figure_request *request;
    struct open_source *readers;
    int64_t deadline;
    METRIC_VECTOR(struct panel_row) rows;
    struct plot_verdict *verdicts; /* for each plot of the view */
    size_t points;                 /* in the panels so far */

    /* Of the round at hand. */
    const struct open_source *only; /* its source; NULL in the round of the charts that name hosts */
    struct chart_table *tables;     /* for each source */
    struct selection *selections;   /* for each chart of the view */
};

/* Which plots are read from which source */

static bool names_hosts(const struct chart *chart)
{
    for (size_t i = 0; i < chart->plots.count; i++)
        if (chart->plots.items[i].host)
            return true;
    return false;
}

static bool is_in_round(const struct view_job *job, const struct chart *chart)
{
    return names_hosts(chart) == (job->only == NULL);
}

/* In a chart that names hosts, a plot that names none is drawn from the first source. NULL if there is no such host. */
static const struct open_source *reader_for(const struct view_job *job, const struct plot *plot)
{
    if (job->only)
        return job->only;
    if (!plot->host)
        return job->readers;
    for (size_t i = 0; i < job->request->count; i++)
        if (strcmp(plot->host, job->readers[i].source->name) == 0)
            return &job->readers[i];
    for (size_t i = 0; i < job->request->count; i++)
        if (strcmp(plot->host, job->readers[i].state.host.hostname) == 0)
            return &job->readers[i];
    return NULL;
}

static struct chart_table *table_of(const struct view_job *job, const struct open_source *reader)
{
    return &job->tables[reader - job->readers];
}

static void add_selectors(selector_vector *list, const struct plot *plot)
{
    METRIC_PUSH(*list, plot->selector);
    if (plot->per)
        METRIC_PUSH(*list, (struct metric_selector){plot->per});
    if (plot->minus)
        METRIC_PUSH(*list, (struct metric_selector){plot->minus});
}

/* Appends what the round's charts need of a source. */
static void add_round_selectors(selector_vector *list, const struct view_job *job, const struct open_source *reader)
{
    for (size_t c = 0; c < job->view->charts.count; c++) {
        const struct chart *chart = &job->view->charts.items[c];

        if (!is_in_round(job, chart))
            continue;
        for (size_t i = 0; i < chart->plots.count; i++)
            if (reader_for(job, &chart->plots.items[i]) == reader)
                add_selectors(list, &chart->plots.items[i]);
    }
}

int figure_keep_sampling(const struct view *view, const struct chart_source *source, struct metric_error *err)
{
    selector_vector list = {0};

    for (size_t i = 0; i < view->charts.count; i++)
        for (size_t j = 0; j < view->charts.items[i].plots.count; j++)
            add_selectors(&list, &view->charts.items[i].plots.items[j]);

    int rc = source_keep_sampling(source, &(struct metric_query){list.count, list.items}, err);
    free(list.items);
    return rc;
}

/* Reading and choosing */

/* Has a chart pick its series from one table, or from all if that is NULL. Returns NULL if it is not in the round. */
static struct selection *pick_for_chart(struct view_job *job, size_t number, const struct chart_table *only)
{
    struct selection *selection = &job->selections[number];
    const struct chart *chart = selection->chart;

    if (!is_in_round(job, chart))
        return NULL;
    selection_begin(selection);
    for (size_t i = 0; i < chart->plots.count; i++) {
        const struct open_source *reader = reader_for(job, &chart->plots.items[i]);

        if (reader && (!only || only == table_of(job, reader)))
            selection_add(selection, &chart->plots.items[i], table_of(job, reader), reader->source->name);
    }
    return selection;
}

static void make_room(void *state, struct chart_table *table)
{
    struct view_job *job = state;

    for (size_t c = 0; c < job->view->charts.count; c++) {
        struct selection *selection = pick_for_chart(job, c, table);

        if (selection)
            selection_mark_promising(selection, table);
    }
    for (size_t c = 0; c < job->view->charts.count; c++)
        selection_count_forgotten(&job->selections[c]);
    table_forget_ended(table);
}

static int fill_table(struct view_job *job, struct open_source *reader, struct metric_error *err)
{
    selector_vector list = {0};
    int rc = 0;

    add_round_selectors(&list, job, reader);
    if (list.count)
        rc = reader_fill(reader, &(struct metric_query){list.count, list.items}, table_of(job, reader), job->deadline,
                         err);
    free(list.items);
    return rc < 0 ? metric_wrap(err, "%s", reader->source->name) : 0;
}

static int read_first_time(struct view_job *job, struct open_source *reader, struct metric_error *err)
{
    struct figure *figure = job->figure;
    struct chart_table *table = table_of(job, reader);

    *table = (struct chart_table){figure->grid, job->request->public_only, selection_table_user()};
    table->user.make_room = make_room;
    table->user.state = job;
    if (fill_table(job, reader, err) < 0)
        return err->code;
    if (table->pending && (reader->state.host.up || !reader->state.host.heard))
        figure->pending = true;
    if (table->thinned_metric)
        METRIC_PUSH(
            figure->notes,
            metric_arena_format(
                &figure->arena, "%s: memory is full, so the smallest or oldest values of %s up to %s are missing",
                reader->source->name, table->thinned_metric, metric_time_format(table->thinned_until, "%F %T").text));
    return 0;
}

static int read_again(struct view_job *job, struct open_source *reader, struct metric_error *err)
{
    struct chart_table *table = table_of(job, reader);

    for (size_t c = 0; c < job->view->charts.count; c++)
        selection_mark_shown(&job->selections[c], table);
    table_begin_again(table);
    for (size_t c = 0; c < job->view->charts.count; c++)
        selection_prepare_sums(&job->selections[c], table);
    return fill_table(job, reader, err);
}

static int choose_series(struct view_job *job, struct metric_error *err)
{
    size_t panels = job->figure->panels.count;
    size_t most_points = job->request->most_cells ? job->request->most_cells : MOST_FIGURE_POINTS;

    for (size_t c = 0; c < job->view->charts.count; c++) {
        struct selection *selection = pick_for_chart(job, c, NULL);

        if (!selection)
            continue;
        selection_choose(selection);
        for (const struct pick_group *group = selection->groups; group; group = group->hh.next) {
            panels += group->shown > 0;
            job->points += group->shown * job->figure->grid.columns;
        }
    }
    if (panels > MOST_PANELS)
        return metric_fail(err, -E2BIG, "more than the limit of %d charts; choose fewer metrics or sources",
                           MOST_PANELS);
    if (job->points > most_points)
        return metric_fail(err, -E2BIG, "more than the limit of %zu points; choose fewer metrics, sources or columns",
                           most_points);
    return 0;
}

/* Panels */

static size_t row_of(struct view_job *job, const struct chart *chart, const char *family, const struct unit *unit)
{
    for (size_t i = 0; i < job->rows.count; i++) {
        const struct panel_row *row = &job->rows.items[i];

        if (row->chart == chart && strcmp(row->family, family) == 0 && unit_fits(&row->unit, unit))
            return i;
    }
    METRIC_PUSH(job->rows, (struct panel_row){chart, metric_arena_strdup(&job->figure->arena, family), *unit});
    return job->rows.count - 1;
}

static struct panel empty_panel(struct view_job *job, const struct chart *chart, const char *source)
{
    struct metric_arena *arena = &job->figure->arena;

    return (struct panel){
        .title = chart->title ? expand_text(chart->title, source, NULL, arena) : NULL,
        .source = job->only ? metric_arena_strdup(arena, source) : NULL,
        .style = chart->style,
        .low = isnan(chart->low) ? 0 : chart->low,
        .high = isnan(chart->high) ? 0 : chart->high,
        .fixed_low = !isnan(chart->low),
        .fixed_high = !isnan(chart->high),
        .legend = chart->legend,
    };
}

static void add_panels(struct view_job *job, const struct selection *selection)
{
    const struct open_source *reader = job->only ? job->only : job->readers;

    for (const struct pick_group *group = selection->groups; group; group = group->hh.next) {
        if (!group->shown)
            continue;

        struct panel panel = empty_panel(job, selection->chart, reader->source->name);
        panel_fill(&panel, job->figure, group, job->only == NULL);
        panel.row = row_of(job, selection->chart, group->family, &panel.unit);
        panel_measure(&panel, job->figure);
        METRIC_PUSH(job->figure->panels, panel);
    }
}

/* Why a plot has no series. */
struct plot_problem {
    const char *cause; /* NULL if none is known */
    int code;
};

static struct plot_problem problem_of(struct view_job *job, const struct plot *plot, const struct open_source *reader)
{
    struct metric_arena *arena = &job->figure->arena;

    if (!reader)
        return (struct plot_problem){metric_arena_format(arena, "%s is not among the sources", plot->host)};

    const struct absence *absence = table_absence(table_of(job, reader), plot->selector.name);
    if (!absence && plot_needs_divisor(plot))
        absence = table_absence(table_of(job, reader), plot->per);
    if (!absence)
        return (struct plot_problem){0};
    return (struct plot_problem){metric_arena_format(arena, "%s: %s", absence->name, absence->cause), absence->code};
}

static void add_problem_panel(struct view_job *job, const struct chart *chart, const struct plot *plot,
                              const char *cause)
{
    const struct open_source *reader = reader_for(job, plot);
    struct panel panel = empty_panel(job, chart, (reader ? reader : job->readers)->source->name);

    if (!panel.title)
        panel.title = metric_arena_strdup(&job->figure->arena, plot->selector.name);
    panel.unit = unit_of((struct metric_units){0}, false);
    panel.row = row_of(job, chart, chart->by_metric ? plot->selector.name : "", &panel.unit);
    if (cause)
        panel.problem = cause;
    else if (reader && table_of(job, reader)->pending)
        panel.problem = "Waiting for values";
    else
        panel.problem = "No values in this time";
    METRIC_PUSH(job->figure->panels, panel);
}

/* A plot that must be there and is not gets a panel that says why, or in a chart with others a note. */
static void explain_absences(struct view_job *job, const struct selection *selection, struct plot_verdict *verdicts)
{
    const struct chart *chart = selection->chart;
    struct figure *figure = job->figure;
    bool has_panel = selection->pick_count && !chart->by_metric;

    for (size_t i = 0; i < chart->plots.count; i++) {
        const struct plot *plot = &chart->plots.items[i];
        const struct open_source *reader = reader_for(job, plot);
        struct plot_problem problem = {0};

        if (!selection->has_picks[i])
            problem = problem_of(job, plot, reader);
        if (problem.code == METRIC_ENAME)
            verdicts[i].is_lacked = true;
        else
            verdicts[i].is_known = true;

        bool host_is_down = reader && !reader->state.host.up;
        if (selection->has_picks[i] || plot->optional || host_is_down)
            continue;
        if (has_panel && problem.cause) {
            figure->panels.items[figure->panels.count - 1].note = problem.cause;
        } else if (!has_panel && figure->panels.count < MOST_PANELS) {
            add_problem_panel(job, chart, plot, problem.cause);
            has_panel = !chart->by_metric;
        }
    }
}

/* Rounds */

/* The round reads the sources from `first` up to `end`. */
static int work_on_round(struct view_job *job, size_t first, size_t end, struct metric_error *err)
{
    struct plot_verdict *verdicts = job->verdicts;

    for (size_t i = first; i < end; i++)
        if (read_first_time(job, &job->readers[i], err) < 0)
            return err->code;
    if (choose_series(job, err) < 0)
        return err->code;
    for (size_t i = first; i < end; i++)
        if (job->tables[i].is_partial && read_again(job, &job->readers[i], err) < 0)
            return err->code;
    for (size_t c = 0; c < job->view->charts.count; c++) {
        const struct selection *selection = &job->selections[c];

        if (is_in_round(job, selection->chart)) {
            add_panels(job, selection);
            explain_absences(job, selection, verdicts);
        }
        verdicts += selection->chart->plots.count;
    }
    return 0;
}

static int run_round(struct view_job *job, const struct open_source *only, struct metric_error *err)
{
    size_t first = only ? (size_t)(only - job->readers) : 0;
    size_t end = only ? first + 1 : job->request->count;

    job->only = only;

    int rc = work_on_round(job, first, end, err);
    for (size_t c = 0; c < job->view->charts.count; c++)
        selection_free(&job->selections[c]);
    for (size_t i = first; i < end; i++)
        table_free(&job->tables[i]);
    return rc;
}

/* Appends the panels of a row to `sorted`, and gives them one axis and the row's final number. */
static size_t arrange_row(const struct figure *figure, size_t row, size_t number, struct panel *sorted)
{
    double low = INFINITY;
    double high = -INFINITY;
    size_t count = 0;

    for (size_t i = 0; i < figure->panels.count; i++) {
        const struct panel *panel = &figure->panels.items[i];

        if (panel->row != row)
            continue;
        sorted[count++] = *panel;
        low = fmin(low, panel->low);
        high = fmax(high, panel->high);
    }
    for (struct panel *panel = sorted; panel < sorted + count; panel++) {
        panel->row = number;
        if (!panel->fixed_low)
            panel->low = low;
        if (!panel->fixed_high)
            panel->high = high;
    }
    return count;
}

/* Puts the rows in the view's order. Within each, the panels are in that of the sources. */
static void arrange(struct view_job *job)
{
    struct figure *figure = job->figure;
    struct panel *sorted = metric_alloc(figure->panels.count + 1, sizeof *sorted);
    size_t placed = 0;
    size_t rows = 0;

    for (size_t c = 0; c < job->view->charts.count; c++)
        for (size_t row = 0; row < job->rows.count; row++)
            if (job->rows.items[row].chart == &job->view->charts.items[c])
                placed += arrange_row(figure, row, rows++, sorted + placed);
    free(figure->panels.items);
    figure->panels.items = sorted;
    figure->panels.capacity = figure->panels.count + 1;
}

static void list_unknown(struct view_job *job)
{
    const struct plot_verdict *verdict = job->verdicts;
    struct figure *figure = job->figure;

    for (size_t c = 0; c < job->view->charts.count; c++) {
        const struct chart *chart = &job->view->charts.items[c];

        for (size_t i = 0; i < chart->plots.count; i++, verdict++)
            if (verdict->is_lacked && !verdict->is_known && !chart->plots.items[i].optional)
                METRIC_PUSH(figure->unknown, metric_arena_strdup(&figure->arena, chart->plots.items[i].selector.name));
    }
}

/* How far apart the most frequent values of the view are; a second if that is unknown. */
static int64_t finest_spacing(struct view_job *job)
{
    selector_vector list = {0};
    int64_t finest = 0;

    for (struct open_source *reader = job->readers; reader < job->readers + job->request->count; reader++) {
        list.count = 0;
        job->only = reader;
        if (!reader->source->only_by_name)
            add_round_selectors(&list, job, reader);
        job->only = NULL;
        add_round_selectors(&list, job, reader);
        if (!list.count)
            continue;

        struct metric_query query = {list.count, list.items};
        int64_t spacing = reader_spacing(reader, &query, job->figure->from, job->figure->to);
        if (spacing && (!finest || spacing < finest))
            finest = spacing;
    }
    free(list.items);
    return finest ? finest : METRIC_SECOND;
}

static int make_figure(struct view_job *job, struct metric_error *err)
{
    const struct figure_request *request = job->request;
    struct figure *figure = job->figure;

    if (figure_begin(figure, job->readers, request->count, request->from, request->to, err) < 0)
        return err->code;

    int64_t span = figure->to - figure->from;
    int64_t step = request->step ? request->step : step_for(span, request->width, finest_spacing(job));
    if (check_steps(request, span, step, err) < 0)
        return err->code;
    figure->grid = grid_over(figure->from, figure->to, step);

    for (size_t i = 0; i < request->count; i++)
        if (!job->readers[i].source->only_by_name && run_round(job, &job->readers[i], err) < 0)
            return err->code;
    if (run_round(job, NULL, err) < 0)
        return err->code;
    arrange(job);
    list_unknown(job);
    return 0;
}

static size_t top_of(const struct figure_request *request, const struct chart *chart)
{
    if (request->top)
        return request->top;
    return chart->top ? chart->top : DEFAULT_TOP;
}

int figure_of_view(struct figure *figure, const struct view *view, const struct figure_request *request,
                   struct metric_error *err)
{
    struct metric_arena arena = {0};

    *figure = (struct figure){0};
    if (request->count == 0)
        return metric_fail(err, -EINVAL, "there is no source");

    struct view_job job = {
        .figure = figure,
        .view = view,
        .request = request,
        .readers = metric_arena_alloc(&arena, request->count, sizeof *job.readers),
        .deadline = request_deadline(request),
        .verdicts = metric_arena_alloc(&arena, view->plot_count, sizeof *job.verdicts),
        .tables = metric_arena_alloc(&arena, request->count, sizeof *job.tables),
        .selections = metric_arena_alloc(&arena, view->charts.count, sizeof *job.selections),
    };
    for (size_t c = 0; c < view->charts.count; c++)
        job.selections[c] = (struct selection){&view->charts.items[c], top_of(request, &view->charts.items[c])};
    figure->title = metric_arena_strdup(&figure->arena, view->title);
    for (size_t i = 0; i < request->count; i++)
        reader_open(&job.readers[i], request->sources[i]);

    int rc = make_figure(&job, err);
    for (size_t i = 0; i < request->count; i++) {
        figure_take_notes(figure, &job.readers[i]);
        reader_close(&job.readers[i]);
    }
    free(job.rows.items);
    metric_arena_free(&arena);
    return rc;
}
