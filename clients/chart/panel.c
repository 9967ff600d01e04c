/* Lines and panels, and the parts of a figure that do not depend on what chose them. */
#include "panel.h"

#include <errno.h>
#include <math.h>
#include <metric/archive.h>
#include <stdlib.h>

#define LATEST_TIME (4100000000 * METRIC_SECOND)

enum { MOST_NOTES = 10 };

/* They read on white and on black, and neighbours differ in lightness as well as in hue. */
uint32_t palette_color(size_t position)
{
    static const uint32_t colors[] = {0x3d85e0, 0xf28e2b, 0x3fae6a, 0xe5534b, 0xa371e8, 0x29b6c5,
                                      0xdcb82a, 0xec7cb5, 0x8fbf3f, 0xa9795a, 0x6674d8, 0x2a9088};

    return colors[position % METRIC_COUNT(colors)];
}

struct line line_new(struct figure *figure)
{
    size_t columns = figure->grid.columns;
    double *values = metric_arena_alloc(&figure->arena, 3 * columns, sizeof *values);

    for (size_t i = 0; i < 3 * columns; i++)
        values[i] = NAN;
    return (struct line){.min = values, .mean = values + columns, .max = values + 2 * columns};
}

struct line line_of(struct figure *figure, const struct series *series, const struct series *per, double factor)
{
    struct line line = line_new(figure);

    line.metric = metric_arena_strdup(&figure->arena, series->is.metric);
    line.instance = metric_arena_strdup(&figure->arena, series->is.instance);
    line.per = per ? metric_arena_strdup(&figure->arena, per->is.metric) : NULL;
    line.percentile = series->is.percentile;
    for (size_t i = 0; i < figure->grid.columns; i++) {
        struct summary value = series_at(series, i), divisor = per ? series_at(per, i) : (struct summary){1, 1, 1};
        double scale = factor / divisor.mean;
        /* The extremes of a quotient are known only if the divisor kept still. */
        bool steady = divisor.min == divisor.max && scale > 0;

        if (!isfinite(value.min * scale) || !isfinite(value.mean * scale) || !isfinite(value.max * scale))
            continue;
        line.mean[i] = value.mean * scale;
        line.min[i] = (steady ? value.min : value.mean) * scale;
        line.max[i] = (steady ? value.max : value.mean) * scale;
    }
    return line;
}

struct unit unit_of_quotient(const struct identity *is, const struct identity *per, enum dimensionless dimensionless,
                             double *factor)
{
    struct metric_units units = is->units;
    bool share = is->share;

    if (per) {
        share = (share && !per->units.time && !per->units.space) || (units.space && units.space == per->units.space);
        units.space = (int8_t)(units.space - per->units.space);
        units.time = (int8_t)(units.time - per->units.time);
        units.count = units.count > per->units.count;
        units.time_scale = METRIC_SEC;
    }
    bool plain = !units.space && !units.time;
    share = plain && share && dimensionless != AS_NUMBER;
    *factor = share || (plain && per && dimensionless == AS_PERCENT) ? 100 : 1;
    return unit_of(metric_units_valid(units) ? units : (struct metric_units){0},
                   share || (plain && dimensionless == AS_PERCENT));
}

const char *identity_name(const struct identity *is, struct metric_arena *arena)
{
    const char *name = is->instance ? metric_arena_format(arena, "%s[%s]", is->metric, is->instance)
                                    : metric_arena_strdup(arena, is->metric);

    return is->percentile ? metric_arena_format(arena, "%s p%u", name, is->percentile) : name;
}

double panel_height(const struct panel *panel, size_t count, size_t column)
{
    double height = NAN;

    for (size_t i = 0; i < panel->count && (i < count || isnan(height)); i++)
        if (!isnan(panel->lines[i].mean[column]))
            height = (isnan(height) ? 0 : height) + (i < count ? panel->lines[i].mean[column] : 0);
    return height;
}

/* The sum of the maxima would be a peak that may never have been. One line's maximum on the others' minima was. */
static double peak_of(const struct panel *panel, size_t column)
{
    double floor = 0, rise = 0, total = panel_height(panel, panel->count, column);

    for (const struct line *line = panel->lines; line < panel->lines + panel->count; line++)
        if (!isnan(line->mean[column])) {
            floor += line->min[column];
            rise = fmax(rise, line->max[column] - line->min[column]);
        }
    return isnan(total) || panel->style == STYLE_UTILISATION ? total : fmax(total, floor + rise);
}

static void scale_to_percent(struct panel *panel, size_t columns)
{
    for (size_t column = 0; column < columns; column++) {
        double scale = 100 / panel_height(panel, panel->count, column);

        for (struct line *line = panel->lines; line < panel->lines + panel->count; line++)
            line->min[column] = line->max[column] = line->mean[column] =
                isfinite(scale) ? line->mean[column] * scale : NAN;
    }
    panel->unit = unit_of((struct metric_units){0}, true);
    panel->low = 0;
    panel->high = 100;
    panel->fixed_low = panel->fixed_high = true;
}

