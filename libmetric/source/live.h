/* A context on a daemon, or on agents that a thread of this process serves in the same way. */
#ifndef SOURCE_LIVE_H
#define SOURCE_LIVE_H

#include "context.h"
#include "dial.h"
#include "wire/request.h"

#include <pthread.h>

enum { KEPT_FETCH, KEPT_DESCRIBE, KEPT_STREAMS };

struct live {
    struct metric_context context;
    struct metric_address address;
    bool is_local;
    pthread_t local_thread;

    struct dial *dial;      /* while connecting */
    struct channel channel; /* its fd is -1 unless connected */
    bool welcomed;
    struct metric_error failure; /* why the last connection ended; code 0 while there is one */
    int64_t retry_at, retry_delay;
    int64_t patience;      /* how long a reply may take */
    int64_t silence_limit; /* by when something must come, if a stream is waiting */

    struct live_stream *streams;
    /* Those of the last fetch and the last describe stay prepared, since the same is often asked again. */
    struct live_stream *kept[KEPT_STREAMS];
    uint32_t last_set;
    uint32_t store_id; /* 0 once answered */
    struct metric_error store_outcome;
    char *origin;
    struct metric_arena about_arena;
};

struct live_stream {
    struct metric_stream stream;
    struct metric_query query;
    struct metric_arena arena;
    int64_t start, end, interval; /* the first two by the monotonic clock */
    bool layout_only;

    uint32_t set, prepare_id, fetch_id, tick_id; /* prepare_id is 0 until it is asked for on this connection */
    struct wire_decoder decoder;
    int64_t first_read; /* when the daemon read the latest opening sample; 0 before the first */
    int64_t least_wait; /* from that to the first tick; 0 once that has come */
    bool in_gap, has_given, ended, described;
    METRIC_VECTOR(struct metric_sample *) queue;
    struct metric_error failure; /* lasting */
    struct live_stream *prev, *next;
};

/* As metric_context_open, for every origin but an archive. */
int live_open(struct metric_context **out, const struct metric_origin *origin, unsigned flags,
              struct metric_error *err);
/* Writes what is queued. */
void live_send(struct live *live);

/* With `layout_only` it asks for descriptors and no values. The next three are its context_ops. */
struct live_stream *live_stream_new(struct live *live, const struct metric_query *query,
                                    const struct metric_window *window, bool layout_only);
int live_stream_open(struct metric_stream **out, struct metric_context *context, const struct metric_query *query,
                     const struct metric_window *window, struct metric_error *err);
int live_stream_next(struct metric_stream *base, struct metric_sample **out, struct metric_error *err);
void live_stream_close(struct metric_stream *base);
/* Queues its requests, if it has begun and has not yet made them on this connection. */
void live_stream_ask(struct live_stream *stream);
/* Repeats the question of a stream that does not tick, and has been answered. */
void live_stream_ask_again(struct live_stream *stream);
/* Takes the reply if it is the stream's own. An error ends the connection. */
int live_stream_take(struct live_stream *stream, const struct wire_reply *reply, struct metric_error *err);
/* The connection has gone: queues a gap, unless the last sample was one. */
void live_stream_lose(struct live_stream *stream, const struct metric_error *cause);
/* When it next has something to do or to tell without any input. */
int64_t live_stream_due(const struct live_stream *stream, int64_t now);

#endif
