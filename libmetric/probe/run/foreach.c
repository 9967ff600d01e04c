/* Loops over arrays. */
#include "script.h"

#include <stdlib.h>

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_values(const struct array_row *a, const struct array_row *b, const struct node *loop)
{
    const struct variable *array = loop->a->variable;

    if (loop->number > 0) {
        size_t column = (size_t)loop->number - 1;
        struct metric_span x = key_part(a, array->key_types, column);
        struct metric_span y = key_part(b, array->key_types, column);

        if (array->key_types[column] == TYPE_LONG)
            return compare_numbers(key_number(x), key_number(y));
        return span_compare(x, y);
    }
    if (array->type == TYPE_STATS)
        return compare_numbers(stats_figure(a->value.stats, loop->op), stats_figure(b->value.stats, loop->op));
    if (array->type == TYPE_STRING)
        return span_compare(text_span(a->value.text), text_span(b->value.text));
    return compare_numbers(a->value.number, b->value.number);
}

/* Equal rows stay in the order in which they came. */
static int compare_rows(const void *first, const void *second, void *state)
{
    const struct array_row *a = *(struct array_row *const *)first;
    const struct array_row *b = *(struct array_row *const *)second;
    const struct node *loop = state;
    int order = loop->descending ? compare_values(b, a, loop) : compare_values(a, b, loop);

    return order ? order : compare_numbers(a->serial, b->serial);
}

static void bind_row(struct machine *machine, const struct node *loop, const struct array_row *row)
{
    const struct variable *array = loop->a->variable;

    for (size_t i = 0; i < loop->list.count; i++) {
        struct metric_span part = key_part(row, array->key_types, i);
        union value key;

        if (array->key_types[i] == TYPE_LONG)
            key.number = key_number(part);
        else
            key.text = text_new(part.start, part.length);
        variable_set(machine, loop->list.items[i], key);
    }
    if (loop->b && array->type == TYPE_STRING)
        text_hold(row->value.text);
    if (loop->b)
        variable_set(machine, loop->b, row->value);
}

void execute_foreach(struct machine *machine, const struct node *loop)
{
    struct array *array = &loop->a->variable->array;
    int64_t limit = loop->c ? evaluate_number(machine, loop->c) : INT64_MAX;
    struct array_rows rows = variable_rows(machine, loop->a);

    if (loop->number && rows.count) {
        qsort_r(rows.items, rows.count, sizeof *rows.items, compare_rows, (void *)loop);
        machine->steps_left -= (int64_t)rows.count / 4;
    }
    array->readers++;
    for (size_t i = 0; i < rows.count && (int64_t)i < limit && !machine->flow; i++) {
        bind_row(machine, loop, rows.items[i]);
        execute(machine, loop->d);
        if (!loop_goes_on(machine))
            break;
    }
    array->readers--;
    free(rows.items);
}
