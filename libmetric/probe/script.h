/* A compiled script, and what it has while it runs. */
#ifndef PROBE_SCRIPT_H
#define PROBE_SCRIPT_H

#include "run/machine.h"

/* The code of a failure that ptrace would not have. */
#define NEEDS_PTRACE (-EREMOTE)

struct timer {
    struct site *site;
    int64_t due;
};

struct probe_script {
    struct program program;
    const struct probe_options *options;
    bool listing;         /* nothing will run */
    bool use_ptrace;      /* for all that it can report */
    bool spawns;          /* the script calls system() */
    bool names_addresses; /* or usymname() or umodname() */
    LIST(struct site *) sites;
    LIST(struct instance *) instances;
    LIST(struct pattern *) patterns;
    LIST(struct image *) images;
    LIST(const char *) warnings; /* held back until the script has compiled */
    struct kernel *kernel;
    int serial; /* for keys that the engine's own statements need */

    struct machine machine;
    struct bpf_source *bpf;
    struct ptrace_source *ptrace;
    int poller;
    LIST(struct timer) timers;
    bool begun, busy, behind;
    int64_t wall_offset; /* from monotonic time */
    struct thread_calls *calls;
    struct address_map *maps;
    struct history *history;
    METRIC_VECTOR(pid_t) children;

    bool exited, failed;
    struct metric_error last_error;
    uint64_t hits, lost, errors, missed_returns;
};

/* Whether probes fire only in the target and its descendants. */
static inline bool script_is_confined(const struct probe_script *script)
{
    return script->options->target && !script->options->system_wide;
}

void script_warn(struct probe_script *script, const char *format, ...) METRIC_PRINTF(2, 3);
/* For the sources of events: runs the timers that were due before it, and then its handler. */
void script_handle(struct probe_script *script, struct event *event);
/* Ends the run, unless it has failed already. */
void script_fail(struct probe_script *script, const struct metric_error *cause);

/* run/calls.c */

/* Keeps an opener's values. */
void calls_enter(struct probe_script *script, struct event *event);
/* Gives a return the values of its entry; false if that was not seen. Pairs with calls_release. */
bool calls_return(struct probe_script *script, struct event *event);
void calls_release(struct event *event);
void calls_free(struct probe_script *script);

#endif
