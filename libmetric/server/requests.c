/* What each request does. */
#include "session.h"

#include <errno.h>

static int find_set(struct client_session *session, uint32_t number, struct set **out, struct metric_error *err)
{
    *out = set_find(session, number);
    return *out ? 0 : metric_fail(err, -ENOENT, "set %u has not been prepared", number);
}

static int fetch(struct client_session *session, const struct wire_request *request, struct metric_error *err)
{
    struct set *set;

    if (find_set(session, request->set, &set, err) < 0)
        return err->code;
    return answer_fetch(set, request->id, false, err);
}

static int describe(struct client_session *session, const struct wire_request *request, struct metric_error *err)
{
    struct metric_arena arena = {0};
    struct set *set;

    if (find_set(session, request->set, &set, err) < 0)
        return err->code;
    if (set->answers)
        return metric_fail(err, METRIC_EAGAIN, "a sample of the set is on its way, and will tell of any change");
    if (set_replan(set, err) < 0)
        return err->code;

    struct wire_layout layout = set_announce(set, set->plan, &arena);
    if (!layout.descs)
        session_conclude(session, request->id, NULL);
    else if (!session_reply(session, &(struct wire_reply){WIRE_LAYOUT, request->id, .layout = layout}))
        set_free(set);
    metric_arena_free(&arena);
    return 0;
}

static int subscribe(struct client_session *session, const struct wire_request *request, struct metric_error *err)
{
    const uint64_t shortest = METRIC_MILLISECOND, longest = METRIC_SECOND * 86400 * 366;
    uint64_t interval = request->interval;
    struct set *set;

    if (interval && (interval < shortest || interval > longest))
        return metric_fail(err, -ERANGE, "the interval must be from 1ms to 366d");
    if (find_set(session, request->set, &set, err) < 0 || ticks_subscribe(set, (int64_t)interval, err) < 0)
        return err->code;
    set->tick_id = request->id;
    session_conclude(session, request->id, NULL);
    return 0;
}

static int release(struct client_session *session, const struct wire_request *request, struct metric_error *err)
{
    struct set *set;

    if (find_set(session, request->set, &set, err) < 0)
        return err->code;
    set_free(set);
    session_conclude(session, request->id, NULL);
    return 0;
}

static int store(struct client_session *session, const struct wire_request *request, struct metric_error *err)
{
    const char *instance = request->store.instance;
    struct agent_row *row = host_find(session->server->host, request->store.name);

    if (!row)
        return metric_fail(err, METRIC_ENAME, "%s", metric_strerror(METRIC_ENAME));
    if (!(row->desc.flags & METRIC_WRITABLE))
        return metric_fail(err, METRIC_EDENIED, "the metric is read-only");
    if (!session->peer.admin && !rights_have(&session->rights, METRIC_MAY_STORE, row->desc.name))
        return metric_fail(err, METRIC_EDENIED,
                           "storing needs root or the daemon's user on its unix socket, or an access rule's leave");
    if (!row->desc.indom && instance)
        return metric_fail(err, METRIC_EINSTANCE, "it has no instances");
    if (row->desc.indom && (!instance || strlen(instance) > METRIC_MAX_INSTANCE_NAME))
        return metric_fail(err, METRIC_EINSTANCE, "an instance is needed");
    answer_store(session, request->id, row, instance, request->store.value);
    return 0;
}

static int ping(struct client_session *session, const struct wire_request *request)
{
    uint64_t stalled_for = (uint64_t)host_longest_stall(session->server->host);

    session_reply(session, &(struct wire_reply){WIRE_PONG, request->id, .stalled_for = stalled_for});
    return 0;
}

static int carry_out(struct client_session *session, const struct wire_request *request, struct metric_error *err)
{
    switch (request->kind) {
    case WIRE_PREPARE:
        return set_prepare(session, request, err);
    case WIRE_FETCH:
        return fetch(session, request, err);
    case WIRE_DESCRIBE:
        return describe(session, request, err);
    case WIRE_SUBSCRIBE:
        return subscribe(session, request, err);
    case WIRE_RELEASE:
        return release(session, request, err);
    case WIRE_STORE:
        return store(session, request, err);
    case WIRE_PING:
        return ping(session, request);
    default:
        return metric_fail(err, -ENOSYS, "this daemon does not know that request");
    }
}

int session_handle(struct client_session *session, const struct wire_request *request, struct metric_error *err)
{
    if (!session->greeted || request->kind == WIRE_HELLO)
        return greeting_take(session, request, err);
    if (carry_out(session, request, err) < 0)
        session_conclude(session, request->id, err);
    return 0;
}
