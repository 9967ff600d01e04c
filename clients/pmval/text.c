/* pmval's table, in the shape of PCP's. */
#include "pmval.h"

#include "print.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { NARROW = 11, WIDE = 21 };

static void describe(const struct pmval *pmval, const struct metric_desc *desc, struct metric_context *context)
{
    static const char *const semantics[] = {[METRIC_COUNTER] = "cumulative counter",
                                            [METRIC_INSTANT] = "instantaneous value",
                                            [METRIC_DISCRETE] = "discrete instantaneous value"};
    const struct metric_about *about = metric_context_about(context);
    struct metric_desc shown = metric_rates_desc(desc, pmval->flags);
    bool converted = shown.semantics != desc->semantics, histogram = desc->type == METRIC_HISTOGRAM;

    printf("\nmetric:    %s\n", desc->name);
    if (!about->live) {
        fputs("archive:   ", stdout);
        print_lines(about->origin);
    }
    fputs("host:      ", stdout);
    print_visible(about->hostname);
    putchar('\n');
    if (!about->live) {
        printf("start:     %s\n", metric_time_format(pmval->cli->window.start, "%a %b %e %T %Y").text);
        printf("end:       %s\n", metric_time_format(pmval->cli->window.end, "%a %b %e %T %Y").text);
    }
    if (desc->type == METRIC_NO_TYPE)
        return;
    printf("semantics: %s%s\n", semantics[desc->semantics],
           !converted  ? ""
           : histogram ? " (showing each interval)"
                       : " (converting to rate)");
    printf("units:     %s", metric_units_format(desc->units).text);
    if (converted && !histogram)
        printf(" (converting to %s)", metric_units_equal(shown.units, (struct metric_units){0})
                                          ? "time utilization"
                                          : metric_units_format(shown.units).text);
    putchar('\n');
}

void text_header(const struct pmval *pmval)
{
    const struct metric_window *window = &pmval->cli->window;

    for (size_t i = 0; i < pmval->watched.count; i++)
        describe(pmval, &pmval->watched.items[i].desc, pmval->cli->contexts.items[pmval->watched.items[i].source]);
    if (window->samples)
        printf("samples:   %" PRIu64 "\n", window->samples);
    else
        puts("samples:   all");
    if (window->samples != 1 && window->interval && window->replay != METRIC_REPLAY_RECORDS)
        printf("interval:  %.*f sec\n", window->interval % (10 * METRIC_MILLISECOND) ? 3 : 2,
               (double)window->interval / METRIC_SECOND);
}

/* Four digits, as "%#.4g" gives them, or "%.3E" below 0.1 and above 9999. printf would take a third of a replay's
 * time, so it is left with only the values that are extreme, or too close to a rounding boundary. */
static void add_real(struct metric_buffer *cell, double value)
{
    bool scientific = fabs(value) < 0.1 || fabs(value) >= 9999.5;
    double scaled = fabs(value);
    int exponent = 3;
    char text[16], *end = text;

    for (; scaled >= 10000 && exponent < 30; exponent++)
        scaled /= 10;
    for (; scaled < 1000 && exponent > -30; exponent--)
        scaled *= 10;

    int digits = scaled >= 1000 && scaled < 9999 ? (int)(scaled + 0.5) : 0;
    if (!digits || fabs(scaled - digits) > 0.499999 || (exponent == -1 && scientific) ||
        (exponent < -1 && !scientific)) {
        metric_buffer_printf(cell, scientific ? "%.3E" : "%#.4g", value);
        return;
    }
    end = stpcpy(stpcpy(end, value < 0 ? "-" : ""), exponent == -1 ? "0." : "");
    for (int i = 0; i < 4; i++, digits = digits % 1000 * 10) {
        *end++ = (char)('0' + digits / 1000);
        if (i == (scientific ? 0 : exponent))
            *end++ = '.';
    }
    if (scientific)
        end = mempcpy(end, (char[]){'E', exponent < 0 ? '-' : '+', '0' + abs(exponent) / 10, '0' + abs(exponent) % 10},
                      4);
    metric_buffer_add(cell, text, (size_t)(end - text));
}

static void add_cell(struct metric_buffer *cell, const struct pmval *pmval, enum metric_type type,
                     union metric_datum datum)
{
    bool real = (type == METRIC_FLOAT || type == METRIC_DOUBLE) && isfinite(datum.d);

    if (type == METRIC_STRING)
        metric_buffer_printf(cell, "\"%s\"", datum.s);
    else if (!real)
        metric_buffer_add_datum(cell, type, datum);
    else if (pmval->precision >= 0)
        metric_buffer_printf(cell, "%.*f", (int)pmval->precision, datum.d);
    else if (datum.d == 0)
        metric_buffer_add_text(cell, "0.0");
    else
        add_real(cell, datum.d);
}

static char *title_for(const struct pmval *pmval, const struct metric_reading *reading, const struct metric_desc *desc,
                       const struct metric_instance *instance)
{
    struct metric_buffer title = {0};
    bool named = pmval->watched.count > 1;

    metric_buffer_add_text(&title, "");
    if (pmval->cli->contexts.count > 1)
        metric_buffer_printf(&title, "%s:", metric_context_about(reading->context)->origin);
    if (named)
        metric_buffer_add_text(&title, desc->name);
    if (instance)
        metric_buffer_printf(&title, named ? "[%s]" : "%s", instance->name);
    return title.bytes;
}

