/* Lines with their ranges, stacks with their peaks, bars and dots. Nothing is drawn across a gap. */
#include "marks.h"

#include <math.h>
#include <stdlib.h>

struct painter {
    struct sheet *sheet;
    const struct figure *figure;
    const struct plot_frame *frame;
};

static double x_of(const struct painter *painter, size_t column)
{
    double share = time_share(painter->figure, series_column_label(&painter->figure->grid, column));

    return painter->frame->x + fmin(share, 1) * painter->frame->width;
}

static double y_of(const struct painter *painter, double value)
{
    return painter->frame->y + (1 - axis_share(&painter->frame->up, value)) * painter->frame->height;
}

/* The next columns with values are from `*first` up to `*end`, where the search begins. */
static bool next_stretch(const struct painter *painter, const double *values, size_t *first, size_t *end)
{
    size_t columns = painter->figure->grid.columns;

    *first = *end;
    while (*first < columns && isnan(values[*first]))
        (*first)++;
    *end = *first;
    while (*end < columns && !isnan(values[*end]))
        (*end)++;
    return *end > *first;
}

/* Whether a value and both its neighbours are in the same quarter of a pixel. */
static bool is_level(const struct painter *painter, const double *value)
{
    long own = lround(4 * y_of(painter, *value));

    return lround(4 * y_of(painter, value[-1])) == own && lround(4 * y_of(painter, value[1])) == own;
}

/* Goes along the values, forwards or back, and leaves out the points within a level part. */
static void trace(const struct painter *painter, const double *values, size_t first, size_t end, bool backwards)
{
    for (size_t i = first; i < end; i++) {
        size_t column = backwards ? first + end - 1 - i : i;
        double x = x_of(painter, column);
        double y = y_of(painter, values[column]);

        if (end - first == 1) { /* a value between two gaps needs some width */
            cairo_line_to(painter->sheet->cairo, x + (backwards ? 1 : -1), y);
            x += backwards ? -1 : 1;
        } else if (column > first && column + 1 < end && is_level(painter, values + column)) {
            continue;
        }
        cairo_line_to(painter->sheet->cairo, x, y);
    }
}

static void stroke(const struct painter *painter, const double *values, uint32_t color, double width)
{
    for (size_t first, end = 0; next_stretch(painter, values, &first, &end);) {
        cairo_new_sub_path(painter->sheet->cairo);
        trace(painter, values, first, end, false);
    }
    sheet_color(painter->sheet, color, 1);
    cairo_set_line_width(painter->sheet->cairo, width);
    cairo_stroke(painter->sheet->cairo);
}

static void fill(const struct painter *painter, const double *bottom, const double *top, uint32_t color, double opacity)
{
    for (size_t first, end = 0; next_stretch(painter, top, &first, &end);) {
        cairo_new_sub_path(painter->sheet->cairo);
        trace(painter, top, first, end, false);
        trace(painter, bottom, first, end, true);
    }
    sheet_color(painter->sheet, color, opacity);
    cairo_fill(painter->sheet->cairo);
}

/* A box for each column. Ranges are drawn so too: a spike is then a whole pixel wide, and cairo is much quicker. */
static void boxes(const struct painter *painter, const double *bottom, const double *top, bool bars, uint32_t color,
                  double opacity)
{
    const struct figure *figure = painter->figure;
    double width = painter->frame->width * (double)figure->grid.step / (double)(figure->to - figure->from);

    for (size_t i = 0; i < figure->grid.columns; i++) {
        double x = x_of(painter, i) - (bars ? width : width / 2);
        double left = round(x);
        double spacing = bars && width > 4 ? 1 : 0;
        double size = fmax(1, round(x + width) - left - spacing);
        double upper = round(y_of(painter, top[i]));
        double lower = round(y_of(painter, bottom[i]));

        if (!isnan(top[i]) && upper != lower)
            cairo_rectangle(painter->sheet->cairo, left, upper, size, lower - upper);
    }
    sheet_color(painter->sheet, color, opacity);
    cairo_fill(painter->sheet->cairo);
}

