/* What each kind of source implements behind <metric/context.h>. */
#ifndef SOURCE_CONTEXT_H
#define SOURCE_CONTEXT_H

#include <metric/context.h>
#include <poll.h>

/* Each kind's own context and stream begin with these. */
struct metric_context {
    const struct context_ops *ops;
    struct metric_about about;
    struct derivation *derivation; /* NULL until derived metrics come into it */
};

struct metric_stream {
    struct metric_context *context;
};

/* The contracts are those of the public functions of the same names. */
struct context_ops {
    void (*close)(struct metric_context *context);
    int (*describe)(struct metric_context *context, const struct metric_query *query, struct metric_catalog **out,
                    struct metric_error *err);
    int (*fetch)(struct metric_context *context, const struct metric_query *query, int64_t time,
                 struct metric_sample **out, struct metric_error *err);
    /* NULL for a source that cannot be changed. */
    int (*store)(struct metric_context *context, const char *name, const char *instance, const char *value,
                 struct metric_error *err);
    int (*stream_open)(struct metric_stream **out, struct metric_context *context, const struct metric_query *query,
                       const struct metric_window *window, struct metric_error *err);
    int (*stream_next)(struct metric_stream *stream, struct metric_sample **out, struct metric_error *err);
    void (*stream_close)(struct metric_stream *stream);

    /* For metric_context_wait. `watch` sets the descriptor to wait on, if any, and returns the monotonic time by
     * which `step` must run anyway, or METRIC_NEVER. `step` gets the events that came, and never blocks. */
    int64_t (*watch)(struct metric_context *context, struct pollfd *wanted);
    void (*step)(struct metric_context *context, short events);
};

#endif
