/* What every client shares: the command line, its sources, and the way out.
 *
 * A client describes itself in a `struct cli_program`. Its main calls cli_parse, then cli_open to connect to the
 * sources that the user chose, then cli_fetch or cli_watch for values, and returns cli_finish. It never asks what kind
 * a source is: the functions under "What the sources can do" answer the questions that it really has. */
#ifndef CLIENTS_CLI_H
#define CLIENTS_CLI_H

#include "record.h"

#include <metric/derived.h>
#include <metric/metric.h>

struct cli;

enum cli_kind {
    CLI_FLAG,    /* bool */
    CLI_TEXT,    /* const char * */
    CLI_TEXTS,   /* struct cli_texts; may be given many times */
    CLI_OUTPUT,  /* const char *: a file to write, which must not be an input or a part of an archive */
    CLI_NUMBER,  /* long, from `least` to `most` */
    CLI_CALL,    /* `call` takes it */
    CLI_REFUSED, /* a flag of PCP's that has no meaning here; `help` says why */
};

struct cli_texts {
    size_t count;
    const char **items; /* in the arena of the cli */
};

/* A table of these ends with {0}. */
struct cli_option {
    char letter;          /* or 0 */
    const char *name;     /* the long form */
    const char *argument; /* its name in the help, in [ ] if optional; or NULL */
    const char *help;     /* NULL leaves it out of --help */
    enum cli_kind kind;
    void *target;
    long least, most;
    int (*call)(struct cli *cli, const char *argument, struct metric_error *err);
};

/* The groups of shared options that a program takes, and how it treats sources. Its own letters come first. */
enum cli_features {
    CLI_HOST = 1 << 0,     /* -h, -L */
    CLI_ARCHIVE = 1 << 1,  /* -a */
    CLI_MANY = 1 << 2,     /* several of those, and -H FILE; a host that is down is then no error */
    CLI_STEPS = 1 << 3,    /* -t, -s, -A; with CLI_ARCHIVE, --reduce, --records, --follow and --real-time too */
    CLI_SPAN = 1 << 4,     /* -S, -T */
    CLI_ORIGIN = 1 << 5,   /* -O */
    CLI_ZONE = 1 << 6,     /* -z, -Z */
    CLI_FORMAT = 1 << 7,   /* --format */
    CLI_ALL = 1 << 8,      /* --all */
    CLI_DERIVED = 1 << 12, /* --derived, and METRICD_DERIVED */

    CLI_NEEDS_DAEMON = 1 << 16, /* fail without one, instead of running the agents here */
    CLI_WAITS = 1 << 17,        /* wait for a daemon that is down */
    CLI_NO_ZONE_NOTE = 1 << 18,
    CLI_EMPTY_ARCHIVE = 1 << 24, /* an archive with no samples is no error */

    CLI_SOURCE = CLI_HOST | CLI_ARCHIVE | CLI_DERIVED,
    CLI_WINDOW = CLI_STEPS | CLI_SPAN | CLI_ORIGIN | CLI_ZONE,
};

struct cli_program {
    const char *name;
    const char *operands; /* for the usage line; NULL if it takes none */
    const char *summary;
    const char *examples; /* lines, each ending in a newline */
    const struct cli_option *options;
    unsigned features;
    int64_t interval;        /* the default for -t */
    int64_t replay_interval; /* the same for a recording, if that is another; or 0 */
};

struct cli {
    const struct cli_program *program;
    METRIC_VECTOR(const char *) operands;
    METRIC_VECTOR(const char *) values; /* of all its options, but for CLI_OUTPUT */
    METRIC_VECTOR(struct metric_origin) origins;
    struct metric_window_options window_options;
    const char *zone;
    bool host_zone, all, interval_given;
    bool follow, paced; /* cli_open puts these into the window */
    enum cli_format format;
    struct record_writer out; /* to stdout, in that format */
    struct metric_credentials credentials;
    struct metric_derived *derived;
    bool derived_from_environment;
    struct metric_arena arena;

    /* Set by cli_open, apart from the window's interval and number of samples. */
    METRIC_VECTOR(struct metric_context *) contexts;
    struct metric_window window;
    bool needs_dates; /* a time of day alone could be on any of several days of the recording */
    bool failed;      /* something was reported, and the exit status will be 1 */
};

/* Exits after --help, --version or misuse. */
void cli_parse(struct cli *cli, const struct cli_program *program, int argc, char **argv);
/* Adds a source unless it is there already, and returns its position. */
size_t cli_add_origin(struct cli *cli, struct metric_origin origin);
/* Opens a context for each origin, or for the default one; then sets the zone and the window. */
int cli_open(struct cli *cli, struct metric_error *err);
/* Takes the first operand as the archive, unless -a gave one; then does cli_open. */
int cli_open_archive(struct cli *cli, struct metric_error *err);
/* Chooses another format than --format did. */
void cli_set_format(struct cli *cli, enum cli_format format);

