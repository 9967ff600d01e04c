/* The connection of a live context: making it, losing it, and making it again.
 *
 * Nothing here blocks. `watch` says what to wait for and `step` does what has become possible, so one thread can follow
 * many hosts; a call that must have an answer repeats the two until it does. When the connection is lost, each stream
 * gives a gap, and we connect again after a delay that doubles up to half a second. The streams then ask for their sets
 * afresh. Agents in this process are served by a thread at the other end of a socket pair, and so need no code of their
 * own. */
#include "live.h"

#include "base/thread.h"
#include "credentials.h"

#include <errno.h>
#include <metric-private/server.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

static const int64_t first_retry = 50 * METRIC_MILLISECOND, longest_retry = 500 * METRIC_MILLISECOND;
static const int64_t least_patience = 10 * METRIC_SECOND, most_patience = 900 * METRIC_SECOND;

static void drop_kept(struct live *live)
{
    for (size_t i = 0; i < METRIC_COUNT(live->kept); i++) {
        if (live->kept[i])
            live_stream_close(&live->kept[i]->stream);
        live->kept[i] = NULL;
    }
}

static void lose(struct live *live, const struct metric_error *cause)
{
    struct live_stream *stream;

    metric_fail(&live->failure, cause->code == METRIC_EEND ? -ECONNRESET : cause->code, "%s: %s",
                live->context.about.origin, cause->text);
    channel_close(&live->channel);
    live->welcomed = false;
    live->retry_at = live->is_local ? METRIC_NEVER : metric_time_monotonic() + live->retry_delay;
    live->retry_delay = MIN(live->retry_delay * 2, longest_retry);
    if (live->store_id)
        live->store_outcome = live->failure;
    live->store_id = 0;
    DL_FOREACH (live->streams, stream)
        live_stream_lose(stream, &live->failure);
    drop_kept(live);
}

/* A daemon that is frozen, or cut off, says nothing; this is how long that may last. */
static void reset_silence_limit(struct live *live)
{
    const struct live_stream *stream;
    int64_t shortest = METRIC_NEVER;

    DL_FOREACH (live->streams, stream)
        if (stream->prepare_id && stream->interval && !stream->failure.code && stream->interval < shortest)
            shortest = stream->interval;
    if (shortest == METRIC_NEVER || !live->welcomed || live->is_local)
        live->silence_limit = METRIC_NEVER;
    else
        live->silence_limit = metric_time_monotonic() + shortest + shortest / 2 + live->patience;
}

/* If the write fails, reading will tell why: the daemon may have left its reason. */
void live_send(struct live *live)
{
    struct metric_error ignored;

    if (live->channel.fd >= 0)
        channel_flush(&live->channel, &ignored);
    reset_silence_limit(live);
}

static void greet(struct live *live, int fd)
{
    struct metric_error err;

    live->channel = channel_open(fd, live->channel.protocol, WIRE_LARGEST_REPLY);
    live->failure.code = 0;
    if (!live->address.tls)
        request_hello(&live->channel, NULL);
    else if (credentials_greet(&live->channel, live->address.host, &err) < 0)
        lose(live, &err);
    else
        live_send(live); /* the handshake, which the Hello waits for */
}

static int take_welcome(struct live *live, const struct wire_reply *reply, struct metric_error *err)
{
    struct metric_about *about = &live->context.about;
    struct metric_arena *arena = &live->about_arena;

    if (reply->kind != WIRE_WELCOME)
        return request_failure(reply, err);
    const struct wire_welcome *welcome = &reply->welcome;
    metric_arena_free(arena);
    about->hostname = metric_arena_copy(arena, welcome->hostname, strnlen(welcome->hostname, 255));
    about->zone = metric_arena_copy(arena, welcome->zone, strnlen(welcome->zone, 255));
    about->version = metric_arena_copy(arena, welcome->release, strnlen(welcome->release, 255));
    about->labels = metric_arena_strdup(arena, *welcome->labels ? welcome->labels : "{}");
    int64_t timeout = (int64_t)MIN(welcome->timeout, (uint64_t)most_patience);
    live->patience = MAX(timeout + METRIC_SECOND, least_patience);
    live->welcomed = true;
    return 0;
}

