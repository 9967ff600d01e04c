/* What one client sees of a read that many share: the instances it named, and the values it has a right to. */
#include "session.h"

#include <metric-private/secrets.h>

struct client_view {
    uint32_t uid;
    bool sees_all;
    const struct metric_selector *selector; /* NULL if it names no instances */
    const struct metric_instances *whole, *seen;
};

static bool owns(const struct client_view *view, const struct metric_instance *instance)
{
    return view->sees_all || (instance && view->uid != METRIC_NO_OWNER && instance->owner == view->uid);
}

static bool sees(const struct client_view *view, const struct metric_instance *instance)
{
    return (!instance->hidden || owns(view, instance)) &&
           (!view->selector || metric_selector_takes_instance(view->selector, instance));
}

static const struct metric_instances *narrow_list(const struct client_view *view, struct fetch *fetch)
{
    const struct metric_instances *whole = view->whole;
    size_t count = 0;

    if (view->sees_all && !view->selector)
        return whole;
    for (size_t i = 0; i < whole->count; i++)
        count += sees(view, &whole->items[i]);
    if (count == whole->count)
        return whole;

    struct metric_instances *seen = metric_instances_new(count);
    for (size_t i = 0; seen->count < count; i++)
        if (sees(view, &whole->items[i]))
            metric_instances_add(seen, &whole->items[i]);
    fetch_keep(fetch, seen);
    return seen;
}

static void narrow_values(const struct client_view *view, struct metric_result *result, bool owned_only,
                          struct metric_arena *arena)
{
    const struct metric_instances *seen = view->seen;
    struct metric_value *values = metric_arena_alloc(arena, seen->count, sizeof *values);
    size_t count = 0, at = 0;

    for (size_t i = 0; i < result->count; i++) {
        const struct metric_instance *instance = result->values[i].instance;

        while (at < seen->count && seen->items[at].id < instance->id)
            at++;
        if (at < seen->count && seen->items[at].id == instance->id && (!owned_only || owns(view, instance)))
            values[count++] = (struct metric_value){&seen->items[at], result->values[i].datum};
    }
    result->instances = seen;
    result->values = values;
    result->count = count;
}

/* The last list of instances that was redacted. The metrics of one domain mostly follow each other, and share it. */
struct redacted_list {
    const struct metric_instances *raw, *redacted;
};

static void redact(struct metric_result *result, struct redacted_list *last, struct fetch *fetch,
                   struct metric_arena *arena)
{
    if (result->instances && result->instances != last->raw) {
        struct metric_instances *redacted =
            metricd_redact_instances(result->desc->indom, result->instances, METRIC_HIDE_ARGUMENTS);

        fetch_keep(fetch, redacted);
        *last = (struct redacted_list){result->instances, redacted};
    }
    metricd_redact_result(result, result->instances ? last->redacted : NULL, METRIC_HIDE_ARGUMENTS, arena);
}

void filter_outcome(const struct set *set, struct fetch *fetch, const struct fetch_outcome *outcome,
                    struct metric_arena *arena)
{
    const struct client_session *session = set->session;
    struct client_view view = {session->peer.uid};
    struct redacted_list last_redacted = {0};
    bool is_local = session->peer.uid != METRIC_NO_OWNER;

    if (session->peer.admin && !set->selects_instances)
        return;
    for (size_t i = 0; i < outcome->plan->count; i++) {
        struct metric_result *result = &outcome->results[i];
        const struct metric_selector *selector = &set->query.selectors[outcome->plan->slots[i].selector];
        bool sees_all = session->peer.admin || rights_have(&session->rights, METRIC_MAY_READ_ALL, result->desc->name);
        unsigned limits = sees_all ? 0 : result->desc->flags & (METRIC_ADMIN_ONLY | METRIC_OWNER_ONLY);

        if (outcome->plan->slots[i].refused)
            *result = (struct metric_result){.desc = result->desc,
                                             .error = METRIC_EDENIED,
                                             .message = "the daemon's access rules do not let this client read it"};
        else if ((limits & METRIC_ADMIN_ONLY) || (limits && !result->desc->indom))
            *result = (struct metric_result){.desc = result->desc,
                                             .error = METRIC_EDENIED,
                                             .message = "only for root and the daemon's user, on its unix socket"};
        /* Local users have ps anyway. This comes before instances are chosen, or a secret could be guessed by name. */
        if (!is_local && !sees_all)
            redact(result, &last_redacted, fetch, arena);
        if (!result->instances)
            continue;
        selector = selector->instance_count ? selector : NULL;
        if (view.whole != result->instances || view.selector != selector || view.sees_all != sees_all) {
            view.sees_all = sees_all;
            view.whole = result->instances;
            view.selector = selector;
            view.seen = narrow_list(&view, fetch);
        }
        if (limits || view.seen != view.whole)
            narrow_values(&view, result, limits != 0, arena);
    }
}
