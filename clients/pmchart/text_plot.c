/* Lines in braille, with two by four dots in a character, and stacks in eighths of a block. */
#include "text_plot.h"

#include <math.h>
#include <stdlib.h>

enum { BRAILLE = 0x2800 };

/* The dots of a character have one colour, and a faint one never takes it from another. */
static void dot(struct text_drawing *drawing, int x, int y, uint32_t color, enum terminal_emphasis emphasis)
{
    static const uint8_t bits[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
    const struct box *plot = &drawing->plot;

    if (x < 0 || y < 0 || x >= 2 * plot->width || y >= 4 * plot->height)
        return;
    uint8_t *dots = &drawing->dots[y / 4 * plot->width + x / 2];
    const struct glyph *old = canvas_at(drawing->canvas, plot->x + x / 2, plot->y + y / 4);
    bool yields = old && *dots && emphasis == TERMINAL_FAINT && old->emphasis != TERMINAL_FAINT;
    struct glyph glyph = yields ? *old : (struct glyph){0, color, NO_COLOR, emphasis};

    *dots |= bits[y % 4][x % 2];
    glyph.character = BRAILLE + *dots;
    canvas_put(drawing->canvas, plot->x + x / 2, plot->y + y / 4, glyph);
}

static void stroke(struct text_drawing *drawing, int x0, int y0, int x1, int y1, uint32_t color,
                   enum terminal_emphasis emphasis)
{
    int steps = abs(x1 - x0) > abs(y1 - y0) ? abs(x1 - x0) : abs(y1 - y0);

    for (int i = 0; i <= steps; i++) {
        double share = steps ? (double)i / steps : 0;

        dot(drawing, x0 + (int)lround(share * (x1 - x0)), y0 + (int)lround(share * (y1 - y0)), color, emphasis);
    }
}

/* What is beyond a fixed axis stays at its edge. */
static int dot_y(const struct text_drawing *drawing, double value)
{
    return (int)lround((1 - fmax(0, fmin(1, axis_share(&drawing->axis, value)))) * (4 * drawing->plot.height - 1));
}

static int dot_x(const struct text_drawing *drawing, double share)
{
    return (int)lround(fmax(0, fmin(1, share)) * (2 * drawing->plot.width - 1));
}

static void draw_line(struct text_drawing *drawing, const struct line *line)
{
    const struct figure *figure = drawing->figure;

    for (size_t i = 0; i < figure->grid.columns; i++) {
        if (isnan(line->mean[i]))
            continue;
        size_t from = i && !isnan(line->mean[i - 1]) ? i - 1 : i;
        int x = dot_x(drawing, time_share(figure, series_column_label(&figure->grid, i)));

        stroke(drawing, x, dot_y(drawing, line->min[i]), x, dot_y(drawing, line->max[i]), line->color, TERMINAL_FAINT);
        stroke(drawing, dot_x(drawing, time_share(figure, series_column_label(&figure->grid, from))),
               dot_y(drawing, line->mean[from]), x, dot_y(drawing, line->mean[i]), line->color, TERMINAL_NORMAL);
    }
}

static void draw_scatter(struct text_drawing *drawing, const struct axis *across)
{
    const struct figure *figure = drawing->figure;
    const struct line *line = drawing->panel->lines;

    for (size_t i = 0; i < figure->grid.columns; i++)
        if (!isnan(line->mean[i]) && !isnan(figure->pivot.mean[i]))
            dot(drawing, dot_x(drawing, axis_share(across, figure->pivot.mean[i])), dot_y(drawing, line->mean[i]),
                line->color, TERMINAL_NORMAL);
}

size_t column_at(const struct figure *figure, int64_t time)
{
    int64_t column = time > figure->grid.start ? (time - figure->grid.start - 1) / figure->grid.step : 0;

    return (size_t)column < figure->grid.columns ? (size_t)column : figure->grid.columns - 1;
}

/* The top of each line of a stack, in eighths, as the mean of the columns in one character; and its peak. */
static bool measure_stack(const struct text_drawing *drawing, int x, double *tops, double *peak)
{
    const struct figure *figure = drawing->figure;
    const struct panel *panel = drawing->panel;
    double span = (double)(figure->to - figure->from) / drawing->plot.width;
    double eighths = 8 * drawing->plot.height;
    size_t last = column_at(figure, figure->from + (int64_t)(span * (x + 1)));
    size_t count = 0;
    size_t first = x ? column_at(figure, figure->from + (int64_t)(span * x)) + 1 : 0;

    memset(tops, 0, panel->count * sizeof *tops);
    *peak = 0;
    for (size_t column = first < last ? first : last; column <= last; column++) {
        double height = 0;

        if (isnan(panel->peak[column]))
            continue;
        count++;
        *peak = fmax(*peak, axis_share(&drawing->axis, panel->peak[column]) * eighths);
        for (size_t i = 0; i < panel->count; i++) {
            if (!isnan(panel->lines[i].mean[column]))
                height += panel->lines[i].mean[column];
            tops[i] += height;
        }
    }
    for (size_t i = 0; count && i < panel->count; i++)
        tops[i] = axis_share(&drawing->axis, tops[i] / (double)count) * eighths;
    return count > 0;
}

wchar_t shade_of(size_t line)
{
    return L"█▒▓░"[line % 4];
}

/* The line of a stack that lies at a height in eighths; or the number of lines, above the stack. */
static size_t line_at(const struct panel *panel, const double *tops, double height)
{
    size_t line = 0;

    while (line < panel->count && tops[line] < height)
        line++;
    return line;
}

/* Which of the lines from `first` up to `end` takes the most of a row. */
static size_t thickest_line(const double *tops, size_t first, size_t end, int row)
{
    size_t found = first;
    double thickest = 0;

    for (size_t i = first; i < end; i++) {
        double bottom = i ? tops[i - 1] : 0;
        double thickness = fmin(tops[i], 8 * row + 8) - fmax(bottom, 8 * row);

        if (thickness > thickest) {
            thickest = thickness;
            found = i;
        }
    }
    return found;
}

/* A character has two colours: that of its highest eighth, and that of the thickest line below. */
static struct glyph stack_glyph(const struct text_drawing *drawing, const double *tops, int row)
{
    const struct panel *panel = drawing->panel;
    size_t owners[8];
    int filled = 0; /* the eighths below the line, or the empty space, that has the highest */

    for (int eighth = 0; eighth < 8; eighth++)
        owners[eighth] = line_at(panel, tops, 8 * row + eighth + 0.5);
    if (owners[0] == panel->count && row > 0)
        return (struct glyph){' ', NO_COLOR, NO_COLOR};
    if (owners[0] == panel->count) /* a value near zero is not a gap */
        return (struct glyph){L'▁', panel->lines->color, NO_COLOR, TERMINAL_FAINT};
    while (owners[filled] < owners[7])
        filled++;

    bool is_full = owners[7] < panel->count;
    uint32_t lower = panel->lines[thickest_line(tops, owners[0], owners[7], row)].color;
    if (!drawing->canvas->colors && (is_full || filled > 4))
        return (struct glyph){shade_of(owners[3]), NO_COLOR, NO_COLOR};
    if (filled == 0)
        return (struct glyph){L'█', lower, NO_COLOR};
    return (struct glyph){L'▁' + filled - 1, lower, is_full ? panel->lines[owners[7]].color : NO_COLOR};
}

static void draw_stack(struct text_drawing *drawing)
{
    const struct box *plot = &drawing->plot;
    double *tops = metric_arena_alloc(&drawing->arena, drawing->panel->count, sizeof *tops);
    double peak;

    for (int x = 0; x < plot->width; x++) {
        if (!measure_stack(drawing, x, tops, &peak))
            continue;
        for (int row = 0; row < plot->height; row++) {
            struct glyph glyph = stack_glyph(drawing, tops, row);

            if (glyph.character == ' ' && peak > 8 * row + 4)
                glyph = (struct glyph){L'┊', NO_COLOR, NO_COLOR, TERMINAL_FAINT};
            canvas_put(drawing->canvas, plot->x + x, plot->y + plot->height - 1 - row, glyph);
        }
    }
}

static int row_of_mark(const struct text_drawing *drawing, size_t mark)
{
    return dot_y(drawing, drawing->axis.first + (double)mark * drawing->axis.step) / 4;
}

/* Marks can only be on whole rows. This looks for some that are then evenly spaced, and waste little height. */
static void choose_axis(struct text_drawing *drawing)
{
    const struct panel *panel = drawing->panel;

    for (size_t marks = (size_t)drawing->plot.height / 2 + 2; marks > 2; marks--) {
        drawing->axis = axis_over(panel->low, panel->high, panel->fixed_low, panel->fixed_high, marks, &panel->unit);

        int spacing = row_of_mark(drawing, 0) - row_of_mark(drawing, 1);
        bool even = spacing >= 2 && drawing->axis.high - drawing->axis.low <= 1.7 * (panel->high - panel->low);
        int leeway = spacing >= 3 ? 1 : 0;
        for (size_t i = 2; even && i < drawing->axis.marks; i++)
            even = abs(row_of_mark(drawing, i - 1) - row_of_mark(drawing, i) - spacing) <= leeway;
        if (even)
            return;
    }
    drawing->axis = axis_over(panel->low, panel->high, panel->fixed_low, panel->fixed_high, 3, &panel->unit);
}

static void draw_value_axis(struct text_drawing *drawing)
{
    const struct box *plot = &drawing->plot;

    for (int y = 0; y <= plot->height; y++)
        canvas_put(drawing->canvas, plot->x - 1, plot->y + y,
                   (struct glyph){y < plot->height ? L'│' : L'└', NO_COLOR, NO_COLOR, TERMINAL_FAINT});
    for (size_t mark = 0; mark < drawing->axis.marks; mark++) {
        struct label label = axis_label(&drawing->axis, mark, &drawing->panel->unit);
        int y = plot->y + row_of_mark(drawing, mark);
        int width = text_width(label.text) < AXIS_WIDTH - 1 ? text_width(label.text) : AXIS_WIDTH - 1;

        canvas_write(drawing->canvas, plot->x - 1 - width, y, width, label.text, NO_COLOR, TERMINAL_FAINT);
        canvas_put(drawing->canvas, plot->x - 1, y, (struct glyph){L'┤', NO_COLOR, NO_COLOR, TERMINAL_FAINT});
    }
}

/* Labels lie in the line of the axis, which saves a row. Each begins at its mark, or at the far end stops there. */
static void label_across(struct text_drawing *drawing, double share, const char *text, int *taken)
{
    const struct box *plot = &drawing->plot;
    int x = dot_x(drawing, share) / 2;
    int width = text_width(text);
    int start = x + 1 + width <= plot->width ? x + 1 : x - width;

    canvas_put(drawing->canvas, plot->x + x, plot->y + plot->height,
               (struct glyph){L'┬', NO_COLOR, NO_COLOR, TERMINAL_FAINT});
    if (start > *taken)
        *taken = start + canvas_write(drawing->canvas, plot->x + start, plot->y + plot->height, width, text, NO_COLOR,
                                      TERMINAL_FAINT);
}

void draw_plot(struct text_drawing *drawing)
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
                   (struct glyph){L'─', NO_COLOR, NO_COLOR, TERMINAL_FAINT});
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

void draw_cursor(struct text_drawing *drawing, int64_t cursor)
{
    int x = drawing->plot.x + dot_x(drawing, time_share(drawing->figure, cursor)) / 2;

    for (int y = drawing->plot.y; y < drawing->plot.y + drawing->plot.height; y++) {
        const struct glyph *old = canvas_at(drawing->canvas, x, y);

        if (old && (old->character == ' ' || panel_is_stacked(drawing->panel)))
            canvas_put(
                drawing->canvas, x, y,
                (struct glyph){L'│', NO_COLOR, old->character == L'█' ? old->color : old->background, TERMINAL_STRONG});
    }
}
