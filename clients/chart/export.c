/* The fields of figures and findings. */
#include "export.h"

#include <inttypes.h>
#include <stdio.h>

static const char *state_name(const struct host_state *host)
{
    if (host->up)
        return "up";
    return host->heard ? "down" : "connecting";
}

void export_source(struct record_writer *out, const char *name, const struct source_state *state)
{
    const struct host_state *host = &state->host;

    record_text(out, "name", name);
    record_text(out, "hostname", host->hostname);
    record_word(out, "state", state_name(host));
    record_text(out, "problem", *host->problem ? host->problem : NULL);
    record_bool(out, "growing", state->growing);
    record_seconds(out, "first", state->first);
    record_seconds(out, "last", state->last);
}

static void write_texts(struct record_writer *out, const char *name, const char *const *texts, size_t count)
{
    record_begin_list(out, name);
    for (size_t i = 0; i < count; i++)
        record_text(out, NULL, texts[i]);
    record_end_list(out);
}

/* Findings */

static void write_finding(struct record_writer *out, enum ranking ranking, const struct finding *finding)
{
    record_u64(out, "rank", finding->rank);
    record_word(out, "metric", finding->metric);
    record_text(out, "instance", finding->instance);
    if (finding->percentile)
        record_u64(out, "percentile", finding->percentile);
    record_rounded(out, "score", finding->score);
    if (ranking == BY_INTEREST) {
        record_rounded(out, "min", finding->min);
        record_rounded(out, "mean", finding->mean);
        record_rounded(out, "max", finding->max);
        record_rounded(out, "deviation", finding->deviation);
    } else if (ranking == BY_CORRELATION) {
        record_rounded(out, "correlation", finding->correlation);
        record_rounded(out, "slope", finding->slope);
    } else {
        record_rounded(out, "before", finding->before);
        record_rounded(out, "after", finding->after);
    }
    record_word(out, "units", ranking == BY_CORRELATION ? finding->slope_unit.name : finding->unit.name);
    write_texts(out, "alike", finding->alike, finding->alike_count < MOST_ALIKE ? finding->alike_count : MOST_ALIKE);
    record_u64(out, "alike_count", finding->alike_count);
}

void export_findings(struct record_writer *out, const struct figure *figure)
{
    static const char *const columns[] = {
        [BY_INTEREST] = "rank,metric,instance,percentile,score,min,mean,max,deviation,units",
        [BY_CORRELATION] = "rank,metric,instance,percentile,score,correlation,slope,units",
        [BY_CHANGE] = "rank,metric,instance,percentile,score,before,after,units",
    };

    record_columns(out, columns[figure->ranking]);
    for (size_t i = 0; i < figure->panels.count; i++) {
        record_begin(out);
        write_finding(out, figure->ranking, &figure->panels.items[i].finding);
        record_end(out);
    }
}

/* A figure as one record */

static void write_values(struct record_writer *out, const char *name, const double *values, size_t count)
{
    record_begin_list(out, name);
    for (size_t i = 0; i < count; i++)
        record_rounded(out, NULL, values[i]);
    record_end_list(out);
}

static void write_unit(struct record_writer *out, const struct unit *unit)
{
    static const char *const kinds[] = {
        [UNIT_NUMBER] = "number", [UNIT_BYTES] = "bytes", [UNIT_SECONDS] = "seconds", [UNIT_PERCENT] = "percent"};

    record_word(out, "units", unit->name);
    record_word(out, "prefixes", kinds[unit->kind]);
    record_text(out, "suffix", unit->suffix);
}

static bool has_spread(const struct line *line, size_t columns)
{
    for (size_t i = 0; i < columns; i++)
        if (line->min[i] < line->max[i])
            return true;
    return false;
}

static void write_line(struct record_writer *out, const struct line *line, size_t columns)
{
    char color[16];

    snprintf(color, sizeof color, "#%06" PRIx32, line->color);
    record_word(out, "color", color);
    record_text(out, "label", line->label);
    record_text(out, "source", line->source);
    record_word(out, "metric", line->metric);
    record_text(out, "instance", line->instance);
    if (line->percentile)
        record_u64(out, "percentile", line->percentile);
    record_optional_text(out, "minus", line->minus);
    record_optional_text(out, "per", line->per);
    write_values(out, "mean", line->mean, columns);
    if (has_spread(line, columns)) {
        write_values(out, "min", line->min, columns);
        write_values(out, "max", line->max, columns);
    }
}

