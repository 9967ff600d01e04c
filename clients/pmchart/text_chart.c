/* A figure in characters: lines in braille, with two by four dots each, and stacks in eighths of a block. */
#include "canvas.h"

#include <math.h>
#include <stdlib.h>

enum { AXIS_WIDTH = 11, GUTTER = 2, LEGEND_SPACING = 2, MOST_WARNINGS = 3, BRAILLE = 0x2800 };

#define WARNING_COLOR 0xe5534b

struct box {
    int x, y, width, height;
};

struct drawing {
    struct canvas *canvas;
    const struct figure *figure;
    const struct panel *panel;
    struct box plot;
    struct axis axis;
    uint8_t *dots; /* for each character of the plot */
    struct metric_arena arena;
};

static size_t usual_columns(int width)
{
    return width >= 210 ? 3 : width >= 110 ? 2 : 1;
}

static size_t most_columns(int width)
{
    return width >= 2 * LEAST_PANEL_WIDTH ? (size_t)(width / LEAST_PANEL_WIDTH) : 1;
}

size_t canvas_resolution(int width, size_t sources)
{
    size_t columns = sources < 2 ? usual_columns(width) : sources < most_columns(width) ? sources : most_columns(width);
    int room = width / (int)columns - AXIS_WIDTH - GUTTER;

    return room > 10 ? 3 * (size_t)room : 30;
}

