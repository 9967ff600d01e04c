/* Prepared sets. */
#include "session.h"

#include "base/shared.h"

#include <errno.h>
#include <stdlib.h>

enum { BYTES_A_WEIGHT = 32 };

struct set *set_find(const struct session *session, uint32_t number)
{
    for (size_t i = 0; i < session->sets.count; i++)
        if (session->sets.items[i]->number == number)
            return session->sets.items[i];
    return NULL;
}

static void set_weight(struct set *set, size_t weight)
{
    set->session->weight += weight - set->weight;
    set->session->party->weight += weight - set->weight;
    set->session->server->weight += weight - set->weight;
    set->weight = weight;
}

void set_free(struct set *set)
{
    struct session *session = set->session;
    struct metric_error unused;

    for (size_t i = session->sets.count; i-- > 0;)
        if (session->sets.items[i] == set) {
            session->sets.items[i] = session->sets.items[--session->sets.count];
            break;
        }
    ticks_subscribe(set, 0, &unused);
    answers_cancel(set);
    set_weight(set, 0);
    session->server->followers -= set->follow_id != 0;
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
    const struct session *session = set->session;
    const struct metric_server *server = session->server;
    size_t own = MOST_WEIGHT - session->weight;
    size_t share = party_room(session->party, session->party->weight, MOST_TOTAL_WEIGHT - server->weight);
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

Metricd__Layout *set_announce(struct set *set, struct plan *plan, struct metric_arena *arena)
{
    if (set->announced == plan)
        return NULL;
    bool known = plan_same_layout(set->announced, plan);

    plan_unref(set->announced);
    set->announced = shared_ref(plan);
    if (known)
        return NULL;
    wire_memory_reset(&set->memory, plan->count);
    return wire_encode_layout(plan_describe(plan, set->query.flags & METRIC_QUERY_HELP, arena), plan->count, arena);
}

static int take_query(struct set *set, const Metricd__Prepare *prepare, struct metric_error *err)
{
    struct metric_selector *selectors = metric_arena_alloc(&set->arena, prepare->n_selectors, sizeof *selectors);
    size_t globs = 0, instances = 0;

    for (size_t i = 0; i < prepare->n_selectors; i++) {
        const Metricd__Selector *from = prepare->selectors[i];

        if (strlen(from->name) > METRIC_MAX_NAME)
            return metric_fail(err, -ENAMETOOLONG, "a name is over the limit of %d bytes", METRIC_MAX_NAME);
        if ((globs += metric_name_is_glob(from->name)) > MOST_GLOBS)
            return metric_fail(err, -E2BIG, "more than the limit of %d globs", MOST_GLOBS);
        if ((instances += from->n_instances) > MOST_SELECTED_INSTANCES)
            return metric_fail(err, -E2BIG, "more than the limit of %d named instances", MOST_SELECTED_INSTANCES);

        const char **names = metric_arena_alloc(&set->arena, from->n_instances, sizeof *names);
        for (size_t j = 0; j < from->n_instances; j++)
            names[j] = wire_string(from->instances[j], &set->arena);
        selectors[i] = (struct metric_selector){metric_arena_strdup(&set->arena, from->name), from->n_instances, names};
    }
    set->query = (struct metric_query){prepare->n_selectors, selectors,
                                       (prepare->all ? METRIC_QUERY_ALL : 0) | (prepare->help ? METRIC_QUERY_HELP : 0)};
    set->selects_instances = instances > 0;
    set->query_weight = BYTES_A_WEIGHT + metricd__prepare__get_packed_size(prepare) / BYTES_A_WEIGHT;
    return 0;
}

int set_prepare(struct session *session, uint32_t id, const Metricd__Prepare *prepare, struct metric_error *err)
{
    struct set *set = set_find(session, prepare->set);
    struct metric_arena arena = {0};

    if (set)
        set_free(set);
    if (session->sets.count == MOST_SETS)
        return metric_fail(err, -E2BIG, "more than the limit of %d sets", MOST_SETS);
    set = metric_alloc(1, sizeof *set);
    set->session = session;
    set->number = prepare->set;
    if (take_query(set, prepare, err) < 0 || set_replan(set, err) < 0) {
        set_free(set);
        return err->code;
    }
    METRIC_PUSH(session->sets, set);
    set->follow_id = prepare->follow ? id : 0;
    session->server->followers += prepare->follow != 0;
    if (!session_reply(session, id, METRICD__REPLY__BODY_LAYOUT, set_announce(set, set->plan, &arena)))
        set_free(set);
    metric_arena_free(&arena);
    return 0;
}
