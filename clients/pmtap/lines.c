/* From a sample to the lines of each tap. */
#include "lines.h"

#include "print.h"

#include <math.h>
#include <stdlib.h>

/* One metric of one tap. */
struct column {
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
    for (char *dot = key; (dot = strchr(dot, '.'));)
        *dot = '_';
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

static bool has_column(const struct lines *lines, size_t tap, const char *name)
{
    for (size_t i = lines->columns.count; i-- > 0 && lines->columns.items[i].tap == tap;)
        if (strcmp(lines->catalog->descs[lines->columns.items[i].result].name, name) == 0)
            return true;
    return false;
}

static void add_columns(struct lines *lines, size_t position, const struct tap_metric *metric)
{
    const struct tap *tap = &lines->request->taps.items[position];

    for (size_t i = 0; i < lines->catalog->count; i++) {
        const struct metric_desc *desc = &lines->catalog->descs[i];

        if (desc->type == METRIC_NO_TYPE || !metric_selector_takes(&(struct metric_selector){metric->name}, 0, desc) ||
            has_column(lines, position, desc->name))
            continue;
        const char *key = metric->key ? metric->key : key_of(tap, desc->name, &lines->column_arena);
        double factor = metric_units_factor(desc->units, metric_units_base(desc->units));
        METRIC_PUSH(lines->columns, (struct column){position, i, key, metric->key != NULL, is_of_target(desc), factor});
    }
}

static void plan(struct lines *lines, const struct metric_catalog *catalog)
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

static void add_cell(struct lines *lines, const char *key, const struct column *column, enum metric_type type,
                     union metric_datum datum)
{
    if (type == METRIC_HISTOGRAM) {
        datum.u = metric_histogram_count(datum.h);
        type = METRIC_U64;
    } else if (column->factor > 1 && (type == METRIC_U32 || type == METRIC_U64)) {
        datum.u *= (uint64_t)column->factor;
        type = METRIC_U64;
    } else if (column->factor != 1 && metric_type_is_numeric(type)) {
        /* Dividing by 1000 gives 0.007, where multiplying by 0.001 may not. */
        double value = metric_datum_double(type, datum);
        datum.d = column->factor < 1 ? value / round(1 / column->factor) : value * column->factor;
        type = METRIC_DOUBLE;
    }
    METRIC_PUSH(lines->cells, (struct cell){key, type, datum});
}

/* It follows from the cell before it. */
static void add_cpu_percent(struct lines *lines)
{
    struct cell total = lines->cells.items[lines->cells.count - 1];
    double cpu = total.datum.d;
    double passed = lines->elapsed - lines->last_elapsed;
    struct cell cell = {"cpu_percent"};

    if (total.type && lines->elapsed > 0 && passed > 0)
        cell = (struct cell){cell.key, METRIC_DOUBLE, {.d = round((cpu - lines->last_cpu) / passed * 1000) / 10}};
    METRIC_PUSH(lines->cells, cell);
    if (total.type) {
        lines->last_cpu = cpu;
        lines->last_elapsed = lines->elapsed;
    }
}

static bool add_whole(struct lines *lines, const struct column *column, const struct metric_result *result)
{
    const char *node = lines->request->node;

    if (column->of_target && result->count == 0)
        METRIC_PUSH(lines->cells, (struct cell){column->key});
    for (const struct metric_value *value = result->values; value && value < result->values + result->count; value++) {
        const char *key = column->key;

        if (!column->of_target) {
            struct metric_span name = metric_span_of(value->instance->name), rest = name;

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
    bool ours =
        !tap->expression || (metric_span_skip(&rest, tap->name) && (!rest.length || metric_span_skip(&rest, "/")));
    return ours ? rest.start : NULL;
}

static bool is_reserved(const char *key)
{
    return !strcmp(key, "elapsed") || !strcmp(key, "timestamp") || !strcmp(key, "pid") || !strcmp(key, "age");
}

/* The values of a process are a run among those of its metric: the high half of an id is the start time. */
static size_t find_run(const struct metric_result *result, uint64_t id)
{
    size_t low = 0, high = result->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (result->values[middle].instance->id >> 32 < id >> 32)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool add_of_process(struct lines *lines, const struct column *column, const struct metric_result *result,
                           const struct metric_instance *process)
{
    const struct tap *tap = &lines->request->taps.items[column->tap];
    size_t before = lines->cells.count;

    for (size_t i = find_run(result, process->id); i < result->count; i++) {
        const struct metric_value *value = &result->values[i];

        if (value->instance->id >> 32 != process->id >> 32)
            break;
        const char *part = part_of(value->instance, tap, metric_instance_number(process)), *key = column->key;
        if (!part)
            continue;
        if (*part && !column->key_leads)
            key = metric_arena_format(&lines->arena, "%s[%s]", key, part);
        else if (*part && (*key || is_reserved(part)))
            key = metric_arena_format(&lines->arena, "%s%s", *key ? key : "_", part);
        else if (*part)
            key = part;
        add_cell(lines, key, column, result->desc->type, value->datum);
    }
    return lines->cells.count > before && strcmp(column->key, "age") != 0;
}

/* `process` is NULL for a tap that has one line for all. A line without any value is left out. */
static void add_line(struct lines *lines, size_t tap, const struct metric_sample *sample,
                     const struct metric_instance *process)
{
    size_t first = lines->cells.count;
    bool has_values = false;

    for (size_t i = 0; i < lines->columns.count; i++) {
        const struct column *column = &lines->columns.items[i];
        const struct metric_result *result = &sample->results[column->result];

        if (column->tap == tap)
            has_values |= process ? add_of_process(lines, column, result, process) : add_whole(lines, column, result);
    }
    if (has_values)
        METRIC_PUSH(lines->lines, (struct line){tap, process ? metric_instance_number(process) : 0, first,
                                                lines->cells.count - first});
    else
        lines->cells.count = first;
}

static void find_problems(struct lines *lines, const struct metric_sample *sample)
{
    const struct taps *taps = &lines->request->taps;
    const struct metric_result *raised = metric_sample_find(sample, "ruby.expression.error");

    memset(lines->problems, 0, sizeof lines->problems);
    for (size_t i = 0; i < lines->columns.count; i++) {
        const struct column *column = &lines->columns.items[i];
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

void lines_make(struct lines *lines, const struct metric_sample *sample, int64_t elapsed, const struct totals *totals)
{
    const struct taps *taps = &lines->request->taps;

    if (sample->catalog != lines->catalog)
        plan(lines, sample->catalog);
    metric_arena_free(&lines->arena);
    lines->lines.count = lines->cells.count = 0;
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
            if (!totals_has_seen_end(totals, processes->values[j].instance))
                add_line(lines, i, sample, processes->values[j].instance);
    }
}

void lines_free(struct lines *lines)
{
    metric_catalog_unref(lines->catalog);
    metric_arena_free(&lines->column_arena);
    metric_arena_free(&lines->arena);
    free(lines->lines.items);
    free(lines->cells.items);
    free(lines->columns.items);
}
