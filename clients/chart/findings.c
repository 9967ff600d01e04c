/* From the best candidates of a ranking to panels. */
#include "findings.h"

#include "panel.h"

#include <math.h>

#define COLOR_OF_BEFORE 0x8b949e

/* Folding: series that have the same values share one finding. */

static bool have_same_units(const struct identity *a, const struct identity *b)
{
    return a->units.space == b->units.space && a->units.time == b->units.time && a->share == b->share;
}

/* To within a hundredth of how far the first swings. */
static bool have_same_values(const struct rank_job *job, const struct candidate *a, const struct candidate *b,
                             double swing)
{
    if (!have_same_units(identity_of_candidate(a), identity_of_candidate(b)))
        return false;
    for (size_t side = 0; side < job->sides; side++) {
        if (!a->series[side] || !b->series[side] || !a->series[side]->cells.count)
            return false;
        for (size_t column = 0; column < job->windows[side].table.grid.columns; column++) {
            double x = series_at(a->series[side], column).mean;
            double y = series_at(b->series[side], column).mean;

            if (isnan(x) != isnan(y) || fabs(x - y) > swing / 100)
                return false;
        }
    }
    return true;
}

static double swing_of(const struct rank_job *job, const struct candidate *candidate)
{
    double low = INFINITY;
    double high = -INFINITY;

    for (size_t side = 0; side < job->sides; side++) {
        for (size_t column = 0; column < job->windows[side].table.grid.columns; column++) {
            double mean = series_at(candidate->series[side], column).mean;

            low = fmin(low, mean);
            high = fmax(high, mean);
        }
    }
    return high - low;
}

/* Those that are alike have much the same score, so only near neighbours are compared. */
static void fold(struct rank_job *job, size_t first, struct finding *finding)
{
    const struct candidate *candidate = &job->candidates.items[first];
    double swing = swing_of(job, candidate);

    for (size_t i = first + 1; i < job->candidates.count && i < first + NEIGHBOURS; i++) {
        struct candidate *other = &job->candidates.items[i];

        if (other->is_folded || !have_same_values(job, candidate, other, swing))
            continue;
        other->is_folded = true;
        if (finding->alike_count < MOST_ALIKE)
            finding->alike[finding->alike_count] = identity_name(identity_of_candidate(other), &job->figure->arena);
        finding->alike_count++;
    }
}

/* Panels */

static const char *describe_change(const struct finding *finding, struct metric_arena *arena)
{
    double ratio = finding->after / finding->before;

    if (isnan(finding->before))
        return " (new)";
    if (isnan(finding->after))
        return " (gone)";
    if (!isfinite(ratio) || ratio < 0 || finding->before < 0)
        return "";
    if (ratio >= 3)
        return metric_arena_format(arena, " (×%.3g)", ratio);
    return metric_arena_format(arena, " (%+.3g%%)", 100 * (ratio - 1));
}

static const char *describe(const struct rank_job *job, const struct finding *finding)
{
    struct metric_arena *arena = &job->figure->arena;
    const struct unit *unit = &finding->unit;

    if (job->pivot)
        return metric_arena_format(arena, "r = %+.3f, slope %s%s", finding->correlation,
                                   value_label(finding->slope, &finding->slope_unit).text,
                                   job->pivot->is.share ? " per 100%" : "");
    if (job->figure->ranking == BY_INTEREST)
        return metric_arena_format(arena, "from %s to %s, mean %s", value_label(finding->min, unit).text,
                                   value_label(finding->max, unit).text, value_label(finding->mean, unit).text);
    return metric_arena_format(arena, "%s → %s%s", value_label(finding->before, unit).text,
                               value_label(finding->after, unit).text, describe_change(finding, arena));
}

