/* The source of `metricd.logger.*`: what each pmlogger has stored about itself. */
#ifndef DAEMON_LOGGERS_H
#define DAEMON_LOGGERS_H

#include <metric/agent.h>

/* The rows' fields. */
enum { LOGGER_PID, LOGGER_ROWS, LOGGER_DROPS, LOGGER_SUCCESS, LOGGER_INTERVAL, LOGGER_FIELDS };

extern const struct metric_source logger_reports;
extern const struct metric_indom logger_indom;

#endif
