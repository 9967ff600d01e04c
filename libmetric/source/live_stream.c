/* A live stream: a prepared set, one fetch, and then a subscription. */
#include "live.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

enum { LONGEST_QUEUE = 1024 };

/* A tick at the very end of the window takes a moment to arrive, and the first sample may take longer. */
static const int64_t end_allowance = 20 * METRIC_MILLISECOND, first_allowance = 3 * METRIC_SECOND;

static struct live *live_of(const struct live_stream *stream)
{
    return (struct live *)stream->stream.context;
}

static struct metric_sample *dequeue(struct live_stream *stream)
{
    struct metric_sample *first = stream->queue.items[0];

    stream->queue.count--;
    memmove(stream->queue.items, stream->queue.items + 1, stream->queue.count * sizeof first);
    return first;
}

static void enqueue(struct live_stream *stream, struct metric_sample *sample)
{
    if (stream->queue.count == LONGEST_QUEUE)
        metric_sample_unref(dequeue(stream));
    METRIC_PUSH(stream->queue, sample);
    stream->has_given = true;
    stream->in_gap = sample->error != 0;
}

void live_stream_lose(struct live_stream *stream, const struct metric_error *cause)
{
    stream->prepare_id = stream->fetch_id = stream->tick_id = 0;
    if (!stream->in_gap && (stream->interval || !stream->has_given) && metric_time_monotonic() >= stream->start)
        enqueue(stream, metric_sample_gap(stream->decoder.catalog, metric_time_now(), cause));
}

void live_stream_ask(struct live_stream *stream)
{
    struct live *live = live_of(stream);
    bool is_finished = stream->failure.code || (!stream->interval && stream->first_read);

    if (stream->prepare_id || is_finished || metric_time_monotonic() < stream->start)
        return;
    if (live->channel.fd < 0) {
        if (live->failure.code)
            live_stream_lose(stream, &live->failure);
        return;
    }
    stream->prepare_id = request_prepare(&live->channel, stream->set, &stream->query, false);
    if (!stream->layout_only)
        stream->fetch_id = request_fetch(&live->channel, stream->set);
    if (stream->interval)
        stream->tick_id = request_subscribe(&live->channel, stream->set, stream->interval);
}

void live_stream_ask_again(struct live_stream *stream)
{
    struct live *live = live_of(stream);

    stream->first_read = 0;
    stream->described = false;
    if (stream->layout_only)
        stream->fetch_id = request_describe(&live->channel, stream->set);
    else
        stream->fetch_id = request_fetch(&live->channel, stream->set);
    live_send(live);
}

/* A first tick that follows the opening sample too closely would give a noisy rate. After a gap, though, it is better
 * to be back soon, so less of a wait will do. */
static bool is_too_soon(struct live_stream *stream, const struct metric_sample *sample, bool is_tick)
{
    int64_t least_wait = stream->least_wait;

    if (!is_tick) {
        stream->least_wait = stream->interval / (stream->has_given ? 10 : 2);
        stream->first_read = sample->monotonic ? sample->monotonic : 1;
        return false;
    }
    stream->least_wait = 0;
    return least_wait && sample->monotonic - stream->first_read < least_wait;
}

int live_stream_take(struct live_stream *stream, const struct wire_reply *reply, struct metric_error *err)
{
    const struct wire_protocol *protocol = live_of(stream)->channel.protocol;
    struct metric_sample *sample;

    if (reply->id != stream->prepare_id && reply->id != stream->fetch_id && reply->id != stream->tick_id)
        return 0;
    stream->described = reply->kind == WIRE_LAYOUT || (reply->kind == WIRE_DONE && stream->decoder.catalog);
    if (reply->kind == WIRE_LAYOUT)
        return protocol->decode_layout(&stream->decoder, reply, err);
    if (reply->kind == WIRE_ERROR && !stream->failure.code) {
        request_failure(reply, &stream->failure);
        metric_wrap(&stream->failure, "%s", stream->stream.context->about.origin);
    }
    if (reply->kind != WIRE_SAMPLE)
        return 0;
    if (protocol->decode_sample(&stream->decoder, reply, &sample, err) != 0)
        return err->code;
    if (is_too_soon(stream, sample, reply->id == stream->tick_id))
        metric_sample_unref(sample);
    else
        enqueue(stream, sample);
    return 0;
}

static int64_t end_of(const struct live_stream *stream)
{
    if (stream->end == METRIC_NEVER)
        return METRIC_NEVER;
    return stream->end + (stream->has_given ? end_allowance : first_allowance);
}

int64_t live_stream_due(const struct live_stream *stream, int64_t now)
{
    bool has_yet_to_ask = !stream->prepare_id && !stream->has_given && !stream->failure.code;

    if (has_yet_to_ask && (stream->start > now || live_of(stream)->channel.fd >= 0))
        return stream->start;
    return stream->ended ? METRIC_NEVER : end_of(stream);
}

struct live_stream *live_stream_new(struct live *live, const struct metric_query *query,
                                    const struct metric_window *window, bool layout_only)
{
    struct live_stream *stream = metric_alloc(1, sizeof *stream);
    int64_t wall = metric_time_now(), to_monotonic = metric_time_monotonic() - wall;

    stream->stream.context = &live->context;
    stream->query = metric_query_copy(query, &stream->arena);
    stream->start = window->start > wall ? window->start + to_monotonic : 0;
    stream->end = window->end > 0 && window->end < METRIC_NEVER ? window->end + to_monotonic : METRIC_NEVER;
    stream->interval = window->interval;
    stream->layout_only = layout_only;
    stream->set = ++live->last_set;
    DL_APPEND(live->streams, stream);
    live_stream_ask(stream);
    live_send(live);
    return stream;
}

int live_stream_open(struct metric_stream **out, struct metric_context *context, const struct metric_query *query,
                     const struct metric_window *window, struct metric_error *err)
{
    if (window->interval && (window->interval < METRIC_MILLISECOND || window->interval > METRIC_SECOND * 86400 * 366))
        return metric_fail(err, -ERANGE, "the interval must be from 1ms to 366d");
    *out = &live_stream_new((struct live *)context, query, window, false)->stream;
    return 0;
}

int live_stream_next(struct metric_stream *base, struct metric_sample **out, struct metric_error *err)
{
    struct live_stream *stream = (struct live_stream *)base;

    if (stream->queue.count && !stream->ended) {
        *out = dequeue(stream);
        return 0;
    }
    if (stream->failure.code)
        return metric_fail(err, stream->failure.code, "%s", stream->failure.text);
    stream->ended = (!stream->interval && stream->has_given) || metric_time_monotonic() >= end_of(stream);
    int code = stream->ended ? METRIC_EEND : METRIC_EAGAIN;
    return metric_fail(err, code, "%s", metric_strerror(code));
}

void live_stream_close(struct metric_stream *base)
{
    struct live_stream *stream = (struct live_stream *)base;
    struct live *live = live_of(stream);

    DL_DELETE(live->streams, stream);
    if (stream->prepare_id)
        request_release(&live->channel, stream->set);
    live_send(live);
    while (stream->queue.count)
        metric_sample_unref(stream->queue.items[--stream->queue.count]);
    free(stream->queue.items);
    wire_decoder_clear(&stream->decoder);
    metric_arena_free(&stream->arena);
    free(stream);
}
