/* Operators of two operands, and `? :`.
 *
 * The first half of this file works out one cell from two. The second decides which members make a pair. A single
 * value pairs with every member, and lists that are written out with # pair in order. Otherwise an instance pairs with
 * itself. On one host the two rows rise by id, so they are merged; between hosts, ids mean nothing and names decide. */
#include "evaluate.h"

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
    return cell.state == CELL_KNOWN && metricd_is_real(operand->type.type) ? expr_truth(cell.datum.d != 0) : cell;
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

/* Compares a cell that has a floor with a known number. `order` is 1 if that cell is on the left, and else -1. */
static struct expr_cell compare_floor(enum expr_op op, int order, long double floor, bool may_equal, long double number)
{
    bool if_greater = compare(op, order);

    if (floor > number)
        return expr_truth(if_greater);
    if (floor == number && (!may_equal || if_greater == compare(op, 0)))
        return expr_truth(if_greater);
    return expr_unbounded;
}

/* At least one side has a floor. The result has one too, where it cannot fall as such a side rises. */
__attribute__((cold)) static struct expr_cell combine_floors(const struct expr_node *node, struct expr_cell left,
                                                             struct expr_cell right, const struct expr_env *env)
{
    bool left_known = left.state == CELL_KNOWN, right_known = right.state == CELL_KNOWN;

    if (!(left_known || left.has_floor) || !(right_known || right.has_floor))
        return expr_unbounded;

    long double a = expr_least(node->operands[0]->type.type, left) * (env->rules ? 1 : node->scales[0]);
    long double b = expr_least(node->operands[1]->type.type, right) * (env->rules ? 1 : node->scales[1]);
    bool may_equal = (left_known || left.may_equal_floor) && (right_known || right.may_equal_floor);

    if (expr_is_comparison(node->op) && right_known)
        return compare_floor(node->op, 1, a, may_equal, b);
    if (expr_is_comparison(node->op) && left_known)
        return compare_floor(node->op, -1, b, may_equal, a);
    if (node->op == OP_ADD)
        return expr_above((double)(a + b), may_equal);
    if (node->op == OP_SUBTRACT && right_known)
        return expr_above((double)(a - b), may_equal);
    if (node->op == OP_MULTIPLY && a > 0 && b > 0)
        return expr_above((double)(a * b), may_equal);
    if (node->op == OP_DIVIDE && right_known && b > 0)
        return expr_above((double)(a / b), may_equal);
    return expr_unbounded;
}

/* One side can decide, whatever the other is: `true || unknown` is true, and `false && unknown` is false. */
static inline struct expr_cell combine_truths(const struct expr_node *node, struct expr_cell left,
                                              struct expr_cell right)
{
    bool decisive = node->op == OP_OR;

    if (expr_is(as_truth(node->operands[0], left), decisive) || expr_is(as_truth(node->operands[1], right), decisive))
        return expr_truth(decisive);
    if (left.state != CELL_KNOWN || right.state != CELL_KNOWN)
        return expr_undecided(left, right);
    return expr_truth(!decisive);
}

static inline struct expr_cell combine(const struct expr_node *node, struct expr_cell left, struct expr_cell right,
                                       const struct expr_env *env)
{
    if (node->op == OP_AND || node->op == OP_OR)
        return combine_truths(node, left, right);
    if (left.state != CELL_KNOWN || right.state != CELL_KNOWN)
        return left.has_floor || right.has_floor ? combine_floors(node, left, right, env) : expr_undecided(left, right);
    if (env->rules && node->operands[0]->type.type == METRIC_DOUBLE)
        return calculate_doubles(node->op, left.datum.d, right.datum.d);
    return calculate(node, left.datum, right.datum);
}

enum side { LEFT, RIGHT };

struct pairing {
    const struct expr_node *node;
    struct expr_row *row;
    struct expr_row *sides[2];
    const struct expr_env *env;
};

/* The new member is named after that of the `leading` side, if that has a name. */
static void add_pair(const struct pairing *pairing, enum side leading, uint32_t left, uint32_t right)
{
    const struct expr_node *node = pairing->node;
    const uint32_t from[2] = {left, right};
    const struct expr_member *like = &pairing->sides[leading]->members[from[leading]];

    if (!like->instance && !node->type.indom)
        like = &pairing->sides[!leading]->members[from[!leading]];
    struct expr_cell *cells = expr_row_add(node, pairing->row, like, left, right);
    for (size_t sample = 0; sample < node->width; sample++)
        cells[sample] = combine(node, expr_cell(node->operands[0], pairing->sides[LEFT], left, sample),
                                expr_cell(node->operands[1], pairing->sides[RIGHT], right, sample), pairing->env);
}

