/* The probe engine: compiles a script, attaches its probes and runs their handlers. It is the private library
 * `probe`, and is not installed. This is the only header of it that its users include.
 *
 * A script belongs to one thread. Its life is compile, attach, begin, steps until it is finished, end, free.
 * Functions that take `err` return 0, or a negative code that is also in `err`. */
#ifndef METRIC_PRIVATE_PROBE_H
#define METRIC_PRIVATE_PROBE_H

#include <metric/model.h>
#include <sys/types.h>

enum probe_engine { PROBE_AUTOMATIC, PROBE_BPF, PROBE_PTRACE };

enum { PROBE_MAX_SCRIPT = 1 << 20 }; /* bytes in a script or a tapset */

struct probe_limits {
    int64_t steps;   /* statements in one run of a handler; begin and end get ten times as many */
    int64_t rows;    /* in an array that states no size */
    int64_t nesting; /* calls within calls */
    int64_t string;  /* bytes; longer strings are cut */
    int64_t lost;    /* events that may be lost before the run fails */
    int64_t buffer;  /* MiB of events that may wait */
};

extern const struct probe_limits metricd_probe_default_limits;
/* Takes NAME=NUMBER, where NAME is MAXACTION or another of SystemTap's names for these. */
int metricd_probe_limits_set(struct probe_limits *limits, const char *setting, struct metric_error *err);

struct probe_texts {
    size_t count;
    const char **items;
};

/* These, and all that they point to, must outlive the script. */
struct probe_options {
    const char *name, *text;
    struct probe_texts arguments; /* $1, @1 and so on */
    struct probe_texts tapsets;   /* folders */
    struct probe_texts globals;   /* NAME=VALUE */
    struct probe_limits limits;
    enum probe_engine engine;
    const char *kernel_debug; /* a vmlinux with DWARF, or NULL to look for one */

    pid_t target;     /* probes fire only in it and its descendants; 0 for everywhere */
    bool system_wide; /* or everywhere, although there is a target */
    bool guru;        /* the script may write into the target */
    /* For a target that has yet to exec: its program, and the monotonic time at which it does so, 0 until then. */
    const char *command;
    const volatile int64_t *command_start;

    bool resident; /* the globals are metrics; lost events and most errors are counted, and the script goes on */
    bool terminal; /* controls in printed values are spelt out */
    /* A length of 0 asks for what was printed to be flushed. */
    void (*print)(void *listener, const char *bytes, size_t length);
    void (*warn)(void *listener, const char *text);
    void *listener;
};

struct probe_script;

/* Checks the syntax alone. Unless `parsed` is NULL, writes the script there with every operation in brackets. */
int metricd_probe_parse(const struct probe_options *options, struct metric_buffer *parsed, struct metric_error *err);
/* Lists what a probe point stands for, a line each. */
int metricd_probe_list(const struct probe_options *options, const char *point, bool variables,
                       struct metric_buffer *lines, struct metric_error *err);
/* Lists the forms that a probe point can have, a line each. */
void metricd_probe_list_types(struct metric_buffer *lines);
/* The text of one of the scripts that come with metricd, such as "syscalls.stp"; or NULL. */
const char *metricd_probe_ready_script(const char *name);

/* Checks the whole script, finds the places that it probes, and chooses between BPF and ptrace. Nothing is probed
 * yet. Release `*out` with metricd_probe_free. */
int metricd_probe_compile(struct probe_script **out, const struct probe_options *options, struct metric_error *err);
/* Puts the probes in place. After a failure, the script can only be freed. */
int metricd_probe_attach(struct probe_script *script, struct metric_error *err);
/* Runs the begin probes and starts the timers. Events from before this call are dropped. */
void metricd_probe_begin(struct probe_script *script);
/* Becomes readable when a step is urgent. */
int metricd_probe_descriptor(const struct probe_script *script);
/* Nanoseconds until a step is due in any case. */
int64_t metricd_probe_wait_time(const struct probe_script *script);
/* Runs the handlers of events and timers that are waiting, for a twentieth of a second at most. */
void metricd_probe_step(struct probe_script *script);
/* Whether the script has called exit() or failed. */
bool metricd_probe_finished(const struct probe_script *script);
/* Whether a probed file has been replaced, so that programs started from now on have no probes. */
bool metricd_probe_outdated(const struct probe_script *script);
/* Detaches, handles what still waits, and runs the end or the error probes. Fails if the script did. */
int metricd_probe_end(struct probe_script *script, struct metric_error *err);
/* Takes out any probes that are still in place. Accepts NULL. */
void metricd_probe_free(struct probe_script *script);

struct probe_status {
    size_t sites, bpf_sites, ptrace_sites;
    uint64_t hits, lost, errors;
    const char *last_error; /* or "" */
    bool reads_arguments;   /* it is resident, and that error might quote the arguments of a process */
};

/* The counts so far. `last_error` borrows from the script. */
struct probe_status metricd_probe_status(const struct probe_script *script);

/* How much of the arguments of a process a string may hold, from the least to the most dangerous. */
enum probe_arguments {
    PROBE_NO_ARGUMENTS,
    PROBE_COMMAND_LINE,  /* a whole one, with the program at its front */
    PROBE_ANY_ARGUMENTS, /* any of them, at any place in the string */
};

/* A global, as a metric. What it says of arguments is known only for a resident script. */
struct probe_global {
    const char *name;
    enum metric_type type;
    bool array;
    bool counter; /* the script only ever adds to it */
    enum probe_arguments arguments_in_values;
    bool arguments_in_keys;
    uint32_t resets;      /* how often all of it was deleted */
    const void *internal; /* for metricd_probe_global_read */
};

struct probe_value {
    struct metric_span keys; /* of an array's row, with commas between them and a NUL after them */
    uint32_t serial;         /* differs once the row has been deleted and made again */
    union metric_datum datum;
};

/* The script's own globals that are not private, from number 0 until this returns false. */
bool metricd_probe_global(const struct probe_script *script, size_t number, struct probe_global *out);
/* Calls `take` with the value of a global, or with that of each row of an array. A value lasts for that call. */
void metricd_probe_global_read(const struct probe_global *exported,
                               void (*take)(void *state, const struct probe_value *value), void *state);

/* The file that a shell would run for this name, for free(); or NULL. */
char *metricd_probe_find_program(const char *name);

#endif
