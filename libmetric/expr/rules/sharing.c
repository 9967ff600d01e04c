/* Rules tend to read the same few metrics, so each reading is taken once, by one node that leads its copies. */
#include "group.h"

#include <stdlib.h>

static bool same_reading(const struct expr_node *first, const struct expr_node *second)
{
    const struct expr_node *a = first->operands[0], *b = second->operands[0];

    if (first->raw != second->raw || a->host_count != b->host_count || a->instance_count != b->instance_count ||
        memcmp(a->hosts, b->hosts, a->host_count * sizeof *a->hosts) != 0)
        return false;
    for (size_t i = 0; i < a->instance_count; i++)
        if (strcmp(a->instances[i], b->instances[i]) != 0)
            return false;
    return true;
}

struct election {
    METRIC_VECTOR(struct expr_node *) * leaders; /* by slot */
    bool veterans;                               /* whose turn it is: those with earlier samples, or the rest */
};

static void elect(struct expr_node *node, void *state)
{
    const struct election *election = state;

    if (node->op != OP_READING || node->leader || (node->rows != NULL) != election->veterans)
        return;
    size_t slot = node->operands[0]->slot;
    for (size_t i = 0; i < election->leaders[slot].count; i++)
        if (same_reading(node, election->leaders[slot].items[i])) {
            expr_forget(node);
            node->leader = election->leaders[slot].items[i];
            return;
        }
    METRIC_PUSH(election->leaders[slot], node);
}

void group_share_readings(struct group *group)
{
    struct election election = {metric_alloc(group->query.count + 1, sizeof *election.leaders)};

    for (size_t i = 0; i < group->metrics.count; i++)
        if (group->metrics.items[i]->parent->leader)
            expr_forget(group->metrics.items[i]->parent);
    for (int turn = 0; turn < 2; turn++) {
        election.veterans = turn == 0;
        for (size_t i = 0; i < group->statements.count; i++)
            for (size_t j = 0; j < group->statements.items[i]->count; j++)
                if (group->statements.items[i]->clauses[j].checked)
                    expr_walk(group->statements.items[i]->clauses[j].tree, elect, &election);
    }
    for (size_t slot = 0; slot < group->query.count; slot++)
        free(election.leaders[slot].items);
    free(election.leaders);
}
