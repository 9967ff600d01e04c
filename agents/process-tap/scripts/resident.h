/* One script in the agent. Once it is open, all but `name` belongs to a thread of its own. */
#ifndef TAP_RESIDENT_H
#define TAP_RESIDENT_H

#include <metric-private/probe.h>

#include <metric/agent.h>

struct resident {
    struct metric_agent *agent;
    const char *name, *pid_file;
    uint64_t pid;
    bool admin_only;
    struct probe_options options;
    struct metric_arena arena;

    struct metric_source source; /* of its globals */
    const struct metric_source *sources[3];
    size_t exported;                /* globals that have a row */
    uint32_t restarts, resets_seen; /* what makes its metrics begin anew, and the sum of that at the last read */

    struct probe_script *script; /* kept after it has ended, for its last values */
    bool running, ending;
    int alarm, target; /* a timer, and the target's pidfd or -1 */
    int64_t next_check, retry_wait;
    struct probe_status earlier; /* the sums of its earlier runs */
    struct metric_error trouble; /* why it is not running */
    struct metric_buffer line;   /* that it has begun to print */
};

/* resident.c */

/* Tries to start the script, and goes on trying if that fails. */
void resident_open(struct resident *resident);
/* Handles the events that wait. */
void resident_step(struct resident *resident, struct metric_target *thread);

/* metrics.c */

extern const struct metric_source status_source;
/* Adds probe.status.*, once for all scripts. */
int add_status_rows(struct metric_agent *agent, struct metric_error *err);
/* Adds a metric for each global of the compiled script that has none yet. */
int add_global_rows(struct resident *resident, struct metric_error *err);
/* The `read` of a script's own source. */
void read_globals(struct metric_batch *batch);

#endif
