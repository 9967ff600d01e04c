/* From a sample to the lines of each tap. Whenever the metrics change, we plan a column for each metric of each tap,
 * with its key and its factor to seconds and bytes. A sample then gives each tap one line, or one for each process,
 * with a cell for each value of its columns. An instance's name becomes part of the cell's key. */
#include "lines.h"

#include "print.h"

#include <math.h>
#include <metric-private/types.h>
#include <stdlib.h>

/* One metric of one tap. */
struct tap_column {
    size_t tap, result;
    const char *key;
    bool key_leads; /* the instance's name follows it directly */
    bool of_target; /* its one instance is the target, which needs no naming */
    double factor;  /* to seconds and bytes */
};

static const char *key_of(const struct tap *tap, const char *name, struct metric_arena *arena)
{
    struct metric_span rest = metric_span_of(name);

    if (!metric_span_skip(&rest, tap->prefix) && strcmp(name, tap->name) == 0 && strchr(name, '.'))
        rest = metric_span_of(strrchr(name, '.') + 1);
    char *key = metric_arena_copy(arena, rest.start, rest.length);
    for (char *at = key; *at; at++)
        if (*at == '.')
            *at = '_';
    return key;
}

static bool is_of_target(const struct metric_desc *desc)
{
    static const char *const indoms[] = {"tap.watch", "erlang.node", "erlang.target", "db.server", "db.target"};

    for (size_t i = 0; desc->indom && i < METRIC_COUNT(indoms); i++)
        if (strcmp(desc->indom, indoms[i]) == 0)
            return true;
    return !desc->indom;
}

static bool has_column(const struct tap_lines *lines, size_t tap, const char *name)
{
    for (size_t i = lines->columns.count; i-- > 0 && lines->columns.items[i].tap == tap;)
        if (strcmp(lines->catalog->descs[lines->columns.items[i].result].name, name) == 0)
            return true;
    return false;
}

static void add_columns(struct tap_lines *lines, size_t position, const struct tap_metric *metric)
{
    const struct tap *tap = &lines->request->taps.items[position];

    for (size_t i = 0; i < lines->catalog->count; i++) {
        const struct metric_desc *desc = &lines->catalog->descs[i];

        if (desc->type == METRIC_NO_TYPE || !metric_selector_takes(&(struct metric_selector){metric->name}, 0, desc))
            continue;
        if (has_column(lines, position, desc->name))
            continue;
        const char *key = metric->key ? metric->key : key_of(tap, desc->name, &lines->column_arena);
        double factor = metric_units_factor(desc->units, metric_units_base(desc->units));
        METRIC_PUSH(lines->columns,
                    (struct tap_column){position, i, key, metric->key != NULL, is_of_target(desc), factor});
    }
}

static void plan(struct tap_lines *lines, const struct metric_catalog *catalog)
{
    const struct taps *taps = &lines->request->taps;

    metric_catalog_unref(lines->catalog);
    lines->catalog = metric_catalog_ref(catalog);
    lines->columns.count = 0;
    metric_arena_free(&lines->column_arena);
    for (size_t i = 0; i < taps->count; i++)
        for (const struct tap_metric *metric = taps->items[i].metrics; metric->name; metric++)
            add_columns(lines, i, metric);
}

static void add_cell(struct tap_lines *lines, const char *key, const struct tap_column *column, enum metric_type type,
                     union metric_datum datum)
{
    if (type == METRIC_HISTOGRAM) {
        datum.u = metric_histogram_count(datum.h);
        type = METRIC_U64;
    } else if (column->factor > 1 && metricd_is_unsigned(type)) {
        datum.u *= (uint64_t)column->factor;
        type = METRIC_U64;
    } else if (column->factor != 1 && metric_type_is_numeric(type)) {
        /* Dividing by 1000 gives 0.007, where multiplying by 0.001 may not. */
        double value = metric_datum_double(type, datum);
        datum.d = column->factor < 1 ? value / round(1 / column->factor) : value * column->factor;
        type = METRIC_DOUBLE;
    }
    METRIC_PUSH(lines->cells, (struct tap_cell){key, type, datum});
}

