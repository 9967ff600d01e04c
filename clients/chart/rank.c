/* Rankings: choosing the windows, and reading them.
 *
 * Each window is read once, and every series gets a score; see judge.c. If there were too many series for the table to
 * keep their columns, the metrics of the best findings are then read again, for those alone. */
#include "findings.h"

#include "panel.h"
#include "recording.h"
#include "score.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* The points that may be read for no other purpose than to see whether they repeat a finding. */
enum { MOST_POINTS_TO_FOLD = 2000000 };

/* Windows */

static int open_window(struct rank_window *window, const struct chart_source *source, struct metric_error *err)
{
    struct open_source *reader = &window->reader;

    reader_open(reader, source);
    if (!source->archive)
        return metric_fail(err, -ENODATA, "%s has no recording to search; give one with -a or --history", source->name);
    if (!reader->archive)
        return metric_fail(err, -ENODATA, "%s",
                           reader->trouble.code ? reader->trouble.text : reader->state.host.problem);
    reader->state.last = metric_context_about(reader->archive)->last;
    return reader->state.last ? 0 : metric_fail(err, -ENODATA, "%s holds no samples", source->name);
}

static int take_given_baseline(struct rank_job *job, struct metric_error *err)
{
    struct rank_window *before = &job->windows[BEFORE];
    struct figure earlier = {0};
    int rc = figure_begin(&earlier, &before->reader, 1, job->request->baseline_from, job->request->baseline_to, err);

    before->from = earlier.from;
    before->to = earlier.to;
    figure_free(&earlier);
    return rc < 0 ? metric_wrap(err, "the baseline") : 0;
}

/* The baseline is the same length of time just before. If too little of that was recorded, the window is halved. */
static int take_baseline_before(struct rank_job *job, struct metric_error *err)
{
    struct rank_window *before = &job->windows[BEFORE];
    struct rank_window *after = &job->windows[AFTER];
    int64_t first = before->reader.state.first;
    int64_t start = after->from > first ? after->from : first;
    int64_t span = after->to - start;

    if (span < 2)
        return metric_fail(err, -ERANGE, "nothing was recorded in that time");
    if (start - first < span / 4) {
        before->from = start;
        after->from = start + span / 2;
    } else {
        before->from = start - span > first ? start - span : first;
    }
    before->to = after->from;
    return 0;
}

static int choose_windows(struct rank_job *job, struct metric_error *err)
{
    const struct rank_request *request = job->request;
    const struct chart_source *source = *request->figure.sources;
    const struct chart_source *baseline = request->baseline ? request->baseline : source;
    struct rank_window *after = &job->windows[AFTER];

    if (open_window(after, source, err) < 0)
        return err->code;
    if (figure_begin(job->figure, &after->reader, 1, request->figure.from, request->figure.to, err) < 0)
        return err->code;
    after->from = job->figure->from;
    after->to = job->figure->to;
    if (job->sides == 1)
        return 0;
    if (open_window(&job->windows[BEFORE], baseline, err) < 0)
        return err->code;
    if (baseline != source || request->baseline_from || request->baseline_to)
        return take_given_baseline(job, err);
    return take_baseline_before(job, err);
}

/* Windows that are compared keep to their own time, so that nothing from one leaks into the other. */
static struct series_grid grid_of(const struct rank_job *job, const struct rank_window *window, int64_t step)
{
    int64_t span = window->to - window->from;

    if (job->sides == 1)
        return grid_over(window->from, window->to, step);

    int64_t whole = metric_time_align(span > 0 ? span : 1, step);
    return (struct series_grid){window->from, step, (size_t)(whole / step), whole - span};
}

static int make_tables(struct rank_job *job, struct metric_error *err)
{
    const struct figure_request *request = &job->request->figure;
    int64_t longest = 0;
    int64_t spacing = 0;

    for (struct rank_window *window = job->windows; window < job->windows + job->sides; window++) {
        if (window->to - window->from > longest)
            longest = window->to - window->from;
        if (request->step)
            continue;

        int64_t own = recording_spacing(window->reader.archive, &job->request->query, window->from, window->to);
        if (own > spacing)
            spacing = own;
    }

    int64_t step = request->step ? request->step : step_for(longest, RANK_COLUMNS, spacing);
    if (check_steps(request, longest, step, err) < 0)
        return err->code;
    for (struct rank_window *window = job->windows; window < job->windows + job->sides; window++) {
        window->job = job;
        window->table =
            (struct chart_table){grid_of(job, window, step), request->public_only, judge_table_user(window)};
    }
    return 0;
}

static int read_window(const struct rank_window *window, const struct metric_query *query, struct chart_table *table,
                       struct metric_error *err)
{
    if (recording_read(window->reader.archive, query, table, METRIC_NEVER, window->job->deadline, err) < 0)
        return metric_wrap(err, "%s", window->reader.source->name);
    return 0;
}

