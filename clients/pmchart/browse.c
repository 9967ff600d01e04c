/* The window of time, and the keys that move it. */
#include "browse.h"

#include "screen.h"

#include <stdlib.h>

#define LONGEST_SPAN (3650 * 86400 * METRIC_SECOND)

enum { FEWEST_STEPS = 8 };

struct browser {
    struct subject *subject;
    struct figure figure;
    int64_t from, to, step; /* as in a figure_request; a `to` of 0 keeps up with the sources */
    struct viewpoint viewpoint;
    struct metric_error trouble; /* with the latest figure, if its code is set */
    bool stale, helping;
};

static const char *const help[] = {
    "← →  h l      earlier, later",
    "+ -           zoom in and out; at the cursor, if there is one",
    ", .           move a cursor, whose values the legends show; Esc takes it away",
    "Space         pause, or go on",
    "Home End      the first values, the latest",
    "a             all the time that there is",
    "↑ ↓  k j      more charts; PgUp and PgDn too",
    "v V           the next ready view, the one before",
    "q             quit",
    "",
    "Where a step holds several values, a line is their mean and its faint part their range.",
    "Dots above a stack reach to its peak.",
};

struct extent {
    int64_t first, last;
    bool growing;
};

static struct extent extent_of(const struct figure *figure)
{
    struct extent extent = {METRIC_NEVER, 0};

    for (const struct figure_source *source = figure->sources.items;
         source < figure->sources.items + figure->sources.count; source++)
        if (source->state.last) {
            extent.first = source->state.first < extent.first ? source->state.first : extent.first;
            extent.last = source->state.last > extent.last ? source->state.last : extent.last;
            extent.growing |= source->state.growing;
        }
    return extent.last ? extent : (struct extent){figure->from, figure->to};
}

/* Keeps the window over the values. One that reaches their end keeps up with them, if `may_follow`. */
static void move_to(struct browser *browser, int64_t to, int64_t span, bool may_follow)
{
    struct extent extent = extent_of(&browser->figure);

    span = span > LONGEST_SPAN ? LONGEST_SPAN : span;
    if (!extent.growing && span > extent.last - extent.first && extent.last > extent.first)
        span = extent.last - extent.first;
    to = to < extent.first + span ? extent.first + span : to;
    browser->to = to < extent.last ? to : may_follow ? 0 : extent.last;
    browser->from = -span;
    browser->step = 0;
    browser->stale = true;
}

static void zoom(struct browser *browser, bool in)
{
    const struct figure *figure = &browser->figure;
    int64_t span = figure->to - figure->from,
            least = FEWEST_STEPS * (figure->grid.step < METRIC_SECOND ? figure->grid.step : METRIC_SECOND);
    int64_t wanted = !in ? span * 2 : span / 2 > least ? span / 2 : least, cursor = browser->viewpoint.cursor;
    bool at_end = !browser->to && !cursor && extent_of(figure).growing;

    move_to(browser, at_end ? figure->to : (cursor ? cursor : figure->from + span / 2) + wanted / 2, wanted, at_end);
}

static void move_cursor(struct browser *browser, int direction)
{
    const struct figure *figure = &browser->figure;
    int64_t *cursor = &browser->viewpoint.cursor, step = figure->grid.step;
    int64_t stride = step * ((int64_t)figure->grid.columns / 100 + 1);
    int64_t first = series_column_label(&figure->grid, 0),
            last = series_column_label(&figure->grid, figure->grid.columns - 1);

    *cursor = *cursor ? *cursor + direction * stride : direction < 0 ? last : first;
    *cursor = *cursor < first ? first : *cursor > last ? last : *cursor;
    if (!figure->ranking)
        browser->to = figure->to;
}

static void change_view(struct browser *browser, bool forwards)
{
    struct view *view = &browser->subject->view;
    size_t count = 0, at = SIZE_MAX;

    for (; ready_view_names[count]; count++)
        if (view->name && strcmp(view->name, ready_view_names[count]) == 0)
            at = count;
    view_free(view);
    view_load_ready(view, ready_view_names[at == SIZE_MAX ? 0 : (at + (forwards ? 1 : count - 1)) % count],
                    &browser->trouble);
    browser->viewpoint.first_row = 0;
    browser->stale = true;
}

static void take_time_key(struct browser *browser, int key)
{
    const struct figure *figure = &browser->figure;
    struct extent extent = extent_of(figure);
    int64_t span = figure->to - figure->from;

    if (key == LEFT || key == 'h' || key == RIGHT || key == 'l')
        move_to(browser, figure->to + (key == LEFT || key == 'h' ? -span : span) / 4, span, key == RIGHT || key == 'l');
    else if (key == '+' || key == '=' || key == '-' || key == '_')
        zoom(browser, key == '+' || key == '=');
    else if (key == HOME)
        move_to(browser, 0, span, false);
    else if (key == END || (key == ' ' && browser->to && extent.growing))
        move_to(browser, METRIC_NEVER, span, true);
    else if (key == ' ')
        browser->to = figure->to;
    else if (key == 'a' && extent.last > extent.first)
        move_to(browser, METRIC_NEVER, extent.last - extent.first, true);
    else if ((key == 'v' || key == 'V') && !figure->ranking)
        change_view(browser, key == 'v');
    if (!browser->to && browser->stale)
        browser->viewpoint.cursor = 0;
}

