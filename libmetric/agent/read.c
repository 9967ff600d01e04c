/* Rows and reads. */
#include "read.h"

#include "base/shared.h"

#include <stdlib.h>

static void clear_row(void *row)
{
    metric_arena_free(&((struct agent_row *)row)->arena);
}

void row_unref(struct agent_row *row)
{
    shared_unref(row, clear_row);
}

size_t rows_position(struct agent_row *const *rows, size_t count, const char *name)
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(rows[middle]->desc.name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void clear_list(void *object)
{
    struct row_list *list = object;

    for (size_t i = 0; i < list->count; i++)
        row_unref(list->items[i]);
    free(list->items);
}

void row_list_unref(struct row_list *list)
{
    shared_unref(list, clear_list);
}

bool row_list_equal(const struct row_list *a, const struct row_list *b)
{
    return a == b || (a && b && a->count == b->count && memcmp(a->items, b->items, a->count * sizeof *a->items) == 0);
}

static void clear_read(void *object)
{
    struct read *read = object;

    for (size_t i = 0; read->results && !read->borrowed && i < read->rows->count; i++)
        if (read->results[i].instances)
            metric_instances_unref(read->results[i].instances);
    row_list_unref(read->rows);
    metric_sample_unref(read->borrowed);
    metric_arena_free(&read->arena);
}

void read_unref(struct read *read)
{
    shared_unref(read, clear_read);
}

void read_begin(struct read *read)
{
    read->results = metric_arena_alloc(&read->arena, read->rows->count, sizeof *read->results);
    for (size_t i = 0; i < read->rows->count; i++)
        read->results[i].desc = &read->rows->items[i]->desc;
}

void read_fail(struct read *read, const struct metric_error *cause)
{
    const char *message = metric_arena_strdup(&read->arena, cause->text);

    read_begin(read);
    for (size_t i = 0; i < read->rows->count; i++) {
        read->results[i].error = cause->code;
        read->results[i].message = message;
    }
}
