/* The hosts and archives that a program was started with. Once they are open, threads may share them. */
#ifndef CHART_SOURCE_H
#define CHART_SOURCE_H

#include "follow.h"

#include "cli.h"

struct chart_source {
    const char *name; /* no other source has it */
    struct metric_origin origin;
    struct followed *live; /* NULL for an archive */
    const char *archive;   /* the archive itself, or a host's --history, or NULL */
    const struct metric_derived *derived;
    bool only_by_name; /* it is there for the plots that name it, and gets no panels of its own */
};

struct sources {
    size_t count;
    struct chart_source *items;
    struct follower *follower;
};

/* The row for --history, in a program's table of options. */
#define SOURCE_HISTORY_OPTION                                                                                          \
    {                                                                                                                  \
        0, "history", "ARCHIVE", "a recording of the host before it, for its past", CLI_CALL,                          \
            .call = sources_take_history                                                                               \
    }
int sources_take_history(struct cli *cli, const char *path, struct metric_error *err);
/* As CLI_CALL, for -t. */
int sources_take_interval(struct cli *cli, const char *text, struct metric_error *err);

/* After cli_open, whose live contexts it takes over until sources_close. `keep` is how much of their past to keep. */
int sources_open(struct sources *sources, struct cli *cli, int64_t keep, struct metric_error *err);
void sources_close(struct sources *sources);
/* NULL if none has that name. */
const struct chart_source *sources_find(const struct sources *sources, const char *name);

/* Fails with -EHOSTDOWN, at once, for a host that is known to be down. */
int source_check_up(const struct chart_source *source, struct metric_error *err);
/* A new context of the caller's own. For a host, this waits for its daemon's answer. */
int source_connect(const struct chart_source *source, struct metric_context **out, struct metric_error *err);
/* The same for its archive, as that is now. */
int source_open_archive(const struct chart_source *source, struct metric_context **out, struct metric_error *err);

struct source_state {
    struct host_state host;   /* an archive is up if it can be read */
    int64_t first, last;      /* the time for which there may be values; both 0 if there are none */
    int64_t earliest, latest; /* the same, with what was recorded under a wrong clock */
    bool growing;             /* it is a host, or a logger is writing it */
};

/* As it is now. This opens its archive, if it has one. */
struct source_state source_state(const struct chart_source *source);
/* Resolves -S, -T and the like against the source's own times. */
int source_resolve(const struct chart_source *source, const struct metric_window_options *options,
                   struct metric_window *window, struct metric_error *err);
/* Has a host sample the query from now on, whether anyone asks for it or not. An archive needs nothing. */
int source_keep_sampling(const struct chart_source *source, const struct metric_query *query, struct metric_error *err);

/* One source, for one job. */
struct open_source {
    const struct chart_source *source;
    struct metric_context *archive; /* or NULL */
    struct source_state state;
    struct metric_error trouble; /* with a host's history, if its code is set */
};

/* It cannot fail: the state tells of a source that cannot be read. */
void reader_open(struct open_source *reader, const struct chart_source *source);
/* How far apart the query's values are; 0 if that is unknown. */
int64_t reader_spacing(struct open_source *reader, const struct metric_query *query, int64_t from, int64_t to);
/* Adds the query's values to the table, from the recording and from memory. `deadline` is monotonic. */
int reader_fill(struct open_source *reader, const struct metric_query *query, struct chart_table *table,
                int64_t deadline, struct metric_error *err);
void reader_close(struct open_source *reader);

#endif
