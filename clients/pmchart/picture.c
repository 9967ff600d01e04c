/* The heading, and each panel's card: its title, axes and legend. */
#include "picture.h"

#include "marks.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum {
    MARGIN = 16,
    SPACING = 12,
    PADDING = 14,
    HEADING_HEIGHT = 62,
    LINE_HEIGHT = 18,
    CARD_HEIGHT = 270,
    LEAST_CARD_WIDTH = 380,
    USUAL_CARD_WIDTH = 500,
    AXIS_WIDTH = 68,
    MOST_WARNINGS = 4,
};

struct theme {
    uint32_t page, card, border, grid, text, faint, warning;
};

static const struct theme light = {0xf5f6f8, 0xffffff, 0xdde1e6, 0xebedf0, 0x1f2328, 0x656d76, 0xc9302c};
static const struct theme dark = {0x101317, 0x191d23, 0x2b313a, 0x262b33, 0xe1e6ec, 0x939ca8, 0xff7b72};

struct picture_drawing {
    struct sheet sheet;
    const struct theme *theme;
    const struct figure *figure;
    struct font small, plain, bold;
    struct metric_arena arena;
};

static size_t columns_of(int width, int each)
{
    return width >= 2 * each ? (size_t)(width / each) : 1;
}

size_t picture_resolution(const struct picture *picture, size_t sources)
{
    size_t most = columns_of(picture->width, LEAST_CARD_WIDTH);
    size_t columns = columns_of(picture->width, USUAL_CARD_WIDTH);

    if (sources > 1)
        columns = sources < most ? sources : most;
    return (size_t)picture->width / columns - AXIS_WIDTH - 2 * PADDING;
}

static void fill_box(struct picture_drawing *drawing, double x, double y, double width, double height, uint32_t color)
{
    sheet_color(&drawing->sheet, color, 1);
    cairo_rectangle(drawing->sheet.cairo, round(x), round(y), round(width), round(height));
    cairo_fill(drawing->sheet.cairo);
}

static void mark_across(struct picture_drawing *drawing, const struct plot_frame *frame, double share, const char *text)
{
    double x = frame->x + share * frame->width;
    double half = sheet_measure(&drawing->sheet, &drawing->small, text) / 2;

    fill_box(drawing, x, frame->y, 1, frame->height, drawing->theme->grid);
    sheet_write(&drawing->sheet, &drawing->small, fmin(x, frame->x + frame->width + PADDING - 4 - half),
                frame->y + frame->height + 16, 0.5, INFINITY, text);
}

static void draw_axes(struct picture_drawing *drawing, const struct panel *panel, struct plot_frame *frame)
{
    const struct figure *figure = drawing->figure;
    struct time_marks marks;

    frame->up = axis_over(panel->low, panel->high, panel->fixed_low, panel->fixed_high,
                          (size_t)(frame->height / 30) + 2, &panel->unit);
    for (size_t i = 0; i < frame->up.marks; i++) {
        double y =
            frame->y + (1 - axis_share(&frame->up, frame->up.first + (double)i * frame->up.step)) * frame->height;

        fill_box(drawing, frame->x, y, frame->width, 1, i ? drawing->theme->grid : drawing->theme->border);
        sheet_write(&drawing->sheet, &drawing->small, frame->x - 7, y + 4, 1, AXIS_WIDTH + PADDING - 9,
                    axis_label(&frame->up, i, &panel->unit).text);
    }
    if (panel->style == STYLE_SCATTER) {
        frame->across = figure_pivot_axis(figure, (size_t)(frame->width / 80) + 1);
        for (size_t i = 0; i < frame->across.marks; i++)
            mark_across(drawing, frame,
                        axis_share(&frame->across, frame->across.first + (double)i * frame->across.step),
                        axis_label(&frame->across, i, &figure->pivot_unit).text);
        return;
    }
    time_marks_over(&marks, figure->from, figure->to, (size_t)(frame->width / 68), figure->ranking == BY_CHANGE);
    for (size_t i = 0; i < marks.count; i++)
        mark_across(drawing, frame, time_share(figure, marks.times[i]), marks.labels[i].text);
}

