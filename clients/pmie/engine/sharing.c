/* Rules tend to read the same few metrics, and to test one quantity against several limits. So each number is
 * calculated once, by one node that leads its copies. Truths are not shared, since alerts belong to them. */
#include "group.h"

#include <inttypes.h>
#include <stdlib.h>

struct election {
    struct expr_names forms;
    METRIC_VECTOR(struct expr_node *) leaders; /* by form */
    struct metric_buffer text;
    struct metric_arena arena;
};

/* Gives the same form to trees that must have the same values. */
static void find_form(struct election *election, struct expr_node *node)
{
    struct metric_buffer *text = &election->text;

    for (size_t i = 0; i < 2 && node->operands[i]; i++)
        find_form(election, node->operands[i]);
    metric_buffer_clear(text);
    metric_buffer_printf(text, "%d %d %d %zu %zu %zu %" PRIu64 " %p %d %s", node->op, node->domain, node->raw,
                         node->slot, node->skipped, node->width, node->constant.u, (void *)node->regex, node->type.bare,
                         metric_units_format(node->type.units).text);
    for (size_t i = 0; i < 2 && node->operands[i]; i++)
        metric_buffer_printf(text, " (%zu)", node->operands[i]->form);
    for (size_t i = 0; node->op == OP_METRIC && node->hosts_named && i < node->host_count; i++)
        metric_buffer_printf(text, " :%u", node->hosts[i]);
    for (size_t i = 0; i < node->instance_count; i++)
        metric_buffer_printf(text, " #%zu,%s", strlen(node->instances[i]), node->instances[i]);

    node->form = metricd_expr_names_find(&election->forms, text->bytes);
    if (node->form == SIZE_MAX) {
        node->form = metricd_expr_names_add(&election->forms, metric_arena_strdup(&election->arena, text->bytes));
        METRIC_PUSH(election->leaders, NULL);
    }
}

/* Veterans, which have earlier samples, have the first turn. */
static void elect(struct election *election, struct expr_node *node, bool veterans)
{
    struct expr_node **leader = &election->leaders.items[node->form];

    if (node->leader || !node->operands[0] || (veterans && !node->rows))
        return;
    if (!node->truth && !*leader)
        *leader = node;
    if (!node->truth && *leader != node && (veterans || !node->rows)) {
        metricd_expr_forget(node);
        node->leader = *leader;
        return;
    }
    for (size_t i = 0; i < 2 && node->operands[i]; i++)
        elect(election, node->operands[i], veterans);
}

static void stop_following(struct expr_node *node, void *unused)
{
    (void)unused;
    if (node->leader)
        metricd_expr_forget(node);
}

void group_share_numbers(struct group *group)
{
    METRIC_VECTOR(struct expr_node *) trees = {0};
    struct election election = {0};

    for (size_t i = 0; i < group->statements.count; i++)
        for (size_t j = 0; j < group->statements.items[i]->count; j++) {
            struct clause *clause = &group->statements.items[i]->clauses[j];

            metricd_expr_walk(clause->tree, stop_following, NULL);
            if (clause->checked) {
                find_form(&election, clause->tree);
                METRIC_PUSH(trees, clause->tree);
            }
        }
    for (int turn = 0; turn < 2 && election.leaders.items; turn++)
        for (size_t i = 0; i < trees.count; i++)
            elect(&election, trees.items[i], turn == 0);
    metricd_expr_names_free(&election.forms);
    metric_buffer_free(&election.text);
    metric_arena_free(&election.arena);
    free(election.leaders.items);
    free(trees.items);
}
