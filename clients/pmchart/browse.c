/* pmchart on a terminal: the window of time, the keys that move it, and when the figure is made anew. */
#include "browse.h"

#include "canvas.h"

#include "terminal.h"

#include <stdlib.h>

#define LONGEST_SPAN (3650 * 86400 * METRIC_SECOND)

enum { FEWEST_STEPS = 8 };

struct browser {
    struct subject *subject;
    struct figure figure;
    int64_t from, to, step; /* as in a figure_request; a `to` of 0 keeps up with the sources */
    struct viewpoint viewpoint;
    struct metric_error trouble; /* with the latest figure, if its code is set */
    bool stale;                  /* the figure must be made anew */
    bool helping;
    int64_t due; /* monotonic: when new values will make it stale */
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

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    if (value < least)
        return least;
    return value > most ? most : value;
}

/* The time over which the window can be moved. */
static struct figure_extent extent_of(const struct figure *figure)
{
    struct figure_extent extent = figure_extent(figure);

    return extent.last ? extent : (struct figure_extent){figure->from, figure->to};
}

/* Keeps the window over the values. One that reaches their end keeps up with them, if `may_follow`. */
static void move_to(struct browser *browser, int64_t to, int64_t span, bool may_follow)
{
    struct figure_extent extent = extent_of(&browser->figure);
    int64_t whole = extent.last - extent.first;

    if (span > LONGEST_SPAN)
        span = LONGEST_SPAN;
    if (!extent.growing && whole > 0 && span > whole)
        span = whole;
    if (to < extent.first + span)
        to = extent.first + span;
    if (to >= extent.last)
        to = may_follow ? 0 : extent.last;
    browser->to = to;
    browser->from = -span;
    browser->step = 0;
    browser->stale = true;
}

/* About the cursor, or else the middle. A window that keeps up with the values goes on doing so. */
static void zoom(struct browser *browser, bool in)
{
    const struct figure *figure = &browser->figure;
    int64_t cursor = browser->viewpoint.cursor;
    int64_t span = figure->to - figure->from;
    int64_t least = FEWEST_STEPS * clamp(figure->grid.step, 1, METRIC_SECOND);
    int64_t wanted = in ? clamp(span / 2, least, METRIC_NEVER) : span * 2;
    int64_t middle = cursor ? cursor : figure->from + span / 2;

    if (!browser->to && !cursor && extent_of(figure).growing)
        move_to(browser, figure->to, wanted, true);
    else
        move_to(browser, middle + wanted / 2, wanted, false);
}

static void move_cursor(struct browser *browser, int direction)
{
    const struct figure *figure = &browser->figure;
    int64_t *cursor = &browser->viewpoint.cursor;
    int64_t stride = figure->grid.step * ((int64_t)figure->grid.columns / 100 + 1);
    int64_t first = series_column_label(&figure->grid, 0);
    int64_t last = series_column_label(&figure->grid, figure->grid.columns - 1);

    if (*cursor)
        *cursor = clamp(*cursor + direction * stride, first, last);
    else
        *cursor = direction < 0 ? last : first;
    if (!figure->ranking)
        browser->to = figure->to;
}

static void change_view(struct browser *browser, bool forwards)
{
    struct view *view = &browser->subject->view;
    size_t count = 0;
    size_t next = 0;

    while (ready_view_names[count])
        count++;
    for (size_t i = 0; view->name && i < count; i++)
        if (strcmp(view->name, ready_view_names[i]) == 0)
            next = (forwards ? i + 1 : i + count - 1) % count;
    view_free(view);
    view_load_ready(view, ready_view_names[next], &browser->trouble);
    browser->viewpoint.first_row = 0;
    browser->stale = true;
}