/* Returns the rows that it needs, and draws the first `rows` of them. Labels are cut to `longest`. */
static int draw_legend(struct picture_drawing *drawing, const struct panel *panel, const struct plot_frame *box,
                       double longest, int rows)
{
    struct sheet *sheet = &drawing->sheet;
    double x = 0;
    int row = 0;

    for (const struct line *line = panel->lines; line < panel->lines + panel->count; line++) {
        const char *label = visible(line->label, &drawing->arena);
        struct label mean = value_label(line_summary(line, drawing->figure->grid.columns).mean, &panel->unit);
        double number = sheet_measure(sheet, &drawing->small, mean.text);
        double words = fmin(sheet_measure(sheet, &drawing->plain, label), fmin(longest, box->width - number - 20));

        if (x > 0 && x + words + number + 20 > box->width) {
            x = 0;
            row++;
        }
        double y = box->y + row * LINE_HEIGHT + 12;
        if (row < rows) {
            fill_box(drawing, box->x + x, y - 9, 10, 10, line->color);
            sheet_write(sheet, &drawing->plain, box->x + x + 15, y, 0, words, label);
            sheet_write(sheet, &drawing->small, box->x + x + words + 20, y, 0, INFINITY, mean.text);
        } else if (rows) {
            sheet_write(sheet, &drawing->small, box->x + box->width, box->y + rows * LINE_HEIGHT - 6, 0, INFINITY, "…");
            break;
        }
        x += words + number + 36;
    }
    return row + 1;
}

static void draw_card(struct picture_drawing *drawing, const struct panel *panel, struct plot_frame card)
{
    struct sheet *sheet = &drawing->sheet;
    struct plot_frame inside = {card.x + PADDING, card.y + PADDING, card.width - 2 * PADDING,
                                card.height - 2 * PADDING + 6};
    const char *note = panel->note ? visible(panel->note, &drawing->arena) : "";
    double noted = fmin(sheet_measure(sheet, &drawing->small, note), inside.width / 2);
    double longest = inside.width;
    int rows = 0;
    int most = (int)(inside.height / 3 / LINE_HEIGHT);

    fill_box(drawing, card.x, card.y, card.width, card.height, drawing->theme->border);
    fill_box(drawing, card.x + 1, card.y + 1, card.width - 2, card.height - 2, drawing->theme->card);
    sheet_write(sheet, &drawing->bold, inside.x, inside.y + 11, 0, inside.width - noted - (noted > 0 ? 12 : 0),
                panel_heading(drawing->figure, panel, &drawing->arena));
    sheet_write(sheet, &drawing->small, inside.x + inside.width, inside.y + 11, 1, noted, note);
    if (panel->problem) {
        sheet_write(sheet, &drawing->small, inside.x + inside.width / 2, inside.y + inside.height / 2, 0.5,
                    inside.width, visible(panel->problem, &drawing->arena));
        return;
    }
    while (panel->legend) { /* labels are cut shorter until the legend fits */
        rows = draw_legend(drawing, panel, &inside, longest, 0);
        if (rows <= most || longest <= 60)
            break;
        longest *= 0.85;
    }
    if (rows > most)
        rows = most;
    if (panel->style == STYLE_SCATTER) /* for the name of the pivot */
        rows = 1;

    struct plot_frame legend = {inside.x, inside.y + inside.height - rows * LINE_HEIGHT, inside.width};
    struct plot_frame plot = {inside.x + AXIS_WIDTH, inside.y + 28, inside.width - AXIS_WIDTH,
                              legend.y - inside.y - 28 - 24};
    if (plot.height < 10)
        return;
    draw_axes(drawing, panel, &plot);
    draw_marks(sheet, drawing->figure, panel, &plot, drawing->theme->faint);
    if (panel->style == STYLE_SCATTER)
        sheet_write(sheet, &drawing->small, plot.x + plot.width / 2, legend.y + 12, 0.5, plot.width,
                    visible(drawing->figure->pivot.label, &drawing->arena));
    else if (rows)
        draw_legend(drawing, panel, &legend, longest, rows);
}