static bool is_unknown(const struct chart_table *table, const char *name)
{
    const struct absence *absence = table_absence(table, name);

    return absence && absence->code == METRIC_ENAME;
}

/* The pivot */

/* A table of the pivot holds one series, or else is a mistake, for which two suffice. */
static void forget_all_but_two(void *state, struct chart_table *table)
{
    size_t kept = 0;

    (void)state;
    for (struct table_metric *metric = table->metrics; metric; metric = metric->hh.next)
        for (struct chart_series *series = metric->series; series && kept < 2; series = series->hh.next, kept++)
            series->is_needed = true;
    table_forget_ended(table);
}

static int find_pivot(struct rank_job *job, struct metric_error *err)
{
    const struct plot plot = {job->request->pivot};
    struct metric_arena *arena = &job->figure->arena;

    for (const struct table_metric *metric = job->pivot_table.metrics; metric; metric = metric->hh.next) {
        if (metric->is.percentile && metric->is.percentile != 50)
            continue;
        for (const struct chart_series *series = metric->series; series; series = series->hh.next) {
            if (!plot_takes_instance(&plot, series->is.instance))
                continue;
            if (job->pivot)
                return metric_fail(err, -EINVAL, "the pivot must be one series; choose one, such as %.200s or %.200s",
                                   identity_name(&job->pivot->is, arena), identity_name(&series->is, arena));
            job->pivot = series;
        }
    }
    return job->pivot ? 0 : metric_fail(err, -ENODATA, "the pivot %s has no values in that time", plot.selector.name);
}

/* It is read first, since every other series is fitted against it on its way by. */
static int read_pivot(struct rank_job *job, struct metric_error *err)
{
    const struct metric_selector *selector = &job->request->pivot;
    const struct rank_window *window = &job->windows[AFTER];
    struct chart_table *table = &job->pivot_table;
    struct running_fit with_itself = {0};

    *table = (struct chart_table){window->table.grid, window->table.public_only, {.make_room = forget_all_but_two}};
    if (read_window(window, &(struct metric_query){1, selector, job->request->query.flags}, table, err) < 0)
        return err->code;
    if (is_unknown(table, selector->name))
        return cli_unknown_metric(window->reader.archive, selector->name, err);
    if (find_pivot(job, err) < 0)
        return err->code;
    for (size_t column = 0; column < table->grid.columns; column++)
        fit_add(&with_itself, series_at(job->pivot, column).mean, series_at(job->pivot, column).mean);
    if (isnan(fit_of(&with_itself).correlation))
        return metric_fail(err, -ENODATA, "the pivot %s does not vary in that time", selector->name);
    job->pivot_count = with_itself.count;
    return 0;
}

/* The first reading */

static int check_names(struct rank_job *job, struct metric_error *err)
{
    for (size_t i = 0; i < job->request->query.count; i++) {
        const char *name = job->request->query.selectors[i].name;
        bool baseline_has_it = job->sides == SIDES && !is_unknown(&job->windows[BEFORE].table, name);

        if (*name && is_unknown(&job->windows[AFTER].table, name) && !baseline_has_it)
            return cli_unknown_metric(job->windows[AFTER].reader.archive, name, err);
    }
    return 0;
}

/* A window with nothing in it must not pass for one in which nothing happened. */
static int check_windows(struct rank_job *job, struct metric_error *err)
{
    bool any_has_values = job->windows[AFTER].table.has_values || job->windows[BEFORE].table.has_values;

    for (const struct rank_window *window = job->windows; window < job->windows + job->sides; window++) {
        if (window->table.has_values)
            continue;
        metric_fail(err, -ENODATA, "%s has no values%s from %s to %s", window->reader.source->name,
                    *job->request->query.selectors->name ? " of those metrics" : "",
                    metric_time_format(window->from, "%F %T").text, metric_time_format(window->to, "%F %T %Z").text);
        if (!any_has_values)
            return err->code;
        METRIC_PUSH(job->figure->notes, metric_arena_strdup(&job->figure->arena, err->text));
    }
    return 0;
}

static int read_and_judge(struct rank_job *job, struct metric_error *err)
{
    struct figure *figure = job->figure;

    if (figure->ranking == BY_CORRELATION && read_pivot(job, err) < 0)
        return err->code;
    for (size_t side = job->sides; side-- > 0;) /* the baseline first */
        if (read_window(&job->windows[side], &job->request->query, &job->windows[side].table, err) < 0)
            return err->code;
    if (check_names(job, err) < 0 || check_windows(job, err) < 0)
        return err->code;
    judge_all(job);
    if (job->forgotten_baseline)
        METRIC_PUSH(figure->notes,
                    metric_arena_format(&figure->arena,
                                        "the %zu series that lived shortest in the baseline were left out",
                                        job->forgotten_baseline));
    return 0;
}