static inline bool is_same_member(const char *indom, const struct expr_member *a, const struct expr_member *b)
{
    return a->id == b->id && (a->instance == b->instance || expr_same_instance(indom, a->instance, b->instance));
}

/* The member of `row` that is the same instance under another id, as when two agents serve it; or EXPR_NONE. */
static uint32_t find_under_other_id(const char *indom, struct expr_row *row, const struct expr_member *member)
{
    if (!member->instance || !expr_name_identifies(indom))
        return EXPR_NONE;
    return metricd_expr_row_find_name(row, member->instance->name, SIZE_MAX);
}

/* An instance that one side lacks is kept, since `true || unknown` is true. */
static void pair_on_one_host(const struct pairing *pairing)
{
    struct expr_row *left = pairing->sides[LEFT], *right = pairing->sides[RIGHT];
    const struct expr_node *node = pairing->node;
    const char *indom = node->type.indom;
    size_t shorter = left->count < right->count ? left->count : right->count;
    uint32_t i = 0;

    /* Nearly always, both sides have the same instances and one sample. */
    for (; node->width == 1 && i < shorter && is_same_member(indom, &left->members[i], &right->members[i]); i++)
        *expr_row_add(node, pairing->row, &left->members[i], i, i) =
            combine(node, left->cells[i], right->cells[i], pairing->env);

    for (uint32_t j = i; i < left->count || j < right->count;) {
        const struct expr_member *a = i < left->count ? &left->members[i] : NULL;
        const struct expr_member *b = j < right->count ? &right->members[j] : NULL;

        if (a && b && is_same_member(indom, a, b)) {
            add_pair(pairing, LEFT, i++, j++);
        } else if (a && (!b || a->id <= b->id)) {
            add_pair(pairing, LEFT, i++, find_under_other_id(indom, right, a));
        } else {
            if (b && find_under_other_id(indom, left, b) == EXPR_NONE)
                add_pair(pairing, RIGHT, EXPR_NONE, j);
            j++;
        }
    }
}

/* The result has the members of the leading side. Each pairs with a single value, by position, or by name. */
static void pair_with_leading(const struct pairing *pairing, enum side leading)
{
    const struct expr_type *other = &pairing->node->operands[!leading]->type;
    const struct expr_row *row = pairing->sides[leading];

    for (uint32_t i = 0; i < row->count; i++) {
        const struct metric_instance *instance = row->members[i].instance;
        uint32_t partner = EXPR_NONE;

        if (!other->indom)
            partner = 0;
        else if (other->listed)
            partner = i;
        else if (instance)
            partner = metricd_expr_row_find_name(pairing->sides[!leading], instance->name, i);
        if (leading == LEFT)
            add_pair(pairing, LEFT, i, partner);
        else
            add_pair(pairing, RIGHT, partner, i);
    }
}

/* The commonest case, as in `disk.dev.read > 10`: one sample, and a single value on the right. */
static inline void pair_with_single(const struct expr_node *node, struct expr_row *row, const struct expr_row *left,
                                    const struct expr_row *right, const struct expr_env *env)
{
    for (uint32_t i = 0; i < left->count; i++) {
        const struct expr_member *like = &left->members[i];

        if (!like->instance && !node->type.indom)
            like = right->members;
        *expr_row_add(node, row, like, i, 0) = combine(node, left->cells[i], *right->cells, env);
    }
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
    const size_t count = left->count, cell_count = count * node->width;

    row->count = count;
    for (uint32_t i = 0; i < count; i++)
        members[i] = (struct expr_member){like[i].instance, like[i].id, {i, 0}};
    for (size_t i = 0; i < cell_count; i++) {
        double number = from[i].datum.d;

        if (from[i].has_floor)
            cells[i] = compare_floor(node->op, 1, number, from[i].may_equal_floor, limit);
        else if (from[i].state != CELL_KNOWN)
            cells[i] = (struct expr_cell){.state = from[i].state};
        else if (number < limit)
            cells[i] = expr_truth(wanted & BELOW);
        else if (number > limit)
            cells[i] = expr_truth(wanted & ABOVE);
        else
            cells[i] = number == limit ? expr_truth(wanted & SAME) : expr_unknown;
    }
}

/* The side whose members the result has: the one with instances, and of two such, one that lists them. */
static inline enum side leading_side(const struct expr_type *left, const struct expr_type *right)
{
    return right->indom && (!left->indom || (right->listed && !left->listed)) ? RIGHT : LEFT;
}

