/* The record writer.
 *
 * Every value is written between begin_field and end_field. The first writes what must come before the value, and
 * returns the buffer that the value goes to. Usually that is the output itself. In CSV with columns it is `cells`,
 * where values wait until write_row puts them in the order of the columns. */
#include "record.h"

#include "print.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <metric/time.h>
#include <stdio.h>

static struct metric_buffer *output_of(struct record_writer *out)
{
    return out->buffer ? out->buffer : &out->pending;
}

static void add_char(struct metric_buffer *buffer, char character)
{
    if (buffer->length + 2 > buffer->capacity)
        metric_buffer_reserve(buffer, 1);
    buffer->bytes[buffer->length++] = character;
    buffer->bytes[buffer->length] = '\0';
}

static void add_delimiter(struct record_writer *out)
{
    if (out->delimiter && out->format != CLI_JSON)
        metric_buffer_add_text(output_of(out), out->delimiter);
    else
        add_char(output_of(out), out->format == CLI_TEXT_FORMAT ? ' ' : ',');
}

static void send_pending(struct record_writer *out)
{
    if (out->pending.length == 0)
        return;
    fwrite_unlocked(out->pending.bytes, 1, out->pending.length, stdout);
    metric_buffer_clear(&out->pending);
}

void record_writer_free(struct record_writer *out)
{
    metric_buffer_free(&out->pending);
    metric_buffer_free(&out->cells);
}

/* Columns */

void record_columns(struct record_writer *out, const char *names)
{
    struct metric_span rest = metric_span_of(names);

    assert(out->depth == 0);
    if (out->format != CLI_CSV)
        return;
    out->column_count = 0;
    while (rest.length) {
        struct metric_span name = metric_span_word(&rest, ",");

        assert(out->column_count < RECORD_MAX_COLUMNS);
        if (out->column_count > 0)
            add_delimiter(out);
        metric_buffer_add(output_of(out), name.start, name.length);
        out->columns[out->column_count++] = (struct record_column){.name = name};
    }
    add_char(output_of(out), '\n');
    send_pending(out);
}

/* Returns `column_count` if no column has that name. */
static size_t find_column(const struct record_writer *out, const char *name)
{
    for (size_t i = 0; name && i < out->column_count; i++) {
        struct metric_span column = out->columns[i].name;

        if (column.start[0] == name[0] && metric_span_is(column, name))
            return i;
    }
    return out->column_count;
}

static void write_row(struct record_writer *out)
{
    struct metric_buffer *output = output_of(out);

    for (size_t i = 0; i < out->column_count; i++) {
        const struct record_column *column = &out->columns[i];

        if (i > 0)
            add_delimiter(out);
        if (column->length)
            metric_buffer_add(output, out->cells.bytes + column->start, column->length);
    }
    add_char(output, '\n');
    out->wrote_row = true;
}

/* Empties the columns that were filled within the object that is ending. */
static void clear_inner_columns(struct record_writer *out)
{
    for (size_t i = 0; i < out->column_count; i++)
        if (out->columns[i].depth >= out->depth)
            out->columns[i].length = 0;
}

/* Fields */

static struct metric_buffer *begin_field(struct record_writer *out, const char *name)
{
    struct metric_buffer *output = output_of(out);

    if (out->column_count) {
        out->current_column = find_column(out, name);
        if (out->current_column < out->column_count)
            out->columns[out->current_column].start = out->cells.length;
        return &out->cells;
    }
    if (out->needs_separator)
        add_delimiter(out);
    out->needs_separator = true;
    if (out->format == CLI_JSON && out->depth > 0 && !out->is_list[out->depth - 1]) {
        assert(name);
        metric_buffer_add_json(output, name);
        add_char(output, ':');
    }
    return output;
}

static void end_field(struct record_writer *out)
{
    assert(out->depth > 0);
    if (out->current_column >= out->column_count)
        return;

    struct record_column *column = &out->columns[out->current_column];
    column->length = out->cells.length - column->start;
    column->depth = out->depth;
}

/* A value that is spelt the same in every format. */
static void write_verbatim(struct record_writer *out, const char *name, const char *text)
{
    metric_buffer_add_text(begin_field(out, name), text);
    end_field(out);
}

/* Records, objects and lists */

static void begin_container(struct record_writer *out, const char *name, bool is_list)
{
    assert(out->depth < RECORD_MAX_DEPTH);
    if (out->format == CLI_JSON) {
        add_char(begin_field(out, name), is_list ? '[' : '{');
        out->needs_separator = false;
    }
    out->is_list[out->depth++] = is_list;
}