static int take_reply(struct live *live, const struct wire_reply *reply, struct metric_error *err)
{
    struct live_stream *stream;

    if (!live->welcomed)
        return take_welcome(live, reply, err);
    if (reply->id == 0)
        return reply->kind == WIRE_ERROR ? request_failure(reply, err) : 0;
    live->retry_delay = first_retry;
    if (reply->id == live->store_id) {
        live->store_id = 0;
        if (reply->kind != WIRE_DONE)
            request_failure(reply, &live->store_outcome);
    }
    DL_FOREACH (live->streams, stream)
        if (live_stream_take(stream, reply, err) < 0)
            return err->code;
    return 0;
}

/* Returns 1 if anything came. */
static int receive(struct live *live, struct metric_error *err)
{
    int rc = channel_receive(&live->channel, err);

    if (rc <= 0)
        return rc;
    while (rc > 0) {
        struct metric_arena arena = {0};
        struct wire_reply reply;

        rc = live->channel.protocol->next_reply(&live->channel, &arena, &reply, err);
        if (rc > 0 && take_reply(live, &reply, err) < 0)
            rc = err->code;
        metric_arena_free(&arena);
    }
    return rc < 0 ? rc : 1;
}

static void step_connecting(struct live *live)
{
    struct metric_error err;

    if (!live->dial && metric_time_monotonic() < live->retry_at)
        return;
    if (!live->dial)
        live->dial = dial_start(&live->address);
    int fd = dial_step(live->dial, &err);
    if (fd == METRIC_EAGAIN)
        return;
    dial_free(live->dial);
    live->dial = NULL;
    if (fd < 0)
        lose(live, &err);
    else
        greet(live, fd);
}

static void step(struct metric_context *context, short events)
{
    struct live *live = (struct live *)context;
    struct live_stream *stream;
    struct metric_error err;
    int came = 0;

    if (live->channel.fd < 0) {
        step_connecting(live);
    } else if ((events & ~POLLOUT) || metric_time_monotonic() >= live->silence_limit) {
        came = receive(live, &err);
        if (came == 0 && metric_time_monotonic() >= live->silence_limit)
            came = metric_fail(&err, METRIC_ETIMEOUT, "it has stopped answering");
        if (came < 0)
            lose(live, &err);
    }
    DL_FOREACH (live->streams, stream)
        live_stream_ask(stream);
    if (came > 0 || channel_backlog(&live->channel))
        live_send(live);
}

static int64_t watch(struct metric_context *context, struct pollfd *wanted)
{
    struct live *live = (struct live *)context;
    const struct live_stream *stream;
    int64_t due = live->retry_at, now = metric_time_monotonic();

    if (live->dial) {
        due = dial_watch(live->dial, wanted);
    } else if (live->channel.fd >= 0) {
        *wanted = (struct pollfd){live->channel.fd, POLLIN | (channel_backlog(&live->channel) ? POLLOUT : 0)};
        due = live->silence_limit;
    }
    DL_FOREACH (live->streams, stream)
        if (live_stream_due(stream, now) < due)
            due = live_stream_due(stream, now);
    return due;
}

/* Waits until `done`, the connection fails, or patience runs out. */
static int await(struct live *live, bool (*done)(const void *subject), const void *subject, struct metric_error *err)
{
    struct metric_context *context = &live->context;
    int64_t began = metric_time_monotonic();

    if (live->channel.fd < 0 && !live->is_local) {
        live->failure.code = 0;
        live->retry_at = 0; /* someone is waiting, so try now */
        step(context, 0);
    }
    while (!done(subject)) {
        if (live->failure.code)
            return metric_fail(err, live->failure.code, "%s", live->failure.text);
        if (metric_time_monotonic() >= began + live->patience)
            return metric_fail(err, METRIC_ETIMEOUT, "%s: no answer within %s", context->about.origin,
                               metric_interval_format(live->patience).text);
        metric_context_wait(&context, 1, -1, began + live->patience);
    }
    return 0;
}

static bool is_welcomed(const void *live)
{
    return ((const struct live *)live)->welcomed;
}

static bool is_stored(const void *live)
{
    return ((const struct live *)live)->store_id == 0;
}

static bool is_answered(const void *subject)
{
    const struct live_stream *stream = subject;

    return stream->failure.code || (stream->layout_only ? stream->described : stream->first_read != 0);
}

/* One question is a stream that does not tick. */
static int ask_once(struct live *live, const struct metric_query *query, struct metric_catalog **catalog,
                    struct metric_sample **sample, struct metric_error *err)
{
    struct live_stream **kept = &live->kept[catalog ? KEPT_DESCRIBE : KEPT_FETCH];
    struct live_stream *stream = *kept;

