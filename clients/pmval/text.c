/* pmval's table, in the shape of PCP's.
 *
 * There is a column for each instance of each watched metric. The columns, and with them the heading, are made anew
 * only when a row has a value that none of them is for. */
#include "pmval.h"

#include "print.h"

#include <inttypes.h>
#include <math.h>
#include <metric-private/types.h>
#include <stdlib.h>
#include <sys/param.h>

/* The widths of columns for values of 32 bits, and for all others. */
enum { NARROW = 11, WIDE = 21 };

/* What comes before the rows */

static void print_semantics_and_units(const struct metric_desc *desc, unsigned flags)
{
    static const char *const semantics[] = {
        [METRIC_COUNTER] = "cumulative counter",
        [METRIC_INSTANT] = "instantaneous value",
        [METRIC_DISCRETE] = "discrete instantaneous value",
    };
    struct metric_desc shown = metric_rates_desc(desc, flags);
    bool is_converted = shown.semantics != desc->semantics;
    bool is_rate = is_converted && desc->type != METRIC_HISTOGRAM;
    bool is_share = metric_units_equal(shown.units, (struct metric_units){0});

    printf("semantics: %s", semantics[desc->semantics]);
    if (is_converted)
        fputs(is_rate ? " (converting to rate)" : " (showing each interval)", stdout);
    printf("\nunits:     %s", metric_units_format(desc->units).text);
    if (is_rate)
        printf(" (converting to %s)", is_share ? "time utilization" : metric_units_format(shown.units).text);
    putchar('\n');
}

static void print_watched(const struct pmval *pmval, const struct watched *watched)
{
    const struct metric_context *context = pmval->cli->contexts.items[watched->source];
    const char *recording = cli_recording_name(context);

    printf("\nmetric:    %s\n", watched->desc.name);
    if (recording) {
        fputs("archive:   ", stdout);
        print_lines(recording);
    }
    fputs("host:      ", stdout);
    print_visible(metric_context_about(context)->hostname);
    putchar('\n');
    if (recording) {
        printf("start:     %s\n", metric_time_format(pmval->cli->window.start, "%a %b %e %T %Y").text);
        printf("end:       %s\n", metric_time_format(pmval->cli->window.end, "%a %b %e %T %Y").text);
    }
    if (watched->desc.type != METRIC_NO_TYPE)
        print_semantics_and_units(&watched->desc, pmval->flags);
}

void text_header(const struct pmval *pmval)
{
    const struct metric_window *window = &pmval->cli->window;
    bool has_steps = window->samples != 1 && window->interval && window->replay != METRIC_REPLAY_RECORDS;
    int decimals = window->interval % (10 * METRIC_MILLISECOND) ? 3 : 2;

    for (size_t i = 0; i < pmval->watched.count; i++)
        print_watched(pmval, &pmval->watched.items[i]);
    if (window->samples)
        printf("samples:   %" PRIu64 "\n", window->samples);
    else
        puts("samples:   all");
    if (has_steps)
        printf("interval:  %.*f sec\n", decimals, (double)window->interval / METRIC_SECOND);
}

/* Values */

/* Rounds a positive number to digits[0].digits[1..3] times ten to the `*exponent`. Returns false if it is extreme, or
 * so close to a rounding boundary that the errors of our scaling could matter. */
static bool round_to_four_digits(double magnitude, char digits[4], int *exponent)
{
    *exponent = 3;
    while (magnitude >= 10000 && *exponent < 30) {
        magnitude /= 10;
        ++*exponent;
    }
    while (magnitude < 1000 && *exponent > -30) {
        magnitude *= 10;
        --*exponent;
    }
    if (magnitude < 1000 || magnitude >= 9999)
        return false;

    int rounded = (int)(magnitude + 0.5);
    if (fabs(magnitude - rounded) > 0.499999)
        return false;
    for (int i = 3; i >= 0; i--) {
        digits[i] = (char)('0' + rounded % 10);
        rounded /= 10;
    }
    return true;
}

/* Four digits, as "%#.4g" gives them, or "%.3E" below 0.1 and above 9999. printf would take a third of a replay's
 * time, so it is left with only the difficult values. */