/* What the sources can do, once they are open. */

/* Whether values can be had for any time from the first to the last, at once and in any order. Otherwise there is
 * only the present. */
bool cli_has_history(const struct cli *cli);
/* Whether samples come as time passes, so that each should be shown as it comes. */
bool cli_waits_for_samples(const struct cli *cli);
/* What can be told of a source before it is opened. */
bool cli_names_recording(const struct metric_origin *origin);
bool cli_names_this_machine(const struct metric_origin *origin);
/* The name of the recording that a source replays, or NULL if it has none. */
const char *cli_recording_name(const struct metric_context *context);

/* Queries and samples. */

/* The operands as selectors, or the whole tree if there are none; with METRIC_QUERY_ALL after --all. */
struct metric_query cli_query(struct cli *cli, unsigned flags);
/* The same, but they may name instances. */
int cli_query_instances(struct cli *cli, unsigned flags, struct metric_query *query, struct metric_error *err);
/* The same from any texts, and with no flags. */
int cli_parse_query(struct metric_query *query, const char *const *texts, size_t count, struct metric_arena *arena,
                    struct metric_error *err);
/* Reads `metric[instance,...]`, perhaps led by a source of its own, and adds the lists in `instances` to it. Returns 1
 * if it had such a source, and then adds that and sets `*source` to its position; else 0 or an error. */
int cli_parse_metric(struct cli *cli, const char *text, const struct cli_texts *instances,
                     struct metric_selector *selector, size_t *source, struct metric_error *err);
/* One sample of the first source; from an archive, that at -O. */
int cli_fetch(struct cli *cli, const struct metric_query *query, struct metric_sample **sample,
              struct metric_error *err);
/* A sample that has only its descriptors. */
int cli_describe(struct metric_context *context, const struct metric_query *query, struct metric_sample **sample,
                 struct metric_error *err);
/* Fails unless `name` is one known metric. `first` is the first result that it gave, or NULL. */
int cli_check_single(struct metric_context *context, const char *name, const struct metric_result *first,
                     struct metric_error *err);
/* Fails with "NAME: Unknown metric name", and a suggestion if there is one. */
int cli_unknown_metric(struct metric_context *context, const char *name, struct metric_error *err);

/* Fails unless each instance that the query names is known to one of the contexts. An instance is known if it exists
 * now, even without a value, or if a recording has it at any time. Selectors that share one array of instances, as
 * after -i, need a match in only one of them. Unknown metrics, and those that fail now, are not judged. */
int cli_check_instances(const struct cli *cli, struct metric_context *const *contexts, size_t count,
                        const struct metric_query *query, struct metric_error *err);

/* Samples every context over the window, and flushes after each round. `print` may fail, or return METRIC_EEND. */
int cli_watch(struct cli *cli, const struct metric_query *query, unsigned sampler_flags,
              int (*print)(void *state, const struct metric_round *round, struct metric_error *err), void *state,
              struct metric_error *err);

/* Reports whatever the archives have come upon since the last call, as cli_watch and cli_finish do. Returns whether
 * any of it is damage that may lie in the window. */
bool cli_archive_notes(const struct cli *cli);

/* Derived metrics. */

/* As CLI_CALL: files or folders of derived metrics, with colons between them. */
int cli_take_derived(struct cli *cli, const char *paths, struct metric_error *err);
/* As CLI_CALL: `name = expression`, or several with semicolons between them. Call it before cli_open. */
int cli_define(struct cli *cli, const char *text, struct metric_error *err);
/* Gives a context those metrics. cli_open does so for the ones that it opens. */
int cli_derive(struct cli *cli, struct metric_context *context, struct metric_error *err);

/* Messages, and the end. */

/* One line on stderr, led by the program's name. */
void cli_note(const struct cli *cli, const char *format, ...) METRIC_PRINTF(2, 3);
/* Flushes stdout, reports the error if `rc` is negative, releases everything, and returns the exit status. */
int cli_finish(struct cli *cli, int rc, struct metric_error *err);

/* A shared option, and the features that bring it. */
struct cli_shared_option {
    unsigned feature;
    struct cli_option option;
};

/* All of them, in the arena of the cli. The table ends with {0}. */
const struct cli_shared_option *cli_shared_options(struct cli *cli);
/* As CLI_CALL, for a program's own letter for --records. With an argument, that is also the archive. */
int cli_take_records(struct cli *cli, const char *archive, struct metric_error *err);

#endif
