/* The sources of `metricd.logger.*`, `metricd.pmie.*` and `metricd.push.*`: what each program has stored about itself.
 */
#ifndef DAEMON_REPORTS_H
#define DAEMON_REPORTS_H

#include <metric/agent.h>

/* The rows' fields. A string row is the program's one text, and a row that is not writable is the age of its
 * REPORT_SUCCESS. */
enum { REPORT_PID, REPORT_SUCCESS, REPORT_OWN };
enum { LOGGER_ROWS = REPORT_OWN, LOGGER_DROPS, LOGGER_INTERVAL };
enum { PUSH_SENT = REPORT_OWN, PUSH_REFUSED, PUSH_LEFT_OUT, PUSH_BEHIND };
enum {
    PMIE_RULES = REPORT_OWN,
    PMIE_FAILED_RELOADS,
    PMIE_TRUE,
    PMIE_FALSE,
    PMIE_UNKNOWN,
    PMIE_SUCCEEDED,
    PMIE_FAILED,
    PMIE_PENDING,
    REPORT_FIELDS
};

extern const struct metric_source logger_reports, pmie_reports, push_reports;
extern const struct metric_indom logger_indom, pmie_indom, push_indom;

#endif