static void end_container(struct record_writer *out, bool is_list)
{
    assert(out->depth > 0 && out->is_list[out->depth - 1] == is_list);
    out->depth--;
    if (out->format == CLI_JSON) {
        add_char(output_of(out), is_list ? ']' : '}');
        out->needs_separator = true;
    }
    if (out->depth == 0) {
        out->needs_separator = false;
        send_pending(out);
    }
}

void record_begin(struct record_writer *out)
{
    assert(out->depth == 0);
    begin_container(out, NULL, false);
}

void record_end(struct record_writer *out)
{
    assert(out->depth == 1 && !out->is_list[0]);
    if (out->column_count) {
        if (!out->wrote_row)
            write_row(out);
        clear_inner_columns(out);
        metric_buffer_clear(&out->cells);
        out->wrote_row = false;
    } else {
        metric_buffer_add_text(output_of(out), out->format == CLI_JSON ? "}\n" : "\n");
    }
    out->depth = 0;
    out->needs_separator = false;
    send_pending(out);
}

void record_begin_object(struct record_writer *out, const char *name)
{
    begin_container(out, name, false);
}

void record_end_object(struct record_writer *out)
{
    bool is_list_item = out->depth > 1 && out->is_list[out->depth - 2];

    if (out->column_count && is_list_item) {
        write_row(out);
        clear_inner_columns(out);
    }
    end_container(out, false);
}

void record_begin_list(struct record_writer *out, const char *name)
{
    begin_container(out, name, true);
}

void record_end_list(struct record_writer *out)
{
    end_container(out, true);
}

/* Text */

void record_absent(struct record_writer *out, const char *name)
{
    static const char *const spellings[] = {[CLI_TEXT_FORMAT] = "?", [CLI_CSV] = "", [CLI_JSON] = "null"};

    write_verbatim(out, name, spellings[out->format]);
}

void record_text(struct record_writer *out, const char *name, const char *text)
{
    if (!text) {
        record_absent(out, name);
        return;
    }

    struct metric_buffer *buffer = begin_field(out, name);
    if (out->format == CLI_JSON)
        metric_buffer_add_json(buffer, text);
    else if (out->format == CLI_CSV)
        metric_buffer_add_csv(buffer, text);
    else
        metric_buffer_add_visible(buffer, text);
    end_field(out);
}

void record_optional_text(struct record_writer *out, const char *name, const char *text)
{
    if (text || out->format != CLI_JSON)
        record_text(out, name, text);
}

/* Whether CSV can hold the text without quotes, and no spreadsheet would take it for a formula. */
static bool is_plain_word(const struct record_writer *out, const char *word)
{
    char first = word[strspn(word, " ")];

    if (first && strchr("=+-@'", first))
        return false;
    if (out->delimiter && strstr(word, out->delimiter))
        return false;
    return !strpbrk(word, ",\"");
}

void record_word(struct record_writer *out, const char *name, const char *word)
{
    if (!word || out->format != CLI_CSV || !is_plain_word(out, word)) {
        record_text(out, name, word);
        return;
    }
    metric_buffer_add_visible(begin_field(out, name), word);
    end_field(out);
}

void record_json(struct record_writer *out, const char *name, const char *json)
{
    if (json && out->format == CLI_JSON)
        write_verbatim(out, name, json);
    else
        record_text(out, name, json);
}

void record_bool(struct record_writer *out, const char *name, bool value)
{
    write_verbatim(out, name, value ? "true" : "false");
}

/* Numbers. Long outputs are mostly these, and printf is ten times slower than write_decimal. */

/* Writes `digits` with a point before the last `decimals` of them, and with no zeros at the end of the fraction. */
static void write_decimal(struct record_writer *out, const char *name, bool negative, uint64_t digits, int decimals)
{
    char text[48];
    char *end = text + sizeof text;
    char *first = end;

    assert(decimals >= 0 && decimals < 24);
    while (decimals > 0 && digits % 10 == 0) {
        digits /= 10;
        decimals--;
    }
    for (int place = 0; digits || place <= decimals; place++) {
        if (place > 0 && place == decimals)
            *--first = '.';
        *--first = (char)('0' + digits % 10);
        digits /= 10;
    }
    if (negative)
        *--first = '-';
    metric_buffer_add(begin_field(out, name), first, (size_t)(end - first));
    end_field(out);
}

void record_u64(struct record_writer *out, const char *name, uint64_t value)
{
    write_decimal(out, name, false, value, 0);
}

void record_i64(struct record_writer *out, const char *name, int64_t value)
{
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;

    write_decimal(out, name, value < 0, magnitude, 0);
}

