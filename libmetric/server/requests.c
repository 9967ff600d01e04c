/* What each request does. */
#include "session.h"

#include <errno.h>

static int find_set(struct session *session, uint32_t number, struct set **out, struct metric_error *err)
{
    *out = set_find(session, number);
    return *out ? 0 : metric_fail(err, -ENOENT, "set %u has not been prepared", number);
}

static int fetch(struct session *session, const Metricd__Request *request, struct metric_error *err)
{
    struct set *set;

    if (find_set(session, request->fetch->set, &set, err) < 0)
        return err->code;
    return answer_fetch(set, request->id, false, err);
}

static int describe(struct session *session, const Metricd__Request *request, struct metric_error *err)
{
    struct metric_arena arena = {0};
    struct set *set;

    if (find_set(session, request->describe->set, &set, err) < 0)
        return err->code;
    if (set->answers)
        return metric_fail(err, METRIC_EAGAIN, "a sample of the set is on its way, and will tell of any change");
    if (set_replan(set, err) < 0)
        return err->code;

    Metricd__Layout *layout = set_announce(set, set->plan, &arena);
    if (!layout)
        session_conclude(session, request->id, NULL);
    else if (!session_reply(session, request->id, METRICD__REPLY__BODY_LAYOUT, layout))
        set_free(set);
    metric_arena_free(&arena);
    return 0;
}

static int subscribe(struct session *session, const Metricd__Request *request, struct metric_error *err)
{
    const uint64_t shortest = METRIC_MILLISECOND, longest = METRIC_SECOND * 86400 * 366;
    uint64_t interval = request->subscribe->interval_ns;
    struct set *set;

    if (interval && (interval < shortest || interval > longest))
        return metric_fail(err, -ERANGE, "the interval must be from 1ms to 366d");
    if (find_set(session, request->subscribe->set, &set, err) < 0 || ticks_subscribe(set, (int64_t)interval, err) < 0)
        return err->code;
    set->tick_id = request->id;
    session_conclude(session, request->id, NULL);
    return 0;
}

static int release(struct session *session, const Metricd__Request *request, struct metric_error *err)
{
    struct set *set;

    if (find_set(session, request->release->set, &set, err) < 0)
        return err->code;
    set_free(set);
    session_conclude(session, request->id, NULL);
    return 0;
}

static int store(struct session *session, const Metricd__Request *request, struct metric_error *err)
{
    const Metricd__Store *message = request->store;
    struct row *row = host_find(session->server->host, message->name);
    struct metric_arena arena = {0};

    if (!row)
        return metric_fail(err, METRIC_ENAME, "%s", metric_strerror(METRIC_ENAME));
    if (!(row->desc.flags & METRIC_WRITABLE))
        return metric_fail(err, METRIC_EDENIED, "the metric is read-only");
    if (!session->peer.admin && !rights_have(&session->rights, METRIC_MAY_STORE, row->desc.name))
        return metric_fail(err, METRIC_EDENIED,
                           "storing needs root or the daemon's user on its unix socket, or an access rule's leave");
    if (!row->desc.indom != !message->instance.len || message->instance.len > METRIC_MAX_INSTANCE_NAME)
        return metric_fail(err, METRIC_EINSTANCE, row->desc.indom ? "an instance is needed" : "it has no instances");
    answer_store(session, request->id, row, row->desc.indom ? wire_string(message->instance, &arena) : NULL,
                 wire_string(message->value, &arena));
    metric_arena_free(&arena);
    return 0;
}

static int ping(struct session *session, const Metricd__Request *request)
{
    Metricd__Pong pong = METRICD__PONG__INIT;

    pong.stalled_ns = (uint64_t)host_longest_stall(session->server->host);
    session_reply(session, request->id, METRICD__REPLY__BODY_PONG, &pong);
    return 0;
}

static int carry_out(struct session *session, const Metricd__Request *request, struct metric_error *err)
{
    switch (request->body_case) {
    case METRICD__REQUEST__BODY_PREPARE:
        return set_prepare(session, request->id, request->prepare, err);
    case METRICD__REQUEST__BODY_FETCH:
        return fetch(session, request, err);
    case METRICD__REQUEST__BODY_DESCRIBE:
        return describe(session, request, err);
    case METRICD__REQUEST__BODY_SUBSCRIBE:
        return subscribe(session, request, err);
    case METRICD__REQUEST__BODY_RELEASE:
        return release(session, request, err);
    case METRICD__REQUEST__BODY_STORE:
        return store(session, request, err);
    case METRICD__REQUEST__BODY_PING:
        return ping(session, request);
    default:
        return metric_fail(err, -ENOSYS, "this daemon does not know that request");
    }
}

int session_handle(struct session *session, const Metricd__Request *request, struct metric_error *err)
{
    /* A body that we do not know may be from a newer client, but none at all is nonsense. */
    if (request->id == 0 || (request->body_case == METRICD__REQUEST__BODY__NOT_SET && !request->base.n_unknown_fields))
        return metric_fail(err, METRIC_EPROTOCOL, "a request needs an id and a body");
    if (!session->greeted || request->body_case == METRICD__REQUEST__BODY_HELLO)
        return greeting_take(session, request, err);
    if (carry_out(session, request, err) < 0)
        session_conclude(session, request->id, err);
    return 0;
}
