/* Sharing equal subtrees.
 *
 * Rules tend to read the same few metrics, and to test one quantity against several limits. So each number is
 * calculated once. First every node gets a form, a number that is the same for trees that must have the same values.
 * Then one node of each form becomes the original, and the others borrow its rows. Truths are not shared, since alerts
 * belong to them. */
#include "group.h"

#include <inttypes.h>
#include <stdlib.h>

struct forms {
    struct expr_names descriptions;              /* a form is the number of its description */
    METRIC_VECTOR(struct expr_node *) originals; /* by form */
    struct metric_buffer text;
    struct metric_arena arena;
};

/* Sets the text to all that the node's values depend on. Its operands must have their forms. */
static void describe_node(struct metric_buffer *text, const struct expr_node *node)
{
    metric_buffer_clear(text);
    metric_buffer_printf(text, "%d %d %d %zu %zu %zu %" PRIu64 " %p %d %s", node->op, node->domain, node->raw,
                         node->slot, node->skipped, node->width, node->constant.u, (void *)node->regex, node->type.bare,
                         metric_units_format(node->type.units).text);
    for (size_t i = 0; i < 2 && node->operands[i]; i++)
        metric_buffer_printf(text, " (%zu)", node->operands[i]->form);
    if (node->op != OP_METRIC)
        return;
    for (size_t i = 0; node->hosts_named && i < node->host_count; i++)
        metric_buffer_printf(text, " :%u", node->hosts[i]);
    for (size_t i = 0; i < node->instance_count; i++)
        metric_buffer_printf(text, " #%zu,%s", strlen(node->instances[i]), node->instances[i]);
}

static void assign_forms(struct forms *forms, struct expr_node *node)
{
    for (size_t i = 0; i < 2 && node->operands[i]; i++)
        assign_forms(forms, node->operands[i]);
    describe_node(&forms->text, node);
    node->form = metricd_expr_names_find(&forms->descriptions, forms->text.bytes);
    if (node->form == SIZE_MAX) {
        node->form =
            metricd_expr_names_add(&forms->descriptions, metric_arena_strdup(&forms->arena, forms->text.bytes));
        METRIC_PUSH(forms->originals, NULL);
    }
}

/* A node that has rows has earlier samples, which a new one lacks. So those are shared among themselves first, with
 * `only_evaluated`, and one of them never becomes the copy of a new one. */
static void share_tree(struct forms *forms, struct expr_node *node, bool only_evaluated)
{
    if (node->original || !node->operands[0] || (only_evaluated && !node->rows))
        return;
    if (!node->truth) {
        struct expr_node **original = &forms->originals.items[node->form];

        if (!*original)
            *original = node;
        if (*original != node && (only_evaluated || !node->rows)) {
            metricd_expr_forget(node);
            node->original = *original;
            return;
        }
    }
    for (size_t i = 0; i < 2 && node->operands[i]; i++)
        share_tree(forms, node->operands[i], only_evaluated);
}

static void stop_borrowing(struct expr_node *node, void *unused)
{
    (void)unused;
    if (node->original)
        metricd_expr_forget(node);
}

static void share_trees(struct forms *forms, const struct rule_group *group, bool only_evaluated)
{
    for (size_t i = 0; i < group->clauses.count; i++)
        if (group->clauses.items[i]->checked)
            share_tree(forms, group->clauses.items[i]->tree, only_evaluated);
}

void group_share_numbers(struct rule_group *group)
{
    struct forms forms = {0};

    for (size_t i = 0; i < group->clauses.count; i++) {
        struct clause *clause = group->clauses.items[i];

        metricd_expr_walk(clause->tree, stop_borrowing, NULL);
        if (clause->checked)
            assign_forms(&forms, clause->tree);
    }
    if (forms.originals.items) {
        share_trees(&forms, group, true);
        share_trees(&forms, group, false);
    }
    metricd_expr_names_free(&forms.descriptions);
    metric_buffer_free(&forms.text);
    metric_arena_free(&forms.arena);
    free(forms.originals.items);
}
