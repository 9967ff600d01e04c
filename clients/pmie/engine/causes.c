/* Finding the members that make a condition true, which are what %h, %i and %v stand for.
 *
 * The search goes down the evaluated tree from a cell that is true. At a quantifier it branches to each host or
 * instance that has the wanted truth. At && and || it takes one side. It ends at a comparison, whose operand gives
 * the value. Each member records which members of its operands it was made from, and that shows the way. */
#include "engine.h"

struct cause_search {
    struct causes *causes;
    const struct evaluation *evaluation;
};

/* Where the search stands: a cell, and what is known so far of the cause beneath it. */
struct cause_path {
    const struct expr_node *node;
    size_t row, sample;
    uint32_t member;
    uint32_t host;
    const char *instance;
    bool wanted; /* the truth that makes the whole condition true: false beneath a ! */
    bool of_many;
};

static void descend(const struct cause_search *search, struct cause_path path);

/* The left operand, unless only the right one varies, or has instances or hosts to tell apart. */
static size_t leading_side(const struct expr_node *node)
{
    const struct expr_node *left = node->operands[0], *right = node->operands[1];

    if (left->height == 0 && right->height > 0)
        return 1;
    if (left->fixed && !right->fixed)
        return 1;
    if (right->type.indom && !left->type.indom)
        return 1;
    return right->host_count > 1 && left->host_count <= 1 ? 1 : 0;
}

const struct expr_node *cause_operand(const struct expr_node *test)
{
    return expr_is_comparison(test->op) ? test->operands[leading_side(test)] : test;
}

static bool has_wanted_truth(const struct cause_path *path)
{
    return expr_is(expr_cell(path->node, expr_row(path->node, path->row), path->member, path->sample), path->wanted);
}

static struct cause_path to_operand(struct cause_path path, size_t side)
{
    path.member = expr_row(path.node, path.row)->members[path.member].from[side];
    path.node = path.node->operands[side];
    return path;
}

static void descend_to_instances(const struct cause_search *search, struct cause_path path)
{
    const struct expr_row *row = expr_row(path.node, path.row);

    for (path.member = 0; path.member < row->count; path.member++) {
        const struct metric_instance *instance = row->members[path.member].instance;

        if (!has_wanted_truth(&path))
            continue;
        if (path.node->type.indom)
            path.instance = instance ? instance->name : "";
        descend(search, path);
    }
}

/* An instance is named once, with the newest of its samples that has the wanted truth. */
static void descend_to_sample(const struct cause_search *search, struct cause_path path)
{
    for (path.sample = 0; path.sample < path.node->width; path.sample++)
        if (has_wanted_truth(&path)) {
            descend(search, path);
            return;
        }
}

static void descend_to_hosts(const struct cause_search *search, struct cause_path path,
                             const struct metric_instance *instance)
{
    const struct expr_node *node = path.node;
    bool by_name = node->type.indom && !node->type.listed;

    for (path.row = 0; path.row < expr_row_count(node); path.row++) {
        struct expr_row *row = expr_row(node, path.row);

        path.host = node->host_count ? node->hosts[path.row] : EXPR_NONE;
        if (by_name)
            path.member = instance ? metricd_expr_row_find_name(row, instance->name, path.member) : EXPR_NONE;
        if (has_wanted_truth(&path))
            descend(search, path);
    }
}

static void descend_from_quantifier(const struct cause_search *search, struct cause_path path)
{
    const struct expr_node *quantifier = path.node;
    const struct metric_instance *instance = expr_row(quantifier, path.row)->members[path.member].instance;

    if (quantifier->op == OP_SHARE && quantifier->domain != OVER_SAMPLES)
        path.of_many = true;
    path = to_operand(path, 0);
    if (quantifier->domain == OVER_INSTANCES)
        descend_to_instances(search, path);
    else if (quantifier->domain == OVER_SAMPLES)
        descend_to_sample(search, path);
    else
        descend_to_hosts(search, path, instance);
}

/* The path is at a comparison, or at the word true or false. */
static void add_cause(const struct cause_search *search, struct cause_path path)
{
    const struct expr_node *test = path.node;

    if (test->operands[0])
        path = to_operand(path, leading_side(test));

    struct metric_figure figure =
        figure_of(search->evaluation, path.node, expr_row(path.node, path.row), path.member, path.sample);
    figure.sample = 0;
    if (path.instance)
        figure.instance = path.instance;
    METRIC_PUSH(*search->causes, (struct cause){figure, test, path.host, path.instance, path.of_many});
}

static void descend(const struct cause_search *search, struct cause_path path)
{
    const struct expr_node *node = path.node;

    if (node->op >= OP_SOME) {
        descend_from_quantifier(search, path);
    } else if (node->op == OP_AND || node->op == OP_OR) {
        size_t side = leading_side(node);
        struct cause_path first = to_operand(path, side);

        descend(search, has_wanted_truth(&first) ? first : to_operand(path, 1 - side));
    } else if (node->operands[0] && !expr_is_comparison(node->op)) {
        path = to_operand(path, 0);
        if (node->op == OP_NOT || node->op == OP_FALLING)
            path.wanted = !path.wanted;
        if (has_wanted_truth(&path))
            descend(search, path);
    } else {
        add_cause(search, path);
    }
}

void causes_gather(struct causes *causes, const struct evaluation *evaluation, const struct expr_node *tree, size_t row)
{
    const struct cause_search search = {causes, evaluation};
    struct cause_path path = {tree, row, .host = EXPR_NONE, .wanted = true};

    if (tree->host_count)
        path.host = tree->hosts[tree->host_count > 1 ? row : 0];
    for (path.sample = 0; path.sample < tree->width; path.sample++)
        descend_to_instances(&search, path);
}
