/* A figure in characters: its heading, and the place, title and legend of each panel. */
#include "text_plot.h"

#include <stdlib.h>

enum { GUTTER = 2, LEGEND_SPACING = 2, MOST_WARNINGS = 3 };

#define WARNING_COLOR 0xe5534b

static size_t usual_columns(int width)
{
    if (width >= 210)
        return 3;
    return width >= 110 ? 2 : 1;
}

static size_t most_columns(int width)
{
    return width >= 2 * LEAST_PANEL_WIDTH ? (size_t)(width / LEAST_PANEL_WIDTH) : 1;
}

size_t canvas_resolution(int width, size_t sources)
{
    size_t columns = usual_columns(width);

    if (sources > 1)
        columns = sources < most_columns(width) ? sources : most_columns(width);

    int room = width / (int)columns - AXIS_WIDTH - GUTTER;
    return room > 10 ? 3 * (size_t)room : 30;
}

static double legend_value(const struct text_drawing *drawing, const struct line *line, int64_t cursor)
{
    size_t columns = drawing->figure->grid.columns;

    if (cursor)
        return line->mean[column_at(drawing->figure, cursor)];
    return drawing->panel->finding.rank ? line_summary(line, columns).mean : line_latest(line, columns);
}

/* Returns the rows that it needs. With a box of no height it only counts them. Labels are cut to `longest`. */
static int draw_legend(struct text_drawing *drawing, struct box box, int longest, int64_t cursor)
{
    const struct panel *panel = drawing->panel;
    struct label highest = value_label(panel->high, &panel->unit);
    /* Room for the usual number and its unit, so that the legend does not jump about. */
    int slot = 5 + text_width(highest.text + strspn(highest.text, "-.0123456789"));
    int x = 0;
    int y = 0;

    for (size_t i = 0; i < panel->count; i++) {
        const struct line *line = &panel->lines[i];
        const char *label = visible(line->label, &drawing->arena);
        struct label number = value_label(legend_value(drawing, line, cursor), &panel->unit);
        int digits = text_width(number.text) > slot ? text_width(number.text) : slot;
        int words = text_width(label) < longest ? text_width(label) : longest;

        if (words + digits + 3 > box.width)
            words = box.width - digits - 3;
        if (x && x + words + digits + 3 > box.width) {
            x = 0;
            y++;
        }
        if (y < box.height) {
            wchar_t key = drawing->canvas->colors || !panel_is_stacked(panel) ? L'■' : shade_of(i);

            canvas_put(drawing->canvas, box.x + x, box.y + y, (struct glyph){key, line->color, NO_COLOR});
            canvas_write(drawing->canvas, box.x + x + 2, box.y + y, words, label, NO_COLOR, TERMINAL_NORMAL);
            canvas_write(drawing->canvas, box.x + x + words + 3, box.y + y, digits, number.text, NO_COLOR,
                         TERMINAL_STRONG);
        } else if (box.height) {
            canvas_put(drawing->canvas, box.x + box.width, box.y + box.height - 1,
                       (struct glyph){L'…', NO_COLOR, NO_COLOR});
        }
        x += words + digits + 3 + LEGEND_SPACING;
    }
    return y + 1;
}

static void draw_panel(struct text_drawing *drawing, struct box box, int64_t cursor)
{
    const struct panel *panel = drawing->panel;
    struct canvas *canvas = drawing->canvas;
    const char *note = panel->note ? visible(panel->note, &drawing->arena) : "";
    int reserved = panel->finding.rank && text_width(note) + 20 < box.width ? text_width(note) + 2 : 0;
    int title = canvas_write(canvas, box.x, box.y, box.width - reserved,
                             panel_heading(drawing->figure, panel, &drawing->arena), NO_COLOR, TERMINAL_STRONG);
    int most = (box.height - 4) / 2;
    int longest = 60;
    int rows = 0;

    canvas_write(canvas, box.x + title + 2, box.y, box.width - title - 2, note, NO_COLOR, TERMINAL_NORMAL);
    if (panel->problem) {
        canvas_write(canvas, box.x + 2, box.y + 1, box.width - 2, visible(panel->problem, &drawing->arena), NO_COLOR,
                     TERMINAL_FAINT);
        return;
    }
    struct box legend = {box.x + 2, 0, box.width - 3, 0};
    while (panel->legend && most > 0) { /* labels are cut shorter until the legend fits */
        rows = draw_legend(drawing, legend, longest, cursor);
        if (rows <= most || longest <= 12)
            break;
        longest -= 4;
    }
    legend.height = rows < most || most < 0 ? rows : most;
    legend.y = box.y + box.height - legend.height;
    drawing->plot = (struct box){box.x + AXIS_WIDTH, box.y + 1, box.width - AXIS_WIDTH, box.height - 2 - legend.height};
    if (drawing->plot.width < 4 || drawing->plot.height < 1)
        return;
    draw_plot(drawing);
    if (legend.height)
        draw_legend(drawing, legend, longest, cursor);
    if (cursor && panel->style != STYLE_SCATTER)
        draw_cursor(drawing, cursor);
}