static void take_time_key(struct browser *browser, int key)
{
    const struct figure *figure = &browser->figure;
    struct figure_extent extent = extent_of(figure);
    int64_t span = figure->to - figure->from;
    bool is_paused = browser->to && extent.growing;

    if (key == TERMINAL_LEFT || key == 'h')
        move_to(browser, figure->to - span / 4, span, false);
    else if (key == TERMINAL_RIGHT || key == 'l')
        move_to(browser, figure->to + span / 4, span, true);
    else if (key == '+' || key == '=')
        zoom(browser, true);
    else if (key == '-' || key == '_')
        zoom(browser, false);
    else if (key == TERMINAL_HOME)
        move_to(browser, 0, span, false);
    else if (key == TERMINAL_END || (key == ' ' && is_paused))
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

/* Making the figure */

/* A little after the next samples are due, and never so soon that drawing takes much of the time. */
static int64_t next_renewal(const struct browser *browser, int64_t cost)
{
    const struct figure *figure = &browser->figure;
    int64_t interval = browser->subject->live ? browser->subject->interval : METRIC_SECOND;
    int64_t now = metric_time_now();
    bool is_paused = browser->to && !figure->pending;

    if (!extent_of(figure).growing || figure->ranking || is_paused)
        return METRIC_NEVER;
    if (figure->pending && interval > METRIC_SECOND)
        interval = METRIC_SECOND;

    int64_t wait = metric_time_align(now - interval / 8 + 1, interval) + interval / 8 - now;
    int64_t least = clamp(20 * cost, 50 * METRIC_MILLISECOND, METRIC_NEVER);
    return metric_time_monotonic() + clamp(wait, least, METRIC_NEVER);
}

/* A ranking, or the first figure of a recording, can take a while. */
static bool renewal_is_slow(const struct browser *browser)
{
    return !browser->subject->live && (browser->subject->ranking || !browser->figure.grid.step);
}

static void take_figure(struct browser *browser, const struct figure *figure)
{
    int64_t *cursor = &browser->viewpoint.cursor;

    figure_free(&browser->figure);
    browser->figure = *figure;
    if (figure->ranking == BY_CHANGE)
        return;
    browser->from = figure->from - figure->to;
    if (*cursor < figure->from || *cursor > figure->to + figure->grid.step)
        *cursor = 0;
}

/* After a failure the last figure stays, with the cause below it. It fails only if there is no such figure. */
static int renew(struct browser *browser, struct metric_error *err)
{
    size_t width = canvas_resolution(terminal_width(), browser->subject->request.figure.count);
    int64_t began = metric_time_monotonic();
    struct figure figure;

    /* Ctrl-C must work meanwhile; ncurses then puts the terminal in order. */
    terminal_block_signals(!renewal_is_slow(browser));
    int rc = subject_figure(browser->subject, browser->from, browser->to, browser->step, width, &figure, err);
    terminal_block_signals(true);

    browser->trouble.code = 0;
    if (rc == 0) {
        take_figure(browser, &figure);
    } else {
        browser->trouble = *err;
        figure_free(&figure);
    }
    browser->stale = false;
    browser->due = next_renewal(browser, metric_time_monotonic() - began);
    return browser->figure.grid.step ? 0 : rc;
}

/* Drawing */

static const char *footer_of(const struct browser *browser, struct metric_arena *arena)
{
    const struct viewpoint *viewpoint = &browser->viewpoint;
    bool growing = extent_of(&browser->figure).growing && !browser->figure.ranking;
    const char *state = "";
    const char *rows = "";
    const char *keys = "";

    if (browser->trouble.code)
        return visible(browser->trouble.text, arena);
    if (growing)
        state = browser->to ? "PAUSED  " : "LIVE  ";
    if (viewpoint->shown_rows != viewpoint->rows)
        rows = metric_arena_format(arena, "↑↓ %zu-%zu of %zu  ", viewpoint->first_row + 1,
                                   viewpoint->first_row + viewpoint->shown_rows, viewpoint->rows);
    if (browser->figure.ranking != BY_CHANGE)
        keys = growing ? "←→ pan  +- zoom  Space pause  " : "←→ pan  +- zoom  ";
    return metric_arena_format(arena, "%s%s%s,. cursor  ? help  q quit", state, rows, keys);
}

static void draw_footer(const struct browser *browser, struct canvas *canvas)
{
    struct metric_arena arena = {0};
    int y = canvas->height - 1;

    for (int x = 0; x < canvas->width; x++)
        canvas_put(canvas, x, y, (struct glyph){' ', NO_COLOR, NO_COLOR, TERMINAL_INVERSE});
    canvas_write(canvas, 1, y, canvas->width - 1, footer_of(browser, &arena), NO_COLOR, TERMINAL_INVERSE);
    metric_arena_free(&arena);
}

static void show(const struct canvas *canvas)
{
    _Static_assert(NO_COLOR == TERMINAL_DEFAULT_COLOR, "colours go to the terminal as they are");

    for (int y = 0; y < canvas->height; y++) {
        for (int x = 0; x < canvas->width; x++) {
            const struct glyph *glyph = canvas_at(canvas, x, y);

            if (glyph->character)
                terminal_draw_character(x, y, glyph->character, glyph->emphasis, glyph->color, glyph->background);
        }
    }
}

/* The terminal's loop. A slow renewal is left to its `wait`, so that the screen says what is going on meanwhile. */

static int draw(void *state, struct metric_error *err)
{
    struct browser *browser = state;

    if (browser->stale && !renewal_is_slow(browser) && renew(browser, err) < 0)
        return err->code;

    struct canvas canvas = canvas_new(terminal_width(), terminal_height(), terminal_has_colors());
    if (browser->stale) {
        canvas_write(&canvas, 2, 1, canvas.width - 2, "Reading…", NO_COLOR, TERMINAL_FAINT);
    } else if (browser->helping) {
        for (size_t i = 0; i < METRIC_COUNT(help); i++)
            canvas_write(&canvas, 2, (int)i + 1, canvas.width - 2, help[i], NO_COLOR, TERMINAL_NORMAL);
        draw_footer(browser, &canvas);
    } else {
        canvas_draw(&canvas, &browser->figure, canvas.height - 1, &browser->viewpoint);
        draw_footer(browser, &canvas);
    }
    show(&canvas);
    free(canvas.glyphs);
    return 0;
}

static int wait_for_change(void *state, int keys, struct metric_error *err)
{
    struct browser *browser = state;

    (void)keys;
    if (browser->stale)
        return renew(browser, err);
    terminal_wait(browser->due);
    browser->stale = metric_time_monotonic() >= browser->due;
    return 0;
}

static bool take_key(void *state, int key)
{
    struct browser *browser = state;
    struct viewpoint *viewpoint = &browser->viewpoint;
    size_t rows = key == TERMINAL_PAGE_UP || key == TERMINAL_PAGE_DOWN ? viewpoint->shown_rows : 1;
    struct metric_error unused;

    if (key == 'q')
        return false;
    if (key == TERMINAL_RESIZED) {
        browser->stale = browser->stale || !browser->figure.ranking;
        return true;
    }
    if (browser->stale) /* each key moves on from where the one before has led */
        renew(browser, &unused);

    browser->helping = key == '?' && !browser->helping;
    if (key == TERMINAL_UP || key == 'k' || key == TERMINAL_PAGE_UP)
        viewpoint->first_row -= rows < viewpoint->first_row ? rows : viewpoint->first_row;
    else if (key == TERMINAL_DOWN || key == 'j' || key == TERMINAL_PAGE_DOWN)
        viewpoint->first_row += rows;
    else if (key == ',' || key == '.')
        move_cursor(browser, key == ',' ? -1 : 1);
    else if (key == '\033')
        viewpoint->cursor = 0;
    else if (browser->figure.ranking != BY_CHANGE) /* which has two windows */
        take_time_key(browser, key);
    browser->due = next_renewal(browser, 0);
    return true;
}

int browse(struct subject *subject, struct metric_error *err)
{
    static const struct terminal_program program = {draw, wait_for_change, take_key, "--format text"};
    const struct figure_request *request = &subject->request.figure;
    struct browser browser = {subject, .from = request->from, .to = request->to, .step = request->step, .stale = true};
    int rc = terminal_run(&program, &browser, err);

    figure_free(&browser.figure);
    return rc;
}
