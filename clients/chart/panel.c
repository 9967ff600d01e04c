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
    static const uint32_t colors[PALETTE_SIZE] = {0x3d85e0, 0xf28e2b, 0x3fae6a, 0xe5534b, 0xa371e8, 0x29b6c5,
                                                  0xdcb82a, 0xec7cb5, 0x8fbf3f, 0xa9795a, 0x6674d8, 0x2a9088};

    return colors[position % PALETTE_SIZE];
}

struct line line_new(struct figure *figure, const struct identity *is, const struct identity *per)
{
    size_t columns = figure->grid.columns;
    double *values = metric_arena_alloc(&figure->arena, 3 * columns, sizeof *values);
    struct line line = {.min = values, .mean = values + columns, .max = values + 2 * columns};

    for (size_t i = 0; i < 3 * columns; i++)
        values[i] = NAN;
    if (is) {
        line.metric = metric_arena_strdup(&figure->arena, is->metric);
        line.instance = metric_arena_strdup(&figure->arena, is->instance);
        line.percentile = is->percentile;
    }
    if (per)
        line.per = metric_arena_strdup(&figure->arena, per->metric);
    return line;
}

void line_set(struct line *line, size_t column, struct value_summary value)
{
    line->min[column] = value.min;
    line->mean[column] = value.mean;
    line->max[column] = value.max;
}

struct value_summary summary_scaled(struct value_summary value, const struct chart_series *per, size_t column,
                                    double factor)
{
    struct value_summary divisor = per ? series_at(per, column) : (struct value_summary){1, 1, 1};
    double scale = factor / divisor.mean;
    struct value_summary scaled = {value.min * scale, value.mean * scale, value.max * scale};

    if (!isfinite(scaled.min) || !isfinite(scaled.mean) || !isfinite(scaled.max))
        return (struct value_summary){NAN, NAN, NAN};
    /* The extremes of a quotient are known only if the divisor kept still. */
    if (divisor.min != divisor.max || scale <= 0)
        return (struct value_summary){scaled.mean, scaled.mean, scaled.mean};
    return scaled;
}

struct line line_of(struct figure *figure, const struct chart_series *series, const struct chart_series *per,
                    double factor)
{
    struct line line = line_new(figure, &series->is, per ? &per->is : NULL);

    for (size_t column = 0; column < figure->grid.columns; column++)
        line_set(&line, column, summary_scaled(series_at(series, column), per, column, factor));
    return line;
}

struct unit unit_of_quotient(const struct identity *is, const struct identity *per, enum dimensionless dimensionless,
                             double *factor)
{
    struct metric_units units = is->units;
    bool is_share = is->share;

    if (per) {
        bool divides_by_count = !per->units.time && !per->units.space;
        bool divides_size_by_size = units.space && units.space == per->units.space;

        is_share = (is_share && divides_by_count) || divides_size_by_size;
        units.space = (int8_t)(units.space - per->units.space);
        units.time = (int8_t)(units.time - per->units.time);
        units.count = units.count > per->units.count;
        units.time_scale = METRIC_SEC;
    }

    bool has_dimension = units.space || units.time;
    bool is_percent = !has_dimension && (dimensionless == AS_PERCENT || (dimensionless == AS_FITS && is_share));
    /* A plain metric that a view calls a percentage is one already. */
    *factor = is_percent && (is_share || per) ? 100 : 1;
    return unit_of(metric_units_valid(units) ? units : (struct metric_units){0}, is_percent);
}

const char *identity_name(const struct identity *is, struct metric_arena *arena)
{
    const char *name = is->instance ? metric_arena_format(arena, "%s[%s]", is->metric, is->instance)
                                    : metric_arena_strdup(arena, is->metric);

    return is->percentile ? metric_arena_format(arena, "%s p%u", name, is->percentile) : name;
}

double panel_height(const struct panel *panel, size_t count, size_t column)
{
    double height = 0;
    bool has_value = false;

    for (size_t i = 0; i < panel->count && (i < count || !has_value); i++) {
        double value = panel->lines[i].mean[column];

        if (isnan(value))
            continue;
        has_value = true;
        if (i < count)
            height += value;
    }
    return has_value ? height : NAN;
}

/* The sum of the maxima would be a peak that may never have been. One line's maximum on the others' minima was. */
static double peak_of(const struct panel *panel, size_t column)
{
    double total = panel_height(panel, panel->count, column);
    double floor = 0;
    double rise = 0;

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

        for (struct line *line = panel->lines; line < panel->lines + panel->count; line++) {
            double share = isfinite(scale) ? line->mean[column] * scale : NAN;

            line_set(line, column, (struct value_summary){share, share, share});
        }
    }
    panel->unit = unit_of((struct metric_units){0}, true);
    panel->low = 0;
    panel->high = 100;
    panel->fixed_low = true;
    panel->fixed_high = true;
}

/* As line_summary, but its extremes are those of the means. */
static struct value_summary summary_of_means(const struct line *line, size_t columns)
{
    return line_summary(&(struct line){.min = line->mean, .mean = line->mean, .max = line->mean}, columns);
}

