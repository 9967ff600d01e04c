/* From plots to lines. */
#include "select.h"

#include "panel.h"

#include <math.h>
#include <stdlib.h>

#define COLOR_OF_OTHERS 0x8b949e

/* The same instance of the divisor, or its single value. */
static const struct series *find_divisor(const struct table *table, const char *metric, const char *instance)
{
    for (size_t i = 0; i < table->series.count; i++) {
        const struct series *series = table->series.items[i];

        if (series->cells && strcmp(series->is.metric, metric) == 0 &&
            (!series->is.instance || (instance && strcmp(series->is.instance, instance) == 0)))
            return series;
    }
    return NULL;
}

/* What it adds to the picture: its area, and a little for its highest point, so that a spike is not left out. */
static double size_of(const struct pick *pick, size_t columns)
{
    double area = 0, highest = 0;

    for (size_t i = 0; i < columns; i++) {
        struct summary value = series_at(pick->series, i);
        double divisor = pick->per ? fabs(series_at(pick->per, i).mean) : 1;

        if (isfinite(value.mean / divisor)) {
            area += fabs(value.mean) / divisor;
            highest = fmax(highest, fmax(value.max, -value.min) / divisor);
        }
    }
    return area / (double)columns + highest / 10;
}

void pick_series(picks *all, const struct chart *chart, const struct plot *plot, struct table *table,
                 const char *source, struct metric_arena *arena)
{
    const struct series *per = NULL;

    for (size_t i = 0; i < table->series.count; i++) {
        const struct series *series = table->series.items[i];
        const struct identity *is = &series->is;

        if (!series->cells || !plot_takes(plot, is->metric, is->instance) ||
            (plot->percentile && is->percentile && is->percentile != plot->percentile))
            continue;
        if (plot->per && (!per || per->is.instance))
            per = find_divisor(table, plot->per, is->instance);
        /* A recording may well lack the number of processors; then 100% is one of them, as in top. */
        if (plot->per && !per && strcmp(plot->per, "hinv.ncpu") != 0)
            continue;

        struct pick pick = {plot, series, per, source, .family = "", .position = all->count};
        const char *dot = strrchr(is->metric, '.');
        pick.unit = unit_of_quotient(is, per ? &per->is : NULL, chart->dimensionless, &pick.factor);
        pick.size = size_of(&pick, table->grid.columns);
        if (chart->by_metric)
            pick.family = is->instance || is->percentile || !dot
                              ? is->metric
                              : metric_arena_copy(arena, is->metric, (size_t)(dot - is->metric) + 1);
        METRIC_PUSH(*all, pick);
    }
}

static int by_place(const void *left, const void *right)
{
    const struct pick *a = left, *b = right;
    const struct identity *x = &a->series->is, *y = &b->series->is;
    int order = a->plot != b->plot ? (a->plot > b->plot ? 1 : -1) : strcmp(x->metric, y->metric);

    order = order || !x->instance || !y->instance ? order : strverscmp(x->instance, y->instance);
    return order ? order : a->position > b->position ? 1 : -1;
}

static int by_size(const void *left, const void *right)
{
    const struct pick *a = left, *b = right;

    return a->size != b->size ? (a->size < b->size ? 1 : -1) : by_place(a, b);
}

void hide_zeros(picks *all)
{
    bool any_moves = false;

    for (size_t i = 0; i < all->count; i++)
        any_moves |= all->items[i].size > 0;
    for (size_t i = 0; any_moves && i < all->count; i++)
        all->items[i].placed |= all->items[i].size == 0 && all->items[i].series->is.instance;
}

bool pick_group(picks *all, picks *group, size_t top)
{
    group->count = 0;
    for (size_t i = 0; i < all->count; i++) {
        struct pick *pick = &all->items[i];

        if (pick->placed || (group->count && (!unit_fits(&pick->unit, &group->items->unit) ||
                                              strcmp(pick->family, group->items->family) != 0)))
            continue;
        pick->placed = true;
        METRIC_PUSH(*group, *pick);
    }
    if (group->count == 0)
        return false;
    qsort(group->items, group->count, sizeof *group->items, by_size);
    qsort(group->items, group->count < top ? group->count : top, sizeof *group->items, by_place);
    return true;
}

const char *expand_text(const char *text, const char *source, const struct identity *is, struct metric_arena *arena)
{
    struct metric_buffer result = {0};

    for (; *text; text++) {
        char code = (char)(text[0] == '%' ? text[1] | 0x20 : 0);
        const char *value = code == 'h'    ? source
                            : !is          ? NULL
                            : code == 'm'  ? is->metric
                            : code != 'i'  ? NULL
                            : is->instance ? is->instance
                                           : "";

        metric_buffer_add(&result, value ? value : text, value ? strlen(value) : 1);
        text += value != NULL;
    }
    const char *copy = metric_arena_strdup(arena, metric_buffer_text(&result));
    metric_buffer_free(&result);
    return copy;
}

