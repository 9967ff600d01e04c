/* JSON and CSV. */
#include "export.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_FIGURES = 6 };

/* Whole numbers exactly, and others to nine digits. A reply is mostly these, and printf is ten times slower. */
static void add_number(struct metric_buffer *out, double number, const char *nothing)
{
    double size = fabs(number);
    char digits[32], *at = digits + sizeof digits;
    int decimals = 0;

    if (!isfinite(number)) {
        metric_buffer_add_text(out, nothing);
        return;
    }
    if (size >= 0x1p53 || (size < 1e-6 && size != 0)) {
        metric_buffer_printf(out, "%.9g", number);
        return;
    }
    double scale = 1;
    for (; size != floor(size) && size * scale < 1e8; decimals++)
        scale *= 10;
    uint64_t whole = (uint64_t)llround(size * scale);
    for (; decimals && whole % 10 == 0; decimals--)
        whole /= 10;
    for (int place = 0; whole || place <= decimals; place++, whole /= 10) {
        if (place == decimals && place)
            *--at = '.';
        *--at = (char)('0' + whole % 10);
    }
    if (number < 0)
        *--at = '-';
    metric_buffer_add(out, at, (size_t)(digits + sizeof digits - at));
}

static void add_seconds(struct metric_buffer *out, int64_t time)
{
    int64_t microseconds = time % METRIC_SECOND / 1000;

    metric_buffer_printf(out, microseconds > 0 ? "%" PRId64 ".%06" PRId64 : "%" PRId64, time / METRIC_SECOND,
                         microseconds);
}

void json_text(struct metric_buffer *out, const char *key, const char *text)
{
    metric_buffer_printf(out, ",\"%s\":%s", key, text ? "" : "null");
    if (text)
        metric_buffer_add_json(out, text);
}

void json_number(struct metric_buffer *out, const char *key, double number)
{
    metric_buffer_printf(out, ",\"%s\":", key);
    add_number(out, number, "null");
}

void json_time(struct metric_buffer *out, const char *key, int64_t time)
{
    metric_buffer_printf(out, ",\"%s\":", key);
    add_seconds(out, time);
}

static void json_flag(struct metric_buffer *out, const char *key, bool flag)
{
    metric_buffer_printf(out, ",\"%s\":%s", key, flag ? "true" : "false");
}

void json_source(struct metric_buffer *out, const char *name, const struct source_state *state)
{
    const struct host_state *host = &state->host;

    metric_buffer_add_text(out, "\"name\":");
    metric_buffer_add_json(out, name);
    json_text(out, "hostname", host->hostname);
    json_text(out, "state", host->up ? "up" : host->heard ? "down" : "connecting");
    json_text(out, "problem", *host->problem ? host->problem : NULL);
    json_flag(out, "growing", state->growing);
    json_time(out, "first", state->first);
    json_time(out, "last", state->last);
}

static void json_values(struct metric_buffer *out, const char *key, const double *values, size_t count)
{
    metric_buffer_printf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        metric_buffer_add(out, ",", i > 0);
        add_number(out, values[i], "null");
    }
    metric_buffer_add_text(out, "]");
}

static void json_unit(struct metric_buffer *out, const struct unit *unit)
{
    static const char *const kinds[] = {"number", "bytes", "seconds", "percent"};

    json_text(out, "units", unit->name);
    json_text(out, "prefixes", kinds[unit->kind]);
    json_text(out, "suffix", unit->suffix);
}

/* An object's members, without its braces. */
static void json_line(struct metric_buffer *out, const struct line *line, size_t columns)
{
    metric_buffer_printf(out, "\"color\":\"#%06" PRIx32 "\"", line->color);
    json_text(out, "label", line->label);
    json_text(out, "source", line->source);
    json_text(out, "metric", line->metric);
    json_text(out, "instance", line->instance);
    if (line->percentile)
        json_number(out, "percentile", line->percentile);
    if (line->per)
        json_text(out, "per", line->per);
    json_values(out, "mean", line->mean, columns);
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
    if (memcmp(line->min, line->max, columns * sizeof *line->min) != 0) {
        json_values(out, "min", line->min, columns);
        json_values(out, "max", line->max, columns);
    }
}

static void json_texts(struct metric_buffer *out, const char *key, const char *const *texts, size_t count)
{
    metric_buffer_printf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        metric_buffer_add(out, ",", i > 0);
        metric_buffer_add_json(out, texts[i]);
    }
    metric_buffer_add_text(out, "]");
}

