/* What the parts of the evaluator share. Each expr_fill_* fills one row of a node from its operands' rows. */
#ifndef EXPR_ROWS_H
#define EXPR_ROWS_H

#include "check.h"

#include <math.h>

static const struct expr_cell expr_missing = {.state = CELL_MISSING}, expr_unknown = {.state = CELL_UNKNOWN};

void expr_row_grow(const struct expr_node *node, struct expr_row *row, size_t capacity);

/* Empties the row, makes room for `capacity` members, and copies where and when `model` (unless NULL) is from. */
static inline void expr_row_begin(const struct expr_node *node, struct expr_row *row, size_t capacity,
                                  const struct expr_row *model)
{
    if (capacity > row->capacity)
        expr_row_grow(node, row, capacity);
    row->count = 0;
    row->instances = model ? model->instances : NULL;
    row->host = model ? model->host : EXPR_NONE;
    row->epoch = model ? model->epoch : 0;
    row->clock = model ? model->clock : 0;
}

/* Returns the new member's cells. */
static inline struct expr_cell *expr_row_add(const struct expr_node *node, struct expr_row *row,
                                             const struct expr_member *like, uint32_t left, uint32_t right)
{
    row->members[row->count] = (struct expr_member){like ? like->instance : NULL, like ? like->id : 0, {left, right}};
    return &row->cells[row->count++ * node->width];
}

void expr_fill_pair(struct expr_node *node, size_t row, const struct expr_env *env);
void expr_fill_choice(struct expr_node *node);
void expr_fill_remembering(struct expr_node *node, size_t index, const struct expr_env *env);
void expr_fill_reduction(struct expr_node *node, size_t row, const struct expr_env *env);
void expr_memory_free(struct expr_memory *memory);

/* A long double holds every 64-bit integer, on the machines whose counters get that far. */
static inline long double expr_number(enum metric_type type, union metric_datum datum)
{
    return expr_is_real(type) ? datum.d : expr_is_signed(type) ? (long double)datum.i : (long double)datum.u;
}

static inline struct expr_cell expr_real(double number)
{
    return (struct expr_cell){{.d = number}, isnan(number) ? CELL_UNKNOWN : CELL_KNOWN};
}

/* An unknown number that is above `floor`, unless that is NaN. */
static inline struct expr_cell expr_above(double floor)
{
    return (struct expr_cell){{.d = floor}, CELL_UNKNOWN, !isnan(floor)};
}

/* Unknown if the type cannot hold the number. */
static inline struct expr_cell expr_typed(enum metric_type type, long double number)
{
    if (expr_is_real(type))
        return expr_real(type == METRIC_FLOAT ? (float)number : (double)number);
    if (expr_is_signed(type))
        return number >= -0x1p63L && number < 0x1p63L ? (struct expr_cell){{.i = (int64_t)number}} : expr_unknown;
    return number >= 0 && number < 0x1p64L ? (struct expr_cell){{.u = (uint64_t)number}} : expr_unknown;
}

#endif
