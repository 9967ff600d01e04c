/* One script: a process that is asked for values, restarted when it ends, and killed when it hangs. Each has a target,
 * and only that thread touches it. */
#ifndef PYTHON_SCRIPT_H
#define PYTHON_SCRIPT_H

#include "frames.h"
#include "process.h"
#include "startup.h"

enum { LONGEST_LINE = 1500 };

struct python_script {
    /* Set these first. */
    const char *name;
    struct script_command command;
    int64_t kill_after;
    struct startup_report first_start;

    struct metric_agent *agent;
    struct metric_target *target;
    struct metric_source source;
    struct dynamic_table table;
    struct script_process process;
    enum { SCRIPT_DOWN, SCRIPT_STARTING, SCRIPT_IDLE, SCRIPT_ASKED, SCRIPT_LATE } state;
    int64_t due; /* to start it, if it is down; else to kill it */
    int64_t started_at, pause;
    uint64_t starts;
    bool restarted;              /* since the last read */
    struct metric_error problem; /* why it cannot answer */
    struct metric_error refusal; /* why some of its metrics are left out */

    struct metric_buffer request, received;
    struct asked_rows asked;
    char line[LONGEST_LINE + 1]; /* of its output: the one that is coming in, or else the last */
    size_t line_length;
};

/* Gives it a target, which `status` is read on too, and starts it there. */
void script_serve(struct python_script *script, struct metric_agent *agent, const struct metric_source *status);
/* Why it is down or late, or else why some of its metrics are left out; or "". */
const char *script_problem(const struct python_script *script);

#endif
