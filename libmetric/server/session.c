/* A connection's input and output, and the bounds that keep one client from holding up another.
 *
 * A session works in turns. In each it reads once, handles a few requests, and writes all their replies together. If it
 * has more to do, it waits for its socket to be writable, which gives the other sessions their turns first. A client
 * that does not read its replies builds up a backlog, and is then neither read from nor sent ticks until that has
 * drained. */
#include "session.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

enum { REQUESTS_A_TURN = 8, MOST_READ_AHEAD = 64 * 1024 };

static void queue_error(struct channel *channel, uint32_t id, const struct metric_error *cause)
{
    channel->protocol->queue_reply(channel, &(struct wire_reply){WIRE_ERROR, id, .error = {cause->code, cause->text}});
}

bool session_reply(struct client_session *session, const struct wire_reply *reply)
{
    struct channel *channel = &session->channel;
    struct metric_error err;

    if (channel->protocol->queue_reply(channel, reply))
        return true;
    metric_fail(&err, -EMSGSIZE, "the reply is over the limit of %d bytes; ask for less at once", WIRE_LARGEST_REPLY);
    queue_error(channel, reply->id, &err);
    return false;
}

void session_conclude(struct client_session *session, uint32_t id, const struct metric_error *error)
{
    if (error)
        queue_error(&session->channel, id, error);
    else
        session_reply(session, &(struct wire_reply){WIRE_DONE, id});
}

void send_closing_error(struct channel *channel, const struct metric_error *cause)
{
    struct metric_error ignored;
    char unread[16384];

    queue_error(channel, 0, cause);
    channel_flush(channel, &ignored);
    /* Closing with input unread would reset the connection, and the client might never see the reason. */
    shutdown(channel->fd, SHUT_WR);
    for (int i = 0; i < 16 && recv(channel->fd, unread, sizeof unread, MSG_DONTWAIT) > 0; i++)
        continue;
}

static void free_session(uv_handle_t *handle)
{
    free(handle->data);
}

void session_close(struct client_session *session, const struct metric_error *cause)
{
    struct metric_server *server = session->server;

    if (session->closed)
        return;
    session->closed = true;
    if (cause) {
        if (!session->greeted && cause->code == METRIC_EDENIED)
            server->counts.refused++;
        else
            server->counts.dropped++;
        send_closing_error(&session->channel, cause);
    }
    while (session->sets.count)
        set_free(session->sets.items[session->sets.count - 1]);
    if (session->stores)
        set_free(session->stores);
    free(session->sets.items);
    uv_close((uv_handle_t *)&session->poll, free_session);
    channel_close(&session->channel);
    DL_DELETE(server->sessions, session);
    server->counts.clients--;
    server->counts.queued_bytes -= session->buffered;
    session->quota->buffered -= session->buffered;
    quota_leave(server, session->quota);
    rights_clear(&session->rights);
    free(session->token);
    if (server->left)
        server->left(server->data);
}

/* Quotas are compared first, so that many small connections cannot hide behind one honest large one. */
static bool holds_more(const struct client_session *a, const struct client_session *b)
{
    if (a->quota == b->quota)
        return a->buffered > b->buffered;
    return a->quota->buffered > b->quota->buffered;
}

static void drop_largest(struct metric_server *server)
{
    struct client_session *largest = server->sessions, *session;
    struct metric_error cause;

    DL_FOREACH (server->sessions, session)
        if (holds_more(session, largest))
            largest = session;
    metric_fail(&cause, -ENOBUFS, "clients hold over %d bytes of buffers, and this one most", MOST_TOTAL_BUFFERS);
    session_close(largest, &cause);
}

static bool takes_requests(const struct client_session *session)
{
    return channel_backlog(&session->channel) <= MOST_BACKLOG &&
           (session->open_requests < MOST_OPEN_REQUESTS || session->peer.trusted);
}

static void on_socket(uv_poll_t *poll, int status, int events);

static void choose_events(struct client_session *session)
{
    const struct channel *channel = &session->channel;
    bool has_request = channel_has_frame(channel);
    int events = 0;

    /* Waiting for room to write is also how a session with more to do gets its next turn. */
    if (channel_backlog(channel) || session->held_back || (has_request && takes_requests(session)))
        events |= UV_WRITABLE;
    /* A few dozen small replies leave a socket unwritable, and a client may send all it has before it reads one. */
    if ((!has_request || channel_unread(channel) < MOST_READ_AHEAD) && !session->ended && takes_requests(session))
        events |= UV_READABLE;
    if (!events && session->ended && session->open_requests == 0) {
        session_close(session, NULL);
    } else if (events != session->events) {
        session->events = events;
        uv_poll_start(&session->poll, events, on_socket);
    }
}