static void draw_heading(struct picture_drawing *drawing, int width, int height, size_t warnings)
{
    const struct figure *figure = drawing->figure;
    struct sheet *sheet = &drawing->sheet;
    double room = width - 2 * MARGIN;

    fill_box(drawing, 0, 0, width, height, drawing->theme->page);
    sheet_write(sheet, &(struct font){17, true, drawing->theme->text}, MARGIN, 30, 0, room,
                figure_heading(figure, &drawing->arena));
    sheet_write(
        sheet, &drawing->small, MARGIN, 49, 0, room,
        metric_arena_format(&drawing->arena, "%s%s", figure_period(figure, &drawing->arena),
                            figure->pivot.mean ? "" : ". Legends give means; pale marks reach to the extremes."));
    for (size_t i = 0; i < warnings; i++)
        sheet_write(sheet, &(struct font){11, false, drawing->theme->warning}, MARGIN,
                    49 + (double)(i + 1) * LINE_HEIGHT, 0, room, figure_warning(figure, i, &drawing->arena));
    if (figure->panels.count == 0)
        sheet_write(sheet, &drawing->plain, width / 2.0, (height + HEADING_HEIGHT) / 2.0, 0.5, room,
                    figure_emptiness(figure));
}

int picture_draw(const struct picture *picture, const struct figure *figure, struct metric_buffer *bytes,
                 struct metric_error *err)
{
    const struct theme *theme = picture->dark ? &dark : &light;
    struct picture_drawing drawing = {
        {0}, theme, figure, {11, false, theme->faint}, {11, false, theme->text}, {13, true, theme->text}};
    struct panel_layout layout =
        layout_of(figure, columns_of(picture->width, USUAL_CARD_WIDTH), columns_of(picture->width, LEAST_CARD_WIDTH));
    size_t warnings = 0;
    size_t rows = layout.rows ? layout.rows : 1;

    while (warnings < MOST_WARNINGS && figure_warning(figure, warnings, &drawing.arena))
        warnings++;

    /* A document has pages in the shape of a sheet of paper. */
    size_t on_paper = (size_t)(picture->width * M_SQRT2 / (CARD_HEIGHT + SPACING) - 0.3);
    bool has_pages = picture->format == SHEET_PDF && !picture->height;
    if (has_pages && on_paper && rows > on_paper)
        rows = on_paper;

    int top = HEADING_HEIGHT + (int)warnings * LINE_HEIGHT;
    int border = top + MARGIN - SPACING;
    int64_t height = picture->height ? picture->height : border + (int64_t)rows * (CARD_HEIGHT + SPACING);
    double across = floor((double)(picture->width - 2 * MARGIN + SPACING) / (double)layout.columns);
    double down = floor((double)(height - border) / (double)rows);
    int rc;

    if (height > MOST_PICTURE_HEIGHT || down < 70) {
        rc = metric_fail(err, -E2BIG, "%zu charts do not fit in a height of %d; draw fewer, or make a PDF",
                         figure->panels.count, picture->height ? picture->height : MOST_PICTURE_HEIGHT);
    } else {
        sheet_open(&drawing.sheet, picture->format, picture->width, (int)height, bytes);
        draw_heading(&drawing, picture->width, (int)height, warnings);
        for (size_t i = 0; i < figure->panels.count; i++) {
            const struct panel_place *place = &layout.places[i];

            if (i && place->row / rows != place[-1].row / rows) {
                cairo_show_page(drawing.sheet.cairo);
                draw_heading(&drawing, picture->width, (int)height, warnings);
            }
            draw_card(&drawing, &figure->panels.items[i],
                      (struct plot_frame){MARGIN + (double)place->column * across,
                                          top + (double)(place->row % rows) * down, across - SPACING, down - SPACING});
        }
        rc = sheet_close(&drawing.sheet, err);
    }
    free(layout.places);
    metric_arena_free(&drawing.arena);
    return rc;
}
