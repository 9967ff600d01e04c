/* A compiled script, and what it has while it runs. This is the engine's central type.
 *
 * A script passes through the folders in this order. lang/ parses its text into a tree. sites/ turns each probe
 * point into sites, the single places to attach to. compile/ gives each site its own copy of the handler, in which
 * variables of the probed program have become registers and reads. bpf/ and ptrace/ attach to the sites and deliver
 * events. run/ is the interpreter, which runs a handler for each event. */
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
    bool names_argv;      /* it mentions a variable of the probed program such as $argv */
    bool reads_arguments; /* of any process, in any way that arguments.c knows */
    LIST(struct site *) sites;
    LIST(struct lowered_function *) instances;
    LIST(struct script_regex *) patterns;
    LIST(struct image *) images;
    LIST(const char *) warnings; /* held back until the script has compiled */
    struct kernel *kernel;
    int serial; /* for keys that the engine's own statements need */

    struct machine machine;
    struct bpf_source *bpf;
    struct ptrace_source *ptrace;
    int poller;
    LIST(struct timer) timers;
    bool begun;
    bool busy;                  /* handlers ran in the last step */
    bool behind;                /* the last step left events waiting */
    int64_t wall_offset;        /* from monotonic time */
    struct thread_calls *calls; /* that have not returned yet, by thread */
    struct address_map *maps;   /* by process */
    struct mapping_history *history;
    METRIC_VECTOR(pid_t) children; /* the commands of system() */

    bool exited, failed;
    struct metric_error last_error;
    uint64_t hits, lost, errors, missed_returns;
};

/* Whether probes fire only in the target and its descendants. */
static inline bool script_is_confined(const struct probe_script *script)
{
    return script->options->target && !script->options->system_wide;
}

/* Passes a warning to the options' `warn`. */
void script_warn(struct probe_script *script, const char *format, ...) METRIC_PRINTF(2, 3);
/* For the sources of events: runs the timers that were due before it, and then its handler. */
void script_handle(struct probe_script *script, struct probe_event *event);
/* Ends the run, unless it has failed already. */
void script_fail(struct probe_script *script, const struct metric_error *cause);

/* run/calls.c */

/* Keeps an opener's values. */
void calls_enter(struct probe_script *script, struct probe_event *event);
/* Gives a return the values of its entry; false if that was not seen. Pairs with calls_release. */
bool calls_return(struct probe_script *script, struct probe_event *event);
/* Frees the values that calls_return gave the event. */
void calls_release(struct probe_event *event);
/* Forgets all calls that have not returned. */
void calls_free(struct probe_script *script);

#endif
