/* Showing a canvas, and reading keys. */
#include "screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

static SCREEN *screen;
static sigset_t claimed;
static int signals = -1;

void screen_claim_signals(bool claim)
{
    sigemptyset(&claimed);
    sigaddset(&claimed, SIGWINCH);
    sigaddset(&claimed, SIGINT);
    sigaddset(&claimed, SIGTERM);
    sigaddset(&claimed, SIGHUP);
    sigprocmask(claim ? SIG_BLOCK : SIG_UNBLOCK, &claimed, NULL);
}

int screen_open(struct metric_error *err)
{
    screen_claim_signals(true);
    if ((signals = signalfd(-1, &claimed, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
        return metric_fail_errno(err, "cannot watch the terminal");
    if (!(screen = newterm(NULL, stdout, stdin)))
        return metric_fail(err, -ENOTTY, "this kind of terminal is unknown; set TERM, or use --format text");
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(25);
    curs_set(0);
    if (has_colors() && start_color() == OK)
        use_default_colors();
    return 0;
}

void screen_close(void)
{
    if (screen) {
        endwin();
        delscreen(screen);
    }
    close(signals);
}

struct canvas screen_canvas(void)
{
    return canvas_new(COLS, LINES, COLORS >= 8);
}

/* The nearest in xterm's cube of six levels; or among the first eight colours, by the channels that are strong. */
static int terminal_color(uint32_t color)
{
    int channels[] = {(int)(color >> 16 & 0xff), (int)(color >> 8 & 0xff), (int)(color & 0xff)}, number = 0, most = 0;

    if (color == NO_COLOR)
        return -1;
    if (COLORS > 256)
        return (int)color;
    for (int i = 0; i < 3; i++) {
        number = number * 6 + (channels[i] < 48 ? 0 : channels[i] < 115 ? 1 : (channels[i] - 35) / 40);
        most = channels[i] > most ? channels[i] : most;
    }
    if (COLORS == 256) /* greys have a ramp of their own */
        return abs(channels[0] - channels[2]) < 25 && abs(channels[0] - channels[1]) < 25 ? 232 + channels[1] * 23 / 255
                                                                                          : 16 + number;
    return (channels[0] * 100 > most * 57) | (channels[1] * 100 > most * 57) << 1 |
           (channels[2] * 100 > most * 65) << 2;
}

void screen_show(const struct canvas *canvas)
{
    static const attr_t attributes[] = {[NORMAL] = A_NORMAL, [FAINT] = A_DIM, [STRONG] = A_BOLD, [INVERSE] = A_REVERSE};

    erase();
    for (int y = 0; y < canvas->height; y++)
        for (int x = 0; x < canvas->width; x++) {
            const struct glyph *glyph = canvas_at(canvas, x, y);
            bool plain = !canvas->colors || (glyph->color == NO_COLOR && glyph->background == NO_COLOR);
            int pair = plain || !glyph->character
                           ? 0
                           : alloc_pair(terminal_color(glyph->color), terminal_color(glyph->background));
            cchar_t cell;

            pair = pair < 0 ? 0 : pair;
            if (glyph->character &&
                setcchar(&cell, (wchar_t[]){glyph->character, 0}, attributes[glyph->emphasis], 0, &pair) == OK)
                mvadd_wch(y, x, &cell);
        }
    refresh();
}

int screen_key(int64_t deadline)
{
    static const int names[][2] = {{KEY_LEFT, LEFT}, {KEY_RIGHT, RIGHT},   {KEY_UP, UP},
                                   {KEY_DOWN, DOWN}, {KEY_PPAGE, PAGE_UP}, {KEY_NPAGE, PAGE_DOWN},
                                   {KEY_HOME, HOME}, {KEY_END, END},       {KEY_RESIZE, RESIZED}};
    struct pollfd inputs[] = {{STDIN_FILENO, POLLIN}, {signals, POLLIN}};
    struct signalfd_siginfo signal;
    struct winsize size;
    int key = getch();

    if (key == ERR) {
        int64_t wait =
            deadline == METRIC_NEVER ? 3600000 : (deadline - metric_time_monotonic()) / METRIC_MILLISECOND + 1;

        poll(inputs, 2, wait < 0 ? 0 : wait > 3600000 ? 3600000 : (int)wait);
        if (inputs->revents & (POLLHUP | POLLERR))
            return QUIT;
        if (read(signals, &signal, sizeof signal) == sizeof signal) {
            if (signal.ssi_signo == SIGWINCH && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
                resizeterm(size.ws_row, size.ws_col);
            return signal.ssi_signo == SIGWINCH ? RESIZED : QUIT;
        }
        key = getch();
    }
    for (size_t i = 0; i < METRIC_COUNT(names); i++)
        if (key == names[i][0])
            return names[i][1];
    return key == ERR ? NO_KEY : key;
}
