/* The terminal, through curses.
 *
 * Signals are blocked and read from a signalfd, so nothing runs in a handler. That descriptor and the keyboard are
 * joined in one epoll descriptor, which a program can wait for together with its own sources. */
#include "terminal.h"

#define NCURSES_WIDECHAR 1
#include <assert.h>
#include <curses.h>
#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <metric/memory.h>
#include <metric/time.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* What next_key gives besides keys. */
enum { NO_KEY = INT_MIN, MUST_QUIT };

static const attr_t attributes[] = {
    [TERMINAL_NORMAL] = A_NORMAL,
    [TERMINAL_FAINT] = A_DIM,
    [TERMINAL_STRONG] = A_BOLD,
    [TERMINAL_INVERSE] = A_REVERSE,
};

static SCREEN *screen;
static int signal_fd = -1;
static int input_fd = -1; /* readable when the keyboard or `signal_fd` is */

static sigset_t handled_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGWINCH);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    return signals;
}

void terminal_block_signals(bool block)
{
    sigset_t signals = handled_signals();

    sigprocmask(block ? SIG_BLOCK : SIG_UNBLOCK, &signals, NULL);
}

static bool watch(int fd)
{
    struct epoll_event event = {.events = EPOLLIN};

    return epoll_ctl(input_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static int open_screen(const char *alternative, struct metric_error *err)
{
    sigset_t signals = handled_signals();

    assert(!screen);
    terminal_block_signals(true);
    signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    input_fd = epoll_create1(EPOLL_CLOEXEC);
    if (!watch(signal_fd) || !watch(STDIN_FILENO))
        return metric_fail_errno(err, "cannot watch the terminal");

    setlocale(LC_CTYPE, "");
    screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return metric_fail(err, -ENOTTY, "this kind of terminal is unknown; set TERM, or use %s", alternative);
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

static void close_screen(void)
{
    if (screen) {
        endwin();
        delscreen(screen);
    }
    close(signal_fd);
    close(input_fd);
    screen = NULL;
    signal_fd = -1;
    input_fd = -1;
}

/* Keys */

static int key_of_signal(uint32_t signal)
{
    struct winsize size;

    if (signal != SIGWINCH)
        return MUST_QUIT;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        resizeterm(size.ws_row, size.ws_col);
    return TERMINAL_RESIZED;
}

/* Never waits. */
static int next_key(void)
{
    static const struct {
        int curses, ours;
    } names[] = {
        {KEY_LEFT, TERMINAL_LEFT},
        {KEY_RIGHT, TERMINAL_RIGHT},
        {KEY_UP, TERMINAL_UP},
        {KEY_DOWN, TERMINAL_DOWN},
        {KEY_PPAGE, TERMINAL_PAGE_UP},
        {KEY_NPAGE, TERMINAL_PAGE_DOWN},
        {KEY_HOME, TERMINAL_HOME},
        {KEY_END, TERMINAL_END},
        {KEY_BACKSPACE, TERMINAL_ERASE},
        {0x7f, TERMINAL_ERASE},
        {KEY_ENTER, '\n'},
        {KEY_RESIZE, TERMINAL_RESIZED},
        {ERR, NO_KEY},
    };
    struct pollfd keyboard = {STDIN_FILENO, POLLIN};
    struct signalfd_siginfo signal;

    if (read(signal_fd, &signal, sizeof signal) == sizeof signal)
        return key_of_signal(signal.ssi_signo);
    if (poll(&keyboard, 1, 0) > 0 && (keyboard.revents & (POLLHUP | POLLERR)))
        return MUST_QUIT;

    int key = getch();
    for (size_t i = 0; i < METRIC_COUNT(names); i++)
        if (key == names[i].curses)
            return names[i].ours;
    return key;
}

/* Curses reads ahead, so every key must be taken before the descriptor is waited for again. */
static int take_keys(const struct terminal_program *program, void *state)
{
    for (int key = next_key(); key != NO_KEY; key = next_key())
        if (key == MUST_QUIT || !program->key(state, key))
            return METRIC_EEND;
    return 0;
}

/* The loop */

void terminal_wait(int64_t deadline)
{
    struct pollfd input = {input_fd, POLLIN};

    if (deadline == METRIC_NEVER) {
        poll(&input, 1, -1);
        return;
    }

    int64_t left = deadline - metric_time_monotonic();
    if (left > 0)
        ppoll(&input, 1, &(struct timespec){left / METRIC_SECOND, left % METRIC_SECOND}, NULL);
}

static int draw_wait_and_take_keys(const struct terminal_program *program, void *state, struct metric_error *err)
{
    erase();
    int rc = program->draw(state, err);
    if (rc < 0)
        return rc;
    refresh();

    if (program->wait)
        rc = program->wait(state, input_fd, err);
    else
        terminal_wait(METRIC_NEVER);
    if (rc < 0)
        return rc;
    return take_keys(program, state);
}

int terminal_run(const struct terminal_program *program, void *state, struct metric_error *err)
{
    int rc = open_screen(program->alternative, err);

    while (rc == 0)
        rc = draw_wait_and_take_keys(program, state, err);
    close_screen();
    return rc == METRIC_EEND ? 0 : rc;
}

/* Drawing */

int terminal_width(void)
{
    return COLS;
}

int terminal_height(void)
{
    return LINES;
}

bool terminal_has_colors(void)
{
    return COLORS >= 8;
}

/* The nearest of the six levels that a channel has in xterm's colour cube: 0, 95, 135, 175, 215 and 255. */
static int cube_level(int channel)
{
    if (channel < 48)
        return 0;
    if (channel < 115)
        return 1;
    return (channel - 35) / 40;
}

/* Of xterm's 256 colours, 16 to 231 are the cube, and the rest are a ramp of greys. */
static int nearest_of_256(int red, int green, int blue)
{
    bool is_grey = abs(red - green) < 25 && abs(red - blue) < 25;

    if (is_grey)
        return 232 + green * 23 / 255;
    return 16 + 36 * cube_level(red) + 6 * cube_level(green) + cube_level(blue);
}

/* Each of the eight basic colours is a mix of whole channels. We take those that come near the strongest. */
static int nearest_of_8(int red, int green, int blue)
{
    int strongest = red > green ? red : green;
    int color = COLOR_BLACK;

    if (blue > strongest)
        strongest = blue;
    if (red * 100 > strongest * 57)
        color += COLOR_RED;
    if (green * 100 > strongest * 57)
        color += COLOR_GREEN;
    if (blue * 100 > strongest * 65)
        color += COLOR_BLUE;
    return color;
}

static int curses_color(uint32_t color)
{
    int red = (int)(color >> 16 & 0xff);
    int green = (int)(color >> 8 & 0xff);
    int blue = (int)(color & 0xff);

    if (color == TERMINAL_DEFAULT_COLOR)
        return -1;
    if (COLORS > 256)
        return (int)color;
    if (COLORS == 256)
        return nearest_of_256(red, green, blue);
    return nearest_of_8(red, green, blue);
}

/* Pair 0 is the terminal's own colours, which also serve when curses has no more pairs. */
static int color_pair(uint32_t color, uint32_t background)
{
    bool is_default = color == TERMINAL_DEFAULT_COLOR && background == TERMINAL_DEFAULT_COLOR;

    if (is_default || !terminal_has_colors())
        return 0;

    int pair = alloc_pair(curses_color(color), curses_color(background));
    return pair < 0 ? 0 : pair;
}

void terminal_draw_character(int x, int y, wchar_t character, enum terminal_emphasis emphasis, uint32_t color,
                             uint32_t background)
{
    const wchar_t text[] = {character, L'\0'};
    int pair = color_pair(color, background);
    cchar_t cell;

    if (setcchar(&cell, text, attributes[emphasis], 0, &pair) == OK)
        mvadd_wch(y, x, &cell);
}

void terminal_draw_line(int y, const char *text, enum terminal_emphasis emphasis)
{
    int column = 0;

    attrset(attributes[emphasis]);
    move(y, 0);
    while (*text) {
        wchar_t character;
        int length = mbtowc(&character, text, MB_CUR_MAX);
        int width = length > 0 ? wcwidth(character) : -1;
        bool is_printable = width >= 0;

        column += is_printable ? width : 1;
        if (column > COLS) /* curses would wrap the line */
            break;
        if (is_printable)
            addnstr(text, length);
        else
            addstr("?");
        text += length > 0 ? length : 1;
    }
    attrset(A_NORMAL);
    if (emphasis == TERMINAL_INVERSE)
        mvchgat(y, 0, -1, A_REVERSE, 0, NULL);
}