static void add_real(struct metric_buffer *cell, double value)
{
    bool scientific = fabs(value) < 0.1 || fabs(value) >= 9999.5;
    char digits[4];
    int exponent;
    bool is_easy = round_to_four_digits(fabs(value), digits, &exponent);
    /* Just beside 0.1, scaling can land on the other side of it. */
    bool crossed_a_tenth = scientific ? exponent == -1 : exponent < -1;

    if (!is_easy || crossed_a_tenth) {
        metric_buffer_printf(cell, scientific ? "%.3E" : "%#.4g", value);
        return;
    }

    char text[16];
    char *end = text;
    int digit_before_point = scientific ? 0 : exponent;

    if (value < 0)
        *end++ = '-';
    if (digit_before_point == -1)
        end = stpcpy(end, "0.");
    for (int i = 0; i < 4; i++) {
        *end++ = digits[i];
        if (i == digit_before_point)
            *end++ = '.';
    }
    if (scientific) {
        *end++ = 'E';
        *end++ = exponent < 0 ? '-' : '+';
        *end++ = (char)('0' + abs(exponent) / 10);
        *end++ = (char)('0' + abs(exponent) % 10);
    }
    metric_buffer_add(cell, text, (size_t)(end - text));
}

static void add_value(struct metric_buffer *cell, const struct pmval *pmval, enum metric_type type,
                      union metric_datum datum)
{
    bool is_real = metricd_is_real(type) && isfinite(datum.d);

    if (type == METRIC_STRING)
        metric_buffer_printf(cell, "\"%s\"", datum.s);
    else if (!is_real)
        metric_buffer_add_datum(cell, type, datum);
    else if (pmval->precision >= 0)
        metric_buffer_printf(cell, "%.*f", (int)pmval->precision, datum.d);
    else if (datum.d == 0)
        metric_buffer_add_text(cell, "0.0");
    else
        add_real(cell, datum.d);
}

/* Columns */

/* For free(). It names only what tells this column from the others, so a lone single value has an empty title. */
static char *title_for(const struct pmval *pmval, const struct metric_reading *reading, const struct metric_desc *desc,
                       const struct metric_instance *instance)
{
    struct metric_buffer title = {0};
    bool names_metric = pmval->watched.count > 1;

    metric_buffer_add_text(&title, "");
    if (pmval->cli->contexts.count > 1)
        metric_buffer_printf(&title, "%s:", metric_context_about(reading->context)->origin);
    if (names_metric)
        metric_buffer_add_text(&title, desc->name);
    if (instance)
        metric_buffer_printf(&title, names_metric ? "[%s]" : "%s", instance->name);
    return title.bytes;
}

static int width_for(const struct pmval *pmval, enum metric_type type, const char *title)
{
    bool has_32_bits = metricd_type_of(type)->bits == 32;
    int for_values = has_32_bits ? NARROW : WIDE;
    int for_title = visible_width(title);

    return pmval->width ? (int)pmval->width : MAX(for_values, for_title);
}

