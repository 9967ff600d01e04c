/* Printing the figures: PCP's columns, CSV or JSON.
 *
 * The heading is made by the same code as a line of figures, with each field's name in place of its value, so the two
 * cannot differ in their columns. */
#include "summary.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct printer {
    const struct cli *cli;
    const struct columns *columns;
    struct record_writer *out;
    bool heading; /* print the columns' names in place of figures */
};

static void put_number(const struct printer *printer, const char *name, double value)
{
    if (printer->heading)
        record_word(printer->out, name, name);
    else if (printer->out->format == CLI_JSON)
        record_double(printer->out, name, value);
    else if (isinf(value))
        record_number_text(printer->out, name, value > 0 ? "inf" : "-inf");
    else
        record_fixed(printer->out, name, value, (int)printer->columns->precision);
}

static void put_count(const struct printer *printer, const char *name, uint64_t count)
{
    if (printer->heading)
        record_word(printer->out, name, name);
    else
        record_u64(printer->out, name, count);
}

/* A time of 0 is unknown. */
static void put_time(const struct printer *printer, const char *name, int64_t time)
{
    const char *text_format = printer->cli->needs_dates ? "'%a %b %e %T.%L %Y'" : "%T.%L";

    if (printer->heading)
        record_word(printer->out, name, name);
    else if (!time)
        record_absent(printer->out, name);
    else if (printer->out->format == CLI_TEXT_FORMAT)
        record_text(printer->out, name, metric_time_format(time, text_format).text);
    else
        record_text(printer->out, name, metric_time_format_iso(time).text);
}

/* The last bin has all that the others do not. */
static double top_of_bin(const struct summary_line *series, long bin, long bins)
{
    const struct series_figures *figures = &series->figures;
    bool has_width = figures->least < figures->most;

    if (series->buckets.open_above && (bin == bins - 1 || !has_width))
        return INFINITY;
    return figures->least + (figures->most - figures->least) / (double)bins * (double)(bin + 1);
}

static uint64_t count_in_bin(const struct summary_line *series, long bin)
{
    return series->bins ? series->bins[bin] : 0;
}

/* PCP's form: `[<=TOP] COUNT` for each bin. If all observations are equal, every bin but the first is `[] 0`. */
static void put_bins_as_text(const struct printer *printer, const struct summary_line *series)
{
    const struct columns *columns = printer->columns;
    bool all_equal = series->figures.least == series->figures.most;

    if (printer->heading) {
        record_word(printer->out, NULL, "bins");
        return;
    }
    for (long i = 0; i < columns->bins; i++) {
        if (i > 0 && all_equal) {
            record_text(printer->out, NULL, "[]");
            record_u64(printer->out, NULL, 0);
            continue;
        }

        char *top = metric_format("[<=%.*f]", (int)columns->precision, top_of_bin(series, i, columns->bins));
        record_text(printer->out, NULL, top);
        record_u64(printer->out, NULL, count_in_bin(series, i));
        free(top);
    }
}

static void put_bins(const struct printer *printer, const struct summary_line *series)
{
    char name[32];

    if (printer->out->format == CLI_TEXT_FORMAT) {
        put_bins_as_text(printer, series);
        return;
    }
    for (long i = 0; i < printer->columns->bins; i++) {
        snprintf(name, sizeof name, "bin%ld_top", i + 1);
        put_number(printer, name, top_of_bin(series, i, printer->columns->bins));
        snprintf(name, sizeof name, "bin%ld_count", i + 1);
        put_count(printer, name, count_in_bin(series, i));
    }
}

static bool gives_rates(const struct summary_metric *metric)
{
    return metric->desc.semantics == METRIC_COUNTER && metric->desc.type != METRIC_HISTOGRAM;
}

static double minimum_of(const struct summary_line *series)
{
    return series->figures.count && !series->buckets.open_below ? series->figures.least : NAN;
}

static double maximum_of(const struct summary_line *series)
{
    return series->figures.count && !series->buckets.open_above ? series->figures.most : NAN;
}

static double percentile_of(const struct summary_metric *metric, struct summary_line *series, double percent)
{
    const struct series_figures *figures = &series->figures;

    if (!figures->count)
        return NAN;
    if (percent == 100)
        return maximum_of(series);

    double value;
    if (metric->desc.type == METRIC_HISTOGRAM)
        value = buckets_percentile(&series->buckets, percent);
    else
        value = sketch_percentile(&series->sketch, percent);
    return isnan(value) ? NAN : fmin(fmax(value, figures->least), figures->most);
}

/* Of a counter, that is its whole increase. */
static double sum_of(const struct summary_metric *metric, const struct series_figures *figures)
{
    if (!figures->count)
        return NAN;
    return gives_rates(metric) ? figures->area : figures->total;
}