static void take_key(struct browser *browser, int key)
{
    struct viewpoint *viewpoint = &browser->viewpoint;
    size_t rows = key == PAGE_UP || key == PAGE_DOWN ? viewpoint->shown_rows : 1;

    browser->helping = key == '?' && !browser->helping;
    if (key == UP || key == 'k' || key == PAGE_UP)
        viewpoint->first_row -= rows < viewpoint->first_row ? rows : viewpoint->first_row;
    else if (key == DOWN || key == 'j' || key == PAGE_DOWN)
        viewpoint->first_row += rows;
    else if (key == ',' || key == '.')
        move_cursor(browser, key == ',' ? -1 : 1);
    else if (key == '\033')
        viewpoint->cursor = 0;
    else if (browser->figure.ranking != BY_CHANGE) /* which has two windows */
        take_time_key(browser, key);
}

static void draw_footer(struct browser *browser, struct canvas *canvas, struct metric_arena *arena)
{
    const struct viewpoint *viewpoint = &browser->viewpoint;
    bool growing = extent_of(&browser->figure).growing && !browser->figure.ranking;
    const char *state = !growing ? "" : browser->to ? "PAUSED  " : "LIVE  ";
    const char *rows = viewpoint->shown_rows == viewpoint->rows
                           ? ""
                           : metric_arena_format(arena, "↑↓ %zu-%zu of %zu  ", viewpoint->first_row + 1,
                                                 viewpoint->first_row + viewpoint->shown_rows, viewpoint->rows);
    const char *keys = browser->figure.ranking == BY_CHANGE ? ""
                       : growing                            ? "←→ pan  +- zoom  Space pause  "
                                                            : "←→ pan  +- zoom  ";
    const char *text = browser->trouble.code
                           ? visible(browser->trouble.text, arena)
                           : metric_arena_format(arena, "%s%s%s,. cursor  ? help  q quit", state, rows, keys);

    for (int x = 0; x < canvas->width; x++)
        canvas_put(canvas, x, canvas->height - 1, (struct glyph){' ', NO_COLOR, NO_COLOR, INVERSE});
    canvas_write(canvas, 1, canvas->height - 1, canvas->width - 1, text, NO_COLOR, INVERSE);
}

static void draw(struct browser *browser)
{
    struct canvas canvas = screen_canvas();
    struct metric_arena arena = {0};

    for (size_t i = 0; browser->helping && i < METRIC_COUNT(help); i++)
        canvas_write(&canvas, 2, (int)i + 1, canvas.width - 2, help[i], NO_COLOR, NORMAL);
    if (!browser->helping)
        canvas_draw(&canvas, &browser->figure, canvas.height - 1, &browser->viewpoint);
    draw_footer(browser, &canvas, &arena);
    screen_show(&canvas);
    free(canvas.glyphs);
    metric_arena_free(&arena);
}

/* After a failure the last figure stays, with the cause below it. */
static int renew(struct browser *browser)
{
    struct canvas canvas = screen_canvas();
    struct figure figure;

    /* A long recording takes a while, and Ctrl-C must work meanwhile; ncurses then puts the terminal in order. */
    if (!browser->subject->live && (browser->subject->ranking || !browser->figure.grid.step)) {
        canvas_write(&canvas, 2, 1, canvas.width - 2, "Reading…", NO_COLOR, FAINT);
        screen_show(&canvas);
        screen_claim_signals(false);
    }
    int rc = subject_figure(browser->subject, browser->from, browser->to, browser->step,
                            canvas_resolution(canvas.width, browser->subject->request.figure.count), &figure,
                            &browser->trouble);

    screen_claim_signals(true);
    figure_free(rc < 0 ? &figure : &browser->figure);
    if (rc == 0)
        browser->figure = figure;
    if (rc == 0 && figure.ranking != BY_CHANGE) {
        int64_t *cursor = &browser->viewpoint.cursor;

        browser->from = figure.from - figure.to;
        *cursor = *cursor < figure.from || *cursor > figure.to + figure.grid.step ? 0 : *cursor;
    }
    browser->trouble.code = rc;
    browser->stale = false;
    free(canvas.glyphs);
    return rc;
}

/* A little after the next samples are due, and never so soon that drawing takes much of the time. */
static int64_t next_renewal(const struct browser *browser, int64_t cost)
{
    int64_t interval = browser->subject->live ? browser->subject->interval : METRIC_SECOND, now = metric_time_now();

    if (!extent_of(&browser->figure).growing || browser->figure.ranking || (browser->to && !browser->figure.pending))
        return METRIC_NEVER;
    interval = browser->figure.pending && interval > METRIC_SECOND ? METRIC_SECOND : interval;

    int64_t wait = metric_time_align(now - interval / 8 + 1, interval) + interval / 8 - now;
    wait = wait > 20 * cost ? wait : 20 * cost;
    return metric_time_monotonic() + (wait > 50 * METRIC_MILLISECOND ? wait : 50 * METRIC_MILLISECOND);
}

int browse(struct subject *subject, struct metric_error *err)
{
    const struct figure_request *request = &subject->request.figure;
    struct browser browser = {subject, .from = request->from, .to = request->to, .step = request->step};
    int rc = screen_open(err);

    if (rc == 0 && (rc = renew(&browser)) < 0)
        *err = browser.trouble;
    for (int64_t due = next_renewal(&browser, 0); rc == 0;) {
        draw(&browser);

        int key = screen_key(due);
        if (key == QUIT || key == 'q')
            break;
        if (key == RESIZED || key == NO_KEY)
            browser.stale = !browser.figure.ranking;
        else
            take_key(&browser, key);

        int64_t began = metric_time_monotonic();
        if (browser.stale)
            renew(&browser);
        due = next_renewal(&browser, metric_time_monotonic() - began);
    }
    screen_close();
    figure_free(&browser.figure);
    return rc;
}
