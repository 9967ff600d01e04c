/* Operators of two operands, and `? :`. Instances pair by id on one host, and by name between hosts. */
#include "rows.h"

static bool compare(enum expr_op op, int order)
{
    switch (op) {
    case OP_LESS:
        return order < 0;
    case OP_AT_MOST:
        return order <= 0;
    case OP_MORE:
        return order > 0;
    case OP_AT_LEAST:
        return order >= 0;
    case OP_EQUAL:
        return order == 0;
    default:
        return order != 0;
    }
}

static struct expr_cell as_truth(const struct expr_node *operand, struct expr_cell cell)
{
    return cell.state == CELL_KNOWN && expr_is_real(operand->type.type) ? expr_truth(cell.datum.d != 0) : cell;
}

/* All that rules need, and much quicker than the exact way. */
static inline struct expr_cell calculate_doubles(enum expr_op op, double a, double b)
{
    switch (op) {
    case OP_ADD:
        return expr_real(a + b);
    case OP_SUBTRACT:
        return expr_real(a - b);
    case OP_MULTIPLY:
        return expr_real(a * b);
    case OP_DIVIDE:
        return expr_real(a / b);
    default:
        return isunordered(a, b) ? expr_unknown : expr_truth(compare(op, (a > b) - (a < b)));
    }
}

static struct expr_cell calculate(const struct expr_node *node, union metric_datum left, union metric_datum right)
{
    if (node->operands[0]->type.type == METRIC_STRING)
        return expr_truth(compare(node->op, strcmp(left.s, right.s)));

    long double a = expr_number(node->operands[0]->type.type, left) * node->scales[0];
    long double b = expr_number(node->operands[1]->type.type, right) * node->scales[1];
    switch (node->op) {
    case OP_ADD:
        return expr_typed(node->type.type, a + b);
    case OP_SUBTRACT:
        return expr_typed(node->type.type, a - b);
    case OP_MULTIPLY:
        return expr_typed(node->type.type, a * b);
    case OP_DIVIDE:
        return b == 0 ? expr_unknown : expr_real((double)a / (double)b);
    default:
        return isunordered(a, b) ? expr_unknown : expr_truth(compare(node->op, (a > b) - (a < b)));
    }
}

/* One side is known, and the other only to be above a floor. That decides it if the floor is at least the first. */
static struct expr_cell compare_with_floor(const struct expr_node *node, struct expr_cell left, struct expr_cell right,
                                           const struct expr_env *env)
{
    long double a = expr_number(node->operands[0]->type.type, left.datum) * (env->rules ? 1 : node->scales[0]);
    long double b = expr_number(node->operands[1]->type.type, right.datum) * (env->rules ? 1 : node->scales[1]);

    if (left.has_floor && right.state == CELL_KNOWN && a >= b)
        return expr_truth(compare(node->op, 1));
    if (right.has_floor && left.state == CELL_KNOWN && b >= a)
        return expr_truth(compare(node->op, -1));
    return (struct expr_cell){.state = left.state > right.state ? left.state : right.state};
}

static inline struct expr_cell combine(const struct expr_node *node, struct expr_cell left, struct expr_cell right,
                                       const struct expr_env *env)
{
    bool logic = node->op == OP_AND || node->op == OP_OR, decisive = node->op == OP_OR;

    if (logic &&
        (expr_is(as_truth(node->operands[0], left), decisive) || expr_is(as_truth(node->operands[1], right), decisive)))
        return expr_truth(decisive);
    if ((left.has_floor || right.has_floor) && expr_is_comparison(node->op))
        return compare_with_floor(node, left, right, env);
    if (left.state != CELL_KNOWN || right.state != CELL_KNOWN)
        return (struct expr_cell){.state = left.state > right.state ? left.state : right.state};
    if (logic)
        return expr_truth(!decisive);
    if (env->rules && node->operands[0]->type.type == METRIC_DOUBLE)
        return calculate_doubles(node->op, left.datum.d, right.datum.d);
    return calculate(node, left.datum, right.datum);
}

struct pairing {
    const struct expr_node *node;
    struct expr_row *row;
    const struct expr_row *sides[2];
    const struct expr_env *env;
};

