/* Values and actions as lines of text, or as records of CSV or JSON. */
#include "pmie.h"

#include <stdio.h>

/* As PCP's pmie shows it. */
static struct metric_time_text date_and_time(int64_t time)
{
    return metric_time_format(time, "%a %b %e %H:%M:%S %Y");
}

static const char *host_of(const struct metric_figure *figure)
{
    return figure->host ? metric_context_about(figure->host)->hostname : NULL;
}

static void print_pending(struct pmie_output *output)
{
    fputs(metric_buffer_text(&output->pending), stdout);
    metric_buffer_clear(&output->pending);
}

void output_begin(struct pmie_output *output, enum cli_format format)
{
    output->records = (struct record_writer){format, &output->pending};
    record_columns(&output->records, "time,name,host,instance,sample,value,action,status,text");
    print_pending(output);
}

void output_free(struct pmie_output *output)
{
    record_writer_free(&output->records);
    metric_buffer_free(&output->pending);
}

static void write_value(struct record_writer *out, const struct metric_figure *figure)
{
    if (figure->type == METRIC_NO_TYPE)
        record_absent(out, "value");
    else if (figure->type == METRIC_U32)
        record_bool(out, "value", figure->datum.u != 0);
    else
        record_datum(out, "value", figure->type, figure->datum);
}

static void begin_record(struct record_writer *out, int64_t time, const char *name)
{
    record_begin(out);
    record_time(out, "time", time);
    record_text(out, "name", name);
}

/* The values come last, since CSV repeats the fields before them on the row of each. */
static void end_record(struct record_writer *out, const struct metric_figure *figures, size_t count)
{
    record_begin_list(out, "values");
    for (size_t i = 0; i < count; i++) {
        record_begin_object(out, NULL);
        record_text(out, "host", host_of(&figures[i]));
        record_text(out, "instance", figures[i].instance);
        record_u64(out, "sample", figures[i].sample);
        write_value(out, &figures[i]);
        record_end_object(out);
    }
    record_end_list(out);
    record_end(out);
}

/* Starts a line with the figure's host and instance. */
static void add_annotation(struct metric_buffer *text, const struct metric_figure *figure)
{
    metric_buffer_add_text(text, "\n   ");
    if (figure->host) {
        metric_buffer_add_text(text, " ");
        metric_buffer_add_visible(text, host_of(figure));
        metric_buffer_add_text(text, ":");
    }
    if (figure->instance) {
        metric_buffer_add_text(text, " [");
        metric_buffer_add_visible(text, figure->instance);
        metric_buffer_add_text(text, "]");
    }
}

static void add_value(struct metric_buffer *text, const struct metric_figure *figure, bool is_truth)
{
    const char *quote = figure->type == METRIC_STRING ? "\"" : "";

    metric_buffer_printf(text, " %s", quote);
    if (figure->type == METRIC_NO_TYPE && is_truth)
        metric_buffer_add_text(text, "unknown");
    else
        metric_buffer_add_figure(text, figure);
    metric_buffer_add_text(text, quote);
}

static void add_outcome_text(struct pmie_output *output, const struct metric_outcome *outcome)
{
    struct metric_buffer *text = &output->pending;

    metric_buffer_add_visible(text, outcome->name);
    if (output->times)
        metric_buffer_printf(text, " (%s)", date_and_time(outcome->time).text);
    metric_buffer_add_text(text, ":");
    for (size_t i = 0; i < outcome->count; i++) {
        const struct metric_figure *figure = &outcome->figures[i];

        if (output->annotated && figure->sample == 0 && (figure->host || figure->instance))
            add_annotation(text, figure);
        add_value(text, figure, outcome->is_truth);
    }
    metric_buffer_add_text(text, outcome->last ? "\n\n" : "\n");
}

void output_outcome(struct pmie_output *output, const struct metric_outcome *outcome)
{
    enum cli_format format = output->records.format;

    if (format == CLI_TEXT_FORMAT) {
        add_outcome_text(output, outcome);
    } else if (outcome->count > 0 || format != CLI_CSV) { /* CSV has a row for each value, and no other */
        begin_record(&output->records, outcome->time, outcome->name);
        end_record(&output->records, outcome->figures, outcome->count);
    }
    print_pending(output);
}

void output_action_line(struct pmie_output *output, const struct metric_action *action,
                        const struct metric_firing *firing, struct metric_buffer *line)
{
    struct record_writer *out = &output->records;
    struct metric_buffer text = {0};

    metric_action_text(action, firing, &text, NULL);
    if (out->format == CLI_TEXT_FORMAT) {
        if (output->dry_run || action->kind == METRIC_ALARM)
            metric_buffer_printf(line, "%s ", action->name);
        metric_buffer_printf(line, "%s: %s\n", date_and_time(firing->time).text,
                             action->string_count ? metric_buffer_text(&text) : firing->rule);
    } else {
        begin_record(out, firing->time, firing->rule);
        record_word(out, "action", action->name);
        record_word(out, "status", firing_status(firing));
        record_text(out, "text", metric_buffer_text(&text));
        end_record(out, firing->figures, firing->count);
        metric_buffer_add_text(line, metric_buffer_text(&output->pending));
        metric_buffer_clear(&output->pending);
    }
    metric_buffer_free(&text);
}