static void set_axis(struct panel *panel, double low, double high)
{
    /* Zero is left out only where a finding would else look like a flat line. */
    bool is_near_zero = (low >= 0 && low < high / 2) || (high <= 0 && high > low / 2);

    if (!panel->finding.rank || is_near_zero) {
        low = fmin(low, 0);
        high = fmax(high, 0);
    }
    /* Clocks that disagree a little make a full share a little more than full. */
    if (panel->unit.kind == UNIT_PERCENT && high > 100 && high < 103)
        high = 100;
    if (!panel->fixed_low)
        panel->low = panel->fixed_high ? fmin(low, panel->high) : low;
    if (!panel->fixed_high)
        panel->high = fmax(high, panel->low);
}

void panel_measure(struct panel *panel, struct figure *figure)
{
    size_t columns = figure->grid.columns;
    double low = INFINITY;
    double high = -INFINITY;

    if (panel->style == STYLE_UTILISATION)
        scale_to_percent(panel, columns);
    for (const struct line *line = panel->lines; line < panel->lines + panel->count; line++) {
        struct value_summary whole =
            panel->style == STYLE_SCATTER ? summary_of_means(line, columns) : line_summary(line, columns);

        low = fmin(low, whole.min);
        high = fmax(high, whole.max);
    }
    if (panel_is_stacked(panel)) {
        panel->peak = metric_arena_alloc(&figure->arena, columns, sizeof *panel->peak);
        for (size_t column = 0; column < columns; column++) {
            panel->peak[column] = peak_of(panel, column);
            high = fmax(high, panel->peak[column]);
            low = fmin(low, panel_height(panel, panel->count, column));
        }
    }
    if (low > high) /* there are no values */
        set_axis(panel, 0, 0);
    else
        set_axis(panel, low, high);
}

struct value_summary line_summary(const struct line *line, size_t columns)
{
    struct value_summary whole = {INFINITY, 0, -INFINITY};
    size_t count = 0;

    for (size_t i = 0; i < columns; i++) {
        if (isnan(line->mean[i]))
            continue;
        if (line->min[i] < whole.min)
            whole.min = line->min[i];
        if (line->max[i] > whole.max)
            whole.max = line->max[i];
        whole.mean += line->mean[i];
        count++;
    }
    if (count == 0)
        return (struct value_summary){NAN, NAN, NAN};
    whole.mean /= (double)count;
    return whole;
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
    struct value_summary whole = summary_of_means(&figure->pivot, figure->grid.columns);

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
    int64_t to = figure->to;

    if (figure->ranking == BY_CHANGE) {
        to = figure->after_to;
        add_window(text, figure->after_from, figure->after_to);
        metric_buffer_add_text(text, ", against ");
        add_window(text, figure->before_from, figure->before_to);
    } else {
        add_window(text, figure->from, figure->to);
    }
    metric_buffer_printf(text, " %s, in steps of %s", metric_time_format(to, "%Z").text,
                         span_label(figure->grid.step).text);
}

struct figure_extent figure_extent(const struct figure *figure)
{
    struct figure_extent extent = {METRIC_NEVER, 0};

    for (size_t i = 0; i < figure->sources.count; i++) {
        const struct source_state *state = &figure->sources.items[i].state;

        if (!state->last)
            continue;
        if (state->first < extent.first)
            extent.first = state->first;
        if (state->last > extent.last)
            extent.last = state->last;
        if (state->growing)
            extent.growing = true;
    }
    return extent;
}

int figure_begin(struct figure *figure, const struct open_source *readers, size_t count, int64_t from, int64_t to,
                 struct metric_error *err)
{
    for (const struct open_source *reader = readers; reader < readers + count; reader++)
        METRIC_PUSH(figure->sources,
                    (struct figure_source){metric_arena_strdup(&figure->arena, reader->source->name), reader->state});

    struct figure_extent extent = figure_extent(figure);
    int64_t last = extent.last ? extent.last : metric_time_now();
    figure->to = to > 0 ? to : last + to;
    if (from > 0)
        figure->from = from;
    else if (from < 0)
        figure->from = figure->to + from;
    else if (extent.first < figure->to)
        figure->from = extent.first;
    else
        figure->from = figure->to - METRIC_SECOND;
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

void figure_take_notes(struct figure *figure, struct open_source *reader)
{
    if (reader->trouble.code)
        add_note(figure, reader->source->name, reader->trouble.text);
    if (!reader->archive)
        return;
    for (const struct metric_note *note = metric_archive_note(reader->archive); note;
         note = metric_archive_note(reader->archive))
        add_note(figure, reader->source->name, note->text);
}

int64_t step_for(int64_t span, size_t width, int64_t spacing)
{
    int64_t least = (span - 1) / (int64_t)(width ? width : 1) + 1;

    spacing -= spacing / 20; /* records come a little early or late */
    return round_step(least > spacing ? least : spacing);
}

int64_t request_deadline(const struct figure_request *request)
{
    return request->patience ? metric_time_monotonic() + request->patience : METRIC_NEVER;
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