/* The new member is named after that of the `leader` side, if that has a name. */
static void add_pair(const struct pairing *pairing, int leader, uint32_t left, uint32_t right)
{
    const struct expr_node *node = pairing->node;
    const uint32_t from[2] = {left, right};
    const struct expr_member *like = &pairing->sides[leader]->members[from[leader]];

    if (!like->instance && !node->type.indom)
        like = &pairing->sides[!leader]->members[from[!leader]];
    struct expr_cell *cells = expr_row_add(node, pairing->row, like, left, right);
    for (size_t sample = 0; sample < node->width; sample++)
        cells[sample] = combine(node, expr_cell(node->operands[0], pairing->sides[0], left, sample),
                                expr_cell(node->operands[1], pairing->sides[1], right, sample), pairing->env);
}

/* An instance that one side lacks is kept, since `true || unknown` is true. */
static void pair_by_id(const struct pairing *pairing)
{
    const struct expr_row *left = pairing->sides[0], *right = pairing->sides[1];
    const struct expr_node *node = pairing->node;
    uint32_t same = 0;

    /* Nearly always, both sides have the same instances. */
    for (; node->width == 1 && same < left->count && same < right->count &&
           left->members[same].id == right->members[same].id;
         same++)
        *expr_row_add(node, pairing->row, &left->members[same], same, same) =
            combine(node, left->cells[same], right->cells[same], pairing->env);
    for (uint32_t i = same, j = same; i < left->count || j < right->count;) {
        if (j == right->count || (i < left->count && left->members[i].id < right->members[j].id))
            add_pair(pairing, 0, i++, EXPR_NONE);
        else if (i == left->count || right->members[j].id < left->members[i].id)
            add_pair(pairing, 1, EXPR_NONE, j++);
        else
            add_pair(pairing, 0, i++, j++);
    }
}

static void pair_with_leader(const struct pairing *pairing, int leader)
{
    const struct expr_type *other = &pairing->node->operands[!leader]->type;
    const struct expr_row *row = pairing->sides[leader];

    for (uint32_t i = 0, found = 0; i < row->count; i++) {
        const struct metric_instance *instance = row->members[i].instance;

        if (!other->indom || other->listed)
            found = other->indom ? i : 0;
        else
            found =
                instance ? metricd_expr_row_find_name(pairing->sides[!leader], instance->name, found + 1) : EXPR_NONE;
        add_pair(pairing, leader, leader ? found : i, leader ? i : found);
    }
}

/* The commonest case, as in `disk.dev.read > 10`: one sample, and a single value on the right. */
static inline void pair_with_single(const struct expr_node *node, struct expr_row *row, const struct expr_row *left,
                                    const struct expr_row *right, const struct expr_env *env)
{
    for (uint32_t i = 0; i < left->count; i++)
        *expr_row_add(node, row, left->members[i].instance || node->type.indom ? &left->members[i] : right->members, i,
                      0) = combine(node, left->cells[i], *right->cells, env);
}

/* A rule's test against one known limit, for any number of samples. A table stands for the operator. */
static inline void compare_with_limit(const struct expr_node *node, struct expr_row *row, const struct expr_row *left,
                                      const struct expr_row *right)
{
    enum { BELOW = 1, SAME = 2, ABOVE = 4 };
    static const unsigned char true_when[] = {
        [OP_LESS] = BELOW, [OP_AT_MOST] = BELOW | SAME, [OP_MORE] = ABOVE, [OP_AT_LEAST] = ABOVE | SAME,
        [OP_EQUAL] = SAME, [OP_UNEQUAL] = BELOW | ABOVE};
    const unsigned wanted = true_when[node->op];
    const double limit = right->cells->datum.d;
    const struct expr_member *like = node->type.indom || left->members->instance ? left->members : right->members;
    const struct expr_cell *from = left->cells;
    struct expr_member *members = row->members;
    struct expr_cell *cells = row->cells;
    const size_t count = row->count = left->count, cell_count = count * node->width;

    for (uint32_t i = 0; i < count; i++)
        members[i] = (struct expr_member){like[i].instance, like[i].id, {i, 0}};
    for (size_t i = 0; i < cell_count; i++) {
        double number = from[i].datum.d;
        unsigned order = number < limit ? BELOW : number > limit ? ABOVE : number == limit ? SAME : 0;

        if (from[i].has_floor && number >= limit)
            cells[i] = expr_truth(wanted & ABOVE);
        else if (from[i].state != CELL_KNOWN)
            cells[i] = (struct expr_cell){.state = from[i].state};
        else
            cells[i] = order ? expr_truth(wanted & order) : expr_unknown;
    }
}