static void write_panel(struct record_writer *out, const struct figure *figure, const struct panel *panel)
{
    record_u64(out, "row", panel->row);
    record_text(out, "title", panel->title);
    record_text(out, "source", panel->source);
    record_word(out, "style", style_names[panel->style]);
    write_unit(out, &panel->unit);
    record_rounded(out, "low", panel->low);
    record_rounded(out, "high", panel->high);
    record_bool(out, "fixed_low", panel->fixed_low);
    record_bool(out, "fixed_high", panel->fixed_high);
    record_bool(out, "legend", panel->legend);
    record_text(out, "note", panel->note);
    record_text(out, "problem", panel->problem);
    if (panel->finding.rank) {
        record_begin_object(out, "finding");
        write_finding(out, figure->ranking, &panel->finding);
        record_end_object(out);
    }
    record_begin_list(out, "series");
    for (size_t i = 0; i < panel->count; i++) {
        record_begin_object(out, NULL);
        write_line(out, &panel->lines[i], figure->grid.columns);
        record_end_object(out);
    }
    record_end_list(out);
}

static void write_ranking(struct record_writer *out, const struct figure *figure)
{
    record_u64(out, "examined", figure->examined);
    record_u64(out, "ranked", figure->ranked);
    if (figure->ranking == BY_CHANGE) {
        record_seconds(out, "baseline_from", figure->before_from);
        record_seconds(out, "baseline_to", figure->before_to);
    }
    if (figure->pivot.mean) {
        record_begin_object(out, "pivot");
        write_line(out, &figure->pivot, figure->grid.columns);
        write_unit(out, &figure->pivot_unit);
        record_end_object(out);
    }
}

static void write_whole(struct record_writer *out, const struct figure *figure)
{
    bool compares = figure->ranking == BY_CHANGE;

    record_begin(out);
    record_u64(out, "columns", figure->grid.columns);
    record_seconds(out, "start", series_column_label(&figure->grid, 0));
    record_seconds(out, "step", figure->grid.step);
    record_seconds(out, "from", compares ? figure->after_from : figure->from);
    record_seconds(out, "to", compares ? figure->after_to : figure->to);
    record_text(out, "title", figure->title);
    record_bool(out, "pending", figure->pending);
    write_texts(out, "notes", figure->notes.items, figure->notes.count);
    if (figure->ranking)
        write_ranking(out, figure);

    record_begin_list(out, "sources");
    for (size_t i = 0; i < figure->sources.count; i++) {
        record_begin_object(out, NULL);
        export_source(out, figure->sources.items[i].name, &figure->sources.items[i].state);
        record_end_object(out);
    }
    record_end_list(out);

    record_begin_list(out, "charts");
    for (size_t i = 0; i < figure->panels.count; i++) {
        record_begin_object(out, NULL);
        write_panel(out, figure, &figure->panels.items[i]);
        record_end_object(out);
    }
    record_end_list(out);
    record_end(out);
}

/* A figure as a table */

static void write_column_name(struct record_writer *out, const struct figure *figure, const struct line *line,
                              const struct unit *unit)
{
    struct metric_buffer text = {0};

    if (figure->ranking == BY_CHANGE)
        metric_buffer_printf(&text, "%s: ", line->label);
    else if (figure->sources.count > 1 && line->source)
        metric_buffer_printf(&text, "%s: ", line->source);
    metric_buffer_add_text(&text, line->metric ? line->metric : line->label);
    if (line->instance)
        metric_buffer_printf(&text, "[%s]", line->instance);
    if (line->percentile)
        metric_buffer_printf(&text, " p%u", line->percentile);
    if (line->minus)
        metric_buffer_printf(&text, " - %s", line->minus);
    if (line->per)
        metric_buffer_printf(&text, " / %s", line->per);
    metric_buffer_printf(&text, " (%s)", unit->name);
    record_text(out, NULL, text.bytes);
    metric_buffer_free(&text);
}

static void write_heading(struct record_writer *out, const struct figure *figure)
{
    record_begin(out);
    record_word(out, NULL, figure->ranking == BY_CHANGE ? "seconds" : "time");
    if (figure->pivot.mean)
        write_column_name(out, figure, &figure->pivot, &figure->pivot_unit);
    for (size_t i = 0; i < figure->panels.count; i++) {
        const struct panel *panel = &figure->panels.items[i];

        for (size_t j = 0; j < panel->count; j++)
            write_column_name(out, figure, &panel->lines[j], &panel->unit);
    }
    record_end(out);
}

static void write_row(struct record_writer *out, const struct figure *figure, size_t column)
{
    int64_t time = series_column_label(&figure->grid, column);

    record_begin(out);
    if (figure->ranking == BY_CHANGE)
        record_seconds(out, NULL, time);
    else
        record_time(out, NULL, time);
    if (figure->pivot.mean)
        record_rounded(out, NULL, figure->pivot.mean[column]);
    for (size_t i = 0; i < figure->panels.count; i++)
        for (size_t j = 0; j < figure->panels.items[i].count; j++)
            record_rounded(out, NULL, figure->panels.items[i].lines[j].mean[column]);
    record_end(out);
}

void export_figure(struct record_writer *out, const struct figure *figure)
{
    if (out->format == CLI_JSON) {
        write_whole(out, figure);
        return;
    }
    write_heading(out, figure);
    for (size_t column = 0; column < figure->grid.columns; column++)
        write_row(out, figure, column);
}