void record_double(struct record_writer *out, const char *name, double value)
{
    double magnitude = fabs(value);
    double millionths = round(magnitude * 1e6);
    /* Between these bounds, a whole number of millionths is also the shortest spelling, and has no exponent. */
    bool is_whole_millionths = magnitude >= 1e-4 && magnitude < 4e9 && millionths / 1e6 == magnitude;

    if (!isfinite(value)) {
        record_absent(out, name);
    } else if (is_whole_millionths) {
        write_decimal(out, name, value < 0, (uint64_t)millionths, 6);
    } else {
        metric_buffer_add_datum(begin_field(out, name), METRIC_DOUBLE, (union metric_datum){.d = value});
        end_field(out);
    }
}

void record_rounded(struct record_writer *out, const char *name, double value)
{
    double magnitude = fabs(value);
    bool needs_exponent = magnitude >= 0x1p53 || (magnitude < 1e-6 && magnitude != 0);
    double scale = 1;
    int decimals = 0;

    if (!isfinite(value)) {
        record_absent(out, name);
        return;
    }
    if (needs_exponent) {
        metric_buffer_printf(begin_field(out, name), "%.9g", value);
        end_field(out);
        return;
    }
    if (magnitude != floor(magnitude)) {
        while (magnitude * scale < 1e8) {
            scale *= 10;
            decimals++;
        }
    }
    write_decimal(out, name, value < 0, (uint64_t)llround(magnitude * scale), decimals);
}

void record_fixed(struct record_writer *out, const char *name, double value, int decimals)
{
    if (!isfinite(value)) {
        record_absent(out, name);
        return;
    }
    metric_buffer_printf(begin_field(out, name), "%.*f", decimals, value);
    end_field(out);
}

void record_number_text(struct record_writer *out, const char *name, const char *number)
{
    write_verbatim(out, name, number);
}

/* Times */

void record_time(struct record_writer *out, const char *name, int64_t time)
{
    struct metric_time_text iso = metric_time_format_iso(time);

    if (out->format == CLI_JSON)
        record_text(out, name, iso.text);
    else
        write_verbatim(out, name, iso.text);
}

void record_seconds(struct record_writer *out, const char *name, int64_t time)
{
    int64_t microseconds = imaxabs(time / 1000);

    if (microseconds % 1000000 == 0) {
        record_i64(out, name, time / METRIC_SECOND);
        return;
    }
    metric_buffer_printf(begin_field(out, name), "%s%" PRId64 ".%06" PRId64, time < 0 ? "-" : "",
                         microseconds / 1000000, microseconds % 1000000);
    end_field(out);
}

/* Metrics */

static void write_histogram(struct record_writer *out, const char *name, const struct metric_histogram *histogram)
{
    record_begin_object(out, name);
    record_u64(out, "count", metric_histogram_count(histogram));
    record_double(out, "sum", histogram->sum);
    record_begin_list(out, "bounds");
    for (size_t i = 0; i < histogram->buckets; i++)
        record_double(out, NULL, histogram->bounds[i]);
    record_end_list(out);
    record_begin_list(out, "counts");
    for (size_t i = 0; i < histogram->buckets; i++)
        record_u64(out, NULL, histogram->counts[i]);
    record_end_list(out);
    record_end_object(out);
}

void record_datum(struct record_writer *out, const char *name, enum metric_type type, union metric_datum datum)
{
    bool json = out->format == CLI_JSON;

    if (type == METRIC_STRING) {
        record_text(out, name, datum.s);
    } else if (type == METRIC_HISTOGRAM && json) {
        write_histogram(out, name, datum.h);
    } else if (type == METRIC_DOUBLE && isfinite(datum.d)) {
        record_double(out, name, datum.d);
    } else if (json && !isfinite(metric_datum_double(type, datum))) {
        record_absent(out, name);
    } else {
        metric_buffer_add_datum(begin_field(out, name), type, datum); /* which has no comma or quote */
        end_field(out);
    }
}

void record_desc(struct record_writer *out, const struct metric_desc *desc)
{
    record_text(out, "name", desc->name);
    if (desc->type == METRIC_NO_TYPE && out->format == CLI_JSON)
        return;
    record_word(out, "type", metric_type_name(desc->type));
    record_word(out, "semantics", metric_semantics_name(desc->semantics));
    record_word(out, "units", metric_units_format(desc->units).text);
}

void record_values(struct record_writer *out, const struct metric_result *result)
{
    record_begin_list(out, "values");
    for (size_t i = 0; i < result->count; i++) {
        const struct metric_value *value = &result->values[i];

        record_begin_object(out, NULL);
        record_text(out, "instance", value->instance ? value->instance->name : NULL);
        record_datum(out, "value", result->desc->type, value->datum);
        record_end_object(out);
    }
    record_end_list(out);
}

void record_result(struct record_writer *out, const struct metric_result *result)
{
    if (result->error)
        record_text(out, "error", result_problem(result));
    else if (result->message)
        record_text(out, out->format == CLI_CSV ? "error" : "warning", result->message);
    record_values(out, result);
}