    *kept = NULL;
    if (stream && metric_query_equal(&stream->query, query)) {
        live_stream_ask_again(stream);
    } else {
        if (stream)
            live_stream_close(&stream->stream);
        stream = live_stream_new(live, query, &(struct metric_window){0}, catalog != NULL);
    }

    int rc = await(live, is_answered, stream, err);

    if (rc == 0 && stream->failure.code)
        rc = metric_fail(err, stream->failure.code, "%s", stream->failure.text);
    else if (rc == 0 && catalog)
        *catalog = metric_catalog_ref(stream->decoder.catalog);
    else if (rc == 0 && sample)
        *sample = stream->queue.items[--stream->queue.count];
    if (rc == 0 && stream->prepare_id)
        *kept = stream;
    else
        live_stream_close(&stream->stream);
    return rc;
}

static int describe(struct metric_context *context, const struct metric_query *query, struct metric_catalog **out,
                    struct metric_error *err)
{
    return ask_once((struct live *)context, query, out, NULL, err);
}

static int fetch(struct metric_context *context, const struct metric_query *query, int64_t time,
                 struct metric_sample **out, struct metric_error *err)
{
    (void)time;
    return ask_once((struct live *)context, query, NULL, out, err);
}

static int store(struct metric_context *context, const char *name, const char *instance, const char *value,
                 struct metric_error *err)
{
    struct live *live = (struct live *)context;

    if (await(live, is_welcomed, live, err) < 0)
        return err->code;
    live->store_outcome.code = 0;
    live->store_id = request_store(&live->channel, name, instance, value);
    live_send(live);
    if (await(live, is_stored, live, err) < 0)
        return err->code;
    return live->store_outcome.code ? metric_fail(err, live->store_outcome.code, "%s", live->store_outcome.text) : 0;
}

static void close_live(struct metric_context *context)
{
    struct live *live = (struct live *)context;

    dial_free(live->dial);
    live->dial = NULL;
    drop_kept(live);
    channel_close(&live->channel);
    if (live->is_local)
        pthread_join(live->local_thread, NULL);
    metric_arena_free(&live->about_arena);
    free(live->origin);
    free(live);
}

static void *serve_locally(void *solo)
{
    metricd_solo_run(solo);
    return NULL;
}

static int start_local(struct live *live, const char *path, struct metric_error *err)
{
    struct metric_settings *settings;
    struct metric_solo *solo = NULL;
    int ends[2];

    if (metricd_settings_open(&settings, path, err) < 0)
        return err->code;
    int rc = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? metric_fail_errno(err, "socketpair") : 0;
    if (rc == 0) {
        greet(live, ends[0]);
        rc = metricd_solo_open(&solo, settings, NULL, ends[1], NULL, err);
        if (rc < 0)
            close(ends[1]);
    }
    metricd_settings_unref(settings);
    if (rc < 0)
        return rc;
    rc = thread_start(&live->local_thread, "metric-host", serve_locally, solo, err);
    if (rc < 0) {
        channel_close(&live->channel);
        metricd_solo_run(solo); /* which ends at once, as its client has gone */
    }
    live->is_local = rc == 0;
    return rc;
}

static const char *name_of_daemon(const char *address)
{
    return strcmp(address, "unix:") == 0 ? "local daemon" : address;
}

int live_open(struct metric_context **out, const struct metric_origin *origin, unsigned flags, struct metric_error *err)
{
    static const struct context_ops ops = {close_live,       describe,          fetch, store, live_stream_open,
                                           live_stream_next, live_stream_close, watch, step};
    struct live *live = metric_alloc(1, sizeof *live);
    bool local = origin->kind == METRIC_ORIGIN_LOCAL;
    const char *address = origin->kind == METRIC_ORIGIN_HOST ? origin->text : "unix:";

    live->origin = metric_strdup(local ? "local agents" : name_of_daemon(address));
    live->context = (struct metric_context){&ops, {.origin = live->origin, .hostname = live->origin, .live = true}};
    live->channel = channel_open(-1, &wire_metricd_protocol, 0);
    live->retry_delay = first_retry;
    live->patience = least_patience;
    live->silence_limit = METRIC_NEVER;

    int rc = local ? start_local(live, origin->text, err) : metricd_address_parse(&live->address, address, err);
    if (rc == 0 && live->address.tls)
        rc = credentials_check(err);
    if (rc == 0 && (flags & METRIC_NO_WAIT) && !local)
        step(&live->context, 0);
    else if (rc == 0)
        rc = await(live, is_welcomed, live, err);
    if (rc < 0)
        close_live(&live->context);
    else
        *out = &live->context;
    return rc;
}
