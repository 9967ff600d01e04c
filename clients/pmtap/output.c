/* TAP.jsonl. */
#include "output.h"

#include "folder.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

struct output {
    struct table *table; /* then there are no other files */
    size_t count;
    struct {
        char *path;
        int fd;
    } files[MOST_TAPS];
    struct metric_buffer text;
};

struct output *output_new(const struct request *request, const char *folder)
{
    struct output *output = metric_alloc(1, sizeof *output);

    if (request->cli.format == CLI_CSV)
        output->table = table_new(&request->taps, folder);
    for (; !output->table && output->count < request->taps.count; output->count++) {
        output->files[output->count].path =
            metric_format("%s/%s.jsonl", folder, request->taps.items[output->count].name);
        output->files[output->count].fd = -1;
    }
    return output;
}

void output_free(struct output *output)
{
    if (!output)
        return;
    for (size_t i = 0; i < output->count; i++) {
        if (output->files[i].fd >= 0)
            close(output->files[i].fd);
        free(output->files[i].path);
    }
    table_free(output->table);
    metric_buffer_free(&output->text);
    free(output);
}

static void add_unsigned(struct metric_buffer *text, uint64_t value)
{
    char digits[20], *first = digits + sizeof digits;

    do
        *--first = (char)('0' + value % 10);
    while (value /= 10);
    metric_buffer_add(text, first, digits + sizeof digits - first);
}

/* Nearly all are whole millionths, which need no search for their shortest spelling. */
void add_double(struct metric_buffer *text, double value)
{
    double millionths = round(value * 1e6);

    if (value == floor(value) && value >= 0 && value <= 0x1p53) {
        add_unsigned(text, (uint64_t)value);
    } else if (value > 0 && millionths < 0x1p53 && millionths / 1e6 == value) {
        add_unsigned(text, (uint64_t)millionths / 1000000);
        size_t point = text->length;
        add_unsigned(text, (uint64_t)millionths % 1000000 + 1000000);
        text->bytes[point] = '.';
        while (text->bytes[text->length - 1] == '0')
            text->bytes[--text->length] = '\0';
    } else {
        metric_buffer_add_datum(text, METRIC_DOUBLE, (union metric_datum){.d = value});
    }
}

bool add_number(struct metric_buffer *text, const struct cell *cell)
{
    if (!metric_type_is_numeric(cell->type) || !isfinite(metric_datum_double(cell->type, cell->datum)))
        return false;
    if (cell->type == METRIC_U32 || cell->type == METRIC_U64)
        add_unsigned(text, cell->datum.u);
    else if (cell->type == METRIC_DOUBLE)
        add_double(text, cell->datum.d);
    else
        metric_buffer_add_datum(text, cell->type, cell->datum);
    return true;
}

static void add_object(struct metric_buffer *text, const struct lines *lines, const struct line *line)
{
    metric_buffer_add_text(text, "{\"elapsed\":");
    add_double(text, lines->elapsed);
    metric_buffer_add_text(text, ",\"timestamp\":");
    add_double(text, lines->timestamp);
    if (line->pid) {
        metric_buffer_add_text(text, ",\"pid\":");
        add_unsigned(text, line->pid);
    }
    for (size_t i = line->first; i < line->first + line->count; i++) {
        const struct cell *cell = &lines->cells.items[i];

        metric_buffer_add(text, ",", 1);
        metric_buffer_add_json(text, cell->key);
        metric_buffer_add(text, ":", 1);
        if (cell->type == METRIC_STRING)
            metric_buffer_add_json(text, cell->datum.s);
        else if (!add_number(text, cell))
            metric_buffer_add_text(text, "null");
    }
    metric_buffer_add_text(text, "}\n");
}

/* The oldest process comes last, so that the last line of a file is the main program's. */
int output_add(struct output *output, const struct lines *lines, struct metric_error *err)
{
    struct metric_buffer *text = &output->text;
    int rc = 0;

    if (output->table)
        return table_add(output->table, lines, err);
    for (size_t left = lines->lines.count; left > 0;) {
        size_t tap = lines->lines.items[left - 1].tap;

        metric_buffer_clear(text);
        while (left > 0 && lines->lines.items[left - 1].tap == tap)
            add_object(text, lines, &lines->lines.items[--left]);
        if (file_append(&output->files[tap].fd, output->files[tap].path,
                        (struct metric_span){text->bytes, text->length}, err) < 0)
            rc = err->code;
    }
    return rc;
}
