/* The server as a whole. */
#include "session.h"

#include <stdlib.h>
#include <utlist.h>

static void announce_changes(struct client_session *session)
{
    for (size_t i = 0; i < session->sets.count; i++) {
        struct set *set = session->sets.items[i];
        struct metric_arena arena = {0};
        struct metric_error err;

        /* Behind a backlog or other answers, the layout comes with a sample or at the next change. */
        if (!set->follow_id || set->answers || channel_backlog(&session->channel) > WIRE_LARGEST_REPLY ||
            set_replan(set, &err) < 0)
            continue;
        struct wire_layout layout = set_announce(set, set->plan, &arena);
        if (layout.descs)
            session_reply(session, &(struct wire_reply){WIRE_LAYOUT, set->follow_id, .layout = layout});
        metric_arena_free(&arena);
    }
    session_flush(session);
}

static void on_relayout(uv_check_t *handle)
{
    struct metric_server *server = handle->data;
    METRIC_VECTOR(struct client_session *) sessions = {0};
    struct client_session *session;

    uv_check_stop(handle);
    /* A copy, because flushing one session can close another. */
    DL_FOREACH (server->sessions, session)
        METRIC_PUSH(sessions, session);
    for (size_t i = 0; i < sessions.count; i++)
        if (!sessions.items[i]->closed)
            announce_changes(sessions.items[i]);
    free(sessions.items);
}

static void on_namespace_changed(void *observer)
{
    struct metric_server *server = observer;

    if (server->followers)
        uv_check_start(&server->relayout, on_relayout);
}

int metricd_server_new(struct metric_server **out, uv_loop_t *loop, struct metric_host *host, void (*left)(void *data),
                       void *data, struct metric_error *err)
{
    struct metric_server *server = metric_alloc(1, sizeof *server);

    *server = (struct metric_server){loop, host, left, data};
    if (ticks_open(server, err) < 0) {
        free(server);
        return err->code;
    }
    uv_check_init(loop, &server->relayout);
    uv_timer_init(loop, &server->greeting_timer);
    server->relayout.data = server->greeting_timer.data = server;
    host_observe(host, on_namespace_changed, server);
    *out = server;
    return 0;
}

static void free_server(uv_handle_t *handle)
{
    free(handle->data);
}

static void close_relayout(uv_handle_t *handle)
{
    uv_close((uv_handle_t *)&((struct metric_server *)handle->data)->relayout, free_server);
}

void metricd_server_close(struct metric_server *server)
{
    if (!server)
        return;
    server->left = NULL;
    while (server->sessions)
        session_close(server->sessions, NULL);
    host_observe(server->host, NULL, NULL);
    ticks_close(server);
    identity_free(server->identity);
    uv_close((uv_handle_t *)&server->greeting_timer, close_relayout);
}

const struct metric_server_counts *metricd_server_counts(const struct metric_server *server)
{
    return &server->counts;
}

void metricd_server_refuse(struct metric_server *server, int fd, const struct metric_error *cause)
{
    struct channel channel = channel_open(fd, &wire_metricd_protocol, 0);

    server->counts.refused++;
    send_closing_error(&channel, cause);
    channel_close(&channel);
}
