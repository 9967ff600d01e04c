/* Contexts: one interface to a daemon, to agents in this process, and to an archive.
 *
 * A context and its streams are for one thread at a time. Close the streams first. */
#ifndef METRIC_CONTEXT_H
#define METRIC_CONTEXT_H

#include <metric/query.h>
#include <metric/time.h>

struct metric_context;

/* What a source says of itself. The strings last until the context is next used. */
struct metric_about {
    const char *origin;   /* as the user would write it, or "local daemon" or "local agents" */
    const char *hostname; /* the origin, until a daemon has answered */
    const char *zone;     /* NULL until known, like the next two */
    const char *labels;   /* a JSON object, for all its metrics */
    const char *version;
    bool live;
    int64_t first, last; /* the times of an archive's first and last samples */
    /* Its earliest and latest times, which lie outside those if the clock was wrong for a while. */
    int64_t earliest, latest;
};

enum metric_context_flags {
    /* Return without waiting for a daemon, and succeed even if it is down. Streams then begin with a gap. */
    METRIC_NO_WAIT = 1 << 0,
};

int metric_context_open(struct metric_context **out, const struct metric_origin *origin, unsigned flags,
                        struct metric_error *err);
void metric_context_close(struct metric_context *context);
const struct metric_about *metric_context_about(const struct metric_context *context);

/* As metric_window_resolve, for an archive. Its options can also reach what was recorded under a wrong clock. */
int metric_window_resolve_in(struct metric_window *window, const struct metric_window_options *options,
                             const struct metric_about *archive, struct metric_error *err);

/* Calls that wait for their answer: for a daemon, 10 s, or as long as its slowest agent may take. To repeat the last
 * query of either kind is cheap, and gives the very same catalog unless that has changed. */

/* The descriptors that the query chooses. */
int metric_context_describe(struct metric_context *context, const struct metric_query *query,
                            struct metric_catalog **out, struct metric_error *err);
/* One raw sample. Live, it is read now. From an archive it is that at `time`, or each metric's first if `time` is 0. */
int metric_context_fetch(struct metric_context *context, const struct metric_query *query, int64_t time,
                         struct metric_sample **out, struct metric_error *err);
/* Sets a METRIC_WRITABLE metric from text. `instance` is NULL for a single value. */
int metric_context_store(struct metric_context *context, const char *name, const char *instance, const char *value,
                         struct metric_error *err);
/* The known name that is closest to an unknown one, for free(); or NULL. */
char *metric_context_suggest(struct metric_context *context, const char *name);

/* A stream is the raw samples of one query, from the window's start to its end; counting them is the sampler's job.
 *
 * A live stream gives one sample at its start, and then one at each multiple of the interval; or only the first, if
 * the interval is 0. If the daemon is lost, it gives one gap, reconnects for as long as it takes, and starts again.
 * A sample has a new catalog whenever the metrics that match the query have changed. */
struct metric_stream;

/* Never waits. The query is copied. */
int metric_stream_open(struct metric_stream **out, struct metric_context *context, const struct metric_query *query,
                       const struct metric_window *window, struct metric_error *err);
/* Never waits. Returns 0 and a sample; METRIC_EAGAIN if there is none yet; METRIC_EEND; or a lasting error. */
int metric_stream_next(struct metric_stream *stream, struct metric_sample **out, struct metric_error *err);
void metric_stream_close(struct metric_stream *stream);

/* Does the contexts' input and output until something has happened to one of them, `fd` (unless -1) is readable, or
 * the monotonic `deadline` has come. Returns 1 if `fd` is readable, and else 0. */
int metric_context_wait(struct metric_context *const *contexts, size_t count, int fd, int64_t deadline);

#endif
