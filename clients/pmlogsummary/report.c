/* Printing the figures: PCP's columns, CSV or JSON. */
#include "summary.h"

#include "print.h"

#include <inttypes.h>
#include <math.h>

struct line {
    const struct summary *summary;
    const struct columns *columns;
    enum cli_format format;
    bool heading; /* print the columns' names in place of figures */
};

/* Begins a field, and says whether its value is to be printed. */
static bool begin(const struct line *line, const char *name)
{
    if (line->format == CLI_JSON)
        printf(",\"%s\":", name);
    else
        printf("%c%s", line->columns->separator, line->heading ? name : "");
    return !line->heading;
}

static void put_number(const struct line *line, bool wanted, const char *name, double value)
{
    if (!wanted || !begin(line, name))
        return;
    if (line->format == CLI_JSON)
        print_datum_json(METRIC_DOUBLE, (union metric_datum){.d = value});
    else if (!isnan(value))
        printf("%.*f", (int)line->columns->precision, value);
    else if (line->format == CLI_TEXT_FORMAT)
        putchar('?');
}

static void put_time(const struct line *line, bool wanted, const char *name, int64_t time)
{
    const struct metric_window *window = &line->summary->cli->window;
    bool days = window->end - window->start > 86400 * METRIC_SECOND;

    if (!wanted || !begin(line, name))
        return;
    if (line->format == CLI_TEXT_FORMAT)
        fputs(metric_time_format(time, days ? "'%a %b %e %T.%L %Y'" : "%T.%L").text, stdout);
    else
        (line->format == CLI_JSON ? print_json : print_csv)(time ? metric_time_format_iso(time).text : NULL);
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

static void put_bins(const struct line *line, const struct summary_line *series)
{
    const struct series_figures *figures = &series->figures;
    long bins = line->columns->bins;
    char name[32], separator = line->columns->separator;

    if (bins && line->heading && line->format == CLI_TEXT_FORMAT)
        begin(line, "bins");
    for (long i = 0; i < bins; i++) {
        double top = top_of_bin(series, i, bins);
        uint64_t count = series->bins ? series->bins[i] : 0;

        if (line->format != CLI_TEXT_FORMAT) {
            snprintf(name, sizeof name, "bin%ld_top", i + 1);
            put_number(line, true, name, top);
            snprintf(name, sizeof name, "bin%ld_count", i + 1);
            if (begin(line, name))
                printf("%" PRIu64, count);
        } else if (!line->heading && i > 0 && figures->least == figures->most) {
            printf("%c[]%c0", separator, separator);
        } else if (!line->heading) {
            printf("%c[<=%.*f]%c%" PRIu64, separator, (int)line->columns->precision, top, separator, count);
        }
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
    double value = metric->desc.type == METRIC_HISTOGRAM ? buckets_percentile(&series->buckets, percent)
                                                         : sketch_percentile(&series->sketch, percent);
    return isnan(value) ? NAN : fmin(fmax(value, figures->least), figures->most);
}

static void put_figures(const struct line *line, const struct summary_metric *metric, struct summary_line *series)
{
    const struct columns *columns = line->columns;
    const struct series_figures *figures = &series->figures;
    bool counter = gives_rates(metric), any = figures->count;
    double mean = any ? figures->total / (double)figures->count : NAN;
    double over_time = figures->seconds > 0 ? figures->area / figures->seconds * metric->factor : mean;
    char name[32];

    put_number(line, columns->mean, "stochastic_average", mean);
    put_number(line, columns->time_average, "time_average", over_time);
    put_number(line, columns->sum, "sum", !any ? NAN : counter ? figures->area : figures->total);
    put_number(line, columns->least, "minimum", minimum_of(series));
    put_time(line, columns->least_time, "minimum_time", figures->least_time);
    put_number(line, columns->most, "maximum", maximum_of(series));
    put_time(line, columns->most_time, "maximum_time", figures->most_time);
    if (columns->count && begin(line, "count"))
        printf("%" PRIu64, figures->count);
    for (size_t i = 0; i < columns->percentile_count; i++) {
        snprintf(name, sizeof name, "p%g", columns->percentiles[i]);
        put_number(line, true, name, percentile_of(metric, series, columns->percentiles[i]));
    }
    put_bins(line, series);

    struct metric_units units =
        columns->sum ? metric->desc.units : metric_rates_desc(&metric->desc, METRIC_UTILISATION).units;
    if (begin(line, "units"))
        printf(line->format == CLI_JSON ? "\"%s\"" : "%s", metric_units_format(units).text);
    puts(line->format == CLI_JSON ? "}" : "");
}

static void print_series(const struct line *line, const struct summary_metric *metric, struct summary_line *series)
{
    const struct metric_window *window = &line->summary->cli->window;
    char separator = line->columns->separator;

    if (line->format != CLI_TEXT_FORMAT) {
        printf(line->format == CLI_JSON ? "{\"name\":\"%s\",\"instance\":" : "%s,", metric->desc.name);
        (line->format == CLI_JSON ? print_json : print_csv)(series->instance);
        put_figures(line, metric, series);
        return;
    }
    /* PCP's mark of a counter that covers a tenth of the time or less. */
    if (gives_rates(metric) && series->figures.seconds * METRIC_SECOND <= (double)(window->end - window->start) / 10)
        putchar('*');
    printf("%s%c%s", metric->desc.name, separator, series->instance ? "[\"" : "");
    if (series->instance) {
        print_visible(series->instance);
        fputs("\"]", stdout);
    }
    if (series->figures.count)
        put_figures(line, metric, series);
    else
        printf("%c- insufficient archive data.\n", separator);
}

/* The oldest description first. */
static void print_metric(const struct line *line, const struct summary_metric *metric)
{
    if (metric->older)
        print_metric(line, metric->older);
    for (size_t i = 0; i < metric->lines.count; i++)
        print_series(line, metric, metric->lines.items[i]);
}

void summary_print(struct summary *summary, const struct metric_query *query, const struct columns *columns)
{
    struct line line = {summary, columns, summary->cli->format, true};

    if (line.format == CLI_CSV || (columns->header && line.format == CLI_TEXT_FORMAT)) {
        fputs(line.format == CLI_CSV ? "name" : "metric", stdout);
        if (columns->separator != ' ')
            begin(&line, "instance");
        put_figures(&line, &(struct summary_metric){0}, &(struct summary_line){0});
    }
    line.heading = false;
    for (size_t i = 0; i < query->count; i++)
        for (const struct summary_metric *metric = summary->metrics; metric; metric = metric->hh.next) {
            size_t first = 0;

            while (first < i && !metric_name_matches(metric->desc.name, query->selectors[first].name))
                first++;
            if (first == i && metric_name_matches(metric->desc.name, query->selectors[i].name))
                print_metric(&line, metric);
        }
}