/* It follows from the cell before it. */
static void add_cpu_percent(struct tap_lines *lines)
{
    struct tap_cell total = lines->cells.items[lines->cells.count - 1];
    double cpu = total.datum.d;
    double passed = lines->elapsed - lines->last_elapsed;
    struct tap_cell cell = {"cpu_percent"};

    if (total.type && lines->elapsed > 0 && passed > 0)
        cell = (struct tap_cell){cell.key, METRIC_DOUBLE, {.d = round((cpu - lines->last_cpu) / passed * 1000) / 10}};
    METRIC_PUSH(lines->cells, cell);
    if (total.type) {
        lines->last_cpu = cpu;
        lines->last_elapsed = lines->elapsed;
    }
}

/* This and add_of_process return whether they added a value that makes the line worth writing. */
static bool add_whole(struct tap_lines *lines, const struct tap_column *column, const struct metric_result *result)
{
    const char *node = lines->request->node;

    if (column->of_target && result->count == 0)
        METRIC_PUSH(lines->cells, (struct tap_cell){column->key});
    for (const struct metric_value *value = result->values; value && value < result->values + result->count; value++) {
        const char *key = column->key;

        if (!column->of_target) {
            struct metric_span name = metric_span_of(value->instance->name);
            struct metric_span rest = name;

            if (node && metric_span_skip(&rest, node) && metric_span_skip(&rest, "/"))
                name = rest;
            key = metric_arena_format(&lines->arena, "%s[%s]", key, name.start);
        }
        add_cell(lines, key, column, result->desc->type, value->datum);
    }
    if (strcmp(column->key, "cpu_total") == 0 && lines->request->taps.items[column->tap].subject == OF_PROCESSES)
        add_cpu_percent(lines);
    return result->count > 0;
}

/* An instance is called "PID PROGRAM", "PID/PART" or "PID/EXPRESSION/PART". NULL if it is not this line's. */
static const char *part_of(const struct metric_instance *instance, const struct tap *tap, uint32_t pid)
{
    char *end;

    if (strtoul(instance->name, &end, 10) != pid)
        return NULL;
    if (*end != '/')
        return "";
    struct metric_span rest = metric_span_of(end + 1);
    if (!tap->expression)
        return rest.start;
    if (!metric_span_skip(&rest, tap->name))
        return NULL;
    if (rest.length && !metric_span_skip(&rest, "/"))
        return NULL;
    return rest.start;
}

static bool is_reserved(const char *key)
{
    return !strcmp(key, "elapsed") || !strcmp(key, "timestamp") || !strcmp(key, "pid") || !strcmp(key, "age");
}

static const char *key_with_part(struct tap_lines *lines, const struct tap_column *column, const char *part)
{
    if (!*part)
        return column->key;
    if (!column->key_leads)
        return metric_arena_format(&lines->arena, "%s[%s]", column->key, part);
    if (*column->key)
        return metric_arena_format(&lines->arena, "%s%s", column->key, part);
    return is_reserved(part) ? metric_arena_format(&lines->arena, "_%s", part) : part;
}