static const char *describe_time(struct text_drawing *drawing, int64_t cursor)
{
    const struct figure *figure = drawing->figure;

    if (!cursor || figure->ranking == BY_CHANGE)
        return figure_period(figure, &drawing->arena);

    int64_t time = series_column_label(&figure->grid, column_at(figure, cursor));
    const char *format = figure->grid.step < METRIC_SECOND ? "%F %T.%L" : "%F %T";
    return metric_arena_format(&drawing->arena, "values at %s", metric_time_format(time, format).text);
}

/* Returns the rows that it took. */
static int draw_heading(struct text_drawing *drawing, int64_t cursor)
{
    struct canvas *canvas = drawing->canvas;
    const struct figure *figure = drawing->figure;
    const char *period = describe_time(drawing, cursor);
    int title =
        canvas_write(canvas, 0, 0, canvas->width, figure_heading(figure, &drawing->arena), NO_COLOR, TERMINAL_STRONG);
    int rows = title + 2 + text_width(period) > canvas->width ? 2 : 1;

    canvas_write(canvas, rows == 1 ? canvas->width - text_width(period) : 0, rows - 1, canvas->width, period, NO_COLOR,
                 TERMINAL_NORMAL);
    for (size_t i = 0; i < MOST_WARNINGS; i++) {
        const char *warning = figure_warning(figure, i, &drawing->arena);

        if (warning)
            canvas_write(canvas, 0, rows++, canvas->width, warning, WARNING_COLOR, TERMINAL_STRONG);
    }
    return rows;
}

int canvas_height_for(const struct figure *figure, int width)
{
    struct panel_layout layout = layout_of(figure, usual_columns(width), most_columns(width));
    struct text_drawing drawing = {&(struct canvas){width}, figure};
    int heading = draw_heading(&drawing, 0);

    free(layout.places);
    metric_arena_free(&drawing.arena);
    return heading + (layout.rows ? (int)layout.rows * (LEAST_PANEL_HEIGHT + 5) : 2);
}

void canvas_draw(struct canvas *canvas, const struct figure *figure, int height, struct viewpoint *viewpoint)
{
    struct panel_layout layout = layout_of(figure, usual_columns(canvas->width), most_columns(canvas->width));
    struct text_drawing drawing = {canvas, figure};
    int top = draw_heading(&drawing, viewpoint->cursor);
    int room = height - top;
    size_t fit = room > LEAST_PANEL_HEIGHT + 1 ? (size_t)(room / (LEAST_PANEL_HEIGHT + 1)) : 1;

    viewpoint->rows = layout.rows;
    viewpoint->shown_rows = fit < layout.rows ? fit : layout.rows;
    if (viewpoint->first_row > layout.rows - viewpoint->shown_rows)
        viewpoint->first_row = layout.rows - viewpoint->shown_rows;
    if (!layout.rows)
        canvas_write(canvas, 2, top + 1, canvas->width - 2, figure_emptiness(figure), NO_COLOR, TERMINAL_FAINT);
    for (size_t i = 0; i < figure->panels.count && viewpoint->shown_rows; i++) {
        size_t row = layout.places[i].row - viewpoint->first_row;
        int each = room / (int)viewpoint->shown_rows;
        int width = (canvas->width + GUTTER) / (int)layout.columns;
        int spare = each > 6 ? 1 : 0; /* a blank row above each */

        drawing.panel = &figure->panels.items[i];
        if (row < viewpoint->shown_rows && each > 0)
            draw_panel(&drawing,
                       (struct box){(int)layout.places[i].column * width, top + (int)row * each + spare, width - GUTTER,
                                    each - spare},
                       viewpoint->cursor);
    }
    free(layout.places);
    metric_arena_free(&drawing.arena);
}
