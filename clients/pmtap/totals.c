/* From samples to the figures of a run. */
#include "totals.h"

#include <math.h>
#include <metric-private/uthash.h>

/* A command's counters count from zero, and those of something that was running already from its first sample. */
enum use { ALWAYS, FOR_COMMAND, FOR_RUNNING };
enum { RUNNING = FIGURES };

static const struct ingredient {
    const char *metric;
    enum subject subject;
    int figure; /* or RUNNING */
    enum use use;
} ingredients[] = {
    {"ruby.running", OF_RUBY, RUNNING},
    {"jvm.running", OF_JVM, RUNNING},
    {"tap.cpu.total", OF_PROCESSES, CPU},
    {"tap.cpu.user", OF_PROCESSES, CPU_USER},
    {"tap.cpu.system", OF_PROCESSES, CPU_SYSTEM},
    {"tap.memory.peak", OF_PROCESSES, PEAK_MEMORY},
    {"ruby.own.allocations", OF_RUBY, ALLOCATIONS, FOR_COMMAND},
    {"ruby.own.collections", OF_RUBY, COLLECTIONS, FOR_COMMAND},
    {"ruby.own.gc_time", OF_RUBY, GC_TIME, FOR_COMMAND},
    {"ruby.objects.allocated", OF_RUBY, ALLOCATIONS, FOR_RUNNING},
    {"ruby.gc.count", OF_RUBY, COLLECTIONS, FOR_RUNNING},
    {"ruby.gc.time", OF_RUBY, GC_TIME, FOR_RUNNING},
    {"jvm.gc.count", OF_JVM, COLLECTIONS},
    {"jvm.gc.time", OF_JVM, GC_TIME},
    {"erlang.gc.count", OF_NODE, COLLECTIONS},
};

struct series_key {
    uint64_t ingredient, instance;
};

struct series {
    struct series_key key;
    double first, last;
    UT_hash_handle hh;
};

static bool is_used(const struct ingredient *ingredient, const struct request *request)
{
    if (ingredient->use == (request->command ? FOR_RUNNING : FOR_COMMAND))
        return false;
    return ingredient->subject == OF_PROCESSES ? request->command || request->pid
                                               : taps_find(&request->taps, ingredient->subject) != NULL;
}

static bool is_in_a_tap(const struct taps *taps, const char *name)
{
    for (size_t i = 0; i < taps->count; i++)
        for (const struct tap_metric *metric = taps->items[i].metrics; metric->name; metric++)
            if (metric_name_within(name, metric->name))
                return true;
    return false;
}

void totals_metrics(const struct request *request, const char *names[MOST_TOTAL_METRICS])
{
    for (size_t i = 0; i < METRIC_COUNT(ingredients); i++)
        if (is_used(&ingredients[i], request) && !is_in_a_tap(&request->taps, ingredients[i].metric))
            *names++ = ingredients[i].metric;
    if (request->pid && !is_in_a_tap(&request->taps, "tap.processes.count"))
        *names++ = "tap.processes.count";
    if (taps_want(&request->taps, "ruby.expression"))
        *names++ = "ruby.expression.error";
    /* The usual names, for those who read the archive. */
    if (taps_want(&request->taps, "ruby.gc.stat") && request->command &&
        !is_in_a_tap(&request->taps, "ruby.gc.count")) {
        *names++ = "ruby.gc.count";
        *names++ = "ruby.gc.time";
        *names++ = "ruby.objects.allocated";
    }
    if (taps_want(&request->taps, "ruby.gc.stat") && !is_in_a_tap(&request->taps, "ruby.heap"))
        *names++ = "ruby.heap";
    *names = NULL;
}

static struct series *find(const struct totals *totals, size_t ingredient, const struct metric_instance *instance)
{
    struct series_key key;
    struct series *series;

    memset(&key, 0, sizeof key);
    key.ingredient = ingredient;
    key.instance = instance->id;
    HASH_FIND(hh, totals->series, &key, sizeof key, series);
    return series;
}

static void add_value(struct totals *totals, size_t position, const struct metric_desc *desc,
                      const struct metric_value *value)
{
    double number = metric_datum_double(desc->type, value->datum) *
                    metric_units_factor(desc->units, metric_units_base(desc->units));
    struct series *series = find(totals, position, value->instance);

    if (!series) {
        series = metric_arena_alloc(&totals->arena, 1, sizeof *series);
        series->key = (struct series_key){position, value->instance->id};
        series->first = desc->semantics == METRIC_COUNTER && !totals->request->command ? number : 0;
        HASH_ADD(hh, totals->series, key, sizeof series->key, series);
    }
    /* After an exec, as by `bundle exec`, only the last program counts. How much of the first was seen is chance. */
    if (number < series->last)
        series->first = 0;
    series->last = number;
}

void totals_add(struct totals *totals, const struct metric_sample *sample)
{
    for (size_t i = 0; i < METRIC_COUNT(ingredients); i++) {
        const struct metric_result *result =
            is_used(&ingredients[i], totals->request) ? metric_sample_find(sample, ingredients[i].metric) : NULL;

        for (size_t j = 0; result && j < result->count; j++)
            add_value(totals, i, result->desc, &result->values[j]);
    }
}

bool totals_has_seen_end(const struct totals *totals, const struct metric_instance *process)
{
    for (size_t i = 0; ingredients[i].figure == RUNNING; i++) {
        const struct series *series = find(totals, i, process);

        if (series && series->last == 0)
            return true;
    }
    return false;
}

void totals_get(const struct totals *totals, double figures[FIGURES])
{
    for (int i = 0; i < FIGURES; i++)
        if (i != ELAPSED)
            figures[i] = NAN;
    for (const struct series *series = totals->series; series; series = series->hh.next) {
        int figure = ingredients[series->key.ingredient].figure;

        if (figure != RUNNING)
            figures[figure] = (isnan(figures[figure]) ? 0 : figures[figure]) + series->last - series->first;
    }
}

void totals_free(struct totals *totals)
{
    HASH_CLEAR(hh, totals->series);
    metric_arena_free(&totals->arena);
}
