/* The samples that wait to be sent, by series.
 *
 * A store wants each series' samples in order of time, and to be told when a series has ended, by a "stale marker": a
 * sample with a special NaN. So each metric remembers its living series. One that a record lacks gets its marker, and
 * is forgotten once that has been sent. */
#include "outbox.h"

#include <assert.h>
#include <metric-private/uthash.h>
#include <prometheus/points.h>
#include <remote_write.pb-c.h>
#include <stdlib.h>

/* In milliseconds, as all times here are. After the second, stores take a silent series for ended by themselves. */
enum { LEAST_SILENCE = 10000, STORES_PATIENCE = 300000 };

struct waiting_sample {
    int64_t time;
    double value;
};

struct pushed_series {
    METRIC_VECTOR(struct waiting_sample) waiting;
    int64_t last;
    bool ended; /* it is in no table, and goes once its marker has */
    size_t label_count;
    Remote__Label **labels;
    struct metric_arena arena;
    UT_hash_handle hh;
};

struct pushed_metric {
    struct metric_desc desc;
    struct prom_family family;
    bool wanted;
    int64_t last, step; /* its last time, and how long after the one before; 0 while unknown */
    int64_t period;     /* the longer of its last two steps, since a logger's first is cut short by the next tick */
    struct pushed_series *series;
    struct metric_arena arena;
    UT_hash_handle hh;
};

struct outbox {
    const struct outbox_options *options;
    const struct metric_about *about;
    struct metric_about labelled; /* what that was when the labeller was made */
    struct prom_labeller labeller;
    struct prom_registry registry;
    struct pushed_metric *metrics;
    struct metric_arena arena;
    METRIC_VECTOR(struct pushed_series *) queue; /* those with samples waiting; the first `taken` are done with */
    size_t taken, count;
    int64_t silence_checked_at;

    /* Of the result at hand. */
    struct pushed_metric *metric;
    struct metric_buffer key;
    uint64_t left_out;
};

struct outbox *outbox_new(const struct outbox_options *options, const struct metric_about *about)
{
    struct outbox *outbox = metric_alloc(1, sizeof *outbox);

    outbox->options = options;
    outbox->about = about;
    return outbox;
}

/* An archive's texts last, and are replaced only when they change. Series with the old labels end as any others do. */
static void follow_host(struct outbox *outbox)
{
    if (outbox->labelled.hostname == outbox->about->hostname && outbox->labelled.labels == outbox->about->labels)
        return;
    outbox->labelled = *outbox->about;
    prom_labeller_clear(&outbox->labeller);
    prom_labeller_init(&outbox->labeller, outbox->about, outbox->options->labels);
}

static void add_label(struct pushed_series *series, const char *name, const char *value)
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