struct named_number {
    const char *name;
    double value;
};

/* What a ranking says of each series, up to one with no name. */
static void figures_of(enum ranking ranking, const struct finding *finding, struct named_number figures[MOST_FIGURES])
{
    const struct named_number all[][MOST_FIGURES] = {
        [BY_INTEREST] = {{"score", finding->score},
                         {"min", finding->min},
                         {"mean", finding->mean},
                         {"max", finding->max},
                         {"deviation", finding->deviation}},
        [BY_CORRELATION] = {{"score", finding->score},
                            {"correlation", finding->correlation},
                            {"slope", finding->slope}},
        [BY_CHANGE] = {{"score", finding->score}, {"before", finding->before}, {"after", finding->after}},
    };

    memcpy(figures, all[ranking], sizeof all[ranking]);
}

static const char *units_of(enum ranking ranking, const struct finding *finding)
{
    return ranking == BY_CORRELATION ? finding->slope_unit.name : finding->unit.name;
}

static void json_finding(struct metric_buffer *out, const struct figure *figure, const struct panel *panel)
{
    struct named_number figures[MOST_FIGURES];

    figures_of(figure->ranking, &panel->finding, figures);
    metric_buffer_printf(out, "{\"rank\":%zu", panel->finding.rank);
    json_text(out, "metric", panel->lines->metric);
    json_text(out, "instance", panel->lines->instance);
    if (panel->lines->percentile)
        json_number(out, "percentile", panel->lines->percentile);
    for (const struct named_number *number = figures; number->name; number++)
        json_number(out, number->name, number->value);
    json_text(out, "units", units_of(figure->ranking, &panel->finding));
    json_texts(out, "alike", panel->finding.alike,
               panel->finding.alike_count < MOST_ALIKE ? panel->finding.alike_count : MOST_ALIKE);
    json_number(out, "alike_count", (double)panel->finding.alike_count);
    metric_buffer_add_text(out, "}");
}

static void json_panel(struct metric_buffer *out, const struct figure *figure, const struct panel *panel)
{
    size_t columns = figure->grid.columns;

    metric_buffer_printf(out, "{\"row\":%zu", panel->row);
    json_text(out, "title", panel->title);
    json_text(out, "source", panel->source);
    json_text(out, "style", style_names[panel->style]);
    json_unit(out, &panel->unit);
    json_number(out, "low", panel->low);
    json_number(out, "high", panel->high);
    json_flag(out, "fixed_low", panel->fixed_low);
    json_flag(out, "fixed_high", panel->fixed_high);
    json_flag(out, "legend", panel->legend);
    json_text(out, "note", panel->note);
    json_text(out, "problem", panel->problem);
    if (panel->finding.rank) {
        metric_buffer_add_text(out, ",\"finding\":");
        json_finding(out, figure, panel);
    }
    metric_buffer_add_text(out, ",\"series\":[");
    for (size_t i = 0; i < panel->count; i++) {
        metric_buffer_add_text(out, i ? ",{" : "{");
        json_line(out, &panel->lines[i], columns);
        metric_buffer_add_text(out, "}");
    }
    metric_buffer_add_text(out, "]}");
}

void export_json(struct metric_buffer *out, const struct figure *figure)
{
    bool compares = figure->ranking == BY_CHANGE;

    metric_buffer_printf(out, "{\"columns\":%zu", figure->grid.columns);
    json_time(out, "start", series_column_label(&figure->grid, 0));
    json_time(out, "step", figure->grid.step);
    json_time(out, "from", compares ? figure->after_from : figure->from);
    json_time(out, "to", compares ? figure->after_to : figure->to);
    json_text(out, "title", figure->title);
    json_flag(out, "pending", figure->pending);
    json_texts(out, "notes", figure->notes.items, figure->notes.count);
    if (figure->ranking) {
        json_number(out, "examined", (double)figure->examined);
        json_number(out, "ranked", (double)figure->ranked);
    }
    if (compares) {
        json_time(out, "baseline_from", figure->before_from);
        json_time(out, "baseline_to", figure->before_to);
    }
    if (figure->pivot.mean) {
        metric_buffer_add_text(out, ",\"pivot\":{");
        json_line(out, &figure->pivot, figure->grid.columns);
        json_unit(out, &figure->pivot_unit);
        metric_buffer_add_text(out, "}");
    }
    metric_buffer_add_text(out, ",\"sources\":[");
    for (size_t i = 0; i < figure->sources.count; i++) {
        metric_buffer_add_text(out, i ? ",{" : "{");
        json_source(out, figure->sources.items[i].name, &figure->sources.items[i].state);
        metric_buffer_add_text(out, "}");
    }
    metric_buffer_add_text(out, "],\"charts\":[");
    for (size_t i = 0; i < figure->panels.count; i++) {
        metric_buffer_add(out, ",", i > 0);
        json_panel(out, figure, &figure->panels.items[i]);
    }
    metric_buffer_add_text(out, "]}");
}

