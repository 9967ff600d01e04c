/* Printing grids as text or CSV, under a heading that changes only when it must. */
#include "pmrep.h"

#include "print.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* In a list of places, for a column of the table that the grid does not have. */
#define NOT_IN_GRID SIZE_MAX

struct report_table {
    const struct report *report;
    bool csv;
    struct record_writer out; /* for CSV */
    bool begun;               /* a row with columns has been printed */
    bool told_of_new_columns;
    size_t count; /* the columns of the heading that was last printed */
    struct report_column *columns;
    struct metric_arena arena;
    size_t rows_since_heading;
};

struct report_table *table_new(const struct report *report)
{
    struct report_table *table = metric_alloc(1, sizeof *table);

    table->report = report;
    table->csv = report->cli->format == CLI_CSV;
    table->out.format = CLI_CSV;
    table->out.delimiter = report->delimiter;
    return table;
}

void table_free(struct report_table *table)
{
    record_writer_free(&table->out);
    metric_arena_free(&table->arena);
    free(table);
}

/* Columns */

/* Looks from `first` to the end, and then from the beginning. */
static size_t find_in_grid(const struct report_grid *grid, const char *key, size_t first)
{
    for (size_t tried = 0; tried < grid->columns; tried++) {
        size_t place = (first + tried) % grid->columns;

        if (strcmp(grid->column[place].key, key) == 0)
            return place;
    }
    return NOT_IN_GRID;
}

/* Sets, for each column of the table, where it is in the grid, and returns how many it found. Both keep their order
 * from sample to sample, so the search goes on from the last find. */
static size_t find_places(const struct report_table *table, const struct report_grid *grid, size_t *places)
{
    size_t found = 0;
    size_t next = 0;

    for (size_t i = 0; i < table->count; i++) {
        places[i] = find_in_grid(grid, table->columns[i].key, next);
        if (places[i] != NOT_IN_GRID) {
            next = places[i] + 1;
            found++;
        }
    }
    return found;
}

static bool shows_line(const struct report *report, enum heading_line line)
{
    if (line == INSTANCE_LINE)
        return !report->no_instances;
    if (line == UNITS_LINE)
        return !report->no_units;
    return true;
}

/* Returns whether the column had to grow. */
static bool make_room_for(struct report_column *column, const char *text)
{
    int needed = visible_width(text);

    if (needed <= column->width)
        return false;
    column->width = needed;
    return true;
}

static void copy_columns(struct report_table *table, const struct report_grid *grid)
{
    metric_arena_free(&table->arena);
    table->count = grid->columns;
    table->columns = metric_arena_alloc(&table->arena, grid->columns, sizeof *table->columns);
    for (size_t i = 0; i < grid->columns; i++) {
        struct report_column *column = &table->columns[i];

        *column = grid->column[i];
        column->key = metric_arena_strdup(&table->arena, column->key);
        for (enum heading_line line = 0; line < HEADING_LINES; line++) {
            column->heading[line] = metric_arena_strdup(&table->arena, column->heading[line]);
            if (shows_line(table->report, line))
                make_room_for(column, column->heading[line]);
        }
    }
}

static struct report_cell cell_at(const struct report_grid *grid, size_t row, size_t place)
{
    if (place == NOT_IN_GRID)
        return (struct report_cell){NULL};
    return grid->cells[row * grid->columns + place];
}

static const char *text_of(struct report_cell cell)
{
    return cell.text ? cell.text : "N/A";
}

/* A value is never cut: its column grows. Returns whether any did. */
static bool fit_values(struct report_table *table, const struct report_grid *grid, const size_t *places)
{
    bool grew = false;

    for (size_t i = 0; i < table->count; i++)
        for (size_t row = 0; places[i] != NOT_IN_GRID && row < grid->rows; row++)
            if (make_room_for(&table->columns[i], text_of(cell_at(grid, row, places[i]))))
                grew = true;
    return grew;
}

/* Text */

static void print_cell(const struct report_table *table, size_t index, const char *text)
{
    const struct report_column *column = &table->columns[index];
    bool is_last = index + 1 == table->count;

    fputs(table->report->delimiter ? table->report->delimiter : "  ", stdout);
    if (!column->left)
        print_padded(text, column->width);
    else if (!is_last)
        print_padded(text, -column->width);
    else
        print_visible(text);
}

static bool is_line_empty(const struct report_table *table, enum heading_line line)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->columns[i].heading[line][0])
            return false;
    return true;
}

