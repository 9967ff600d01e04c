/* A report: the fields that it was asked for, and what they come to in one sample.
 *
 * field.c and reports.c read the fields from operands and from named reports. For each sample, view.c turns the fields
 * into series, with their units and ranking; grid.c lays those out as cells; and table.c prints the cells. */
#ifndef PMREP_PMREP_H
#define PMREP_PMREP_H

#include "cli.h"

enum { MOST_FIELDS = 10000, UNSET = -1 };

/* One operand, or one metric of a named report. It may be a subtree. */
struct report_field {
    struct metric_selector selector;
    const char *alias;     /* by which a report's later lines refer to it */
    const char *statistic; /* of a histogram: count, sum, mean or pNN; NULL for the usual five */
    const char *label, *unit;
    long width, precision;
    bool raw;
};

struct report {
    struct cli *cli;
    METRIC_VECTOR(struct report_field) fields;
    struct metric_catalog *catalog; /* as described before sampling */

    const char *output, *output_file, *time_format, *delimiter, *rows_title, *sort_metric;
    const char *space_scale, *time_scale, *count_scale;
    struct cli_texts configs, instances;
    long precision, width, rank, repeat_header;
    bool timestamps, no_header, no_units, no_instances, raw, dynamic, omit_flat, ignore_unknown, check, list, named;
};

/* Adds a field. `text` is METRIC[:STATISTIC], or METRIC[INSTANCE,...]; `details` is
 * "label,instances,unit,width,precision". */
int field_add(struct report *report, struct metric_span text, const char *details, struct metric_error *err);
/* Sets one detail, such as "label". An empty value changes nothing. `value` must last as long as the report. */
int field_set(struct report *report, struct report_field *field, const char *key, const char *value,
              struct metric_error *err);

/* Adds a named report's fields, and those of its options that the command line did not set. */
int reports_use(struct report *report, const char *name, struct metric_error *err);
/* Prints the name and the help of each named report. */
int reports_list(const struct report *report, struct metric_error *err);

/* One metric, or one statistic of it, in the units that it is shown in. */
struct report_series {
    const struct report_field *field;
    const struct metric_result *result;
    const char *statistic;                 /* NULL unless it is a histogram */
    const char *units;                     /* short, as in "Kbyte/s" */
    double factor;                         /* from the metric's units to those */
    size_t domain;                         /* the same for series whose instances can share rows; 0 if it has none */
    const struct report_series *ranked_by; /* whose top instances are the ones shown; NULL for all */
    size_t top_count;
    const struct metric_instance **top; /* best first, if it ranks any series */
};

/* The series of one sample. */
struct report_view {
    const struct metric_sample *sample;
    size_t count;
    struct report_series *series;
    struct metric_arena arena;
};

/* Fails if a field's unit does not suit its metric. Free the view's arena either way. */
int view_make(struct report_view *view, const struct report *report, const struct metric_reading *reading,
              struct metric_error *err);
/* The instances that the series shows, which are NULL for a single value. */
size_t series_size(const struct report_series *series);
const struct metric_instance *series_instance(const struct report_series *series, size_t index);
/* Its value in the units shown. Returns its type, which is METRIC_NO_TYPE if there is none. */
enum metric_type series_value(const struct report_series *series, const struct metric_instance *instance,
                              union metric_datum *datum);
/* The label, or else the name; in text, with all but the last part of it cut to a letter. */
const char *series_title(const struct report_series *series, bool shortened, struct metric_arena *arena);

/* Tables, in text and CSV. They remember their heading, to print it again only when it changes. */
struct report_table;

/* The report's format must have been chosen. */
struct report_table *table_new(const struct report *report);
/* Sets the columns that a CSV file begins with, unless its first row has more. */
void table_expect(struct report_table *table, struct report_view *view);
/* Prints the rows of one sample, after a heading if one is due. */
void table_print(struct report_table *table, struct report_view *view);
void table_free(struct report_table *table);

/* The lines of one sample, before they are laid out. */
enum heading_line { TITLE_LINE, INSTANCE_LINE, UNITS_LINE, HEADING_LINES };

struct report_column {
    const char *key; /* the same for as long as it is the same series and instance */
    const char *heading[HEADING_LINES];
    int width;
    bool left; /* aligned to the left */
};

struct report_cell {
    const char *text; /* NULL if there is no value */
    bool is_number;
};

struct report_grid {
    size_t columns, rows;
    struct report_column *column; /* one for each */
    struct report_cell *cells;    /* row by row */
};

/* In the view's arena: one row with a column for each instance, or with -X a row for each instance. */
struct report_grid grid_make(const struct report *report, struct report_view *view);

#endif