void expr_fill_pair(struct expr_node *node, size_t row, const struct expr_env *env)
{
    const struct expr_type *types[2] = {&node->operands[0]->type, &node->operands[1]->type};
    const struct expr_row *left = expr_row(node->operands[0], row), *right = expr_row(node->operands[1], row);
    struct pairing pairing = {node, &node->rows[row], {left, right}, env};
    int leader = types[1]->indom && (!types[0]->indom || (types[1]->listed && !types[0]->listed));

    expr_row_begin(node, pairing.row, left->count + right->count, pairing.sides[leader]);
    pairing.row->epoch = expr_mix(expr_mix(1, left->epoch), right->epoch);
    pairing.row->clock = left->clock ? left->clock : right->clock;
    pairing.row->host = node->host_count ? node->hosts[row] : left->host != EXPR_NONE ? left->host : right->host;
    if (!types[1]->indom && node->operands[1]->width == 1 && env->rules && expr_is_comparison(node->op) &&
        types[0]->type == METRIC_DOUBLE && right->cells->state == CELL_KNOWN)
        compare_with_limit(node, pairing.row, left, right);
    else if (!types[1]->indom && node->width == 1)
        pair_with_single(node, pairing.row, left, right, env);
    else if (types[0]->indom && types[1]->indom && !node->type.listed && left->host == right->host &&
             (node->host_count || !env->rules))
        pair_by_id(&pairing);
    else
        pair_with_leader(&pairing, leader);
}

static struct expr_cell cell_by_id(const struct expr_node *operand, uint64_t id)
{
    const struct expr_row *row = operand->rows;
    size_t low = 0, high = row->count;

    if (!operand->type.indom)
        return expr_cell(operand, row, 0, 0);
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (row->members[middle].id == id)
            return row->cells[middle];
        if (row->members[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return expr_missing;
}

static struct expr_cell choose(const struct expr_node *node, uint64_t id)
{
    struct expr_cell guard = as_truth(node->operands[0], cell_by_id(node->operands[0], id));

    if (guard.state != CELL_KNOWN)
        return (struct expr_cell){.state = guard.state};
    size_t side = expr_is(guard, false);
    const struct expr_node *arm = node->operands[1 + side];
    struct expr_cell cell = cell_by_id(arm, id);
    if (cell.has_floor)
        return expr_above(cell.datum.d * node->scales[side]);
    if (cell.state != CELL_KNOWN || !metric_type_is_numeric(arm->type.type))
        return cell;
    return expr_typed(node->type.type, expr_number(arm->type.type, cell.datum) * node->scales[side]);
}

/* Only derived metrics have it, so there is one host and one sample. */
void expr_fill_choice(struct expr_node *node)
{
    const struct expr_node *leader = node->operands[0];
    size_t side = expr_is(as_truth(leader, cell_by_id(leader, 0)), false);
    /* A counter has no rate from one arm to the other. */
    uint64_t epoch = expr_mix(!leader->type.indom && node->type.semantics == METRIC_COUNTER ? side : 0, 2);

    if (node->type.indom && !leader->type.indom)
        leader = node->operands[1 + side]->type.indom ? node->operands[1 + side] : node->operands[2 - side];
    expr_row_begin(node, node->rows, leader->rows->count, leader->rows);
    node->rows->epoch = expr_mix(expr_mix(epoch, node->operands[1]->rows->epoch), node->operands[2]->rows->epoch);
    for (uint32_t i = 0; i < leader->rows->count; i++)
        *expr_row_add(node, node->rows, &leader->rows->members[i], i, EXPR_NONE) =
            choose(node, leader->rows->members[i].id);
}
