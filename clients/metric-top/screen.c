/* Drawing with ncurses, and reading keys. */
#include "screen.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <wchar.h>

static SCREEN *screen;
static int signals = -1, events = -1;

int screen_open(struct metric_error *err)
{
    sigset_t handled;

    sigemptyset(&handled);
    sigaddset(&handled, SIGWINCH);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGHUP);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    events = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(events, EPOLL_CTL_ADD, signals, &(struct epoll_event){EPOLLIN}) < 0 ||
        epoll_ctl(events, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){EPOLLIN}) < 0)
        return metric_fail_errno(err, "cannot watch the terminal");

    setlocale(LC_CTYPE, "");
    if (!(screen = newterm(NULL, stdout, stdin)))
        return metric_fail(err, -ENOTTY, "this kind of terminal is unknown; set TERM, or use --batch");
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(25);
    curs_set(0);
    return events;
}

void screen_close(void)
{
    if (screen) {
        endwin();
        delscreen(screen);
    }
    close(signals);
    close(events);
}

size_t screen_height(void)
{
    return LINES > 1 ? (size_t)LINES - 1 : 1;
}

/* Cut at the edge, since curses would wrap it. */
static void draw_line(int row, const char *text, attr_t attributes)
{
    int column = 0;

    attrset(attributes);
    move(row, 0);
    while (*text) {
        wchar_t character;
        int length = mbtowc(&character, text, MB_CUR_MAX), width = length > 0 ? wcwidth(character) : -1;

        if ((column += width < 0 ? 1 : width) > COLS)
            break;
        addnstr(width < 0 ? "?" : text, width < 0 ? 1 : length);
        text += length > 0 ? length : 1;
    }
    if (attributes == A_REVERSE)
        mvchgat(row, 0, -1, attributes, 0, NULL);
}

void screen_draw(const struct page *page, const char *footer)
{
    static const attr_t styles[] = {[PLAIN] = A_NORMAL, [TITLE] = A_BOLD, [HEADING] = A_REVERSE};

    erase();
    for (size_t i = 0; i < page->lines.count; i++)
        draw_line((int)i, page->lines.items[i].text, styles[page->lines.items[i].style]);
    draw_line(LINES - 1, footer, A_REVERSE);
    refresh();
}

int screen_key(void)
{
    static const int names[][2] = {{KEY_LEFT, LEFT},       {KEY_RIGHT, RIGHT}, {KEY_PPAGE, PAGE_UP},
                                   {KEY_NPAGE, PAGE_DOWN}, {KEY_HOME, HOME},   {KEY_END, END},
                                   {KEY_BACKSPACE, ERASE}, {0x7f, ERASE},      {KEY_ENTER, '\n'},
                                   {KEY_RESIZE, RESIZED},  {ERR, NO_KEY}};
    struct pollfd input = {STDIN_FILENO, POLLIN};
    struct signalfd_siginfo signal;
    struct winsize size;

    if (read(signals, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGWINCH && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
            resizeterm(size.ws_row, size.ws_col);
        return signal.ssi_signo == SIGWINCH ? RESIZED : QUIT;
    }
    if (poll(&input, 1, 0) > 0 && (input.revents & (POLLHUP | POLLERR)))
        return QUIT;
    int key = getch();
    for (size_t i = 0; i < METRIC_COUNT(names); i++)
        if (key == names[i][0])
            return names[i][1];
    return key;
}
