/* From a new connection to a client that is let in: TLS or not, its Hello, and its rights. */
#include "session.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

enum { LONGEST_TOKEN = 4096 };

/* It counts its own rounds, so that a daemon which was stopped for a while blames nobody else for it. */
static void on_second(uv_timer_t *timer)
{
    struct metric_server *server = timer->data;
    struct client_session *session, *next;
    struct metric_error cause;
    bool any = false;

    metric_fail(&cause, METRIC_ETIMEOUT, "no Hello came within %d s", SECONDS_TO_GREET);
    DL_FOREACH_SAFE (server->sessions, session, next) {
        if (session->greeted || session->peer.trusted)
            continue;
        if (++session->seconds_silent > SECONDS_TO_GREET)
            session_close(session, &cause);
        else
            any = true;
    }
    if (!any)
        uv_timer_stop(timer);
}

void greeting_await(struct client_session *session)
{
    uv_timer_t *timer = &session->server->greeting_timer;

    if (!session->peer.trusted && !uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, on_second, 1000, 1000);
}

int greeting_detect_tls(struct client_session *session, struct metric_error *err)
{
    const struct metric_gate *gate = &session->server->gate;

    if (session->checked_for_tls || channel_unread(&session->channel) == 0)
        return 0;
    session->checked_for_tls = true;
    if (session->channel.in.bytes[0] != TLS_FIRST_BYTE)
        return 0;
    if (!gate->tls_context)
        return metric_fail(err, METRIC_EPROTOCOL, "it has no TLS, since its configuration has no \"tls\" key");
    return channel_secure(&session->channel, gate->tls, gate->tls->link_new(gate->tls_context, NULL), err);
}

static int judge(const struct client_session *session, struct metric_rights *rights, struct metric_error *err)
{
    const struct metric_gate *gate = &session->server->gate;
    const struct metric_proof proof = {session->channel.fd, &session->peer, session->channel.link, session->token};

    return gate->authorize ? gate->authorize(gate->data, &proof, rights, err) : 0;
}

int greeting_take(struct client_session *session, const struct wire_request *request, struct metric_error *err)
{
    const struct metric_gate *gate = &session->server->gate;

    if (session->greeted || request->kind != WIRE_HELLO)
        return metric_fail(err, METRIC_EPROTOCOL, "Hello must be the first request, and come once");
    if (request->token && strlen(request->token) > LONGEST_TOKEN)
        return metric_fail(err, METRIC_EPROTOCOL, "a token has at most %d bytes", LONGEST_TOKEN);
    session->token = metric_strdup(request->token);
    if (judge(session, &session->rights, err) < 0) {
        if (gate->refused)
            gate->refused(gate->data, session->channel.fd, err);
        return err->code;
    }
    session->greeted = true;
    session_reply(session,
                  &(struct wire_reply){WIRE_WELCOME, request->id, .welcome = identity_welcome(session->server)});
    return 0;
}

void metricd_server_set_gate(struct metric_server *server, const struct metric_gate *gate)
{
    struct client_session *session, *next;
    struct metric_error err;

    server->gate = *gate;
    DL_FOREACH_SAFE (server->sessions, session, next) {
        struct metric_rights rights = {0};
        int rc = session->greeted ? judge(session, &rights, &err) : 0;

        if (rc == 0 && !rights_equal(&rights, &session->rights))
            rc = metric_fail(&err, -ECONNRESET, "the daemon's access rules have changed; connect again");
        rights_clear(&rights);
        if (rc < 0)
            session_close(session, &err);
    }
}