void export_findings_json(struct metric_buffer *out, const struct figure *figure)
{
    for (size_t i = 0; i < figure->panels.count; i++) {
        json_finding(out, figure, &figure->panels.items[i]);
        metric_buffer_add_text(out, "\n");
    }
}

void export_findings_csv(struct metric_buffer *out, const struct figure *figure)
{
    struct named_number figures[MOST_FIGURES];

    figures_of(figure->ranking, &(struct finding){0}, figures);
    metric_buffer_add_text(out, "rank,metric,instance,percentile");
    for (const struct named_number *number = figures; number->name; number++)
        metric_buffer_printf(out, ",%s", number->name);
    metric_buffer_add_text(out, ",units\n");
    for (const struct panel *panel = figure->panels.items; panel < figure->panels.items + figure->panels.count;
         panel++) {
        metric_buffer_printf(out, "%zu,%s,", panel->finding.rank, panel->lines->metric);
        if (panel->lines->instance)
            metric_buffer_add_csv(out, panel->lines->instance);
        metric_buffer_printf(out, ",%.0u", panel->lines->percentile);
        figures_of(figure->ranking, &panel->finding, figures);
        for (const struct named_number *number = figures; number->name; number++) {
            metric_buffer_add_text(out, ",");
            add_number(out, number->value, "");
        }
        metric_buffer_printf(out, ",%s\n", units_of(figure->ranking, &panel->finding));
    }
}

static void add_heading(struct metric_buffer *out, const struct figure *figure, const struct line *line,
                        const struct unit *unit)
{
    struct metric_buffer text = {0};

    if (figure->ranking == BY_CHANGE || (figure->sources.count > 1 && line->source))
        metric_buffer_printf(&text, "%s: ", figure->ranking ? line->label : line->source);
    metric_buffer_add_text(&text, line->metric ? line->metric : line->label);
    if (line->instance)
        metric_buffer_printf(&text, "[%s]", line->instance);
    if (line->percentile)
        metric_buffer_printf(&text, " p%u", line->percentile);
    if (line->per)
        metric_buffer_printf(&text, " / %s", line->per);
    metric_buffer_printf(&text, " (%s)", unit->name);
    metric_buffer_add_text(out, ",");
    metric_buffer_add_csv(out, text.bytes);
    metric_buffer_free(&text);
}

void export_csv(struct metric_buffer *out, const struct figure *figure)
{
    metric_buffer_add_text(out, figure->ranking == BY_CHANGE ? "seconds" : "time");
    if (figure->pivot.mean)
        add_heading(out, figure, &figure->pivot, &figure->pivot_unit);
    for (size_t i = 0; i < figure->panels.count; i++)
        for (size_t j = 0; j < figure->panels.items[i].count; j++)
            add_heading(out, figure, &figure->panels.items[i].lines[j], &figure->panels.items[i].unit);
    for (size_t column = 0; column < figure->grid.columns; column++) {
        metric_buffer_add_text(out, "\n");
        if (figure->ranking == BY_CHANGE)
            add_seconds(out, series_column_label(&figure->grid, column));
        else
            metric_buffer_add_text(out, metric_time_format_iso(series_column_label(&figure->grid, column)).text);
        if (figure->pivot.mean) {
            metric_buffer_add_text(out, ",");
            add_number(out, figure->pivot.mean[column], "");
        }
        for (size_t i = 0; i < figure->panels.count; i++)
            for (size_t j = 0; j < figure->panels.items[i].count; j++) {
                metric_buffer_add_text(out, ",");
                add_number(out, figure->panels.items[i].lines[j].mean[column], "");
            }
    }
    metric_buffer_add_text(out, "\n");
}