/* Its window may have fewer columns than the figure, and the series may be missing from it. */
static struct line line_of_side(struct rank_job *job, const struct candidate *candidate, enum rank_side side,
                                const struct panel *panel, double factor)
{
    struct figure *figure = job->figure;
    const struct chart_series *per = job->request->per_unit ? job->pivot : NULL;
    struct line line = line_new(figure, identity_of_candidate(candidate), per ? &per->is : NULL);

    for (size_t column = 0; column < figure->grid.columns; column++)
        line_set(&line, column, summary_scaled(series_at(candidate->series[side], column), per, column, factor));
    if (job->sides == 1)
        line.label = panel->title;
    else
        line.label = side == BEFORE ? "before" : "after";
    line.source = metric_arena_strdup(&figure->arena, job->windows[side].reader.source->name);
    line.color = side == BEFORE ? COLOR_OF_BEFORE : palette_color(0);
    return line;
}

static void add_lines(struct rank_job *job, const struct candidate *candidate, struct panel *panel, double factor)
{
    if (job->pivot && job->request->per_unit)
        panel->unit = unit_of_quotient(identity_of_candidate(candidate), &job->pivot->is, AS_FITS, &factor);
    panel->lines = metric_arena_alloc(&job->figure->arena, job->sides, sizeof *panel->lines);
    if (job->sides == SIDES)
        panel->lines[panel->count++] = line_of_side(job, candidate, BEFORE, panel, factor);
    panel->lines[panel->count++] = line_of_side(job, candidate, AFTER, panel, factor);
    panel_measure(panel, job->figure);
}

static void add_panel(struct rank_job *job, size_t number)
{
    const struct candidate *candidate = &job->candidates.items[number];
    const struct identity *is = identity_of_candidate(candidate);
    struct figure *figure = job->figure;
    struct panel panel = {
        .title = identity_name(is, &figure->arena),
        .source = figure->sources.items->name,
        .row = figure->panels.count,
        .style = job->pivot && !job->request->per_unit ? STYLE_SCATTER : STYLE_LINE,
        .legend = job->sides == SIDES,
    };
    double factor;

    judge(job, candidate, &panel.finding, &factor);
    panel.finding.rank = figure->panels.count + 1;
    panel.finding.metric = metric_arena_strdup(&figure->arena, is->metric);
    panel.finding.instance = metric_arena_strdup(&figure->arena, is->instance);
    panel.finding.percentile = is->percentile;
    panel.unit = panel.finding.unit;
    panel.note = describe(job, &panel.finding);
    if (job->request->fold)
        fold(job, number, &panel.finding);
    if (!job->request->without_values)
        add_lines(job, candidate, &panel, factor);
    METRIC_PUSH(figure->panels, panel);
}

/* The two windows are drawn over each other, against the time since each began. */
static void frame_comparison(struct rank_job *job)
{
    const struct rank_window *before = &job->windows[BEFORE];
    const struct rank_window *after = &job->windows[AFTER];
    struct figure *figure = job->figure;

    figure->title = "What changed";
    if (before->table.grid.columns > after->table.grid.columns)
        figure->grid = before->table.grid;
    figure->grid.start = 0;
    figure->from = 0;
    figure->to = series_column_label(&figure->grid, figure->grid.columns - 1);
    figure->before_from = before->from;
    figure->before_to = before->to;
    figure->after_from = after->from;
    figure->after_to = after->to;
}

static void frame_pivot(struct rank_job *job)
{
    struct figure *figure = job->figure;
    double factor;

    figure->pivot_unit = unit_of_quotient(&job->pivot->is, NULL, AS_FITS, &factor);
    figure->pivot = line_of(figure, job->pivot, NULL, factor);
    figure->pivot.label = identity_name(&job->pivot->is, &figure->arena);
    figure->title = metric_arena_format(&figure->arena, "%s %s",
                                        job->request->per_unit ? "For each unit of" : "Against", figure->pivot.label);
}

void present_findings(struct rank_job *job, size_t top)
{
    job->figure->grid = job->windows[AFTER].table.grid;
    if (job->sides == SIDES)
        frame_comparison(job);
    else if (job->pivot)
        frame_pivot(job);
    else
        job->figure->title = "What varies";
    for (size_t i = 0; job->figure->panels.count < top && i < job->candidates.count; i++)
        if (!job->candidates.items[i].is_folded)
            add_panel(job, i);
}