/* The second reading */

/* Finds or adds the candidate's series in a window, so that even one that the table has forgotten is read. */
static void mark_candidate(struct candidate *candidate, struct rank_window *window, enum rank_side side)
{
    if (!candidate->series[side])
        candidate->series[side] = table_open_series(&window->table, identity_of_candidate(candidate));
    candidate->series[side]->is_needed = true;
}

static int read_again(struct rank_job *job, enum rank_side side, struct metric_error *err)
{
    struct rank_window *window = &job->windows[side];
    METRIC_VECTOR(struct metric_selector) selectors = {0};
    int rc = 0;

    window->table.user.make_room = NULL;
    for (size_t i = 0; i < job->candidates.count; i++)
        mark_candidate(&job->candidates.items[i], window, side);
    table_begin_again(&window->table);
    for (const struct table_metric *metric = window->table.metrics; metric; metric = metric->hh.next)
        if (metric->series)
            METRIC_PUSH(selectors, (struct metric_selector){metric->is.metric});
    if (selectors.count)
        rc = read_window(window, &(struct metric_query){selectors.count, selectors.items}, &window->table, err);
    free(selectors.items);
    return rc;
}

static size_t columns_of(const struct rank_job *job)
{
    return job->windows[AFTER].table.grid.columns + job->windows[BEFORE].table.grid.columns;
}

/* For `top` findings. Folding uses up further ones. */
static size_t candidates_for(const struct rank_job *job, size_t top)
{
    size_t affordable = MOST_POINTS_TO_FOLD / columns_of(job);

    if (!job->request->fold)
        return top;
    if (top * NEIGHBOURS < affordable)
        return top * NEIGHBOURS;
    return top + NEIGHBOURS > affordable ? top + NEIGHBOURS : affordable;
}

/* Lowers `*top` to the number of findings that the figure will have at most. */
static int limit_findings(struct rank_job *job, size_t *top, struct metric_error *err)
{
    struct figure *figure = job->figure;
    size_t most_points = job->request->figure.most_cells;

    if (*top > job->candidates.count)
        *top = job->candidates.count;
    if (most_points && *top * columns_of(job) > most_points)
        return metric_fail(err, -E2BIG, "more than the limit of %zu points; ask for fewer findings", most_points);
    if (!job->request->without_values && *top * columns_of(job) > MOST_FIGURE_POINTS) {
        *top = MOST_FIGURE_POINTS / columns_of(job);
        METRIC_PUSH(figure->notes,
                    metric_arena_format(&figure->arena,
                                        "only the best %zu findings fit in %d points; longer steps give more", *top,
                                        MOST_FIGURE_POINTS));
    }
    return 0;
}

static int rank(struct rank_job *job, struct metric_error *err)
{
    const struct rank_request *request = job->request;
    size_t top = request->figure.top ? request->figure.top : DEFAULT_FINDINGS;
    bool needs_columns = request->fold || !request->without_values;

    if (choose_windows(job, err) < 0 || make_tables(job, err) < 0)
        return err->code;
    job->wanted = candidates_for(job, top);
    if (read_and_judge(job, err) < 0 || limit_findings(job, &top, err) < 0)
        return err->code;
    if (top < job->figure->ranked && top == MOST_FINDINGS)
        METRIC_PUSH(job->figure->notes,
                    metric_arena_format(&job->figure->arena, "these are the best %zu of %zu findings", top,
                                        job->figure->ranked));
    if (job->candidates.count > candidates_for(job, top))
        job->candidates.count = candidates_for(job, top);
    for (enum rank_side side = 0; side < job->sides; side++) {
        bool is_needed = job->windows[side].table.is_partial && (needs_columns || job->has_forgotten);

        if (is_needed && read_again(job, side, err) < 0)
            return err->code;
    }
    if (job->has_forgotten)
        judge_again(job);
    present_findings(job, top);
    return 0;
}

int figure_of_ranking(struct figure *figure, enum ranking ranking, const struct rank_request *request,
                      struct metric_error *err)
{
    struct rank_job job = {figure, request, ranking == BY_CHANGE ? SIDES : 1,
                           .deadline = request_deadline(&request->figure)};

    *figure = (struct figure){.ranking = ranking};

    int rc = rank(&job, err);
    for (enum rank_side side = 0; side < SIDES; side++) {
        struct open_source *reader = &job.windows[side].reader;
        bool is_repeat = side == BEFORE && reader->source == job.windows[AFTER].reader.source;

        if (reader->archive && !is_repeat)
            figure_take_notes(figure, reader);
        reader_close(reader);
        table_free(&job.windows[side].table);
    }
    table_free(&job.pivot_table);
    free(job.candidates.items);
    return rc;
}
