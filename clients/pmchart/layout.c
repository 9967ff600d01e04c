/* Where panels go, and the headings and warnings around them. */
#include "layout.h"

#include "score.h"

#include <math.h>

/* Gives each panel its source's column, and returns how many there are. A source that has no panels gets none. */
static size_t place_by_source(const struct figure *figure, struct panel_place *places)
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
        if (any)
            used++;
    }
    return used;
}

struct panel_layout layout_of(const struct figure *figure, size_t usual, size_t most)
{
    size_t count = figure->panels.count;
    struct panel_place *places = metric_alloc(count + 1, sizeof *places);
    size_t used = place_by_source(figure, places);
    bool by_source = used > 1 && used <= most;
    size_t columns = usual < count ? usual : count;

    if (used > 1)
        columns = by_source ? used : most;

    struct panel_layout layout = {0, columns ? columns : 1, places};
    for (size_t i = 0; i < count; i++) {
        const struct panel *panel = &figure->panels.items[i];

        layout.places[i] = by_source ? (struct panel_place){panel->row, places[i].column}
                                     : (struct panel_place){i / layout.columns, i % layout.columns};
        layout.rows = layout.places[i].row + 1;
    }
    return layout;
}

const char *visible(const char *text, struct metric_arena *arena)
{
    struct metric_buffer buffer = {0};

    metric_buffer_add_visible(&buffer, text);
    /* U+FFFE and U+FFFF are UTF-8, but neither XML nor cairo takes them. */
    for (size_t i = 0; i + 2 < buffer.length; i++)
        if (memcmp(buffer.bytes + i, "\xef\xbf", 2) == 0 && (unsigned char)buffer.bytes[i + 2] >= 0xbe)
            buffer.bytes[i + 2] = '\xbd';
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
    struct metric_buffer text = {0};

    if (figure->title)
        metric_buffer_printf(&text, "%s: ", figure->title);
    if (figure->sources.count > 3) {
        metric_buffer_printf(&text, "%zu sources", figure->sources.count);
    } else {
        for (size_t i = 0; i < figure->sources.count; i++)
            metric_buffer_printf(&text, "%s%s", i ? ", " : "", figure->sources.items[i].name);
    }
    if (figure->ranking)
        metric_buffer_printf(&text, ", the first %zu of %zu series", figure->panels.count, figure->examined);

    const char *heading = visible(metric_buffer_text(&text), arena);
    metric_buffer_free(&text);
    return heading;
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

        if (source->state.host.up || !source->state.host.heard)
            continue;
        if (number == 0)
            return visible(metric_arena_format(arena, "%s is down: %s", source->name, problem), arena);
        number--;
    }
    return number < figure->notes.count ? visible(figure->notes.items[number], arena) : NULL;
}

const char *figure_emptiness(const struct figure *figure)
{
    static const char *const reasons[] = {
        [NO_RANKING] = "None of this view's metrics has values in this time",
        [BY_INTEREST] = "No series varies",
        [BY_CORRELATION] = "No other series varies",
        [BY_CHANGE] = "No series changed",
    };

    return figure->pending ? "Waiting for values" : reasons[figure->ranking];
}

double axis_share(const struct axis *axis, double value)
{
    return fmax(-1, fmin(2, (value - axis->low) / (axis->high - axis->low)));
}

double scatter_trend(const struct figure *figure, const struct panel *panel, double pivot)
{
    struct running_fit points = {0};

    for (size_t column = 0; column < figure->grid.columns; column++)
        fit_add(&points, figure->pivot.mean[column], panel->lines->mean[column]);

    struct line_fit fit = fit_of(&points);
    return fit.intercept + fit.slope * pivot;
}
