/* A report: the fields that it was asked for, and what they come to in one sample. */
#ifndef PMREP_PMREP_H
#define PMREP_PMREP_H

#include "cli.h"

enum { MOST_FIELDS = 10000, UNSET = -1 };

/* One operand, or one metric of a named report. It may be a subtree. */
struct field {
    struct metric_selector selector;
    const char *alias;     /* by which a report's later lines refer to it */
    const char *statistic; /* of a histogram: count, sum, mean or pNN; NULL for the usual five */
    const char *label, *unit;
    long width, precision;
    bool raw;
};

struct report {
    struct cli *cli;
    METRIC_VECTOR(struct field) fields;
    struct metric_catalog *catalog; /* as described before sampling */

    const char *output, *output_file, *time_format, *delimiter, *rows_title, *sort_metric;
    const char *space_scale, *time_scale, *count_scale;
    struct cli_texts configs, instances;
    long precision, width, rank, repeat_header;
    bool timestamps, no_header, no_units, no_instances, raw, dynamic, omit_flat, ignore_unknown, check, list, named;
};

/* `text` is METRIC[:STATISTIC], or METRIC[INSTANCE,...]; `details` is "label,instances,unit,width,precision". */
int field_add(struct report *report, struct metric_span text, const char *details, struct metric_error *err);
int field_set(struct report *report, struct field *field, const char *key, const char *value, struct metric_error *err);

/* Adds a named report's fields, and those of its options that the command line did not set. */
int reports_use(struct report *report, const char *name, struct metric_error *err);
int reports_list(const struct report *report, struct metric_error *err);

/* One metric, or one statistic of it, in the units that it is shown in. */
struct series {
    const struct field *field;
    const struct metric_result *result;
    const char *statistic; /* NULL unless it is a histogram */
    const char *units;     /* short, as in "Kbyte/s" */
    double factor;
    size_t domain;                  /* the same for series whose instances can share rows; 0 if it has none */
    const struct series *ranked_by; /* whose top instances are the ones shown; NULL for all */
    size_t top_count;
    const struct metric_instance **top; /* best first, if it ranks any series */
};

struct view {
    const struct metric_sample *sample;
    size_t count;
    struct series *series;
    struct metric_arena arena;
};

/* Fails if a field's unit does not suit its metric. Free the view's arena either way. */
int view_make(struct view *view, const struct report *report, const struct metric_reading *reading,
              struct metric_error *err);
/* The instances that the series shows, which are NULL for a single value. */
size_t series_size(const struct series *series);
const struct metric_instance *series_instance(const struct series *series, size_t index);
/* Its value in the units shown. Returns its type, which is METRIC_NO_TYPE if there is none. */
enum metric_type series_value(const struct series *series, const struct metric_instance *instance,
                              union metric_datum *datum);
/* The label, or else the name; in text, with all but the last part of it cut to a letter. */
const char *series_title(const struct series *series, bool shortened, struct metric_arena *arena);

/* Tables, in text and CSV. They remember their heading, to print it again only when it changes. */
struct table;

struct table *table_new(const struct report *report);
/* Sets the columns that a CSV file begins with, unless its first row has more. */
void table_expect(struct table *table, struct view *view);
void table_print(struct table *table, struct view *view);
void table_free(struct table *table);

/* The lines of one sample, before they are laid out. */
enum { HEADING_LINES = 3 };

struct column {
    const char *key;                    /* the same for as long as it is the same series and instance */
    const char *heading[HEADING_LINES]; /* title, instance, units */
    int width;
    bool left;
};

struct cell {
    const char *text; /* NULL if there is no value */
    bool is_number;
};

struct grid {
    size_t columns, rows;
    struct column *column;
    struct cell *cells; /* row by row */
};

/* In the view's arena: one row with a column for each instance, or with -X a row for each instance. */
struct grid grid_make(const struct report *report, struct view *view);

#endif