static void print_heading(const struct report_table *table, const char *time)
{
    for (enum heading_line line = 0; line < HEADING_LINES; line++) {
        if (!shows_line(table->report, line) || is_line_empty(table, line))
            continue;
        print_padded("", visible_width(time));
        for (size_t i = 0; i < table->count; i++)
            print_cell(table, i, table->columns[i].heading[line]);
        putchar('\n');
    }
}

static bool is_heading_due(const struct report_table *table, size_t rows)
{
    long period = table->report->repeat_header;
    struct winsize screen;

    if (period != UNSET)
        return period > 0 && table->rows_since_heading >= (size_t)period;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) < 0 || screen.ws_row == 0)
        return false;
    return table->rows_since_heading + rows + HEADING_LINES >= screen.ws_row;
}

static struct metric_time_text time_for_text(const struct report *report, int64_t time)
{
    bool has_fractions = report->cli->window.interval % METRIC_SECOND != 0;

    if (report->time_format)
        return metric_time_format(time, report->time_format);
    if (!report->timestamps)
        return (struct metric_time_text){""};
    if (report->cli->needs_dates)
        return metric_time_format(time, has_fractions ? "%F %T.%L" : "%F %T");
    return metric_time_format(time, has_fractions ? "%T.%L" : "%T");
}

static void print_text(struct report_table *table, const struct report_grid *grid, const size_t *places,
                       const struct metric_sample *sample, bool has_new_heading)
{
    struct metric_time_text time = time_for_text(table->report, sample->time);
    bool grew = fit_values(table, grid, places);
    bool needs_heading = has_new_heading || grew || is_heading_due(table, grid->rows);

    if (needs_heading && !table->report->no_header) {
        print_heading(table, time.text);
        table->rows_since_heading = 0;
    }
    for (size_t row = 0; row < grid->rows; row++) {
        print_visible(time.text);
        for (size_t i = 0; i < table->count; i++)
            print_cell(table, i, text_of(cell_at(grid, row, places[i])));
        if (sample->message) {
            fputs("  ", stdout);
            print_visible(sample->message);
        }
        putchar('\n');
    }
    table->rows_since_heading += grid->rows;
}

/* CSV */

static void write_heading(struct report_table *table)
{
    record_begin(&table->out);
    record_word(&table->out, NULL, "Time");
    for (size_t i = 0; i < table->count; i++) {
        const char *instance = table->columns[i].heading[INSTANCE_LINE];
        char *title = metric_format("%s%s%s", table->columns[i].heading[TITLE_LINE], instance[0] ? "-" : "", instance);

        record_text(&table->out, NULL, title);
        free(title);
    }
    record_end(&table->out);
}

static void write_csv(struct report_table *table, const struct report_grid *grid, const size_t *places,
                      const struct metric_sample *sample, bool has_new_heading)
{
    const char *format = table->report->time_format;
    struct metric_time_text time =
        format ? metric_time_format(sample->time, format) : metric_time_format_iso(sample->time);

    if (has_new_heading && !table->report->no_header)
        write_heading(table);
    for (size_t row = 0; table->count && row < grid->rows; row++) {
        record_begin(&table->out);
        record_word(&table->out, NULL, time.text);
        for (size_t i = 0; i < table->count; i++) {
            struct report_cell cell = cell_at(grid, row, places[i]);

            if (cell.is_number)
                record_number_text(&table->out, NULL, cell.text);
            else
                record_text(&table->out, NULL, cell.text);
        }
        record_end(&table->out);
    }
}

/* Either */

void table_expect(struct report_table *table, struct report_view *view)
{
    struct report_grid grid = grid_make(table->report, view);

    copy_columns(table, &grid);
}

void table_print(struct report_table *table, struct report_view *view)
{
    const struct report *report = table->report;
    struct report_grid grid = grid_make(report, view);
    size_t *places = metric_arena_alloc(&view->arena, table->count + grid.columns, sizeof *places);
    bool has_new_columns = find_places(table, &grid, places) < grid.columns;
    /* A second heading would spoil a CSV file for most readers. */
    bool may_change = !table->csv || !table->begun || report->dynamic;
    bool has_new_heading = table->count > 0 && !table->begun;

    if (has_new_columns && may_change) {
        copy_columns(table, &grid);
        find_places(table, &grid, places);
        has_new_heading = true;
    } else if (has_new_columns && !table->told_of_new_columns) {
        cli_note(report->cli, "new instances have no column; to keep them, use -X, -1 or JSON");
        table->told_of_new_columns = true;
    }
    if (table->csv)
        write_csv(table, &grid, places, view->sample, has_new_heading);
    else
        print_text(table, &grid, places, view->sample, has_new_heading);
    table->begun = table->count > 0;
}
