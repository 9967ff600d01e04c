/* Rankings: every series into a table, and a score for each. */
#include "findings.h"

#include "panel.h"
#include "recording.h"
#include "score.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum { FEWEST_COLUMNS = 8, FEWEST_PAIRS = 5 };

static int open_side(struct job *job, size_t side, const struct source *source, struct metric_error *err)
{
    struct reader *reader = &job->readers[side];

    reader_open(reader, source);
    if (!source->archive)
        return metric_fail(err, -ENODATA, "%s has no recording to search; give one with -a or --history", source->name);
    if (!reader->archive)
        return metric_fail(err, -ENODATA, "%s", source->live ? reader->trouble.text : reader->state.host.problem);
    reader->state.last = metric_context_about(reader->archive)->last;
    return reader->state.last ? 0 : metric_fail(err, -ENODATA, "%s holds no samples", source->name);
}

static int choose_baseline(struct job *job, struct metric_error *err)
{
    const struct rank_request *request = job->request;
    const struct source *source = *request->figure.sources, *baseline = request->baseline ? request->baseline : source;
    struct figure earlier = {0};
    int rc = open_side(job, BEFORE, baseline, err);

    if (rc == 0 && (baseline != source || request->baseline_from || request->baseline_to)) {
        if ((rc = figure_begin(&earlier, &job->readers[BEFORE], 1, request->baseline_from, request->baseline_to, err)) <
            0)
            metric_wrap(err, "the baseline");
        job->from[BEFORE] = earlier.from;
        job->to[BEFORE] = earlier.to;
    } else if (rc == 0) {
        int64_t first = job->readers[BEFORE].state.first, start = job->from[0] > first ? job->from[0] : first;
        int64_t span = job->to[0] - start;

        if (start - first < span / 4)
            job->from[0] = start + span / 2;
        job->to[BEFORE] = job->from[0];
        job->from[BEFORE] = start - first < span / 4 ? start : start - span > first ? start - span : first;
        if (span < 2)
            rc = metric_fail(err, -ERANGE, "nothing was recorded in that time");
    }
    figure_free(&earlier);
    return rc;
}

/* Windows that are compared keep to their own time, so that nothing from one leaks into the other. */
static struct series_grid grid_of(const struct job *job, size_t side, int64_t step)
{
    int64_t span = job->to[side] - job->from[side];

    if (job->sides == 1)
        return grid_over(job->from[side], job->to[side], step);
    int64_t whole = metric_time_align(span > 0 ? span : 1, step);
    return (struct series_grid){job->from[side], step, (size_t)(whole / step), whole - span};
}

static int fill_tables(struct job *job, const struct metric_query *query, int64_t step, bool *full,
                       struct metric_error *err)
{
    *full = false;
    for (size_t side = 0; side < job->sides && !*full; side++) {
        struct table *table = &job->tables[side];

        table_free(table);
        *table = (struct table){grid_of(job, side, step), job->request->figure.public_only};
        if (recording_read(job->readers[side].archive, query, table, METRIC_NEVER, job->deadline, err) < 0)
            return metric_wrap(err, "%s", job->readers[side].source->name);
        *full = table->full;
    }
    return 0;
}

/* With more series than fit, the columns get wider. */
static int read_tables(struct job *job, const struct metric_query *query, struct metric_error *err)
{
    int64_t span = job->to[0] - job->from[0], step = job->request->figure.step, spacing = 0;
    bool full;

    if (job->sides == 2 && job->to[BEFORE] - job->from[BEFORE] > span)
        span = job->to[BEFORE] - job->from[BEFORE];
    for (size_t side = 0; !step && side < job->sides; side++) {
        int64_t own = recording_spacing(job->readers[side].archive, query, job->from[side], job->to[side]);

        spacing = own > spacing ? own : spacing;
    }
    step = step ? step : step_for(span, RANK_COLUMNS, spacing);
    if (check_steps(&job->request->figure, span, step, err) < 0)
        return err->code;
    while (fill_tables(job, query, step, &full, err) == 0) {
        if (!full)
            return 0;
        if (job->request->figure.step || span / (step = round_step(step * 3)) < FEWEST_COLUMNS)
            return metric_fail(err, -E2BIG,
                               "past the limit of %d series, or %d values in all of them; name fewer metrics%s",
                               MOST_SERIES, MOST_CELLS, job->request->figure.step ? ", or take longer steps" : "");
    }
    return err->code;
}