static struct pushed_series *series_new(struct pushed_metric *metric, const struct prom_point *point,
                                        const struct metric_buffer *key)
{
    struct pushed_series *series = metric_alloc(1, sizeof *series);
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

static void append(struct outbox *outbox, struct pushed_series *series, int64_t time, double value)
{
    if (series->waiting.count == 0)
        METRIC_PUSH(outbox->queue, series);
    METRIC_PUSH(series->waiting, (struct waiting_sample){time, value});
    series->last = time;
    outbox->count++;
}

static void take_point(void *data, const struct prom_point *point)
{
    struct outbox *outbox = data;
    struct pushed_metric *metric = outbox->metric;
    struct metric_buffer *key = &outbox->key;
    struct pushed_series *series;

    metric_buffer_clear(key);
    metric_buffer_add(key, point->suffix, strlen(point->suffix) + 1);
    metric_buffer_add(key, point->labels->text, strlen(point->labels->text) + 1);
    metric_buffer_add_text(key, point->extra.name ? point->extra.value : "");
    HASH_FIND(hh, metric->series, key->bytes, key->length, series);
    if (series && series->last == metric->last)
        outbox->left_out++; /* two instances with one name */
    else
        append(outbox, series ? series : series_new(metric, point, key), metric->last, point->value);
}

static void end_series(struct outbox *outbox, struct pushed_metric *metric, struct pushed_series *series, int64_t time)
{
    static const union {
        uint64_t bits;
        double value;
    } stale = {UINT64_C(0x7ff0000000000002)};

    assert(time > series->last);
    append(outbox, series, time, stale.value);
    series->ended = true;
    HASH_DEL(metric->series, series); // NOLINT(clang-analyzer-core.NullDereference): it is in there
}

/* Ends the series that have no sample at the metric's last time. */
static void end_others(struct outbox *outbox, struct pushed_metric *metric)
{
    struct pushed_series *series, *next;

    HASH_ITER (hh, metric->series, series, next)
        if (series->last != metric->last)
            end_series(outbox, metric, series, metric->last);
}

/* Whether a series can be taken for ended, and not merely held up. */
static bool is_too_long(int64_t silence, int64_t period)
{
    return silence > LEAST_SILENCE && silence > 3 * period;
}

/* For a record that may be withholding some series: ends only those that have stayed away. */
static void end_long_absent(struct outbox *outbox, struct pushed_metric *metric)
{
    int64_t period = metric->period ? metric->period : metric->step;
    struct pushed_series *series, *next;

    HASH_ITER (hh, metric->series, series, next)
        if (is_too_long(metric->last - series->last, period))
            end_series(outbox, metric, series, series->last + 1);
}

static void end_all(struct outbox *outbox, struct pushed_metric *metric, int64_t time)
{
    if (metric->series)
        metric->last = time > metric->last ? time : metric->last + 1;
    metric->period = 0;
    metric->step = 0;
    end_others(outbox, metric);
}

/* A metric may simply be missing from the records from some time on. Its marker comes right after its last sample, so
 * that it is in the way of none that were merely held up. */
static void end_silent(struct outbox *outbox, int64_t now)
{
    if (llabs(now - outbox->silence_checked_at) < LEAST_SILENCE / 10)
        return;
    outbox->silence_checked_at = now;
    for (struct pushed_metric *metric = outbox->metrics; metric; metric = metric->hh.next) {
        int64_t silence = now - metric->last;

        if (metric->period && is_too_long(silence, metric->period) && silence < STORES_PATIENCE)
            end_all(outbox, metric, 0);
    }
}

static void describe(struct outbox *outbox, struct pushed_metric *metric, const struct metric_desc *desc)
{
    const struct outbox_options *options = outbox->options;

    end_all(outbox, metric, 0);
    metric_arena_free(&metric->arena);
    metric->desc = metric_desc_copy(desc, &metric->arena);

    bool is_allowed = options->private_too || prom_is_public(desc);
    bool is_asked_for = options->processes_too || !prom_is_per_process(desc);
    metric->wanted = is_allowed && is_asked_for && prom_family_of(&metric->family, desc, &metric->arena);

    const char *rival = metric->wanted ? prom_registry_claim(&outbox->registry, &metric->family, desc->name) : NULL;
    if (rival) {
        cli_note(options->cli, "%s is left out: its name there would be that of %s", desc->name, rival);
        metric->wanted = false;
    }
}

static struct pushed_metric *metric_of(struct outbox *outbox, const struct metric_desc *desc)
{
    struct pushed_metric *metric;

    HASH_FIND_STR(outbox->metrics, desc->name, metric);
    if (metric && metric_desc_same_series(&metric->desc, desc) && metric->desc.flags == desc->flags)
        return metric;
    if (!metric) {
        const char *name = metric_arena_strdup(&outbox->arena, desc->name);

        metric = metric_arena_alloc(&outbox->arena, 1, sizeof *metric);
        HASH_ADD_KEYPTR(hh, outbox->metrics, name, strlen(name), metric);
    }
    describe(outbox, metric, desc);
    return metric;
}

/* A daemon gives a warning in place of the values of a counter whose read was held up. Where the metric comes from
 * several targets, the others still give theirs. */
static bool may_withhold(const struct metric_result *result)
{
    return !result->error && result->message && result->desc->semantics == METRIC_COUNTER;
}

static void note_time(struct pushed_metric *metric, int64_t time)
{
    int64_t step = metric->series ? time - metric->last : 0;

    metric->period = 0;
    if (step && metric->step)
        metric->period = step > metric->step ? step : metric->step;
    metric->step = step;
    metric->last = time;
}

static void add_result(struct outbox *outbox, const struct metric_result *result, int64_t time)
{
    struct pushed_metric *metric = metric_of(outbox, result->desc);

    if (!metric->wanted)
        return;
    if (may_withhold(result) && result->count == 0) /* if they all stay away, end_silent sees it */
        return;
    if (time <= metric->last) {
        outbox->left_out += result->count;
        return;
    }
    note_time(metric, time);
    outbox->metric = metric;
    prom_points(&outbox->labeller, &metric->family, result, outbox->options->private_too, take_point, outbox);
    if (may_withhold(result))
        end_long_absent(outbox, metric);
    else
        end_others(outbox, metric);
}

uint64_t outbox_add(struct outbox *outbox, const struct metric_sample *record)
{
    int64_t time = record->time / METRIC_MILLISECOND;

    outbox->left_out = 0;
    follow_host(outbox);
    for (struct pushed_metric *metric = outbox->metrics; record->error && metric; metric = metric->hh.next)
        end_all(outbox, metric, time);
    for (size_t i = 0; !record->error && i < record->count; i++)
        add_result(outbox, &record->results[i], time);
    end_silent(outbox, time);
    return outbox->left_out;
}

size_t outbox_count(const struct outbox *outbox)
{
    return outbox->count;
}

static void pack(struct pushed_series *const *list, size_t count, struct metric_buffer *message)
{
    Remote__WriteRequest request = REMOTE__WRITE_REQUEST__INIT;
    struct metric_arena arena = {0};

    request.n_series = count;
    request.series = metric_arena_alloc(&arena, count, sizeof *request.series);
    for (size_t i = 0; i < count; i++) {
        Remote__Series *packed = metric_arena_alloc(&arena, 1, sizeof *packed);

        request.series[i] = packed;
        remote__series__init(packed);
        packed->n_labels = list[i]->label_count;
        packed->labels = list[i]->labels;
        packed->n_samples = list[i]->waiting.count;
        packed->samples = metric_arena_alloc(&arena, packed->n_samples, sizeof *packed->samples);
        for (size_t j = 0; j < packed->n_samples; j++) {
            Remote__Sample *sample = metric_arena_alloc(&arena, 1, sizeof *sample);

            packed->samples[j] = sample;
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

size_t outbox_take(struct outbox *outbox, size_t most, struct metric_buffer *message)
{
    size_t first = outbox->taken;
    size_t count = 0;

    if (outbox->count == 0)
        return 0;
    while (outbox->taken < outbox->queue.count && count < most)
        count += outbox->queue.items[outbox->taken++]->waiting.count;
    if (message)
        pack(outbox->queue.items + first, outbox->taken - first, message);
    for (size_t i = first; i < outbox->taken; i++) {
        struct pushed_series *series = outbox->queue.items[i];

        series->waiting.count = 0;
        if (series->ended) {
            free(series->waiting.items);
            metric_arena_free(&series->arena);
            free(series);
        }
    }
    outbox->count -= count;
    if (outbox->count == 0) {
        outbox->taken = 0;
        outbox->queue.count = 0;
    }
    return count;
}

void outbox_free(struct outbox *outbox)
{
    if (!outbox)
        return;
    for (struct pushed_metric *metric = outbox->metrics; metric; metric = metric->hh.next) {
        end_all(outbox, metric, 0);
        metric_arena_free(&metric->arena);
    }
    outbox_take(outbox, SIZE_MAX, NULL);
    HASH_CLEAR(hh, outbox->metrics);
    prom_labeller_clear(&outbox->labeller);
    prom_registry_clear(&outbox->registry);
    metric_buffer_free(&outbox->key);
    metric_arena_free(&outbox->arena);
    free(outbox->queue.items);
    free(outbox);
}
