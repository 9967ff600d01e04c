/* Series, their order in time, and their ends. */
#include "ledger.h"

#include <metric-private/uthash.h>
#include <prometheus/points.h>
#include <remote_write.pb-c.h>
#include <stdlib.h>

/* In milliseconds, as all times here are. After the second, stores take a silent series for ended by themselves. */
enum { LEAST_SILENCE = 10000, STORES_PATIENCE = 300000 };

struct entry {
    int64_t time;
    double value;
};

struct series {
    METRIC_VECTOR(struct entry) waiting;
    int64_t last;
    bool ended; /* it is in no table, and goes once its marker has */
    size_t label_count;
    Remote__Label **labels;
    struct metric_arena arena;
    UT_hash_handle hh;
};

struct metric {
    struct metric_desc desc;
    struct prom_family family;
    bool wanted;
    int64_t last, step; /* its last time, and how long after the one before; 0 while unknown */
    int64_t period;     /* the longer of its last two steps, since a logger's first is cut short by the next tick */
    struct series *series;
    struct metric_arena arena;
    UT_hash_handle hh;
};

struct ledger {
    const struct ledger_options *options;
    const struct metric_about *about;
    struct metric_about labelled; /* what that was when the labeller was made */
    struct prom_labeller labeller;
    struct prom_registry registry;
    struct metric *metrics;
    struct metric_arena arena;
    METRIC_VECTOR(struct series *) queue; /* those with samples waiting; the first `taken` are done with */
    size_t taken, count;
    int64_t swept;

    /* Of the result at hand. */
    struct metric *metric;
    struct metric_buffer key;
    uint64_t left_out;
};

struct ledger *ledger_new(const struct ledger_options *options, const struct metric_about *about)
{
    struct ledger *ledger = metric_alloc(1, sizeof *ledger);

    ledger->options = options;
    ledger->about = about;
    return ledger;
}

/* An archive's texts last, and are replaced only when they change. Series with the old labels end as any others do. */
static void follow_host(struct ledger *ledger)
{
    if (ledger->labelled.hostname == ledger->about->hostname && ledger->labelled.labels == ledger->about->labels)
        return;
    ledger->labelled = *ledger->about;
    prom_labeller_clear(&ledger->labeller);
    prom_labeller_init(&ledger->labeller, ledger->about, ledger->options->labels);
}

static void add_label(struct series *series, const char *name, const char *value)
{
    Remote__Label *label = metric_arena_alloc(&series->arena, 1, sizeof *label);
    size_t at = series->label_count++;

    remote__label__init(label);
    label->name = metric_arena_copy(&series->arena, name, strlen(name));
    label->value = metric_arena_copy(&series->arena, value, strlen(value));
    for (; at > 0 && strcmp(series->labels[at - 1]->name, name) > 0; at--)
        series->labels[at] = series->labels[at - 1];
    series->labels[at] = label;
}

static struct series *series_new(struct metric *metric, const struct prom_point *point, const struct metric_buffer *key)
{
    struct series *series = metric_alloc(1, sizeof *series);
    const char *own_key = metric_arena_copy(&series->arena, key->bytes, key->length);

    series->labels = metric_arena_alloc(&series->arena, point->labels->count + 2, sizeof *series->labels);
    add_label(series, "__name__", metric_arena_format(&series->arena, "%s%s", metric->family.name, point->suffix));
    for (size_t i = 0; i < point->labels->count; i++)
        add_label(series, point->labels->items[i].name, point->labels->items[i].value);
    if (point->extra.name)
        add_label(series, point->extra.name, point->extra.value);
    HASH_ADD_KEYPTR(hh, metric->series, own_key, key->length, series);
    return series;
}

static void append(struct ledger *ledger, struct series *series, int64_t time, double value)
{
    if (series->waiting.count == 0)
        METRIC_PUSH(ledger->queue, series);
    METRIC_PUSH(series->waiting, (struct entry){time, value});
    series->last = time;
    ledger->count++;
}

