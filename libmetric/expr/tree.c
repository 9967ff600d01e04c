/* Trees: walking and releasing them, and messages about their text. */
#include "evaluate.h"

#include "regex/regex.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int metricd_expr_fail(struct expr_place place, struct metric_error *err, const char *format, ...)
{
    char text[sizeof err->text];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    metric_fail(err, -EINVAL, "%.200s:%u:%u: %s", place.file, place.line, place.column, text);
    return -EINVAL;
}

void metricd_expr_walk(struct expr_node *node, void (*visit)(struct expr_node *node, void *state), void *state)
{
    visit(node, state);
    for (size_t i = 0; i < METRIC_COUNT(node->operands) && node->operands[i]; i++)
        metricd_expr_walk(node->operands[i], visit, state);
}

static void forget_node(struct expr_node *node, void *unused)
{
    (void)unused;
    if (node->original)
        node->rows = NULL;
    node->original = NULL;
    for (size_t i = 0; node->rows && i < expr_row_count(node); i++) {
        free(node->rows[i].members);
        free(node->rows[i].by_name.buckets);
        expr_memory_free(node->rows[i].memory);
    }
    free(node->rows);
    node->rows = NULL;
}

void metricd_expr_forget(struct expr_node *node)
{
    metricd_expr_walk(node, forget_node, NULL);
}

void metricd_expr_pool_free(struct expr_pool *pool)
{
    for (struct expr_node *node = pool->newest; node; node = node->next_made) {
        forget_node(node, NULL);
        expr_regex_free(node->regex);
    }
    pool->newest = NULL;
    metric_arena_free(&pool->arena);
}