/* The dots of a character have one colour, and a faint one never takes it from another. */
static void dot(struct drawing *drawing, int x, int y, uint32_t color, enum emphasis emphasis)
{
    static const uint8_t bits[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
    const struct box *plot = &drawing->plot;

    if (x < 0 || y < 0 || x >= 2 * plot->width || y >= 4 * plot->height)
        return;
    uint8_t *dots = &drawing->dots[y / 4 * plot->width + x / 2];
    const struct glyph *old = canvas_at(drawing->canvas, plot->x + x / 2, plot->y + y / 4);
    bool yields = old && *dots && emphasis == FAINT && old->emphasis != FAINT;

    *dots |= bits[y % 4][x % 2];
    canvas_put(
        drawing->canvas, plot->x + x / 2, plot->y + y / 4,
        (struct glyph){BRAILLE + *dots, yields ? old->color : color, NO_COLOR, yields ? old->emphasis : emphasis});
}

static void stroke(struct drawing *drawing, int x0, int y0, int x1, int y1, uint32_t color, enum emphasis emphasis)
{
    int steps = abs(x1 - x0) > abs(y1 - y0) ? abs(x1 - x0) : abs(y1 - y0);

    for (int i = 0; i <= steps; i++) {
        double share = steps ? (double)i / steps : 0;

        dot(drawing, x0 + (int)lround(share * (x1 - x0)), y0 + (int)lround(share * (y1 - y0)), color, emphasis);
    }
}

/* What is beyond a fixed axis stays at its edge. */
static int dot_y(const struct drawing *drawing, double value)
{
    return (int)lround((1 - fmax(0, fmin(1, axis_share(&drawing->axis, value)))) * (4 * drawing->plot.height - 1));
}

static int dot_x(const struct drawing *drawing, double share)
{
    return (int)lround(fmax(0, fmin(1, share)) * (2 * drawing->plot.width - 1));
}

static void draw_line(struct drawing *drawing, const struct line *line)
{
    const struct figure *figure = drawing->figure;

    for (size_t i = 0; i < figure->grid.columns; i++) {
        if (isnan(line->mean[i]))
            continue;
        size_t from = i && !isnan(line->mean[i - 1]) ? i - 1 : i;
        int x = dot_x(drawing, time_share(figure, grid_time(&figure->grid, i)));

        stroke(drawing, x, dot_y(drawing, line->min[i]), x, dot_y(drawing, line->max[i]), line->color, FAINT);
        stroke(drawing, dot_x(drawing, time_share(figure, grid_time(&figure->grid, from))),
               dot_y(drawing, line->mean[from]), x, dot_y(drawing, line->mean[i]), line->color, NORMAL);
    }
}

static void draw_scatter(struct drawing *drawing, const struct axis *across)
{
    const struct figure *figure = drawing->figure;
    const struct line *line = drawing->panel->lines;

    for (size_t i = 0; i < figure->grid.columns; i++)
        if (!isnan(line->mean[i]) && !isnan(figure->pivot.mean[i]))
            dot(drawing, dot_x(drawing, axis_share(across, figure->pivot.mean[i])), dot_y(drawing, line->mean[i]),
                line->color, NORMAL);
}

static size_t column_at(const struct figure *figure, int64_t time)
{
    int64_t column = time > figure->grid.start ? (time - figure->grid.start - 1) / figure->grid.step : 0;

    return (size_t)column < figure->grid.columns ? (size_t)column : figure->grid.columns - 1;
}

/* The top of each line of a stack, in eighths, as the mean of the columns in one character; and its peak. */
static bool measure_stack(const struct drawing *drawing, int x, double *tops, double *peak)
{
    const struct figure *figure = drawing->figure;
    const struct panel *panel = drawing->panel;
    double span = (double)(figure->to - figure->from) / drawing->plot.width, eighths = 8 * drawing->plot.height;
    size_t last = column_at(figure, figure->from + (int64_t)(span * (x + 1))), count = 0;
    size_t first = x ? column_at(figure, figure->from + (int64_t)(span * x)) + 1 : 0;

    memset(tops, 0, panel->count * sizeof *tops);
    *peak = 0;
    for (size_t column = first < last ? first : last; column <= last; column++) {
        double height = 0;

        if (isnan(panel->peak[column]))
            continue;
        count++;
        *peak = fmax(*peak, axis_share(&drawing->axis, panel->peak[column]) * eighths);
        for (size_t i = 0; i < panel->count; i++)
            tops[i] += height += isnan(panel->lines[i].mean[column]) ? 0 : panel->lines[i].mean[column];
    }
    for (size_t i = 0; count && i < panel->count; i++)
        tops[i] = axis_share(&drawing->axis, tops[i] / (double)count) * eighths;
    return count > 0;
}

static wchar_t shade_of(size_t line)
{
    return L"█▒▓░"[line % 4];
}

/* A character has two colours: that of its highest eighth, and that of the thickest line below. */
static struct glyph stack_glyph(const struct drawing *drawing, const double *tops, int row)
{
    const struct panel *panel = drawing->panel;
    size_t owners[8];
    int filled = 0;

    for (int eighth = 0; eighth < 8; eighth++)
        for (owners[eighth] = 0; owners[eighth] < panel->count && tops[owners[eighth]] < 8 * row + eighth + 0.5;)
            owners[eighth]++;
    if (owners[0] == panel->count)
        return (struct glyph){row ? ' ' : L'▁', row ? NO_COLOR : panel->lines->color, NO_COLOR, row ? NORMAL : FAINT};
    while (filled < 8 && (owners[7] == panel->count ? owners[filled] < panel->count : owners[filled] < owners[7]))
        filled++;

    size_t lower = owners[0];
    double thickest = 0;
    for (size_t i = owners[0]; i < owners[7]; i++) {
        double thickness = fmin(tops[i], 8 * row + 8) - fmax(i ? tops[i - 1] : 0, 8 * row);

        lower = thickness > thickest ? i : lower;
        thickest = fmax(thickest, thickness);
    }
    if (!drawing->canvas->colors && (owners[7] < panel->count || filled > 4))
        return (struct glyph){shade_of(owners[3]), NO_COLOR, NO_COLOR};
    return (struct glyph){filled ? L'▁' + filled - 1 : L'█', panel->lines[lower].color,
                          filled && owners[7] < panel->count ? panel->lines[owners[7]].color : NO_COLOR};
}

static void draw_stack(struct drawing *drawing)
{
    const struct box *plot = &drawing->plot;
    double *tops = metric_arena_alloc(&drawing->arena, drawing->panel->count, sizeof *tops), peak;

    for (int x = 0; x < plot->width; x++)
        for (int row = 0, has_values = measure_stack(drawing, x, tops, &peak); has_values && row < plot->height;
             row++) {
            struct glyph glyph = stack_glyph(drawing, tops, row);

            if (glyph.character == ' ' && peak > 8 * row + 4)
                glyph = (struct glyph){L'┊', NO_COLOR, NO_COLOR, FAINT};
            canvas_put(drawing->canvas, plot->x + x, plot->y + plot->height - 1 - row, glyph);
        }
}

static int row_of_mark(const struct drawing *drawing, size_t mark)
{
    return dot_y(drawing, drawing->axis.first + (double)mark * drawing->axis.step) / 4;
}

/* Marks can only be on whole rows. This looks for some that are then evenly spaced, and waste little height. */
static void choose_axis(struct drawing *drawing)
{
    const struct panel *panel = drawing->panel;

    for (size_t marks = (size_t)drawing->plot.height / 2 + 2; marks > 2; marks--) {
        drawing->axis = axis_over(panel->low, panel->high, panel->fixed_low, panel->fixed_high, marks, &panel->unit);

        int spacing = row_of_mark(drawing, 0) - row_of_mark(drawing, 1);
        bool even = spacing >= 2 && drawing->axis.high - drawing->axis.low <= 1.7 * (panel->high - panel->low);
        for (size_t i = 2; i < drawing->axis.marks; i++)
            even &= abs(row_of_mark(drawing, i - 1) - row_of_mark(drawing, i) - spacing) <= (spacing >= 3);
        if (even)
            return;
    }
    drawing->axis = axis_over(panel->low, panel->high, panel->fixed_low, panel->fixed_high, 3, &panel->unit);
}

static void draw_value_axis(struct drawing *drawing)
{
    const struct box *plot = &drawing->plot;

    for (int y = 0; y <= plot->height; y++)
        canvas_put(drawing->canvas, plot->x - 1, plot->y + y,
                   (struct glyph){y < plot->height ? L'│' : L'└', NO_COLOR, NO_COLOR, FAINT});
    for (size_t mark = 0; mark < drawing->axis.marks; mark++) {
        struct label label = axis_label(&drawing->axis, mark, &drawing->panel->unit);
        int y = plot->y + row_of_mark(drawing, mark);
        int width = text_width(label.text) < AXIS_WIDTH - 1 ? text_width(label.text) : AXIS_WIDTH - 1;

        canvas_write(drawing->canvas, plot->x - 1 - width, y, width, label.text, NO_COLOR, FAINT);
        canvas_put(drawing->canvas, plot->x - 1, y, (struct glyph){L'┤', NO_COLOR, NO_COLOR, FAINT});
    }
}

/* Labels lie in the line of the axis, which saves a row. Each begins at its mark, or at the far end stops there. */
static void label_across(struct drawing *drawing, double share, const char *text, int *taken)
{
    const struct box *plot = &drawing->plot;
    int x = dot_x(drawing, share) / 2, width = text_width(text),
        start = x + 1 + width <= plot->width ? x + 1 : x - width;

    canvas_put(drawing->canvas, plot->x + x, plot->y + plot->height, (struct glyph){L'┬', NO_COLOR, NO_COLOR, FAINT});
    if (start > *taken)
        *taken = start +
                 canvas_write(drawing->canvas, plot->x + start, plot->y + plot->height, width, text, NO_COLOR, FAINT);
}

static void draw_plot(struct drawing *drawing)
{
    const struct figure *figure = drawing->figure;
    const struct panel *panel = drawing->panel;
    const struct box *plot = &drawing->plot;
    int taken = -1;

    choose_axis(drawing);
    drawing->dots = metric_arena_alloc(&drawing->arena, (size_t)plot->width, (size_t)plot->height);
    draw_value_axis(drawing);
    for (int x = 0; x < plot->width; x++)
        canvas_put(drawing->canvas, plot->x + x, plot->y + plot->height,
                   (struct glyph){L'─', NO_COLOR, NO_COLOR, FAINT});
    if (panel->style == STYLE_SCATTER) {
        struct axis across = figure_pivot_axis(figure, (size_t)plot->width / 12 + 1);

        for (size_t i = 0; i < across.marks; i++)
            label_across(drawing, axis_share(&across, across.first + (double)i * across.step),
                         axis_label(&across, i, &figure->pivot_unit).text, &taken);
        draw_scatter(drawing, &across);
        return;
    }
    struct time_marks marks;
    time_marks_over(&marks, figure->from, figure->to, (size_t)plot->width / 11, figure->ranking == BY_CHANGE);
    for (size_t i = 0; i < marks.count; i++)
        label_across(drawing, time_share(figure, marks.times[i]), marks.labels[i].text, &taken);
    if (panel_is_stacked(panel))
        draw_stack(drawing);
    for (size_t i = 0; !panel_is_stacked(panel) && i < panel->count; i++)
        draw_line(drawing, &panel->lines[figure->ranking ? i : panel->count - 1 - i]);
}

/* Returns the rows that it needs. With a box of no height it only counts them. Labels are cut to `longest`. */
static int draw_legend(struct drawing *drawing, struct box box, int longest, int64_t cursor)
{
    const struct panel *panel = drawing->panel;
    size_t columns = drawing->figure->grid.columns;
    int x = 0, y = 0;

    for (size_t i = 0; i < panel->count; i++) {
        const struct line *line = &panel->lines[i];
        const char *label = visible(line->label, &drawing->arena);
        double value = cursor                ? line->mean[column_at(drawing->figure, cursor)]
                       : panel->finding.rank ? line_summary(line, columns).mean
                                             : line_latest(line, columns);
        struct label number = value_label(value, &panel->unit);
        /* Room for the usual number, so that the legend does not jump about. */
        int slot = 5 + text_width(value_label(panel->high, &panel->unit).text) -
                   (int)strspn(value_label(panel->high, &panel->unit).text, "-.0123456789");
        int digits = text_width(number.text) > slot ? text_width(number.text) : slot;
        int words = text_width(label) < longest ? text_width(label) : longest;

        words = words + digits + 3 > box.width ? box.width - digits - 3 : words;
        if (x && x + words + digits + 3 > box.width) {
            x = 0;
            y++;
        }
        if (y < box.height) {
            wchar_t key = drawing->canvas->colors || !panel_is_stacked(panel) ? L'■' : shade_of(i);

            canvas_put(drawing->canvas, box.x + x, box.y + y, (struct glyph){key, line->color, NO_COLOR});
            canvas_write(drawing->canvas, box.x + x + 2, box.y + y, words, label, NO_COLOR, NORMAL);
            canvas_write(drawing->canvas, box.x + x + words + 3, box.y + y, digits, number.text, NO_COLOR, STRONG);
        } else if (box.height) {
            canvas_put(drawing->canvas, box.x + box.width, box.y + box.height - 1,
                       (struct glyph){L'…', NO_COLOR, NO_COLOR});
        }
        x += words + digits + 3 + LEGEND_SPACING;
    }
    return y + 1;
}

static void draw_cursor(struct drawing *drawing, int64_t cursor)
{
    int x = drawing->plot.x + dot_x(drawing, time_share(drawing->figure, cursor)) / 2;

    for (int y = drawing->plot.y; y < drawing->plot.y + drawing->plot.height; y++) {
        const struct glyph *old = canvas_at(drawing->canvas, x, y);

        if (old && (old->character == ' ' || panel_is_stacked(drawing->panel)))
            canvas_put(drawing->canvas, x, y,
                       (struct glyph){L'│', NO_COLOR, old->character == L'█' ? old->color : old->background, STRONG});
    }
}

static void draw_panel(struct drawing *drawing, struct box box, int64_t cursor)
{
    const struct panel *panel = drawing->panel;
    struct canvas *canvas = drawing->canvas;
    const char *note = panel->note ? visible(panel->note, &drawing->arena) : "";
    int reserved = panel->finding.rank && text_width(note) + 20 < box.width ? text_width(note) + 2 : 0;
    int title = canvas_write(canvas, box.x, box.y, box.width - reserved,
                             panel_heading(drawing->figure, panel, &drawing->arena), NO_COLOR, STRONG);
    int most = (box.height - 4) / 2, longest = 60, rows = 0;

    canvas_write(canvas, box.x + title + 2, box.y, box.width - title - 2, note, NO_COLOR, NORMAL);
    if (panel->problem) {
        canvas_write(canvas, box.x + 2, box.y + 1, box.width - 2, visible(panel->problem, &drawing->arena), NO_COLOR,
                     FAINT);
        return;
    }
    struct box legend = {box.x + 2, 0, box.width - 3, 0};
    while (panel->legend && most > 0 && (rows = draw_legend(drawing, legend, longest, cursor)) > most && longest > 12)
        longest -= 4;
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

/* Returns the rows that it took. */
static int draw_heading(struct drawing *drawing, int64_t cursor)
{
    struct canvas *canvas = drawing->canvas;
    const struct figure *figure = drawing->figure;
    const char *period =
        cursor && figure->ranking != BY_CHANGE
            ? metric_arena_format(&drawing->arena, "values at %s",
                                  metric_time_format(grid_time(&figure->grid, column_at(figure, cursor)),
                                                     figure->grid.step < METRIC_SECOND ? "%F %T.%L" : "%F %T")
                                      .text)
            : figure_period(figure, &drawing->arena);
    int title = canvas_write(canvas, 0, 0, canvas->width, figure_heading(figure, &drawing->arena), NO_COLOR, STRONG);
    int rows = 1 + (title + 2 + text_width(period) > canvas->width);
    const char *warning;

    canvas_write(canvas, rows == 1 ? canvas->width - text_width(period) : 0, rows - 1, canvas->width, period, NO_COLOR,
                 NORMAL);
    for (size_t i = 0; i < MOST_WARNINGS && (warning = figure_warning(figure, i, &drawing->arena)); i++)
        canvas_write(canvas, 0, rows++, canvas->width, warning, WARNING_COLOR, STRONG);
    return rows;
}

int canvas_height_for(const struct figure *figure, int width)
{
    struct layout layout = layout_of(figure, usual_columns(width), most_columns(width));
    struct drawing drawing = {&(struct canvas){width}, figure};
    int heading = draw_heading(&drawing, 0);

    free(layout.places);
    metric_arena_free(&drawing.arena);
    return heading + (layout.rows ? (int)layout.rows * (LEAST_PANEL_HEIGHT + 5) : 2);
}

void canvas_draw(struct canvas *canvas, const struct figure *figure, int height, struct viewpoint *viewpoint)
{
    struct layout layout = layout_of(figure, usual_columns(canvas->width), most_columns(canvas->width));
    struct drawing drawing = {canvas, figure};
    int top = draw_heading(&drawing, viewpoint->cursor), room = height - top;
    size_t fit = room > LEAST_PANEL_HEIGHT + 1 ? (size_t)(room / (LEAST_PANEL_HEIGHT + 1)) : 1;

    viewpoint->rows = layout.rows;
    viewpoint->shown_rows = fit < layout.rows ? fit : layout.rows;
    if (viewpoint->first_row > layout.rows - viewpoint->shown_rows)
        viewpoint->first_row = layout.rows - viewpoint->shown_rows;
    if (!layout.rows)
        canvas_write(canvas, 2, top + 1, canvas->width - 2, figure_emptiness(figure), NO_COLOR, FAINT);
    for (size_t i = 0; i < figure->panels.count && viewpoint->shown_rows; i++) {
        size_t row = layout.places[i].row - viewpoint->first_row;
        int each = room / (int)viewpoint->shown_rows, width = (canvas->width + GUTTER) / (int)layout.columns;
        int spare = each > 6; /* a blank row above each */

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