static inline bool is_test_against_limit(const struct expr_node *node, const struct expr_row *right,
                                         const struct expr_env *env)
{
    const struct expr_node *limit = node->operands[1];

    if (!env->rules || !expr_is_comparison(node->op) || node->operands[0]->type.type != METRIC_DOUBLE)
        return false;
    return !limit->type.indom && limit->width == 1 && right->cells->state == CELL_KNOWN;
}

/* Whether both sides have all their instances, under the ids of one host. */
static inline bool is_on_one_host(const struct pairing *pairing)
{
    const struct expr_node *node = pairing->node;

    if (!node->operands[0]->type.indom || !node->operands[1]->type.indom || node->type.listed)
        return false;
    return pairing->sides[LEFT]->host == pairing->sides[RIGHT]->host && (node->host_count || !pairing->env->rules);
}

void expr_fill_pair(struct expr_node *node, size_t index, const struct expr_env *env)
{
    struct expr_row *left = expr_row(node->operands[0], index), *right = expr_row(node->operands[1], index);
    struct expr_row *row = &node->rows[index];
    struct pairing pairing = {node, row, {left, right}, env};
    enum side leading = leading_side(&node->operands[0]->type, &node->operands[1]->type);

    expr_row_begin(node, row, left->count + right->count, pairing.sides[leading]);
    row->epoch = expr_mix(expr_mix(1, left->epoch), right->epoch);
    row->clock = left->clock ? left->clock : right->clock;
    if (node->host_count)
        row->host = node->hosts[index];
    else
        row->host = left->host != EXPR_NONE ? left->host : right->host;

    if (is_test_against_limit(node, right, env))
        compare_with_limit(node, row, left, right);
    else if (!node->operands[1]->type.indom && node->width == 1)
        pair_with_single(node, row, left, right, env);
    else if (is_on_one_host(&pairing))
        pair_on_one_host(&pairing);
    else
        pair_with_leading(&pairing, leading);
}

/* The position of the first member whose id is at least this. */
static uint32_t seek_id(const struct expr_row *row, uint64_t id)
{
    size_t low = 0, high = row->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (row->members[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

/* The operand's cell for the same instance as `member`, which is probably at position `hint`. */
static struct expr_cell cell_for(const struct expr_node *operand, const struct expr_member *member, uint32_t hint)
{
    const char *indom = operand->type.indom;
    struct expr_row *row = operand->rows;

    if (!indom)
        return expr_cell(operand, row, 0, 0);

    uint32_t at = hint < row->count && row->members[hint].id == member->id ? hint : seek_id(row, member->id);
    if (at == row->count || !is_same_member(indom, &row->members[at], member))
        at = find_under_other_id(indom, row, member);
    return expr_cell(operand, row, at, 0);
}

static struct expr_cell choose(const struct expr_node *node, const struct expr_member *member, uint32_t position)
{
    struct expr_cell guard = as_truth(node->operands[0], cell_for(node->operands[0], member, position));

    if (guard.state != CELL_KNOWN)
        return expr_undecided(guard, guard);

    enum side side = expr_is(guard, true) ? LEFT : RIGHT;
    const struct expr_node *arm = node->operands[1 + side];
    struct expr_cell cell = cell_for(arm, member, position);
    if (cell.has_floor)
        return expr_scale_floor(cell, node->scales[side]);
    if (cell.state != CELL_KNOWN || !metric_type_is_numeric(arm->type.type))
        return cell;
    return expr_typed(node->type.type, expr_number(arm->type.type, cell.datum) * node->scales[side]);
}

/* Only derived metrics have it, so there is one host and one sample. The result has the members of the guard; or if
 * that is a single value, those of the arm that it chooses. */
void expr_fill_choice(struct expr_node *node)
{
    const struct expr_node *guard = node->operands[0], *leading = guard;
    uint64_t epoch = expr_mix(0, 2);

    if (!guard->type.indom) {
        enum side side = expr_is(as_truth(guard, expr_cell(guard, guard->rows, 0, 0)), false) ? RIGHT : LEFT;
        const struct expr_node *arm = node->operands[1 + side], *other_arm = node->operands[2 - side];

        /* A counter has no rate from one arm to the other. */
        if (node->type.semantics == METRIC_COUNTER)
            epoch = expr_mix(side, 2);
        if (node->type.indom)
            leading = arm->type.indom ? arm : other_arm;
    }

    const struct expr_row *from = leading->rows;
    expr_row_begin(node, node->rows, from->count, from);
    node->rows->epoch = expr_mix(expr_mix(epoch, node->operands[1]->rows->epoch), node->operands[2]->rows->epoch);
    for (uint32_t i = 0; i < from->count; i++)
        *expr_row_add(node, node->rows, &from->members[i], i, EXPR_NONE) = choose(node, &from->members[i], i);
}