static void take_point(void *data, const struct prom_point *point)
{
    struct ledger *ledger = data;
    struct metric *metric = ledger->metric;
    struct metric_buffer *key = &ledger->key;
    struct series *series;

    metric_buffer_clear(key);
    metric_buffer_add(key, point->suffix, strlen(point->suffix) + 1);
    metric_buffer_add(key, point->labels->text, strlen(point->labels->text) + 1);
    metric_buffer_add_text(key, point->extra.name ? point->extra.value : "");
    HASH_FIND(hh, metric->series, key->bytes, key->length, series);
    if (series && series->last == metric->last)
        ledger->left_out++; /* two instances with one name */
    else
        append(ledger, series ? series : series_new(metric, point, key), metric->last, point->value);
}

/* Ends the series that have no sample at the metric's last time. */
static void end_others(struct ledger *ledger, struct metric *metric)
{
    static const union {
        uint64_t bits;
        double value;
    } stale = {UINT64_C(0x7ff0000000000002)};

    for (struct series *series = metric->series, *next; metric->series && series; series = next) {
        next = series->hh.next;
        if (series->last == metric->last)
            continue;
        append(ledger, series, metric->last, stale.value);
        series->ended = true;
        HASH_DEL(metric->series, series);
    }
}

static void end_all(struct ledger *ledger, struct metric *metric, int64_t time)
{
    if (metric->series)
        metric->last = time > metric->last ? time : metric->last + 1;
    metric->period = metric->step = 0;
    end_others(ledger, metric);
}

/* A metric may simply be missing from the records from some time on. Its marker comes right after its last sample, so
 * that it is in the way of none that were merely held up. */
static void end_silent(struct ledger *ledger, int64_t now)
{
    if (llabs(now - ledger->swept) < LEAST_SILENCE / 10)
        return;
    ledger->swept = now;
    for (struct metric *metric = ledger->metrics; metric; metric = metric->hh.next) {
        int64_t silence = now - metric->last;

        if (metric->period && silence > LEAST_SILENCE && silence > 3 * metric->period && silence < STORES_PATIENCE)
            end_all(ledger, metric, 0);
    }
}

static void describe(struct ledger *ledger, struct metric *metric, const struct metric_desc *desc)
{
    const struct ledger_options *options = ledger->options;

    end_all(ledger, metric, 0);
    metric_arena_free(&metric->arena);
    metric->desc = metric_desc_copy(desc, &metric->arena);
    metric->wanted = (options->private_too || prom_is_public(desc)) &&
                     (options->processes_too || !prom_is_per_process(desc)) &&
                     prom_family_of(&metric->family, desc, &metric->arena);

    const char *rival = metric->wanted ? prom_registry_claim(&ledger->registry, &metric->family, desc->name) : NULL;
    if (rival) {
        cli_note(options->cli, "%s is left out: its name there would be that of %s", desc->name, rival);
        metric->wanted = false;
    }
}

static struct metric *metric_of(struct ledger *ledger, const struct metric_desc *desc)
{
    struct metric *metric;

    HASH_FIND_STR(ledger->metrics, desc->name, metric);
    if (metric && metric_desc_same_series(&metric->desc, desc) && metric->desc.flags == desc->flags)
        return metric;
    if (!metric) {
        const char *name = metric_arena_strdup(&ledger->arena, desc->name);

        metric = metric_arena_alloc(&ledger->arena, 1, sizeof *metric);
        HASH_ADD_KEYPTR(hh, ledger->metrics, name, strlen(name), metric);
    }
    describe(ledger, metric, desc);
    return metric;
}

/* A daemon gives a warning in place of a counter whose read was held up. If the values stay away, end_silent sees it.
 */
static bool is_withheld(const struct metric_result *result)
{
    return result->count == 0 && !result->error && result->message && result->desc->semantics == METRIC_COUNTER;
}