static void put_units(const struct printer *printer, const struct metric_desc *desc)
{
    struct metric_units units = desc->units;

    if (!printer->columns->sum)
        units = metric_rates_desc(desc, METRIC_UTILISATION).units;
    record_word(printer->out, "units", printer->heading ? "units" : metric_units_format(units).text);
}

static void put_figures(const struct printer *printer, const struct summary_metric *metric, struct summary_line *series)
{
    const struct columns *columns = printer->columns;
    const struct series_figures *figures = &series->figures;
    double mean = figures->count ? figures->total / (double)figures->count : NAN;
    double over_time = figures->seconds > 0 ? figures->area / figures->seconds * metric->factor : mean;
    char name[32];

    if (columns->mean)
        put_number(printer, "stochastic_average", mean);
    if (columns->time_average)
        put_number(printer, "time_average", over_time);
    if (columns->sum)
        put_number(printer, "sum", sum_of(metric, figures));
    if (columns->least)
        put_number(printer, "minimum", minimum_of(series));
    if (columns->least_time)
        put_time(printer, "minimum_time", figures->least_time);
    if (columns->most)
        put_number(printer, "maximum", maximum_of(series));
    if (columns->most_time)
        put_time(printer, "maximum_time", figures->most_time);
    if (columns->count)
        put_count(printer, "count", figures->count);
    for (size_t i = 0; i < columns->percentile_count; i++) {
        snprintf(name, sizeof name, "p%g", columns->percentiles[i]);
        put_number(printer, name, percentile_of(metric, series, columns->percentiles[i]));
    }
    if (columns->bins)
        put_bins(printer, series);
    put_units(printer, &metric->desc);
}

/* PCP's form: `name ["instance"]`, led by a star for a counter that covers a tenth of the time or less. */
static void put_names_as_text(const struct printer *printer, const struct summary_metric *metric,
                              const struct summary_line *series)
{
    double window_seconds = (double)(printer->cli->window.end - printer->cli->window.start) / METRIC_SECOND;
    bool covers_little = gives_rates(metric) && series->figures.seconds <= window_seconds / 10;
    char *name = metric_format("%s%s", covers_little ? "*" : "", metric->desc.name);
    char *instance = series->instance ? metric_format("[\"%s\"]", series->instance) : metric_strdup("");

    record_text(printer->out, "name", name);
    record_text(printer->out, "instance", instance);
    free(name);
    free(instance);
}

static void print_series(const struct printer *printer, const struct summary_metric *metric,
                         struct summary_line *series)
{
    bool is_text = printer->out->format == CLI_TEXT_FORMAT;

    record_begin(printer->out);
    if (is_text) {
        put_names_as_text(printer, metric, series);
    } else {
        record_word(printer->out, "name", metric->desc.name);
        record_text(printer->out, "instance", series->instance);
    }
    if (is_text && !series->figures.count)
        record_text(printer->out, NULL, "- insufficient archive data.");
    else
        put_figures(printer, metric, series);
    record_end(printer->out);
}

/* The oldest description first. */
static void print_metric(const struct printer *printer, const struct summary_metric *metric)
{
    if (metric->older)
        print_metric(printer, metric->older);
    for (size_t i = 0; i < metric->lines.count; i++)
        print_series(printer, metric, metric->lines.items[i]);
}

static void print_heading(struct printer printer)
{
    const struct summary_metric no_metric = {0};
    struct summary_line no_series = {0};

    printer.heading = true;
    record_begin(printer.out);
    record_word(printer.out, NULL, printer.out->format == CLI_CSV ? "name" : "metric");
    if (printer.columns->separator != ' ')
        record_word(printer.out, NULL, "instance");
    put_figures(&printer, &no_metric, &no_series);
    record_end(printer.out);
}

/* The position of the first selector that takes the metric, or the number of selectors. */
static size_t first_selector_of(const struct metric_query *query, const char *name)
{
    size_t first = 0;

    while (first < query->count && !metric_name_matches(name, query->selectors[first].name))
        first++;
    return first;
}

void summary_print(struct summary *summary, const struct metric_query *query, const struct columns *columns)
{
    const char delimiter[] = {columns->separator, '\0'};
    struct record_writer out = {.format = summary->cli->format, .delimiter = delimiter};
    const struct printer printer = {summary->cli, columns, &out};

    if (out.format == CLI_CSV || (out.format == CLI_TEXT_FORMAT && columns->header))
        print_heading(printer);
    for (size_t i = 0; i < query->count; i++)
        for (const struct summary_metric *metric = summary->metrics; metric; metric = metric->hh.next) {
            const char *name = metric->desc.name;

            if (metric_name_matches(name, query->selectors[i].name) && first_selector_of(query, name) == i)
                print_metric(&printer, metric);
        }
    record_writer_free(&out);
}