/* The values of a process are a run among those of its metric: the high half of an id is the start time. */
static size_t find_run(const struct metric_result *result, uint64_t id)
{
    size_t low = 0;
    size_t high = result->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (result->values[middle].instance->id >> 32 < id >> 32)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool add_of_process(struct tap_lines *lines, const struct tap_column *column, const struct metric_result *result,
                           const struct metric_instance *process)
{
    const struct tap *tap = &lines->request->taps.items[column->tap];
    size_t before = lines->cells.count;

    for (size_t i = find_run(result, process->id); i < result->count; i++) {
        const struct metric_value *value = &result->values[i];

        if (value->instance->id >> 32 != process->id >> 32)
            break;
        const char *part = part_of(value->instance, tap, metric_instance_number(process));

        if (part)
            add_cell(lines, key_with_part(lines, column, part), column, result->desc->type, value->datum);
    }
    return lines->cells.count > before && strcmp(column->key, "age") != 0;
}

/* `process` is NULL for a tap that has one line for all. A line without any value is left out. */
static void add_line(struct tap_lines *lines, size_t tap, const struct metric_sample *sample,
                     const struct metric_instance *process)
{
    size_t first = lines->cells.count;
    bool has_values = false;

    for (size_t i = 0; i < lines->columns.count; i++) {
        const struct tap_column *column = &lines->columns.items[i];
        const struct metric_result *result = &sample->results[column->result];

        if (column->tap != tap)
            continue;
        bool added = process ? add_of_process(lines, column, result, process) : add_whole(lines, column, result);

        if (added)
            has_values = true;
    }
    if (has_values)
        METRIC_PUSH(lines->lines, (struct tap_line){tap, process ? metric_instance_number(process) : 0, first,
                                                    lines->cells.count - first});
    else
        lines->cells.count = first;
}

static void find_problems(struct tap_lines *lines, const struct metric_sample *sample)
{
    const struct taps *taps = &lines->request->taps;
    const struct metric_result *raised = metric_sample_find(sample, "ruby.expression.error");

    memset(lines->problems, 0, sizeof lines->problems);
    for (size_t i = 0; i < lines->columns.count; i++) {
        const struct tap_column *column = &lines->columns.items[i];
        const struct metric_result *result = &sample->results[column->result];
        /* These two are empty, with a warning, once the target has ended. */
        bool is_over = strcmp(column->key, "fd_limit") == 0 || strcmp(column->key, "fd_usage") == 0;
        /* A busy machine may withhold a counter from any sample but the first, and the next makes up for it. */
        bool is_late = result->desc->semantics == METRIC_COUNTER && lines->elapsed > 0;

        if (result->error && result->error != METRIC_EABSENT)
            lines->problems[column->tap] = result_problem(result);
        else if (!result->error && result->count == 0 && result->message && !is_over && !is_late)
            lines->problems[column->tap] = result->message;
    }
    for (size_t i = 0; raised && i < raised->count; i++) {
        const char *name = strchr(raised->values[i].instance->name, '/');

        for (size_t tap = 0; name && tap < taps->count; tap++)
            if (strcmp(taps->items[tap].name, name + 1) == 0)
                lines->problems[tap] = raised->values[i].datum.s;
    }
}

void lines_make(struct tap_lines *lines, const struct metric_sample *sample, int64_t elapsed,
                const struct run_totals *totals)
{
    const struct taps *taps = &lines->request->taps;

    if (sample->catalog != lines->catalog)
        plan(lines, sample->catalog);
    metric_arena_free(&lines->arena);
    lines->lines.count = 0;
    lines->cells.count = 0;
    lines->elapsed = round((double)elapsed / 1e3) / 1e6;
    lines->timestamp = round((double)sample->time / 1e6) / 1e3;
    find_problems(lines, sample);
    for (size_t i = 0; i < taps->count; i++) {
        if (!taps->items[i].per_process) {
            add_line(lines, i, sample, NULL);
            continue;
        }
        const struct metric_result *processes =
            metric_sample_find(sample, taps->items[i].subject == OF_JVM ? "jvm.running" : "ruby.running");
        for (size_t j = 0; processes && j < processes->count; j++)
            if (!totals_has_seen_end(totals, taps->items[i].subject, processes->values[j].instance))
                add_line(lines, i, sample, processes->values[j].instance);
    }
}

void lines_free(struct tap_lines *lines)
{
    metric_catalog_unref(lines->catalog);
    metric_arena_free(&lines->column_arena);
    metric_arena_free(&lines->arena);
    free(lines->lines.items);
    free(lines->cells.items);
    free(lines->columns.items);
}