static void add_column(struct pmval *pmval, size_t watched, const struct metric_reading *reading,
                       const struct metric_desc *desc, const struct metric_instance *instance)
{
    struct value_column column = {.watched = watched, .id = instance ? instance->id : 0};

    column.title = title_for(pmval, reading, desc, instance);
    column.width = width_for(pmval, desc->type, column.title);
    METRIC_PUSH(pmval->columns, column);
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

/* Whether each of the result's values has a column. Both rise by id, and a watched metric's begin at column `at`. */
static bool has_columns_for(const struct pmval *pmval, size_t watched, size_t at, const struct metric_result *result)
{
    const struct value_column *columns = pmval->columns.items;

    for (size_t i = 0; result && i < result->count; i++) {
        const struct metric_instance *instance = result->values[i].instance;
        uint64_t id = instance ? instance->id : 0;

        while (at < pmval->columns.count && columns[at].watched == watched && columns[at].id < id)
            at++;
        if (at == pmval->columns.count || columns[at].watched != watched || columns[at].id != id)
            return false;
    }
    return true;
}

/* A new counter has a raw value before it has a rate, and one that ended within the step has only a rate. */
static bool has_all_columns(const struct pmval *pmval, const struct metric_round *round)
{
    size_t first_column = 0;

    for (size_t i = 0; i < pmval->watched.count; i++) {
        const struct metric_reading *reading = reading_of(pmval, round, i);
        uint32_t selector = pmval->watched.items[i].selector;

        while (first_column < pmval->columns.count && pmval->columns.items[first_column].watched < i)
            first_column++;
        if (!has_columns_for(pmval, i, first_column, result_of(reading->raw, selector)))
            return false;
        if (!has_columns_for(pmval, i, first_column, result_of(reading->sample, selector)))
            return false;
    }
    return true;
}

static void renew_columns(struct pmval *pmval, const struct metric_round *round)
{
    text_free(pmval);
    for (size_t i = 0; i < pmval->watched.count; i++) {
        const struct metric_reading *reading = reading_of(pmval, round, i);
        const struct metric_result *result = result_of(reading->sample, pmval->watched.items[i].selector);

        if (!result)
            continue;
        if (!result->desc->indom)
            add_column(pmval, i, reading, result->desc, NULL);
        for (size_t j = 0; result->instances && j < result->instances->count; j++)
            add_column(pmval, i, reading, result->desc, &result->instances->items[j]);
    }
}

static void print_heading(const struct pmval *pmval, const char *time)
{
    const struct value_column *columns = pmval->columns.items;
    int indent = time[0] ? (int)strlen(time) + 1 : 0;

    if (pmval->columns.count == 1 && !columns[0].title[0])
        return;
    printf("\n%*s", indent, "");
    for (size_t i = 0; i < pmval->columns.count; i++) {
        if (i > 0)
            putchar(' ');
        print_padded(columns[i].title, columns[i].width);
    }
    putchar('\n');
}

/* Rows */

/* For an instance with no rate: it had two values that a rate could be taken from, so the counter must have fallen. */
static bool has_fallen(const struct metric_reading *reading, uint32_t selector, uint64_t id)
{
    const struct metric_result *now = result_of(reading->raw, selector);
    const struct metric_result *before = result_of(reading->previous, selector);

    if (!now || !before || now->epoch != before->epoch)
        return false;
    if (reading->raw->monotonic <= reading->previous->monotonic)
        return false;
    return metric_result_find(now, id) && metric_result_find(before, id);
}

static void print_cell(const struct pmval *pmval, const struct metric_round *round, const struct value_column *column)
{
    static struct metric_buffer cell;
    const struct metric_reading *reading = reading_of(pmval, round, column->watched);
    uint32_t selector = pmval->watched.items[column->watched].selector;
    const struct metric_result *result = result_of(reading->sample, selector);
    const struct metric_value *value = result ? metric_result_find(result, column->id) : NULL;

    if (!value) {
        print_padded(has_fallen(reading, selector, column->id) ? "!" : "?", column->width);
        return;
    }
    add_value(&cell, pmval, result->desc->type, value->datum);
    print_padded(cell.bytes, column->width);
    metric_buffer_clear(&cell);
}

static bool has_values(const struct metric_sample *sample, uint32_t selector)
{
    const struct metric_result *result = result_of(sample, selector);

    return result && result->count;
}

static bool round_has_values(const struct pmval *pmval, const struct metric_round *round)
{
    for (size_t i = 0; i < pmval->watched.count; i++) {
        const struct metric_reading *reading = reading_of(pmval, round, i);
        uint32_t selector = pmval->watched.items[i].selector;

        if (has_values(reading->raw, selector) || has_values(reading->sample, selector))
            return true;
    }
    return false;
}

/* The first reason why something is missing from the round, or NULL. */
static const char *find_problem(const struct pmval *pmval, const struct metric_round *round)
{
    for (size_t i = 0; i < pmval->watched.count; i++) {
        const struct metric_sample *raw = reading_of(pmval, round, i)->raw;
        const struct metric_result *result = result_of(raw, pmval->watched.items[i].selector);

        if (raw->error)
            return raw->message;
        if (result && (result->error || result->message))
            return result_problem(result);
    }
    return NULL;
}

int text_round(void *state, const struct metric_round *round, struct metric_error *err)
{
    struct pmval *pmval = state;
    struct metric_time_text time = metric_time_format(round->readings[0].sample->time, pmval->time_format);
    const char *problem = find_problem(pmval, round);

    (void)err;
    if (!has_all_columns(pmval, round)) {
        renew_columns(pmval, round);
        print_heading(pmval, time.text);
    }
    if (time.text[0]) {
        fputs_unlocked(time.text, stdout);
        putchar_unlocked(' ');
    }
    if (round_has_values(pmval, round)) {
        for (size_t i = 0; i < pmval->columns.count; i++) {
            if (i > 0)
                putchar_unlocked(' ');
            print_cell(pmval, round, &pmval->columns.items[i]);
        }
    } else {
        fputs("No values available", stdout);
    }
    if (problem) {
        fputs(" (", stdout);
        print_visible(problem);
        putchar(')');
    }
    putchar_unlocked('\n');
    return 0;
}
