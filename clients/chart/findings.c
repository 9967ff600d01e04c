/* From the best candidates of a ranking to panels. */
#include "findings.h"

#include "panel.h"
#include "score.h"

enum { NEIGHBOURS = 100 };

#define COLOR_OF_BEFORE 0x8b949e

/* To within a hundredth of how far the first swings. */
static bool have_same_values(const struct job *job, const struct candidate *a, const struct candidate *b, double swing)
{
    for (size_t side = 0; side < job->sides; side++) {
        if (!a->series[side] || !b->series[side] || !unit_fits(&a->finding.unit, &b->finding.unit))
            return false;
        for (size_t i = 0; i < job->tables[side].grid.columns; i++) {
            double x = series_at(a->series[side], i).mean, y = series_at(b->series[side], i).mean;

            if (isnan(x) != isnan(y) || fabs(x - y) > swing / 100)
                return false;
        }
    }
    return true;
}

static double swing_of(struct job *job, const struct candidate *candidate)
{
    double low = INFINITY, high = -INFINITY;

    for (size_t side = 0; side < job->sides; side++) {
        size_t columns = job->tables[side].grid.columns;
        struct moments moments = moments_of(means_of(job, 0, candidate->series[side], columns), columns);

        low = fmin(low, moments.min);
        high = fmax(high, moments.max);
    }
    return high - low;
}

/* Those that are alike have much the same score, so only near neighbours are compared. */
static void fold(struct job *job, size_t first)
{
    struct candidate *candidate = &job->candidates.items[first];
    struct finding *finding = &candidate->finding;
    double swing = swing_of(job, candidate);

    for (struct candidate *other = candidate + 1;
         other < job->candidates.items + job->candidates.count && other < candidate + NEIGHBOURS; other++)
        if (!other->folded && (other->folded = have_same_values(job, candidate, other, swing)) &&
            finding->alike_count++ < MOST_ALIKE)
            finding->alike[finding->alike_count - 1] = identity_name(identity_of_candidate(other), &job->figure->arena);
}

static const char *describe(const struct job *job, const struct finding *finding)
{
    struct metric_arena *arena = &job->figure->arena;
    const struct unit *unit = &finding->unit;
    double ratio = finding->after / finding->before;

    if (job->figure->ranking == BY_INTEREST)
        return metric_arena_format(arena, "from %s to %s, mean %s", value_label(finding->min, unit).text,
                                   value_label(finding->max, unit).text, value_label(finding->mean, unit).text);
    if (job->figure->ranking == BY_CORRELATION)
        return metric_arena_format(arena, "r = %+.3f, slope %s%s", finding->correlation,
                                   value_label(finding->slope, &finding->slope_unit).text,
                                   job->pivot && job->pivot->is.share ? " per 100%" : "");
    const char *change = isnan(finding->before)                                 ? " (new)"
                         : isnan(finding->after)                                ? " (gone)"
                         : !isfinite(ratio) || ratio < 0 || finding->before < 0 ? ""
                         : ratio >= 3 ? metric_arena_format(arena, " (×%.3g)", ratio)
                                      : metric_arena_format(arena, " (%+.3g%%)", 100 * (ratio - 1));
    return metric_arena_format(arena, "%s → %s%s", value_label(finding->before, unit).text,
                               value_label(finding->after, unit).text, change);
}

/* Its own columns, which may be fewer than the figure's. */
static struct line line_of_side(struct job *job, const struct candidate *candidate, size_t side)
{
    struct figure *figure = job->figure;
    const struct identity *is = identity_of_candidate(candidate);
    struct line line = line_new(figure);

    for (size_t i = 0; candidate->series[side] && i < job->tables[side].grid.columns; i++) {
        struct summary value = series_at(candidate->series[side], i);

        line.min[i] = value.min * candidate->factor;
        line.mean[i] = value.mean * candidate->factor;
        line.max[i] = value.max * candidate->factor;
    }
    line.label = job->sides == 1 ? identity_name(is, &figure->arena) : side ? "before" : "after";
    line.metric = metric_arena_strdup(&figure->arena, is->metric);
    line.instance = metric_arena_strdup(&figure->arena, is->instance);
    line.percentile = is->percentile;
    line.source = metric_arena_strdup(&figure->arena, job->readers[side].source->name);
    line.color = side ? COLOR_OF_BEFORE : palette_color(0);
    return line;
}

static void add_panel(struct job *job, const struct candidate *candidate)
{
    struct figure *figure = job->figure;
    struct panel panel = {identity_name(identity_of_candidate(candidate), &figure->arena),
                          figure->sources.items->name,
                          figure->panels.count,
                          job->pivot && !job->request->per_unit ? STYLE_SCATTER : STYLE_LINE,
                          candidate->finding.unit,
                          .legend = job->sides == 2,
                          .count = job->sides,
                          .lines = metric_arena_alloc(&figure->arena, 2, sizeof *panel.lines),
                          .note = describe(job, &candidate->finding),
                          .finding = candidate->finding};

    panel.finding.rank = figure->panels.count + 1;
    for (size_t i = 0; i < job->sides; i++)
        panel.lines[i] = line_of_side(job, candidate, job->sides - 1 - i);
    if (job->pivot && job->request->per_unit) {
        double factor;

        panel.unit = unit_of_quotient(&(*candidate->series)->is, &job->pivot->is, AS_FITS, &factor);

        struct line quotient = line_of(figure, *candidate->series, job->pivot, factor);
        panel.lines->per = quotient.per;
        panel.lines->min = quotient.min;
        panel.lines->mean = quotient.mean;
        panel.lines->max = quotient.max;
    }
    panel_measure(&panel, figure);
    METRIC_PUSH(figure->panels, panel);
}

static void frame(struct job *job)
{
    struct figure *figure = job->figure;
    size_t longer = job->sides == 2 && job->tables[BEFORE].grid.columns > job->tables->grid.columns;
    double factor;

    figure->grid = job->tables[longer].grid;
    figure->title = job->sides == 2 ? "What changed" : "What varies";
    if (job->sides == 2) {
        figure->before_from = job->from[BEFORE];
        figure->before_to = job->to[BEFORE];
        figure->after_from = job->from[0];
        figure->after_to = job->to[0];
        figure->from = figure->grid.start = 0;
        figure->to = series_column_label(&figure->grid, figure->grid.columns - 1);
    }
    if (!job->pivot)
        return;
    figure->pivot_unit = unit_of_quotient(&job->pivot->is, NULL, AS_FITS, &factor);
    figure->pivot = line_of(figure, job->pivot, NULL, factor);
    figure->pivot.label = identity_name(&job->pivot->is, &figure->arena);
    figure->title = metric_arena_format(&figure->arena, "%s %s",
                                        job->request->per_unit ? "For each unit of" : "Against", figure->pivot.label);
}

void present_findings(struct job *job, size_t top)
{
    frame(job);
    for (size_t i = 0; job->figure->panels.count < top && i < job->candidates.count; i++) {
        if (job->candidates.items[i].folded)
            continue;
        if (job->request->fold)
            fold(job, i);
        add_panel(job, &job->candidates.items[i]);
    }
}
