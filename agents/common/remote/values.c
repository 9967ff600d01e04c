/* A remote's instances, and its health as metrics. */
#include "remote.h"

#include <stdio.h>

struct metric_member *remote_member(const struct remote *remote, struct metric_batch *batch,
                                    const struct metric_indom *indom, struct metric_span part, uint32_t incarnation)
{
    char name[METRIC_MAX_INSTANCE_NAME + 1];

    if (part.length)
        snprintf(name, sizeof name, "%s/%.*s", remote->name, METRIC_SPAN_ARGS(part));
    struct metric_member *member = metric_batch_member(batch, indom, metric_span_of(part.length ? name : remote->name));
    metric_member_renew(member, remote->connections + incarnation * 65599);
    return member;
}

void remote_slot_fail(const struct remote *remote, struct metric_slot *slot, const struct metric_error *cause)
{
    metric_slot_fail(slot, cause->code, "%s: %s", remote->name, cause->text);
}

void remote_slot_health(const struct remote *remote, struct metric_batch *batch, struct metric_slot *slot, bool up,
                        const char *problem)
{
    struct metric_member *member = metric_batch_member(batch, slot->def->indom, metric_span_of(remote->name));

    if (slot->def->type == METRIC_STRING)
        metric_slot_string(slot, member, metric_span_of(problem));
    else
        metric_slot_u64(slot, member, up);
}
