/* Values and actions as text, CSV or JSON. */
#include "pmie.h"

#include <math.h>
#include <stdio.h>

static struct metric_time_text show_time(const struct output *output, int64_t time)
{
    return output->format == CLI_TEXT_FORMAT ? metric_time_format(time, "%a %b %e %H:%M:%S %Y")
                                             : metric_time_format_iso(time);
}

static const char *host_of(const struct metric_figure *figure)
{
    return figure->host ? metric_context_about(figure->host)->hostname : NULL;
}

void output_header(const struct output *output)
{
    if (output->format == CLI_CSV)
        printf("time,name,host,instance,sample,value,action,status,text\n");
}

void add_json_value(struct metric_buffer *json, const struct metric_figure *figure)
{
    if (figure->type == METRIC_STRING)
        metric_buffer_add_json(json, figure->datum.s);
    else if (figure->type == METRIC_U32)
        metric_buffer_add_figure(json, figure);
    else if (figure->type == METRIC_DOUBLE && isfinite(figure->datum.d))
        metric_buffer_add_datum(json, METRIC_DOUBLE, figure->datum);
    else
        metric_buffer_add_text(json, "null");
}

static void add_json_member(struct metric_buffer *json, const char *lead, const char *text)
{
    metric_buffer_add_text(json, lead);
    if (text)
        metric_buffer_add_json(json, text);
    else
        metric_buffer_add_text(json, "null");
}

/* All but the closing brace. */
static void add_json(struct metric_buffer *json, const struct metric_outcome *outcome)
{
    add_json_member(json, "{\"time\":", metric_time_format_iso(outcome->time).text);
    add_json_member(json, ",\"name\":", outcome->name);
    metric_buffer_add_text(json, ",\"values\":[");
    for (size_t i = 0; i < outcome->count; i++) {
        add_json_member(json, i ? ",{\"host\":" : "{\"host\":", host_of(&outcome->figures[i]));
        add_json_member(json, ",\"instance\":", outcome->figures[i].instance);
        metric_buffer_printf(json, ",\"sample\":%zu,\"value\":", outcome->figures[i].sample);
        add_json_value(json, &outcome->figures[i]);
        metric_buffer_add_text(json, "}");
    }
    metric_buffer_add_text(json, "]");
}

/* A row for each figure, which `ending` completes. */
static void add_csv(struct metric_buffer *rows, const struct metric_outcome *outcome, const char *ending)
{
    for (const struct metric_figure *figure = outcome->figures; figure < outcome->figures + outcome->count; figure++) {
        const char *texts[] = {outcome->name, host_of(figure), figure->instance};

        metric_buffer_add_text(rows, metric_time_format_iso(outcome->time).text);
        for (size_t i = 0; i < METRIC_COUNT(texts); i++) {
            metric_buffer_add_text(rows, ",");
            if (texts[i])
                metric_buffer_add_csv(rows, texts[i]);
        }
        metric_buffer_printf(rows, ",%zu,", figure->sample);
        if (figure->type == METRIC_STRING)
            metric_buffer_add_csv(rows, figure->datum.s);
        else if (figure->type == METRIC_DOUBLE)
            metric_buffer_add_datum(rows, METRIC_DOUBLE, figure->datum);
        else if (figure->type == METRIC_U32)
            metric_buffer_add_figure(rows, figure);
        metric_buffer_printf(rows, ",%s\n", ending);
    }
}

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

static void add_text(struct metric_buffer *text, const struct output *output, const struct metric_outcome *outcome)
{
    metric_buffer_add_visible(text, outcome->name);
    if (output->times)
        metric_buffer_printf(text, " (%s)", show_time(output, outcome->time).text);
    metric_buffer_add_text(text, ":");
    for (const struct metric_figure *figure = outcome->figures; figure < outcome->figures + outcome->count; figure++) {
        if (output->annotated && figure->sample == 0 && (figure->host || figure->instance))
            add_annotation(text, figure);
        metric_buffer_add_text(text, figure->type == METRIC_STRING ? " \"" : " ");
        if (figure->type == METRIC_NO_TYPE && outcome->is_truth)
            metric_buffer_add_text(text, "unknown");
        else
            metric_buffer_add_figure(text, figure);
        metric_buffer_add_text(text, figure->type == METRIC_STRING ? "\"" : "");
    }
    metric_buffer_add_text(text, outcome->last ? "\n\n" : "\n");
}

void output_outcome(const struct output *output, const struct metric_outcome *outcome)
{
    struct metric_buffer text = {0};

    if (output->format == CLI_TEXT_FORMAT) {
        add_text(&text, output, outcome);
    } else if (output->format == CLI_CSV) {
        add_csv(&text, outcome, ",,");
    } else {
        add_json(&text, outcome);
        metric_buffer_add_text(&text, "}\n");
    }
    fputs(metric_buffer_text(&text), stdout);
    metric_buffer_free(&text);
}

void output_action_line(const struct output *output, const struct metric_action *action,
                        const struct metric_firing *firing, struct metric_buffer *line)
{
    const struct metric_outcome outcome = {firing->rule, firing->time, .count = firing->count,
                                           .figures = firing->figures};
    const char *status = firing->recovered ? "resolved" : "firing";
    struct metric_buffer text = {0}, ending = {0};

    metric_action_text(action, firing, &text, NULL);
    if (output->format == CLI_TEXT_FORMAT) {
        bool named = output->rehearsal || action->kind == METRIC_ALARM;

        metric_buffer_printf(line, "%s%s%s: %s\n", named ? action->name : "", named ? " " : "",
                             show_time(output, firing->time).text,
                             action->string_count ? metric_buffer_text(&text) : firing->rule);
    } else if (output->format == CLI_CSV) {
        metric_buffer_printf(&ending, "%s,%s,", action->name, status);
        metric_buffer_add_csv(&ending, metric_buffer_text(&text));
        add_csv(line, &outcome, ending.bytes);
    } else {
        add_json(line, &outcome);
        add_json_member(line, ",\"action\":", action->name);
        add_json_member(line, ",\"status\":", status);
        add_json_member(line, ",\"text\":", metric_buffer_text(&text));
        metric_buffer_add_text(line, "}\n");
    }
    metric_buffer_free(&text);
    metric_buffer_free(&ending);
}
