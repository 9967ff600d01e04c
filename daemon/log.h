/* The daemon's log, on stderr. */
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

#include <metric/error.h>

/* From any thread or child. A line is dropped rather than waited for, if stderr is a full pipe or socket. */
void log_line(const char *line);
void log_printf(const char *format, ...) METRIC_PRINTF(1, 2);

#endif
