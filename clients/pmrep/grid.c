/* From series to the cells of a table, with instances across or down. */
#include "pmrep.h"

#include <metric-private/types.h>
#include <stdlib.h>

enum { USUAL_WIDTH = 8, USUAL_PRECISION = 3, LONGEST_NAME = 40 };

/* A field's own setting comes before the report's. */
static int first_set(long of_field, long of_report, int usual)
{
    if (of_field != UNSET)
        return (int)of_field;
    return of_report != UNSET ? (int)of_report : usual;
}

static struct report_cell cell_of(const struct report *report, const struct report_series *series,
                                  const struct metric_instance *instance, struct metric_arena *arena)
{
    union metric_datum datum;
    enum metric_type type = series_value(series, instance, &datum);

    if (type == METRIC_NO_TYPE)
        return (struct report_cell){NULL};
    if (type == METRIC_STRING)
        return (struct report_cell){datum.s};
    if (metricd_is_real(type)) {
        int precision = first_set(series->field->precision, report->precision, USUAL_PRECISION);

        return (struct report_cell){metric_arena_format(arena, "%.*f", precision, datum.d), .is_number = true};
    }

    struct metric_buffer exact = {0};
    metric_buffer_add_datum(&exact, type, datum);
    struct report_cell cell = {metric_arena_strdup(arena, exact.bytes), .is_number = true};
    metric_buffer_free(&exact);
    return cell;
}

static bool is_within_character(char byte)
{
    return (byte & 0xc0) == 0x80; /* in UTF-8 */
}

/* In text, one long name must not push all else off the screen. */
static const char *name_of(const struct report *report, const struct metric_instance *instance,
                           struct metric_arena *arena)
{
    int length = LONGEST_NAME - (int)strlen("...");

    if (!instance)
        return "";
    if (report->cli->format != CLI_TEXT_FORMAT || strlen(instance->name) <= LONGEST_NAME)
        return instance->name;
    while (length > 0 && is_within_character(instance->name[length]))
        length--;
    return metric_arena_format(arena, "%.*s...", length, instance->name);
}

static struct report_column column_of(const struct report *report, const struct report_series *series,
                                      const struct metric_instance *instance, struct metric_arena *arena)
{
    const struct metric_desc *desc = series->result->desc;
    const char *statistic = series->statistic ? series->statistic : "";
    const char *instance_name = instance ? instance->name : "";

    return (struct report_column){
        .key = metric_arena_format(arena, "%u %s %s %s", desc->selector, desc->name, statistic, instance_name),
        .heading = {series_title(series, report->cli->format == CLI_TEXT_FORMAT, arena),
                    name_of(report, instance, arena), series->units},
        .width = first_set(series->field->width, report->width, USUAL_WIDTH),
        .left = report->rows_title && desc->type == METRIC_STRING,
    };
}

static size_t count_cells(const struct report_view *view)
{
    size_t total = 0;

    for (size_t i = 0; i < view->count; i++)
        total += series_size(&view->series[i]);
    return total;
}

static struct report_grid instances_across(const struct report *report, struct report_view *view)
{
    struct report_grid grid = {.rows = 1};
    size_t total = count_cells(view);

    grid.column = metric_arena_alloc(&view->arena, total, sizeof *grid.column);
    grid.cells = metric_arena_alloc(&view->arena, total, sizeof *grid.cells);
    for (const struct report_series *series = view->series; series < view->series + view->count; series++)
        for (size_t i = 0; i < series_size(series); i++) {
            grid.column[grid.columns] = column_of(report, series, series_instance(series, i), &view->arena);
            grid.cells[grid.columns++] = cell_of(report, series, series_instance(series, i), &view->arena);
        }
    return grid;
}

struct instance_row {
    const char *indom;
    size_t domain;
    const struct metric_instance *instance;
    uint64_t order;
};

static int compare_rows(const void *a, const void *b)
{
    const struct instance_row *x = a, *y = b;
    int by_name = strcmp(x->indom, y->indom);

    if (by_name)
        return by_name;
    if (x->domain != y->domain)
        return x->domain < y->domain ? -1 : 1;
    return (x->order > y->order) - (x->order < y->order);
}

/* The low half of an id is the number that people see, so that goes first. */
static uint64_t order_by_number(const struct metric_instance *instance)
{
    return (instance->id << 32) | (instance->id >> 32);
}

/* Every instance that any series shows, once; by rank, or else by number. If there are none, the first row is empty. */
static size_t list_rows(struct report_view *view, struct instance_row **out)
{
    struct instance_row *rows = metric_arena_alloc(&view->arena, count_cells(view) + 1, sizeof *rows);
    size_t total = 0;
    size_t count = 0;

    *out = rows;
    for (const struct report_series *series = view->series; series < view->series + view->count; series++) {
        const char *indom = series->result->desc->indom;

        for (size_t i = 0; indom && i < series_size(series); i++) {
            const struct metric_instance *instance = series_instance(series, i);
            uint64_t order = series->ranked_by ? i : order_by_number(instance);

            rows[total++] = (struct instance_row){indom, series->domain, instance, order};
        }
    }
    qsort(rows, total, sizeof *rows, compare_rows);
    for (size_t i = 0; i < total; i++)
        if (count == 0 || compare_rows(&rows[count - 1], &rows[i]) != 0)
            rows[count++] = rows[i];
    return count;
}

static struct report_grid instances_down(const struct report *report, struct report_view *view)
{
    struct instance_row *rows;
    size_t count = list_rows(view, &rows);
    struct report_grid grid = {view->count + 1, count ? count : 1};

    grid.column = metric_arena_alloc(&view->arena, grid.columns, sizeof *grid.column);
    grid.cells = metric_arena_alloc(&view->arena, grid.columns * grid.rows, sizeof *grid.cells);
    grid.column[0] = (struct report_column){"", {report->rows_title, "", ""}, .left = true};
    for (size_t j = 0; j < view->count; j++)
        grid.column[j + 1] = column_of(report, &view->series[j], NULL, &view->arena);
    for (size_t i = 0; i < grid.rows; i++) {
        struct report_cell *cells = &grid.cells[i * grid.columns];

        cells[0].text = name_of(report, rows[i].instance, &view->arena);
        for (size_t j = 0; j < view->count; j++) {
            size_t domain = view->series[j].domain;

            if (!domain || domain == rows[i].domain)
                cells[j + 1] = cell_of(report, &view->series[j], rows[i].instance, &view->arena);
        }
    }
    return grid;
}

struct report_grid grid_make(const struct report *report, struct report_view *view)
{
    return report->rows_title ? instances_down(report, view) : instances_across(report, view);
}
