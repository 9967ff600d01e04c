/* Places and words. */
#include "layout.h"

#include "score.h"

#include <math.h>

/* Gives each panel its source's column, and returns how many there are. A source that has no panels gets none. */
static size_t place_by_source(const struct figure *figure, struct place *places)
{
    size_t used = 0;

    for (size_t source = 0; source < figure->sources.count; source++) {
        bool any = false;

        for (size_t i = 0; i < figure->panels.count; i++) {
            const char *name = figure->panels.items[i].source;

            if (name && strcmp(name, figure->sources.items[source].name) == 0) {
                places[i].column = used;
                any = true;
            }
        }
        used += any;
    }
    return used;
}

struct layout layout_of(const struct figure *figure, size_t usual, size_t most)
{
    size_t count = figure->panels.count;
    struct place *places = metric_alloc(count + 1, sizeof *places);
    size_t used = place_by_source(figure, places);
    bool by_source = used > 1 && used <= most;
    size_t columns = by_source ? used : used > 1 ? most : usual < count ? usual : count;
    struct layout layout = {0, columns ? columns : 1, places};
    for (size_t i = 0; i < count; i++) {
        const struct panel *panel = &figure->panels.items[i];

        layout.places[i] = by_source ? (struct place){panel->row, places[i].column}
                                     : (struct place){i / layout.columns, i % layout.columns};
        layout.rows = layout.places[i].row + 1;
    }
    return layout;
}

const char *visible(const char *text, struct metric_arena *arena)
{
    struct metric_buffer buffer = {0};

    metric_buffer_add_visible(&buffer, text);
    /* U+FFFE and U+FFFF are UTF-8, but neither XML nor cairo takes them. */
    for (char *at = buffer.bytes; at && (at = strstr(at, "\xef\xbf")); at += 2)
        if ((unsigned char)at[2] >= 0xbe)
            at[2] = '\xbd';
    text = metric_arena_strdup(arena, metric_buffer_text(&buffer));
    metric_buffer_free(&buffer);
    return text;
}

const char *alike_of(const struct panel *panel, struct metric_arena *arena)
{
    return panel->finding.alike_count ? metric_arena_format(arena, " (and %zu alike)", panel->finding.alike_count) : "";
}

const char *panel_heading(const struct figure *figure, const struct panel *panel, struct metric_arena *arena)
{
    const char *title = panel->title;

    if (panel->finding.rank)
        title = metric_arena_format(arena, "%zu. %s%s", panel->finding.rank, title, alike_of(panel, arena));
    else if (figure->sources.count > 1 && panel->source && !strstr(title, panel->source))
        title = metric_arena_format(arena, "%s - %s", title, panel->source);
    return visible(title, arena);
}

const char *figure_heading(const struct figure *figure, struct metric_arena *arena)
{
    const char *names =
        figure->sources.count > 3 ? metric_arena_format(arena, "%zu sources", figure->sources.count) : NULL;

    for (size_t i = 0; i < figure->sources.count && figure->sources.count <= 3; i++)
        names = metric_arena_format(arena, "%s%s%s", i ? names : "", i ? ", " : "", figure->sources.items[i].name);
    if (figure->ranking)
        names = metric_arena_format(arena, "%s, the first %zu of %zu series", names, figure->panels.count,
                                    figure->examined);
    return visible(metric_arena_format(arena, "%s%s%s", figure->title ? figure->title : "", figure->title ? ": " : "",
                                       names ? names : ""),
                   arena);
}

const char *figure_period(const struct figure *figure, struct metric_arena *arena)
{
    struct metric_buffer text = {0};

    figure_describe_time(figure, &text);

    const char *period = visible(text.bytes, arena);
    metric_buffer_free(&text);
    return period;
}

const char *figure_warning(const struct figure *figure, size_t number, struct metric_arena *arena)
{
    for (size_t i = 0; i < figure->sources.count; i++) {
        const struct figure_source *source = &figure->sources.items[i];
        const char *problem = source->state.host.problem;

        if (!source->state.host.up && source->state.host.heard && number-- == 0)
            return visible(metric_arena_format(arena, "%s is down: %s", source->name, problem), arena);
    }
    return number < figure->notes.count ? visible(figure->notes.items[number], arena) : NULL;
}

const char *figure_emptiness(const struct figure *figure)
{
    return figure->pending                     ? "Waiting for values"
           : figure->ranking == BY_CHANGE      ? "No series changed"
           : figure->ranking == BY_CORRELATION ? "No other series varies"
           : figure->ranking == BY_INTEREST    ? "No series varies"
                                               : "None of this view's metrics has values in this time";
}

double axis_share(const struct axis *axis, double value)
{
    return fmax(-1, fmin(2, (value - axis->low) / (axis->high - axis->low)));
}

double scatter_trend(const struct figure *figure, const struct panel *panel, double pivot)
{
    struct fit fit = fit_of(figure->pivot.mean, panel->lines->mean, figure->grid.columns);

    return fit.intercept + fit.slope * pivot;
}