void panel_measure(struct panel *panel, struct figure *figure)
{
    size_t columns = figure->grid.columns;
    double low = INFINITY, high = -INFINITY;

    if (panel->style == STYLE_UTILISATION)
        scale_to_percent(panel, columns);
    for (size_t i = 0; i < panel->count; i++) {
        const struct line *line = &panel->lines[i];
        struct summary whole = line_summary(
            panel->style == STYLE_SCATTER ? &(struct line){.min = line->mean, .mean = line->mean, .max = line->mean}
                                          : line,
            columns);

        low = fmin(low, whole.min);
        high = fmax(high, whole.max);
    }
    if (panel_is_stacked(panel)) {
        panel->peak = metric_arena_alloc(&figure->arena, columns, sizeof *panel->peak);
        for (size_t column = 0; column < columns; column++) {
            high = fmax(high, panel->peak[column] = peak_of(panel, column));
            low = fmin(low, panel_height(panel, panel->count, column));
        }
    }
    if (low > high)
        low = high = 0;
    /* Zero is left out only where a finding would else look like a flat line. */
    if (!panel->finding.rank || (low >= 0 && low < high / 2) || (high <= 0 && high > low / 2)) {
        low = fmin(low, 0);
        high = fmax(high, 0);
    }
    /* Clocks that disagree a little make a full share a little more than full. */
    if (panel->unit.kind == UNIT_PERCENT && high > 100 && high < 103)
        high = 100;
    panel->low = panel->fixed_low ? panel->low : panel->fixed_high ? fmin(low, panel->high) : low;
    panel->high = panel->fixed_high ? panel->high : fmax(high, panel->low);
}

struct summary line_summary(const struct line *line, size_t columns)
{
    struct summary whole = {INFINITY, 0, -INFINITY};
    size_t count = 0;

    for (size_t i = 0; i < columns; i++)
        if (!isnan(line->mean[i])) {
            whole.min = line->min[i] < whole.min ? line->min[i] : whole.min;
            whole.max = line->max[i] > whole.max ? line->max[i] : whole.max;
            whole.mean += line->mean[i];
            count++;
        }
    whole.mean /= (double)count;
    return count ? whole : (struct summary){NAN, NAN, NAN};
}

double line_latest(const struct line *line, size_t columns)
{
    for (size_t back = 1; back <= 3 && back <= columns; back++)
        if (!isnan(line->mean[columns - back]))
            return line->mean[columns - back];
    return NAN;
}

struct axis figure_pivot_axis(const struct figure *figure, size_t marks)
{
    double *values = figure->pivot.mean;
    struct summary whole =
        line_summary(&(struct line){.min = values, .mean = values, .max = values}, figure->grid.columns);

    return axis_over(whole.min, whole.max, false, false, marks, &figure->pivot_unit);
}

static void add_window(struct metric_buffer *text, int64_t from, int64_t to)
{
    bool same_day = strcmp(metric_time_format(from, "%F").text, metric_time_format(to, "%F").text) == 0;

    metric_buffer_printf(text, "%s to %s", metric_time_format(from, "%F %T").text,
                         metric_time_format(to, same_day ? "%T" : "%F %T").text);
}

void figure_describe_time(const struct figure *figure, struct metric_buffer *text)
{
    bool compares = figure->ranking == BY_CHANGE;

    add_window(text, compares ? figure->after_from : figure->from, compares ? figure->after_to : figure->to);
    if (compares) {
        metric_buffer_add_text(text, ", against ");
        add_window(text, figure->before_from, figure->before_to);
    }
    metric_buffer_printf(text, " %s, in steps of %s",
                         metric_time_format(compares ? figure->after_to : figure->to, "%Z").text,
                         span_label(figure->grid.step).text);
}

int figure_begin(struct figure *figure, const struct reader *readers, size_t count, int64_t from, int64_t to,
                 struct metric_error *err)
{
    int64_t first = METRIC_NEVER, last = 0;

    for (const struct reader *reader = readers; reader < readers + count; reader++) {
        METRIC_PUSH(figure->sources,
                    (struct figure_source){metric_arena_strdup(&figure->arena, reader->source->name), reader->state});
        if (reader->state.last) {
            first = reader->state.first < first ? reader->state.first : first;
            last = reader->state.last > last ? reader->state.last : last;
        }
    }
    last = last ? last : metric_time_now();
    figure->to = to > 0 ? to : last + to;
    figure->from = from > 0             ? from
                   : from < 0           ? figure->to + from
                   : first < figure->to ? first
                                        : figure->to - METRIC_SECOND;
    if (figure->from <= 0 || figure->to > LATEST_TIME)
        return metric_fail(err, -ERANGE, "the times must lie between 1970 and 2099");
    if (figure->from >= figure->to)
        return metric_fail(err, -ERANGE, "the start (%s) must be before the end (%s)",
                           metric_time_format_iso(figure->from).text, metric_time_format_iso(figure->to).text);
    return 0;
}

static void add_note(struct figure *figure, const char *source, const char *text)
{
    if (figure->notes.count < MOST_NOTES)
        METRIC_PUSH(figure->notes, metric_arena_format(&figure->arena, "%s: %.600s", source, text));
}

void figure_take_notes(struct figure *figure, struct reader *reader)
{
    if (reader->trouble.code)
        add_note(figure, reader->source->name, reader->trouble.text);
    for (const struct metric_note *note; reader->archive && (note = metric_archive_note(reader->archive));)
        add_note(figure, reader->source->name, note->text);
}

int64_t step_for(int64_t span, size_t width, int64_t spacing)
{
    int64_t least = (span - 1) / (int64_t)(width ? width : 1) + 1;

    spacing -= spacing / 8; /* records come a little early or late */
    return round_step(least > spacing || spacing > span / 2 ? least : spacing);
}

int check_steps(const struct figure_request *request, int64_t span, int64_t step, struct metric_error *err)
{
    size_t most = request->most_columns ? request->most_columns : MOST_COLUMNS;

    if ((uint64_t)(span / step) > most)
        return metric_fail(err, -E2BIG, "%s in steps of %s is more than the limit of %zu steps", span_label(span).text,
                           metric_interval_format(step).text, most);
    return 0;
}

void figure_free(struct figure *figure)
{
    free(figure->panels.items);
    free(figure->sources.items);
    free(figure->notes.items);
    free(figure->unknown.items);
    metric_arena_free(&figure->arena);
    *figure = (struct figure){0};
}