static int find_pivot(struct job *job, struct metric_error *err)
{
    const struct plot plot = {job->request->pivot};
    const struct table *table = job->tables;

    if (table_absence(table, plot.selector.name) && table_absence(table, plot.selector.name)->code == METRIC_ENAME)
        return cli_unknown_metric(job->readers->archive, plot.selector.name, err);
    for (size_t i = 0; i < table->series.count; i++) {
        const struct series *series = table->series.items[i];

        if (!series->cells || !plot_takes(&plot, series->is.metric, series->is.instance) ||
            (series->is.percentile && series->is.percentile != 50))
            continue;
        if (job->pivot)
            return metric_fail(err, -EINVAL, "the pivot must be one series; choose one, such as %.200s or %.200s",
                               identity_name(&job->pivot->is, &job->figure->arena),
                               identity_name(&series->is, &job->figure->arena));
        job->pivot = series;
    }
    if (!job->pivot)
        return metric_fail(err, -ENODATA, "the pivot %s has no values in that time", plot.selector.name);

    const double *values = means_of(job, 1, job->pivot, table->grid.columns);
    if (isnan(fit_of(values, values, table->grid.columns).correlation))
        return metric_fail(err, -ENODATA, "the pivot %s does not vary in that time", plot.selector.name);
    return 0;
}

static bool judge_interest(struct job *job, struct candidate *candidate)
{
    size_t columns = job->tables->grid.columns;
    struct moments moments = moments_of(means_of(job, 0, *candidate->series, columns), columns);
    struct finding *finding = &candidate->finding;

    finding->score = interest_score(&moments);
    for (size_t i = 0; i < columns; i++) {
        moments.min = fmin(moments.min, series_at(*candidate->series, i).min);
        moments.max = fmax(moments.max, series_at(*candidate->series, i).max);
    }
    finding->min = moments.min * candidate->factor;
    finding->mean = moments.mean * candidate->factor;
    finding->max = moments.max * candidate->factor;
    finding->deviation = moments.deviation * candidate->factor;
    return moments.max - moments.min > 1e-12 * fabs(moments.mean);
}

static bool judge_correlation(struct job *job, struct candidate *candidate, size_t pivot_count)
{
    size_t columns = job->tables->grid.columns;
    struct fit fit = fit_of(job->means[1], means_of(job, 0, *candidate->series, columns), columns);
    struct finding *finding = &candidate->finding;
    double factor;

    finding->slope_unit = unit_of_quotient(&(*candidate->series)->is, &job->pivot->is, AS_FITS, &factor);
    finding->slope = fit.slope * factor;
    finding->correlation = fit.correlation;
    /* A few points fit a line by chance, so a series that was there for less than half the time counts for less. */
    finding->score = fabs(fit.correlation) * sqrt(fmin(1, 2 * (double)fit.count / (double)pivot_count));
    return *candidate->series != job->pivot && fit.count >= FEWEST_PAIRS && !isnan(fit.correlation);
}

/* A last step that is cut short counts for that much less in the mean. */
static struct moments moments_of_side(struct job *job, const struct series *series, const struct series_grid *grid)
{
    const double *means = means_of(job, 0, series, grid->columns);
    struct moments moments = moments_of(means, grid->columns);
    double last = means[grid->columns - 1], missing = (double)grid->cut / (double)grid->step;

    if (moments.count > 1 && !isnan(last))
        moments.mean -= (last - moments.mean) * missing / ((double)moments.count - missing);
    return moments;
}

static bool judge_change(struct job *job, struct candidate *candidate)
{
    struct moments sides[2];

    for (size_t side = 0; side < 2; side++)
        sides[side] = moments_of_side(job, candidate->series[side], &job->tables[side].grid);
    candidate->finding.before = sides[BEFORE].mean * candidate->factor;
    candidate->finding.after = sides[0].mean * candidate->factor;
    if (!sides[0].count || !sides[BEFORE].count) /* it came or went, as processes do all the time: those go last */
        return (sides[0].count ? sides[0].mean : sides[BEFORE].count ? sides[BEFORE].mean : 0) != 0;
    return (candidate->finding.score = change_score(&sides[BEFORE], sides)) > 0;
}

static bool is_candidate(const struct job *job, const struct identity *is)
{
    for (size_t i = 0; i < job->request->query.count; i++)
        if (plot_takes(&(struct plot){job->request->query.selectors[i]}, is->metric, is->instance))
            return true;
    return false;
}

static void judge_all(struct job *job)
{
    enum ranking ranking = job->figure->ranking;
    size_t pivot_count = job->pivot ? moments_of(job->means[1], job->tables->grid.columns).count : 0;

    for (size_t side = 0; side < job->sides; side++)
        for (size_t i = 0; i < job->tables[side].series.count; i++) {
            const struct series *series = job->tables[side].series.items[i];
            const struct series *other = job->sides == 2 ? table_find(&job->tables[!side], &series->is) : NULL;
            struct candidate candidate = {{side ? NULL : series, side ? series : other}};

            if (!series->cells || (side && other && other->cells) || !is_candidate(job, &series->is))
                continue;
            job->figure->examined++;
            candidate.finding.unit = unit_of_quotient(&series->is, NULL, AS_FITS, &candidate.factor);
            if (ranking == BY_INTEREST      ? judge_interest(job, &candidate)
                : ranking == BY_CORRELATION ? judge_correlation(job, &candidate, pivot_count)
                                            : judge_change(job, &candidate))
                METRIC_PUSH(job->candidates, candidate);
        }
}