void session_flush(struct client_session *session)
{
    struct metric_server *server = session->server;
    struct channel *channel = &session->channel;
    size_t backlog = channel_backlog(channel);
    struct metric_error err;

    if (session->closed || session->in_turn)
        return;
    if (channel_flush(channel, &err) < 0) {
        session_close(session, NULL);
        return;
    }
    server->counts.bytes_sent += backlog > channel_backlog(channel) ? backlog - channel_backlog(channel) : 0;
    size_t growth = channel_backlog(channel) + channel_unread(channel) - session->buffered; /* which may wrap */
    server->counts.queued_bytes += growth;
    session->quota->buffered += growth;
    session->buffered += growth;
    choose_events(session);
    while (server->counts.queued_bytes > MOST_TOTAL_BUFFERS)
        drop_largest(server);
}

static int take_request(struct client_session *session, struct metric_error *err)
{
    struct metric_arena arena = {0};
    struct wire_request request;
    int rc = session->channel.protocol->next_request(&session->channel, &arena, &request, err);

    if (rc > 0) {
        session->server->counts.requests++;
        if (session_handle(session, &request, err) < 0)
            rc = err->code;
    }
    metric_arena_free(&arena);
    return rc;
}

/* A client that has finished sending still gets its answers, but no more ticks. */
static int end_input(struct client_session *session, struct metric_error *err)
{
    if (channel_unread(&session->channel))
        return metric_fail(err, METRIC_EPROTOCOL, "the connection ended within a frame");
    session->ended = true;
    for (size_t i = 0; i < session->sets.count; i++)
        ticks_subscribe(session->sets.items[i], 0, err);
    return 0;
}

static int take_turn(struct client_session *session, bool readable, struct metric_error *err)
{
    int rc = readable ? channel_receive(&session->channel, err) : 0;

    /* The end of the input stays readable, so it is met again once the requests before it are done. */
    if (rc == METRIC_EEND && !channel_has_frame(&session->channel))
        return end_input(session, err);
    if (rc < 0 && rc != METRIC_EEND)
        return rc;
    if (greeting_detect_tls(session, err) < 0)
        return err->code;
    if (session->held_back) {
        session->held_back = false;
        for (size_t i = 0; i < session->sets.count; i++)
            answers_send(session->sets.items[i]);
        if (session->stores)
            answers_send(session->stores);
    }
    for (int i = 0; i < REQUESTS_A_TURN && !session->closed && takes_requests(session); i++) {
        rc = take_request(session, err);
        if (rc <= 0)
            return rc;
        /* An isolated agent gets all of a turn's fetches together, as it would in the daemon. */
        if (!session->peer.trusted)
            host_dispatch(session->server->host);
    }
    return 0;
}

static void on_socket(uv_poll_t *poll, int status, int events)
{
    struct client_session *session = poll->data;
    struct metric_host *host = session->server->host;
    struct metric_error err;

    if (status < 0) {
        session_close(session, NULL);
        return;
    }
    session->in_turn = true; /* so that all its replies go out in one write */
    int rc = take_turn(session, events & session->events & UV_READABLE, &err);
    host_dispatch(host);
    session->in_turn = false;
    if (rc < 0)
        session_close(session, rc == METRIC_EPROTOCOL || rc == METRIC_EDENIED ? &err : NULL);
    else
        session_flush(session);
}

void metricd_server_adopt(struct metric_server *server, int fd, struct metric_peer peer)
{
    struct client_session *session = metric_alloc(1, sizeof *session);

    session->server = server;
    session->peer = peer;
    session->channel =
        channel_open(fd, &wire_metricd_protocol, peer.trusted ? WIRE_LARGEST_REPLY : WIRE_LARGEST_REQUEST);
    if (uv_poll_init(server->loop, &session->poll, fd) < 0) {
        close(fd);
        free(session);
        return;
    }
    session->poll.data = session;
    session->quota = quota_join(server, &peer);
    greeting_await(session);
    DL_APPEND(server->sessions, session);
    server->counts.clients++;
    server->counts.connections++;
    choose_events(session);
}
