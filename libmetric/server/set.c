/* Prepared sets. */
#include "session.h"

#include "base/shared.h"

#include <errno.h>
#include <stdlib.h>

enum { BYTES_A_WEIGHT = 32 };

struct set *set_find(const struct client_session *session, uint32_t number)
{
    for (size_t i = 0; i < session->sets.count; i++)
        if (session->sets.items[i]->number == number)
            return session->sets.items[i];
    return NULL;
}

static void set_weight(struct set *set, size_t weight)
{
    set->session->weight += weight - set->weight;
    set->session->quota->weight += weight - set->weight;
    set->session->server->weight += weight - set->weight;
    set->weight = weight;
}

void set_free(struct set *set)
{
    struct client_session *session = set->session;
    struct metric_error unused;

    for (size_t i = session->sets.count; i-- > 0;)
        if (session->sets.items[i] == set) {
            session->sets.items[i] = session->sets.items[--session->sets.count];
            break;
        }
    ticks_subscribe(set, 0, &unused);
    answers_cancel(set);
    set_weight(set, 0);
    if (set->follow_id)
        session->server->followers--;
    plan_unref(set->plan);
    plan_unref(set->announced);
    wire_memory_reset(&set->memory, 0);
    free(set->history.items);
    metric_arena_free(&set->arena);
    free(set);
}

static bool may_read(const void *rights, const char *name)
{
    return rights_have(rights, METRIC_MAY_READ, name);
}

int set_replan(struct set *set, struct metric_error *err)
{
    const struct client_session *session = set->session;
    const struct metric_server *server = session->server;
    size_t own = MOST_WEIGHT - session->weight;
    size_t share = quota_room(session->quota, session->quota->weight, MOST_TOTAL_WEIGHT - server->weight);
    size_t room = (own < share ? own : share) + set->weight;
    struct plan *plan;

    if (set->plan && plan_is_current(set->plan, server->host))
        return 0;
    if (room < set->query_weight)
        return metric_fail(err, -E2BIG, "the prepared sets are at their limit");
    room -= set->query_weight;
    const struct plan_bounds bounds = {room < WIRE_MOST_SLOTS ? room : WIRE_MOST_SLOTS, may_read, &session->rights};
    if (plan_new(&plan, server->host, &set->query, &bounds, err) != 0)
        return err->code;
    plan_unref(set->plan);
    set->plan = plan;
    set_weight(set, set->query_weight + plan->count);
    return 0;
}

struct wire_layout set_announce(struct set *set, struct plan *plan, struct metric_arena *arena)
{
    if (set->announced == plan)
        return (struct wire_layout){0};
    bool known = plan_same_layout(set->announced, plan);

    plan_unref(set->announced);
    set->announced = shared_ref(plan);
    if (known)
        return (struct wire_layout){0};
    wire_memory_reset(&set->memory, plan->count);
    return (struct wire_layout){plan_describe(plan, set->query.flags & METRIC_QUERY_HELP, arena), plan->count};
}

static int take_query(struct set *set, const struct wire_request *request, struct metric_error *err)
{
    const struct metric_query *query = &request->prepare.query;
    size_t globs = 0, instances = 0;

    for (size_t i = 0; i < query->count; i++) {
        const struct metric_selector *selector = &query->selectors[i];

        if (strlen(selector->name) > METRIC_MAX_NAME)
            return metric_fail(err, -ENAMETOOLONG, "a name is over the limit of %d bytes", METRIC_MAX_NAME);
        if (metric_name_is_glob(selector->name))
            globs++;
        if (globs > MOST_GLOBS)
            return metric_fail(err, -E2BIG, "more than the limit of %d globs", MOST_GLOBS);
        instances += selector->instance_count;
        if (instances > MOST_SELECTED_INSTANCES)
            return metric_fail(err, -E2BIG, "more than the limit of %d named instances", MOST_SELECTED_INSTANCES);
    }
    set->query = metric_query_copy(query, &set->arena);
    set->selects_instances = instances > 0;
    set->query_weight = BYTES_A_WEIGHT + request->prepare.size / BYTES_A_WEIGHT;
    return 0;
}

int set_prepare(struct client_session *session, const struct wire_request *request, struct metric_error *err)
{
    struct set *set = set_find(session, request->set);
    struct metric_arena arena = {0};

    if (set)
        set_free(set);
    if (session->sets.count == MOST_SETS)
        return metric_fail(err, -E2BIG, "more than the limit of %d sets", MOST_SETS);
    set = metric_alloc(1, sizeof *set);
    set->session = session;
    set->number = request->set;
    if (take_query(set, request, err) < 0 || set_replan(set, err) < 0) {
        set_free(set);
        return err->code;
    }
    METRIC_PUSH(session->sets, set);
    if (request->prepare.follow) {
        set->follow_id = request->id;
        session->server->followers++;
    }

    struct wire_layout layout = set_announce(set, set->plan, &arena);
    if (!session_reply(session, &(struct wire_reply){WIRE_LAYOUT, request->id, .layout = layout}))
        set_free(set);
    metric_arena_free(&arena);
    return 0;
}
