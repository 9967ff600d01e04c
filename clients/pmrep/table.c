/* Printing grids as text or CSV, under a heading that changes only when it must. */
#include "pmrep.h"

#include "print.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct table {
    const struct report *report;
    bool csv, begun, told_of_new_columns;
    size_t count; /* the columns of the heading that was last printed */
    struct column *columns;
    struct metric_arena arena;
    size_t rows_since_heading;
};

struct table *table_new(const struct report *report)
{
    struct table *table = metric_alloc(1, sizeof *table);

    table->report = report;
    table->csv = report->cli->format == CLI_CSV;
    return table;
}

void table_free(struct table *table)
{
    metric_arena_free(&table->arena);
    free(table);
}

/* Sets, for each column of the table, where it is in the grid or SIZE_MAX. Returns how many it found. Both keep
 * their order from sample to sample, so the search goes on from the last find. */
static size_t match(const struct table *table, const struct grid *grid, size_t *places)
{
    size_t found = 0, next = 0;

    for (size_t i = 0; i < table->count; i++) {
        places[i] = SIZE_MAX;
        for (size_t tried = 0; tried < grid->columns && places[i] == SIZE_MAX; tried++)
            if (strcmp(grid->column[(next + tried) % grid->columns].key, table->columns[i].key) == 0)
                places[i] = (next + tried) % grid->columns;
        next = places[i] == SIZE_MAX ? next : places[i] + 1;
        found += places[i] != SIZE_MAX;
    }
    return found;
}

static bool shows_line(const struct report *report, int line)
{
    return line == 0 || (line == 1 ? !report->no_instances : !report->no_units);
}

static void widen(int *width, const char *text)
{
    int needed = visible_width(text);

    *width = needed > *width ? needed : *width;
}

static void adopt(struct table *table, const struct grid *grid)
{
    metric_arena_free(&table->arena);
    table->count = grid->columns;
    table->columns = metric_arena_alloc(&table->arena, grid->columns, sizeof *table->columns);
    for (size_t i = 0; i < grid->columns; i++) {
        struct column *column = &table->columns[i];

        *column = grid->column[i];
        column->key = metric_arena_strdup(&table->arena, column->key);
        for (int line = 0; line < HEADING_LINES; line++) {
            column->heading[line] = metric_arena_strdup(&table->arena, column->heading[line]);
            widen(&column->width, shows_line(table->report, line) ? column->heading[line] : "");
        }
    }
}

/* A value is never cut: its column grows. Returns whether any did. */
static bool fit_values(struct table *table, const struct grid *grid, const size_t *places)
{
    bool grew = false;

    for (size_t i = 0; i < table->count; i++) {
        int before = table->columns[i].width;

        for (size_t row = 0; places[i] != SIZE_MAX && row < grid->rows; row++) {
            const char *text = grid->cells[row * grid->columns + places[i]].text;
            widen(&table->columns[i].width, text ? text : "N/A");
        }
        grew = grew || table->columns[i].width != before;
    }
    return grew;
}

static const char *delimiter_of(const struct table *table)
{
    return table->report->delimiter ? table->report->delimiter : table->csv ? "," : "  ";
}

static void print_text_cell(const struct table *table, size_t index, const char *text)
{
    const struct column *column = &table->columns[index];

    fputs(delimiter_of(table), stdout);
    print_padded(text, !column->left ? column->width : index + 1 < table->count ? -column->width : 0);
}

static void print_heading(const struct table *table, const char *time)
{
    for (int line = 0; !table->csv && line < HEADING_LINES; line++) {
        bool any = false;

        for (size_t i = 0; i < table->count && shows_line(table->report, line); i++)
            any = any || table->columns[i].heading[line][0];
        if (!any)
            continue;
        print_padded("", visible_width(time));
        for (size_t i = 0; i < table->count; i++)
            print_text_cell(table, i, table->columns[i].heading[line]);
        putchar('\n');
    }
    if (!table->csv)
        return;
    fputs("Time", stdout);
    for (const struct column *column = table->columns; column < table->columns + table->count; column++) {
        char *title = metric_format("%s%s%s", column->heading[0], column->heading[1][0] ? "-" : "", column->heading[1]);

        fputs(delimiter_of(table), stdout);
        print_csv(title);
        free(title);
    }
    putchar('\n');
}

static void print_row(const struct table *table, const char *time, const struct cell *cells, const size_t *places,
                      const char *remark)
{
    if (table->csv && (strpbrk(time, "\",") || strstr(time, delimiter_of(table))))
        print_csv(time);
    else
        print_visible(time);
    for (size_t i = 0; i < table->count; i++) {
        struct cell cell = places[i] == SIZE_MAX ? (struct cell){0} : cells[places[i]];

        if (!table->csv) {
            print_text_cell(table, i, cell.text ? cell.text : "N/A");
            continue;
        }
        fputs(delimiter_of(table), stdout);
        if (cell.is_number)
            fputs(cell.text, stdout);
        else
            print_csv(cell.text);
    }
    if (remark && !table->csv) {
        fputs("  ", stdout);
        print_visible(remark);
    }
    putchar('\n');
}

static bool is_heading_due(const struct table *table, size_t rows)
{
    struct winsize size;

    if (table->csv)
        return false;
    if (table->report->repeat_header != UNSET)
        return table->report->repeat_header && table->rows_since_heading >= (size_t)table->report->repeat_header;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row &&
           table->rows_since_heading + rows + HEADING_LINES >= size.ws_row;
}

static struct metric_time_text time_of(const struct table *table, int64_t time)
{
    const struct report *report = table->report;

    if (report->time_format)
        return metric_time_format(time, report->time_format);
    if (table->csv)
        return metric_time_format_iso(time);
    return metric_time_format(time, !report->timestamps                            ? ""
                                    : report->cli->window.interval % METRIC_SECOND ? "%T.%L"
                                                                                   : "%T");
}

void table_expect(struct table *table, struct view *view)
{
    struct grid grid = grid_make(table->report, view);

    adopt(table, &grid);
}

void table_print(struct table *table, struct view *view)
{
    const struct report *report = table->report;
    struct grid grid = grid_make(report, view);
    struct metric_time_text time = time_of(table, view->sample->time);
    size_t *places = metric_arena_alloc(&view->arena, table->count + grid.columns, sizeof *places);
    bool has_new = match(table, &grid, places) < grid.columns;
    /* A second heading would spoil a CSV file for most readers. */
    bool renew = has_new && (!table->csv || !table->begun || report->dynamic);

    if (renew) {
        adopt(table, &grid);
        match(table, &grid, places);
    } else if (has_new && !table->told_of_new_columns) {
        cli_note(report->cli, "new instances have no column; to keep them, use -X, -1 or JSON");
        table->told_of_new_columns = true;
    }
    bool grew = !table->csv && fit_values(table, &grid, places);
    if ((renew || grew || (table->count && !table->begun) || is_heading_due(table, grid.rows)) && !report->no_header) {
        print_heading(table, time.text);
        table->rows_since_heading = 0;
    }
    for (size_t row = 0; row < grid.rows && (table->count || !table->csv); row++)
        print_row(table, time.text, &grid.cells[row * grid.columns], places, view->sample->message);
    table->rows_since_heading += grid.rows;
    table->begun = table->count > 0;
}
