/* The lines of a view's panels. */
#include "lines.h"

#include "panel.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

#define COLOR_OF_OTHERS 0x8b949e

/* What the letter after a % stands for, or NULL. */
static const char *meaning_of(char letter, const char *source, const struct identity *is)
{
    int code = tolower((unsigned char)letter);

    if (code == 'h')
        return source;
    if (is && code == 'm')
        return is->metric;
    if (is && code == 'i')
        return is->instance ? is->instance : "";
    return NULL;
}

const char *expand_text(const char *text, const char *source, const struct identity *is, struct metric_arena *arena)
{
    struct metric_buffer result = {0};

    while (*text) {
        const char *meaning = *text == '%' ? meaning_of(text[1], source, is) : NULL;

        if (meaning) {
            metric_buffer_add_text(&result, meaning);
            text += 2;
        } else {
            metric_buffer_add(&result, text, 1);
            text++;
        }
    }

    const char *copy = metric_arena_strdup(arena, metric_buffer_text(&result));
    metric_buffer_free(&result);
    return copy;
}

/* The length of the subtree that all the shown metrics are in, with its last dot; or of the name, if they are one. */
static size_t common_length(const struct pick_group *group)
{
    const char *first = group->picks.items->series->is.metric;
    size_t length = strlen(first) + 1;

    for (size_t i = 1; i < group->shown; i++) {
        const char *name = group->picks.items[i].series->is.metric;
        size_t same = 0;

        while (same < length && first[same] == name[same])
            same++;
        length = same;
    }
    if (length > strlen(first))
        return length - 1;
    while (length && first[length - 1] != '.')
        length--;
    return length;
}

static const char *title_of(const char *first_metric, size_t common, struct metric_arena *arena)
{
    if (common == 0)
        return metric_arena_strdup(arena, first_metric);
    return metric_arena_copy(arena, first_metric, first_metric[common - 1] == '.' ? common - 1 : common);
}

/* A process is known by its pid and its program, and a legend has little room for zeros and folders. */
static const char *short_instance(const struct identity *is, struct metric_arena *arena)
{
    const char *name = is->instance;
    size_t digits = name ? strspn(name, "0123456789") : 0;

    if (digits == 0 || name[digits] != ' ' || !metric_name_within(is->metric, "proc"))
        return name;

    const char *command = name + digits + 1;
    bool is_path = !strchr("(<", *command);
    const char *slash = is_path ? memrchr(command, '/', strcspn(command, " ")) : NULL;
    return metric_arena_format(arena, "%lu %s", strtoul(name, NULL, 10), slash && slash[1] ? slash + 1 : command);
}

static const char *join(const char *left, const char *right, struct metric_arena *arena)
{
    return metric_arena_format(arena, "%s%s%s", left, *left && *right ? " " : "", right);
}

static const char *label_of(const struct pick *pick, size_t common, bool name_source, struct metric_arena *arena)
{
    const struct identity *is = &pick->series->is;
    const struct plot *plot = pick->of->plot;
    const char *label = is->metric + common;
    const char *instance = short_instance(is, arena);

    if (plot->legend) {
        label = expand_text(plot->legend, pick->of->source, is, arena);
        if (strcasestr(plot->legend, "%i") || plot->selector.instance_count == 1)
            instance = NULL;
        if (strcasestr(plot->legend, "%h"))
            name_source = false;
    } else if (!*label && !instance && !is->percentile) {
        label = is->metric;
    }
    if (instance)
        label = join(instance, label, arena);
    if (is->percentile && !(plot->legend && plot->percentile))
        label = join(label, metric_arena_format(arena, "p%u", is->percentile), arena);
    if (name_source)
        return metric_arena_format(arena, "%s: %s", pick->of->source, label);
    return metric_arena_strdup(arena, label);
}

/* A stack would else understate its total. */
static struct line line_of_others(struct figure *figure, const struct pick_group *group)
{
    struct line line = line_new(figure, NULL, NULL);
    size_t columns = figure->grid.columns;
    size_t others = group_size(group) - group->shown;

    group_sum_rest(group, line.mean, columns);
    memcpy(line.min, line.mean, columns * sizeof *line.mean);
    memcpy(line.max, line.mean, columns * sizeof *line.mean);
    line.label = metric_arena_format(&figure->arena, "%zu other%s", others, others > 1 ? "s" : "");
    line.color = COLOR_OF_OTHERS;
    return line;
}

static bool is_color_taken(const struct pick_group *group, uint32_t color)
{
    for (size_t i = 0; i < group->shown; i++)
        if (group->picks.items[i].of->plot->color == color)
            return true;
    return false;
}

/* The next colour of the palette that no plot of the panel has asked for, if there is one. */
static uint32_t free_color(const struct pick_group *group, size_t *position)
{
    uint32_t color = palette_color((*position)++);

    for (size_t tries = 0; tries <= PALETTE_SIZE && is_color_taken(group, color); tries++)
        color = palette_color((*position)++);
    return color;
}

static struct line line_of_pick(struct figure *figure, const struct pick *pick)
{
    struct line line = line_new(figure, &pick->series->is, pick->per ? &pick->per->is : NULL);

    for (size_t column = 0; column < figure->grid.columns; column++)
        line_set(&line, column, pick_at(pick, column));
    line.source = metric_arena_strdup(&figure->arena, pick->of->source);
    if (pick->minus)
        line.minus = metric_arena_strdup(&figure->arena, pick->minus->is.metric);
    return line;
}

static void note_what_is_missing(struct panel *panel, const struct plotted_metric *plotted, struct metric_arena *arena)
{
    if (plotted->plot->per && !plotted->per) {
        panel->note = "100% is one processor";
        panel->fixed_high = false;
    } else if (plotted->cannot_subtract) {
        panel->note = metric_arena_format(arena, "%s has other units, and is not subtracted", plotted->plot->minus);
    }
}

void panel_fill(struct panel *panel, struct figure *figure, const struct pick_group *group, bool name_sources)
{
    struct metric_arena *arena = &figure->arena;
    const struct pick *picks = group->picks.items;
    size_t next_color = 0;

    assert(group->shown > 0);

    size_t common = common_length(group);
    panel->unit = picks->of->unit;
    panel->lines = metric_arena_alloc(arena, group->shown + 1, sizeof *panel->lines);
    if (!panel->title)
        panel->title = title_of(picks->series->is.metric, common, arena);
    for (size_t i = 0; i < group->shown; i++) {
        const struct plot *plot = picks[i].of->plot;
        bool is_first_of_plot = i == 0 || picks[i - 1].of->plot != plot;
        struct line line = line_of_pick(figure, &picks[i]);

        line.label = label_of(&picks[i], common, name_sources, arena);
        line.color = plot->color != NO_COLOR && is_first_of_plot ? plot->color : free_color(group, &next_color);
        panel->lines[panel->count++] = line;
        note_what_is_missing(panel, picks[i].of, arena);
    }
    if (group_size(group) == group->shown)
        return;
    if (panel_is_stacked(panel) && !group->lacks_sum)
        panel->lines[panel->count++] = line_of_others(figure, group);
    else
        panel->note = metric_arena_format(arena, "largest %zu of %zu", group->shown, group_size(group));
}
