/* An Erlang node as a remote: its settings, its connection, and its answers as values. */
#include "node.h"

#include <errno.h>
#include <stdlib.h>

int erlang_node_configure(struct erlang_node *node, const struct metric_node *config, const char *role,
                          struct metric_error *err)
{
    const char *at = strchr(node->node, '@');

    if (!at || at == node->node || !at[1] || strlen(node->node) > 255)
        return metric_node_fail(metric_node_get(config, "node"), err,
                                "node \"%s\" is not of the form NAME@HOST, in at most 255 bytes", node->node);
    node->address.name = metric_arena_copy(&node->settings, node->node, at - node->node);
    node->address.host = at + 1;
    node->role = role;
    if (!node->remote.name)
        node->remote.name = node->node;
    return 0;
}

static struct erlang_answer *find(struct erlang_node *node, const struct erlang_query *query)
{
    for (size_t i = 0; i < node->answers.count; i++)
        if (node->answers.items[i].query == query)
            return &node->answers.items[i];
    return NULL;
}

void erlang_node_add(struct erlang_node *node, const struct erlang_query *query)
{
    if (!find(node, query))
        METRIC_PUSH(node->answers, (struct erlang_answer){.query = query});
}

void erlang_node_add_rows(struct erlang_node *node, const struct metric_def *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (rows[i].from.data)
            erlang_node_add(node, rows[i].from.data);
}

void erlang_node_want(struct erlang_node *node, const struct erlang_query *query)
{
    struct erlang_answer *answer = find(node, query);

    if (answer)
        answer->wanted = true;
}

const struct erlang_answer *erlang_node_answer(struct erlang_node *node, const struct erlang_query *query)
{
    static const struct erlang_answer none;
    const struct erlang_answer *answer = find(node, query);

    return answer && answer->sample == node->sample ? answer : &none;
}

void erlang_node_free(struct erlang_node *node)
{
    remote_close(&node->remote);
    free(node->answers.items);
    metric_arena_free(&node->settings);
}

int erlang_node_join(struct erlang_node *node, int64_t deadline, struct metric_error *err)
{
    struct remote *remote = &node->remote;
    char cookie[REMOTE_MAX_SECRET + 1];

    if (remote_read_secret(remote, cookie, err) < 0)
        return err->code;
    for (size_t end = strlen(cookie); end > 0 && cookie[end - 1] == ' '; end--)
        cookie[end - 1] = '\0'; /* as Erlang reads it */
    int rc = link_open(&node->link, &node->address, node->role, cookie, deadline, err);
    explicit_bzero(cookie, sizeof cookie);
    remote->fd = node->link.fd;
    return rc;
}

int erlang_node_receive(struct remote *remote, struct metric_error *err)
{
    struct erlang_node *node = (struct erlang_node *)remote;

    if (link_receive(&node->link, err) < 0)
        return err->code;
    if (!node->link.called_at)
        remote->problem = (struct metric_error){0};
    return 0;
}

void erlang_node_disconnect(struct remote *remote)
{
    struct erlang_node *node = (struct erlang_node *)remote;

    link_close(&node->link);
    for (size_t i = 0; i < node->answers.count; i++)
        node->answers.items[i] = (struct erlang_answer){.query = node->answers.items[i].query};
    metric_buffer_free(&node->evaluator);
    metric_arena_free(&node->replies);
}

void erlang_slot_set(struct metric_slot *slot, struct metric_member *member, const struct erlang_term *value)
{
    if (!slot || !value || term_is_atom(value, "undefined"))
        return;
    if (slot->def->type == METRIC_STRING) {
        if (!term_is_number(value))
            metric_slot_string(slot, member, term_text(value));
    } else if (value->kind == TERM_FLOAT) {
        metric_slot_double(slot, member, value->real);
    } else if (value->kind == TERM_INTEGER && !value->negative) {
        metric_slot_u64(slot, member, value->magnitude);
    } else if (value->kind == TERM_INTEGER) {
        metric_slot_double(slot, member, -(double)value->magnitude);
    }
}

void erlang_node_fill(struct erlang_node *node, struct metric_batch *batch, struct metric_slot *slot,
                      const struct metric_def *row, uint32_t incarnation)
{
    const struct erlang_query *query = row->from.data;
    const struct erlang_answer *answer = erlang_node_answer(node, query);
    const struct erlang_term *item = term_item(answer->value, row->from.field);
    const struct erlang_term *names = term_item(answer->value, 0);
    const struct remote *remote = &node->remote;

    if (answer->failure.code) {
        remote_slot_fail(remote, slot, &answer->failure);
    } else if (query->indom && query->indom == row->indom) {
        for (size_t i = 0; i < term_count(names); i++) {
            struct metric_span name = term_text(&names->items[i]);
            struct metric_member *member = remote_member(remote, batch, row->indom, name, incarnation);

            erlang_slot_set(slot, member, term_item(item, i));
        }
    } else if (item) {
        struct metric_member *member = remote_member(remote, batch, row->indom, metric_span_of(""), incarnation);

        erlang_slot_set(slot, member, item->kind == TERM_TUPLE ? term_item(item, 1) : item);
    }
}
