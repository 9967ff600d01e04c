/* The record writer: the one place that knows how JSON and CSV are spelt.
 *
 * A program chooses the format once, and then states each record as named, typed fields:
 *
 *     record_columns(out, "name,instance,value");       name,instance,value
 *     record_begin(out);                                disk.dev.read,"sda",7
 *     record_word(out, "name", "disk.dev.read");        disk.dev.read,"sdb",9
 *     record_begin_list(out, "values");
 *     for (each disk) {                                 {"name":"disk.dev.read","values":[
 *         record_begin_object(out, NULL);                   {"instance":"sda","value":7},
 *         record_text(out, "instance", disk->name);         {"instance":"sdb","value":9}]}
 *         record_u64(out, "value", disk->reads);
 *         record_end_object(out);
 *     }
 *     record_end_list(out);
 *     record_end(out);
 *
 * In JSON a record is an object on one line. In CSV and text it is a line of its fields in the order stated, with
 * commas or spaces between them, and with lists and objects flattened. After record_columns, CSV instead puts each
 * field into the column of its name, and gives one row for each object in a list, as above.
 *
 * An item of a list has NULL for a name; so may any field of CSV without columns. A value that is absent is null in
 * JSON, an empty field in CSV, and "?" in text. Nothing here fails: an error of stdout shows when it is flushed. */
#ifndef CLIENTS_RECORD_H
#define CLIENTS_RECORD_H

#include <metric/model.h>

enum cli_format { CLI_TEXT_FORMAT, CLI_CSV, CLI_JSON };

enum { RECORD_MAX_DEPTH = 16, RECORD_MAX_COLUMNS = 48 };

/* Set the first two or three members and zero the others: `struct record_writer out = {CLI_JSON, &body};` */
struct record_writer {
    enum cli_format format;
    /* Borrowed, and appended to. If it is NULL, each record goes to stdout when it ends. */
    struct metric_buffer *buffer;
    const char *delimiter; /* between the fields of CSV or text; NULL is a comma or a space */

    /* The rest is private. */
    struct metric_buffer pending; /* what has yet to go to stdout */
    bool needs_separator;         /* the next field is not the first of its line, object or list */
    size_t depth;                 /* of the objects and lists that are open */
    bool is_list[RECORD_MAX_DEPTH];
    struct metric_buffer cells; /* the text of the columns' values */
    bool wrote_row;             /* the current record has given a row */
    size_t column_count, current_column;
    struct record_column {
        struct metric_span name;
        size_t start, length; /* of its value in `cells` */
        size_t depth;         /* at which the value was stated */
    } columns[RECORD_MAX_COLUMNS];
};

/* Releases the writer's own memory. One that writes into a buffer and has no columns holds none. */
void record_writer_free(struct record_writer *out);

/* In CSV, writes `names`, which have commas between them, as the heading, and places all later fields by name: a
 * field with no column is left out, and a column with no field is empty. Each object in a list gives a row, which
 * repeats the fields that were stated before the list; a record with no such object gives one row. `names` must
 * outlive the writer. Other formats ignore this call. For a table of any width, write the heading as a record. */
void record_columns(struct record_writer *out, const char *names);

/* A record, which ends with a newline. */
void record_begin(struct record_writer *out);
void record_end(struct record_writer *out);
/* Objects and lists. Outside a record, one of these is a whole JSON document, with no newline after it. */
void record_begin_object(struct record_writer *out, const char *name);
void record_end_object(struct record_writer *out);
void record_begin_list(struct record_writer *out, const char *name);
void record_end_list(struct record_writer *out);

void record_absent(struct record_writer *out, const char *name);
/* Any bytes, which are escaped, and quoted in CSV. NULL is absent. */
void record_text(struct record_writer *out, const char *name, const char *text);
/* The same, but if `text` is NULL, JSON has no such member at all. */
void record_optional_text(struct record_writer *out, const char *name, const char *text);
/* Text that CSV does not quote, such as a keyword, units or a metric's name, unless it holds something that needs
 * quoting after all. NULL is absent. */
void record_word(struct record_writer *out, const char *name, const char *word);
/* Text that is valid JSON already, such as labels. JSON takes it as it is, and the others as text. NULL is absent. */
void record_json(struct record_writer *out, const char *name, const char *json);
void record_bool(struct record_writer *out, const char *name, bool value);

/* Integers keep all their digits. */
void record_u64(struct record_writer *out, const char *name, uint64_t value);
void record_i64(struct record_writer *out, const char *name, int64_t value);
/* In these three, NaN and the infinities are absent. The first writes the fewest digits that read back exactly. */
void record_double(struct record_writer *out, const char *name, double value);
/* A whole number exactly, and any other to nine significant digits. It is the quickest for long lists. */
void record_rounded(struct record_writer *out, const char *name, double value);
/* With exactly so many digits after the point. */
void record_fixed(struct record_writer *out, const char *name, double value, int decimals);

/* A number that the caller has spelt already. In JSON it must be finite. */
void record_number_text(struct record_writer *out, const char *name, const char *number);

/* A moment, in ISO 8601 with microseconds and the current zone's offset. */
void record_time(struct record_writer *out, const char *name, int64_t time);
/* A moment or an interval in nanoseconds, as a number of seconds: whole, or else with six decimals. */
void record_seconds(struct record_writer *out, const char *name, int64_t time);

/* A metric's value of any type, exactly. In JSON a histogram is an object of its count, sum, bounds and counts; in the
 * others it is one field with its count, mean and percentiles, and NaN and the infinities are spelt out. */
void record_datum(struct record_writer *out, const char *name, enum metric_type type, union metric_datum datum);
/* The fields `name`, `type`, `semantics` and `units`. In JSON an unknown metric has only the first. */
void record_desc(struct record_writer *out, const struct metric_desc *desc);
/* The list `values`, of objects with an `instance` and a `value`. */
void record_values(struct record_writer *out, const struct metric_result *result);
/* The field `error` or `warning`, if the result has one, and then its values. CSV has both in `error`. */
void record_result(struct record_writer *out, const struct metric_result *result);

#endif
