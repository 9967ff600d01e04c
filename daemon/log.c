/* The daemon's log. */
#include "log.h"

#include <limits.h>
#include <metric/text.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

void log_line(const char *line)
{
    static atomic_uint dropped;
    struct metric_buffer text = {0};

    /* A pipe that polls as writable takes PIPE_BUF bytes without blocking, and in one piece. */
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) == 0) {
        dropped++;
        return;
    }
    unsigned missed = atomic_exchange(&dropped, 0);
    if (missed)
        metric_buffer_printf(&text, "metricd: %u lines were dropped, as nobody was reading them\n", missed);
    metric_buffer_add_text(&text, "metricd: ");
    metric_buffer_add_visible(&text, line);
    text.length = text.length < PIPE_BUF ? text.length : PIPE_BUF - 1;
    metric_buffer_add_text(&text, "\n");
    if (write(STDERR_FILENO, text.bytes, text.length) < 0)
        dropped++;
    metric_buffer_free(&text);
}

void log_printf(const char *format, ...)
{
    char line[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log_line(line);
}