/* The length of the subtree that all the metrics are in, with its last dot; or of the name, if they are all one. */
static size_t common_length(const picks *group, size_t count)
{
    const char *first = group->items->series->is.metric;
    size_t length = strlen(first) + 1;

    for (size_t i = 1; i < count; i++) {
        size_t same = 0;

        while (same < length && first[same] == group->items[i].series->is.metric[same])
            same++;
        length = same;
    }
    if (length > strlen(first))
        return length - 1;
    while (length && first[length - 1] != '.')
        length--;
    return length;
}

/* A process is known by its pid and its program, and a legend has little room for zeros and folders. */
static const char *short_instance(const struct identity *is, struct metric_arena *arena)
{
    const char *name = is->instance;
    size_t digits = name ? strspn(name, "0123456789") : 0;

    if (digits == 0 || name[digits] != ' ' || !metric_name_within(is->metric, "proc"))
        return name;

    const char *command = name + digits + 1,
               *slash = !strchr("(<", *command) ? memrchr(command, '/', strcspn(command, " ")) : NULL;
    return metric_arena_format(arena, "%lu %s", strtoul(name, NULL, 10), slash ? slash + 1 : command);
}

static const char *label_of(const struct pick *pick, size_t common, bool name_source, struct metric_arena *arena)
{
    const struct identity *is = &pick->series->is;
    const struct plot *plot = pick->plot;
    const char *label = is->metric + common, *instance = short_instance(is, arena);

    if (plot->legend) {
        label = expand_text(plot->legend, pick->source, is, arena);
        instance = strcasestr(plot->legend, "%i") || plot->selector.instance_count == 1 ? NULL : instance;
        name_source &= !strcasestr(plot->legend, "%h");
    } else if (!*label && !instance && !is->percentile) {
        label = is->metric;
    }
    if (instance)
        label = metric_arena_format(arena, "%s%s%s", instance, *label ? " " : "", label);
    if (is->percentile && !(plot->legend && plot->percentile))
        label = metric_arena_format(arena, "%s%sp%u", label, *label ? " " : "", is->percentile);
    return metric_arena_format(arena, "%s%s%s", name_source ? pick->source : "", name_source ? ": " : "", label);
}

/* A stack would else understate its total. */
static struct line sum_of_others(struct figure *figure, const picks *group, size_t top)
{
    struct line line = line_new(figure);

    for (const struct pick *pick = group->items + top; pick < group->items + group->count; pick++)
        for (size_t i = 0; i < figure->grid.columns; i++) {
            double value =
                series_at(pick->series, i).mean * pick->factor / (pick->per ? series_at(pick->per, i).mean : 1);

            if (isfinite(value))
                line.min[i] = line.max[i] = line.mean[i] = (isnan(line.mean[i]) ? 0 : line.mean[i]) + value;
        }
    line.label =
        metric_arena_format(&figure->arena, "%zu other%s", group->count - top, group->count - top > 1 ? "s" : "");
    line.color = COLOR_OF_OTHERS;
    return line;
}

/* The next colour that no plot of the panel has asked for. */
static uint32_t free_color(const picks *group, size_t count, size_t *position)
{
    for (size_t tries = 0;; tries++) {
        uint32_t color = palette_color((*position)++);
        bool taken = false;

        for (size_t i = 0; i < count; i++)
            taken |= group->items[i].plot->color == color;
        if (!taken || tries > 12)
            return color;
    }
}

void panel_fill(struct panel *panel, struct figure *figure, const picks *group, size_t top, bool name_sources)
{
    struct metric_arena *arena = &figure->arena;
    size_t count = group->count < top ? group->count : top, common = common_length(group, count), colors = 0;
    const char *first = group->items->series->is.metric;

    panel->unit = group->items->unit;
    panel->lines = metric_arena_alloc(arena, count + 1, sizeof *panel->lines);
    if (!panel->title)
        panel->title = metric_arena_copy(arena, first, !common ? strlen(first) : common - (first[common - 1] == '.'));
    for (const struct pick *pick = group->items; pick < group->items + count; pick++) {
        struct line *line = &panel->lines[panel->count++];
        bool first_of_plot = pick == group->items || pick[-1].plot != pick->plot;

        *line = line_of(figure, pick->series, pick->per, pick->factor);
        line->label = label_of(pick, common, name_sources, arena);
        line->source = metric_arena_strdup(arena, pick->source);
        line->color =
            pick->plot->color != NO_COLOR && first_of_plot ? pick->plot->color : free_color(group, count, &colors);
        if (pick->plot->per && !pick->per)
            panel->note = "100% is one processor";
    }
    if (group->count > count && panel_is_stacked(panel))
        panel->lines[panel->count++] = sum_of_others(figure, group, top);
    else if (group->count > count)
        panel->note = metric_arena_format(arena, "largest %zu of %zu", count, group->count);
}
