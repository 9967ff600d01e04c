/* What the parts of the evaluator share. Each expr_fill_* fills one row of a node from its operands' rows. */
#ifndef EXPR_EVALUATE_H
#define EXPR_EVALUATE_H

#include "check.h"

#include <math.h>

void expr_fill_metric(struct expr_node *node, size_t index, const struct expr_env *env);
void expr_fill_pair(struct expr_node *node, size_t index, const struct expr_env *env);
void expr_fill_choice(struct expr_node *node);
void expr_fill_remembering(struct expr_node *node, size_t index, const struct expr_env *env);
void expr_fill_reduction(struct expr_node *node, size_t index, const struct expr_env *env);
/* Accepts NULL. */
void expr_memory_free(struct expr_memory *memory);

/* Rows. */

/* Replaces the row's storage, and so loses its members. */
void expr_row_grow(const struct expr_node *node, struct expr_row *row, size_t capacity);

/* Empties the row, makes room for `capacity` members, and copies where and when `model` (unless NULL) is from. */
static inline void expr_row_begin(const struct expr_node *node, struct expr_row *row, size_t capacity,
                                  const struct expr_row *model)
{
    if (capacity > row->capacity)
        expr_row_grow(node, row, capacity);
    row->count = 0;
    row->by_name.count = 0;
    row->instances = model ? model->instances : NULL;
    row->host = model ? model->host : EXPR_NONE;
    row->epoch = model ? model->epoch : 0;
    row->clock = model ? model->clock : 0;
}

/* Adds a member for the same instance as `like`, or for none if that is NULL. Returns its cells, to be filled. */
static inline struct expr_cell *expr_row_add(const struct expr_node *node, struct expr_row *row,
                                             const struct expr_member *like, uint32_t left, uint32_t right)
{
    row->members[row->count] = (struct expr_member){like ? like->instance : NULL, like ? like->id : 0, {left, right}};
    return &row->cells[row->count++ * node->width];
}

/* Instances. */

/* The position of the result's value whose instance has exactly this name, or EXPR_NONE. */
uint32_t expr_result_find_name(const struct metric_result *result, struct expr_name_index *index, const char *name);
/* Whether two instances of the domain, which may come from different lists, are one thing. */
bool expr_same_instance(const char *indom, const struct metric_instance *a, const struct metric_instance *b);
/* Whether two instances of the domain that have one name are one thing, whatever their ids. */
bool expr_name_identifies(const char *indom);

/* Increases, which series/change.h describes. */

struct increases;

/* The position of the first increase whose id is at least this. */
size_t expr_seek_increase(const struct increases *increases, uint64_t id);
/* Those of the node's row, if it is a derived sum or multiple of the counters of processes in a replay; else NULL. */
struct increases *expr_increases(const struct expr_node *node, const struct expr_row *row, const struct expr_env *env,
                                 struct metric_arena *arena);

/* Cells. */

static const struct expr_cell expr_missing = {.state = CELL_MISSING}, expr_unknown = {.state = CELL_UNKNOWN};
/* What comes of a number with a floor, where the result has none. It might be anything, so no aggregate ignores it. */
static const struct expr_cell expr_unbounded = {{.d = -INFINITY}, CELL_UNKNOWN, .has_floor = true};

/* A long double holds every 64-bit integer, on the machines whose counters get that far. */
static inline long double expr_number(enum metric_type type, union metric_datum datum)
{
    if (metricd_is_real(type))
        return datum.d;
    return metricd_is_signed(type) ? (long double)datum.i : (long double)datum.u;
}

/* The number of a cell that is known, or the floor of one that has a floor. */
static inline long double expr_least(enum metric_type type, struct expr_cell cell)
{
    return cell.has_floor ? cell.datum.d : expr_number(type, cell.datum);
}

/* Unknown if it is NaN. */
static inline struct expr_cell expr_real(double number)
{
    return (struct expr_cell){{.d = number}, isnan(number) ? CELL_UNKNOWN : CELL_KNOWN};
}

/* An unknown number that is above `floor`, or with `may_equal` at least that. */
static inline struct expr_cell expr_above(double floor, bool may_equal)
{
    return isnan(floor) ? expr_unbounded : (struct expr_cell){{.d = floor}, CELL_UNKNOWN, true, may_equal};
}

/* A cell that has a floor, multiplied by a positive factor. */
static inline struct expr_cell expr_scale_floor(struct expr_cell cell, double factor)
{
    return expr_above(cell.datum.d * factor, cell.may_equal_floor);
}

/* What comes of two cells, of which at least one is not known, where nothing more can be said. */
static inline struct expr_cell expr_undecided(struct expr_cell a, struct expr_cell b)
{
    if (a.has_floor || b.has_floor)
        return expr_unbounded;
    return (struct expr_cell){.state = a.state > b.state ? a.state : b.state};
}

/* Unknown if the type cannot hold the number. */
static inline struct expr_cell expr_typed(enum metric_type type, long double number)
{
    if (metricd_is_real(type))
        return expr_real(type == METRIC_FLOAT ? (float)number : (double)number);
    if (metricd_is_signed(type))
        return number >= -0x1p63L && number < 0x1p63L ? (struct expr_cell){{.i = (int64_t)number}} : expr_unknown;
    return number >= 0 && number < 0x1p64L ? (struct expr_cell){{.u = (uint64_t)number}} : expr_unknown;
}

/* A result has no value for a number that has only a floor. So that rules and other definitions can still use such
 * numbers, the result of a derived gauge lists them in its `reserved` field. */
struct expr_floors {
    size_t count;
    struct expr_floor {
        uint64_t id; /* rising; 0 for a single value */
        struct expr_cell cell;
    } items[];
};

/* NULL if it has none. A counter's field has another use, which series/change.h describes. */
static inline const struct expr_floors *expr_floors_of(const struct metric_result *result)
{
    return result->desc->semantics == METRIC_COUNTER ? NULL : result->reserved;
}

#endif