static void add_result(struct ledger *ledger, const struct metric_result *result, int64_t time)
{
    struct metric *metric = ledger->metric = metric_of(ledger, result->desc);

    if (!metric->wanted || is_withheld(result))
        return;
    if (time <= metric->last) {
        ledger->left_out += result->count;
        return;
    }
    int64_t step = metric->series ? time - metric->last : 0;
    metric->period = !step || !metric->step ? 0 : step > metric->step ? step : metric->step;
    metric->step = step;
    metric->last = time;
    prom_points(&ledger->labeller, &metric->family, result, ledger->options->private_too, take_point, ledger);
    end_others(ledger, metric);
}

uint64_t ledger_add(struct ledger *ledger, const struct metric_sample *record)
{
    int64_t time = record->time / METRIC_MILLISECOND;

    ledger->left_out = 0;
    follow_host(ledger);
    for (struct metric *metric = ledger->metrics; record->error && metric; metric = metric->hh.next)
        end_all(ledger, metric, time);
    for (size_t i = 0; !record->error && i < record->count; i++)
        add_result(ledger, &record->results[i], time);
    end_silent(ledger, time);
    return ledger->left_out;
}

size_t ledger_count(const struct ledger *ledger)
{
    return ledger->count;
}

static void pack(struct series *const *list, size_t count, struct metric_buffer *message)
{
    Remote__WriteRequest request = REMOTE__WRITE_REQUEST__INIT;
    struct metric_arena arena = {0};

    request.n_series = count;
    request.series = metric_arena_alloc(&arena, count, sizeof *request.series);
    for (size_t i = 0; i < count; i++) {
        Remote__Series *packed = request.series[i] = metric_arena_alloc(&arena, 1, sizeof *packed);

        remote__series__init(packed);
        packed->n_labels = list[i]->label_count;
        packed->labels = list[i]->labels;
        packed->n_samples = list[i]->waiting.count;
        packed->samples = metric_arena_alloc(&arena, packed->n_samples, sizeof *packed->samples);
        for (size_t j = 0; j < packed->n_samples; j++) {
            Remote__Sample *sample = packed->samples[j] = metric_arena_alloc(&arena, 1, sizeof *sample);

            remote__sample__init(sample);
            sample->value = list[i]->waiting.items[j].value;
            sample->milliseconds = list[i]->waiting.items[j].time;
        }
    }
    metric_buffer_clear(message);
    char *room = metric_buffer_reserve(message, remote__write_request__get_packed_size(&request));
    message->length = remote__write_request__pack(&request, (uint8_t *)room);
    metric_arena_free(&arena);
}

size_t ledger_take(struct ledger *ledger, size_t most, struct metric_buffer *message)
{
    size_t first = ledger->taken, count = 0;

    if (ledger->count == 0)
        return 0;
    while (ledger->taken < ledger->queue.count && count < most)
        count += ledger->queue.items[ledger->taken++]->waiting.count;
    if (message)
        pack(ledger->queue.items + first, ledger->taken - first, message);
    for (size_t i = first; i < ledger->taken; i++) {
        struct series *series = ledger->queue.items[i];

        series->waiting.count = 0;
        if (series->ended) {
            free(series->waiting.items);
            metric_arena_free(&series->arena);
            free(series);
        }
    }
    if ((ledger->count -= count) == 0)
        ledger->taken = ledger->queue.count = 0;
    return count;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    for (struct metric *metric = ledger->metrics; metric; metric = metric->hh.next) {
        end_all(ledger, metric, 0);
        metric_arena_free(&metric->arena);
    }
    ledger_take(ledger, SIZE_MAX, NULL);
    HASH_CLEAR(hh, ledger->metrics);
    prom_labeller_clear(&ledger->labeller);
    prom_registry_clear(&ledger->registry);
    metric_buffer_free(&ledger->key);
    metric_arena_free(&ledger->arena);
    free(ledger->queue.items);
    free(ledger);
}
