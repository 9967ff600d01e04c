/* From series to the cells of a table, with instances across or down. */
#include "pmrep.h"

#include <stdlib.h>

enum { USUAL_WIDTH = 8, USUAL_PRECISION = 3, LONGEST_NAME = 40 };

static struct cell cell_of(const struct report *report, const struct series *series,
                           const struct metric_instance *instance, struct metric_arena *arena)
{
    long precision = series->field->precision != UNSET ? series->field->precision : report->precision;
    struct metric_buffer exact = {0};
    union metric_datum datum;
    enum metric_type type = series_value(series, instance, &datum);

    if (type == METRIC_NO_TYPE || type == METRIC_STRING)
        return (struct cell){type == METRIC_STRING ? datum.s : NULL};
    if (type == METRIC_FLOAT || type == METRIC_DOUBLE)
        return (struct cell){
            metric_arena_format(arena, "%.*f", precision == UNSET ? USUAL_PRECISION : (int)precision, datum.d), true};
    metric_buffer_add_datum(&exact, type, datum);
    struct cell cell = {metric_arena_strdup(arena, exact.bytes), true};
    metric_buffer_free(&exact);
    return cell;
}

/* In text, one long name must not push all else off the screen. */
static const char *name_of(const struct report *report, const struct metric_instance *instance,
                           struct metric_arena *arena)
{
    int length = LONGEST_NAME - 3;

    if (!instance || report->cli->format != CLI_TEXT_FORMAT || strlen(instance->name) <= LONGEST_NAME)
        return instance ? instance->name : "";
    while (length > 0 && (instance->name[length] & 0xc0) == 0x80)
        length--;
    return metric_arena_format(arena, "%.*s...", length, instance->name);
}

static struct column column_of(const struct report *report, const struct series *series,
                               const struct metric_instance *instance, struct metric_arena *arena)
{
    const struct metric_desc *desc = series->result->desc;
    long width = series->field->width != UNSET ? series->field->width : report->width;

    return (struct column){
        .key = metric_arena_format(arena, "%u %s %s %s", desc->selector, desc->name,
                                   series->statistic ? series->statistic : "", instance ? instance->name : ""),
        .heading = {series_title(series, report->cli->format == CLI_TEXT_FORMAT, arena),
                    name_of(report, instance, arena), series->units},
        .width = width == UNSET ? USUAL_WIDTH : (int)width,
        .left = report->rows_title && desc->type == METRIC_STRING,
    };
}

static struct grid instances_across(const struct report *report, struct view *view)
{
    struct grid grid = {.rows = 1};
    size_t total = 0;

    for (size_t i = 0; i < view->count; i++)
        total += series_size(&view->series[i]);
    grid.column = metric_arena_alloc(&view->arena, total, sizeof *grid.column);
    grid.cells = metric_arena_alloc(&view->arena, total, sizeof *grid.cells);
    for (const struct series *series = view->series; series < view->series + view->count; series++)
        for (size_t i = 0; i < series_size(series); i++) {
            grid.column[grid.columns] = column_of(report, series, series_instance(series, i), &view->arena);
            grid.cells[grid.columns++] = cell_of(report, series, series_instance(series, i), &view->arena);
        }
    return grid;
}

struct row {
    const char *indom;
    size_t domain;
    const struct metric_instance *instance;
    uint64_t order;
};

static int compare_rows(const void *a, const void *b)
{
    const struct row *x = a, *y = b;
    int by_name = strcmp(x->indom, y->indom);

    if (by_name)
        return by_name;
    if (x->domain != y->domain)
        return x->domain < y->domain ? -1 : 1;
    return (x->order > y->order) - (x->order < y->order);
}

/* Every instance that any series shows, once; by rank, or else by the number that people see. */
static size_t list_rows(struct view *view, struct row **out)
{
    size_t total = 0, count = 0;

    for (size_t i = 0; i < view->count; i++)
        total += series_size(&view->series[i]);
    struct row *rows = *out =
        metric_arena_alloc(&view->arena, total + 1, sizeof *rows); /* an empty one, if there are none */
    total = 0;
    for (const struct series *series = view->series; series < view->series + view->count; series++)
        for (size_t i = 0; series->result->desc->indom && i < series_size(series); i++) {
            const struct metric_instance *instance = series_instance(series, i);
            rows[total++] = (struct row){series->result->desc->indom, series->domain, instance,
                                         series->ranked_by ? i : instance->id << 32 | instance->id >> 32};
        }
    qsort(rows, total, sizeof *rows, compare_rows);
    for (size_t i = 0; i < total; i++)
        if (count == 0 || compare_rows(&rows[count - 1], &rows[i]) != 0)
            rows[count++] = rows[i];
    return count;
}

static struct grid instances_down(const struct report *report, struct view *view)
{
    struct row *rows;
    size_t count = list_rows(view, &rows);
    struct grid grid = {view->count + 1, count ? count : 1};

    grid.column = metric_arena_alloc(&view->arena, grid.columns, sizeof *grid.column);
    grid.cells = metric_arena_alloc(&view->arena, grid.columns * grid.rows, sizeof *grid.cells);
    grid.column[0] = (struct column){"", {report->rows_title, "", ""}, .left = true};
    for (size_t j = 0; j < view->count; j++)
        grid.column[j + 1] = column_of(report, &view->series[j], NULL, &view->arena);
    for (size_t i = 0; i < grid.rows; i++) {
        struct cell *cells = &grid.cells[i * grid.columns];

        cells[0].text = name_of(report, rows[i].instance, &view->arena);
        for (size_t j = 0; j < view->count; j++) {
            size_t domain = view->series[j].domain;

            if (!domain || domain == rows[i].domain)
                cells[j + 1] = cell_of(report, &view->series[j], rows[i].instance, &view->arena);
        }
    }
    return grid;
}

struct grid grid_make(const struct report *report, struct view *view)
{
    return report->rows_title ? instances_down(report, view) : instances_across(report, view);
}