/* Boxes that are wider than a few pixels would look like steps beside a sloping line. */
static void draw_range(const struct painter *painter, const double *bottom, const double *top, uint32_t color,
                       double opacity)
{
    if ((double)painter->figure->grid.columns * 3 < painter->frame->width)
        fill(painter, bottom, top, color, opacity);
    else
        boxes(painter, bottom, top, false, color, opacity);
}

static void draw_stack(const struct painter *painter, const struct panel *panel, uint32_t ink)
{
    size_t columns = painter->figure->grid.columns;
    double *bottom = metric_alloc(2 * columns, sizeof *bottom);
    double *top = bottom + columns;
    /* Slopes would not show in columns of a pixel or so. */
    bool as_boxes = panel->style == STYLE_BAR ||
                    (painter->sheet->format == SHEET_PNG && (double)columns > painter->frame->width * 0.75);

    for (const struct line *line = panel->lines; line < panel->lines + panel->count; line++) {
        for (size_t i = 0; i < columns; i++) {
            double thickness = isnan(line->mean[i]) ? 0 : line->mean[i];

            top[i] = isnan(panel->peak[i]) ? NAN : bottom[i] + thickness;
        }
        if (as_boxes)
            boxes(painter, bottom, top, panel->style == STYLE_BAR, line->color, 0.85);
        else
            fill(painter, bottom, top, line->color, 0.85);
        memcpy(bottom, top, columns * sizeof *top);
    }
    if (panel->style == STYLE_BAR)
        boxes(painter, bottom, panel->peak, true, ink, 0.25);
    else
        draw_range(painter, bottom, panel->peak, ink, 0.25);
    free(bottom);
}

static void draw_scatter(const struct painter *painter, const struct panel *panel, uint32_t ink)
{
    const struct figure *figure = painter->figure;
    const struct plot_frame *frame = painter->frame;
    cairo_t *cairo = painter->sheet->cairo;

    sheet_color(painter->sheet, panel->lines->color, 0.55);
    for (size_t i = 0; i < figure->grid.columns; i++)
        if (!isnan(figure->pivot.mean[i]) && !isnan(panel->lines->mean[i])) {
            cairo_arc(cairo, frame->x + axis_share(&frame->across, figure->pivot.mean[i]) * frame->width,
                      y_of(painter, panel->lines->mean[i]), 2.5, 0, 2 * M_PI);
            cairo_fill(cairo);
        }
    cairo_move_to(cairo, frame->x, y_of(painter, scatter_trend(figure, panel, frame->across.low)));
    cairo_line_to(cairo, frame->x + frame->width, y_of(painter, scatter_trend(figure, panel, frame->across.high)));
    sheet_color(painter->sheet, ink, 0.7);
    cairo_set_line_width(cairo, 1);
    cairo_set_dash(cairo, (double[]){4}, 1, 0);
    cairo_stroke(cairo);
}

void draw_marks(struct sheet *sheet, const struct figure *figure, const struct panel *panel,
                const struct plot_frame *frame, uint32_t ink)
{
    const struct painter painter = {sheet, figure, frame};
    double *zeros = metric_alloc(figure->grid.columns, sizeof *zeros);

    cairo_save(sheet->cairo);
    cairo_rectangle(sheet->cairo, frame->x, frame->y - 1, frame->width, frame->height + 2);
    cairo_clip(sheet->cairo);
    cairo_set_antialias(sheet->cairo, CAIRO_ANTIALIAS_FAST);
    cairo_set_line_join(sheet->cairo, CAIRO_LINE_JOIN_BEVEL);
    if (panel->style == STYLE_SCATTER) {
        draw_scatter(&painter, panel, ink);
    } else if (panel_is_stacked(panel)) {
        draw_stack(&painter, panel, ink);
    } else {
        for (const struct line *line = panel->lines; line < panel->lines + panel->count; line++) {
            draw_range(&painter, line->min, line->max, line->color, panel->count > 3 ? 0.2 : 0.33);
            if (panel->style == STYLE_AREA)
                fill(&painter, zeros, line->mean, line->color, 0.2);
        }
        for (const struct line *line = panel->lines; line < panel->lines + panel->count; line++)
            stroke(&painter, line->mean, line->color, 1.4);
    }
    cairo_restore(sheet->cairo);
    free(zeros);
}