static int by_score(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    const struct identity *x = identity_of_candidate(a), *y = identity_of_candidate(b);
    int order = strcmp(x->metric, y->metric);

    if (a->finding.score != b->finding.score)
        return a->finding.score < b->finding.score ? 1 : -1;
    order = order || !x->instance || !y->instance ? order : strverscmp(x->instance, y->instance);
    return order ? order : (int)x->percentile - (int)y->percentile;
}

static int check_names(struct job *job, struct metric_error *err)
{
    for (size_t i = 0; i < job->request->query.count; i++) {
        const char *name = job->request->query.selectors[i].name;
        size_t lacking = 0;

        for (size_t side = 0; side < job->sides; side++)
            lacking += table_absence(&job->tables[side], name) &&
                       table_absence(&job->tables[side], name)->code == METRIC_ENAME;
        if (*name && lacking == job->sides)
            return cli_unknown_metric(job->readers->archive, name, err);
    }
    return 0;
}

/* A window with nothing in it must not pass for one in which nothing happened. */
static int check_windows(struct job *job, struct metric_error *err)
{
    for (size_t side = 0; side < job->sides; side++) {
        if (job->tables[side].cells)
            continue;
        metric_fail(err, -ENODATA, "%s has no values%s from %s to %s", job->readers[side].source->name,
                    *job->request->query.selectors->name ? " of those metrics" : "",
                    metric_time_format(job->from[side], "%F %T").text,
                    metric_time_format(job->to[side], "%F %T %Z").text);
        if (!job->tables[!side].cells)
            return err->code;
        METRIC_PUSH(job->figure->notes, metric_arena_strdup(&job->figure->arena, err->text));
    }
    return 0;
}

static int read_candidates(struct job *job, struct metric_error *err)
{
    const struct rank_request *request = job->request;
    struct metric_query query = request->query;
    struct metric_selector *selectors = metric_arena_alloc(&job->figure->arena, query.count + 1, sizeof *selectors);

    memcpy(selectors, query.selectors, query.count * sizeof *selectors);
    selectors[query.count] = request->pivot;
    query = (struct metric_query){query.count + (job->figure->ranking == BY_CORRELATION), selectors, query.flags};
    if (read_tables(job, &query, err) < 0 || check_names(job, err) < 0 || check_windows(job, err) < 0)
        return err->code;
    for (size_t i = 0; i < 2; i++)
        job->means[i] = metric_alloc(job->tables[0].grid.columns + job->tables[1].grid.columns, sizeof(double));
    return job->figure->ranking == BY_CORRELATION ? find_pivot(job, err) : 0;
}

static int rank(struct job *job, struct metric_error *err)
{
    const struct figure_request *request = &job->request->figure;
    struct figure *figure = job->figure;
    size_t top = request->top ? request->top : DEFAULT_FINDINGS;

    if (open_side(job, 0, *request->sources, err) < 0 ||
        figure_begin(figure, job->readers, 1, request->from, request->to, err) < 0)
        return err->code;
    job->from[0] = figure->from;
    job->to[0] = figure->to;
    if ((job->sides == 2 && choose_baseline(job, err) < 0) || read_candidates(job, err) < 0)
        return err->code;
    judge_all(job);
    figure->ranked = job->candidates.count;
    top = top < figure->ranked ? top : figure->ranked;
    if (request->most_cells &&
        top * (job->tables[0].grid.columns + job->tables[BEFORE].grid.columns) > request->most_cells)
        return metric_fail(err, -E2BIG, "more than the limit of %zu points; ask for fewer findings",
                           request->most_cells);
    if (job->candidates.count)
        qsort(job->candidates.items, job->candidates.count, sizeof *job->candidates.items, by_score);
    present_findings(job, top);
    return 0;
}

int figure_of_ranking(struct figure *figure, enum ranking ranking, const struct rank_request *request,
                      struct metric_error *err)
{
    int64_t patience = request->figure.patience;
    struct job job = {figure, request, ranking == BY_CHANGE ? 2 : 1,
                      .deadline = patience ? metric_time_monotonic() + patience : METRIC_NEVER};

    *figure = (struct figure){.ranking = ranking};
    int rc = rank(&job, err);
    for (size_t side = 0; side < 2; side++) {
        if (job.readers[side].archive && (side == 0 || job.readers[side].source != job.readers->source))
            figure_take_notes(figure, &job.readers[side]);
        reader_close(&job.readers[side]);
        table_free(&job.tables[side]);
        free(job.means[side]);
    }
    free(job.candidates.items);
    return rc;
}