static void add_column(struct pmval *pmval, size_t watched, const struct metric_reading *reading,
                       const struct metric_desc *desc, const struct metric_instance *instance)
{
    char *title = title_for(pmval, reading, desc, instance);
    int width = desc->type == METRIC_I32 || desc->type == METRIC_U32 || desc->type == METRIC_FLOAT ? NARROW : WIDE;

    width = pmval->width ? (int)pmval->width : width > visible_width(title) ? width : visible_width(title);
    METRIC_PUSH(pmval->columns, (struct column){watched, instance ? instance->id : 0, title, width});
}

void text_free(struct pmval *pmval)
{
    for (size_t i = 0; i < pmval->columns.count; i++)
        free(pmval->columns.items[i].title);
    free(pmval->columns.items);
    memset(&pmval->columns, 0, sizeof pmval->columns);
}

static const struct metric_reading *reading_of(const struct pmval *pmval, const struct metric_round *round,
                                               size_t watched)
{
    return &round->readings[pmval->watched.items[watched].source];
}

/* Columns and values both rise by watched metric and then by id. */
static bool has_all_columns(const struct pmval *pmval, const struct metric_round *round)
{
    const struct column *column = pmval->columns.items, *end = column ? column + pmval->columns.count : NULL;

    for (size_t i = 0; i < pmval->watched.count; i++) {
        const struct metric_result *raw = result_of(reading_of(pmval, round, i)->raw, pmval->watched.items[i].selector);

        for (size_t j = 0; raw && j < raw->count; j++) {
            uint64_t id = raw->values[j].instance ? raw->values[j].instance->id : 0;

            while (column != end && (column->watched < i || (column->watched == i && column->id < id)))
                column++;
            if (column == end || column->watched != i || column->id != id)
                return false;
        }
    }
    return true;
}

static struct metric_time_text time_for(const struct pmval *pmval, int64_t time)
{
    return metric_time_format(time, pmval->full_dates ? "%a %b %e %T.%L %Y" : pmval->show_times ? "%T.%L" : "");
}

static void renew_columns(struct pmval *pmval, const struct metric_round *round, int indent)
{
    text_free(pmval);
    for (size_t i = 0; i < pmval->watched.count; i++) {
        const struct metric_reading *reading = reading_of(pmval, round, i);
        const struct metric_result *result = result_of(reading->sample, pmval->watched.items[i].selector);

        if (result && !result->desc->indom)
            add_column(pmval, i, reading, result->desc, NULL);
        for (size_t j = 0; result && result->instances && j < result->instances->count; j++)
            add_column(pmval, i, reading, result->desc, &result->instances->items[j]);
    }
    if (pmval->columns.count == 1 && !pmval->columns.items[0].title[0])
        return;
    printf("\n%*s", indent, "");
    for (size_t i = 0; i < pmval->columns.count; i++) {
        fputs(i ? " " : "", stdout);
        print_padded(pmval->columns.items[i].title, pmval->columns.items[i].width);
    }
    putchar('\n');
}

static void print_cell(const struct pmval *pmval, const struct metric_reading *reading, const struct column *column)
{
    uint32_t selector = pmval->watched.items[column->watched].selector;
    const struct metric_result *result = result_of(reading->sample, selector);
    const struct metric_result *raw = result_of(reading->raw, selector),
                               *before = result_of(reading->previous, selector);
    const struct metric_value *value = result ? metric_result_find(result, column->id) : NULL;
    static struct metric_buffer cell;

    if (value)
        add_cell(&cell, pmval, result->desc->type, value->datum);
    else if (raw && before && reading->raw->monotonic > reading->previous->monotonic && raw->epoch == before->epoch &&
             metric_result_find(raw, column->id) && metric_result_find(before, column->id))
        metric_buffer_add_text(&cell, "!");
    print_padded(cell.length ? cell.bytes : "?", column->width);
    metric_buffer_clear(&cell);
}

/* The first reason why something is missing from the round, or NULL. */
static const char *find_problem(const struct pmval *pmval, const struct metric_round *round, bool *any_values)
{
    const char *problem = NULL;

    *any_values = false;
    for (size_t i = 0; i < pmval->watched.count; i++) {
        const struct metric_sample *raw = reading_of(pmval, round, i)->raw;
        const struct metric_result *result = result_of(raw, pmval->watched.items[i].selector);

        *any_values = *any_values || (result && result->count);
        if (!problem)
            problem = raw->error      ? raw->message
                      : !result       ? NULL
                      : result->error ? result_problem(result)
                                      : result->message;
    }
    return problem;
}

int text_round(void *state, const struct metric_round *round, struct metric_error *err)
{
    struct pmval *pmval = state;
    struct metric_time_text time = time_for(pmval, round->readings[0].sample->time);
    bool any_values;
    const char *problem = find_problem(pmval, round, &any_values);

    (void)err;
    if (!has_all_columns(pmval, round))
        renew_columns(pmval, round, (int)strlen(time.text) + (time.text[0] != '\0'));
    if (time.text[0]) {
        fputs_unlocked(time.text, stdout);
        putchar_unlocked(' ');
    }
    for (size_t i = 0; any_values && i < pmval->columns.count; i++) {
        if (i)
            putchar_unlocked(' ');
        print_cell(pmval, reading_of(pmval, round, pmval->columns.items[i].watched), &pmval->columns.items[i]);
    }
    if (!any_values)
        fputs("No values available", stdout);
    if (problem) {
        fputs(" (", stdout);
        print_visible(problem);
        putchar(')');
    }
    putchar_unlocked('\n');
    return 0;
}
