/* Joining slabs into links. A slab's runs and its metric's live instances both rise by id, so one pass pairs them. */
#include "links.h"

#include <assert.h>
#include <stdlib.h>

static void end_instance(struct links *links, const struct live_metric *metric, struct live_instance *instance,
                         int64_t until)
{
    if (instance->answer)
        links->reader->end(links->state, metric, instance, until);
    if (!instance->is_absent)
        instance->absent_from = until;
    instance->is_absent = true;
    instance->answer = NULL;
}

static void end_all(struct links *links, struct live_metric *metric, int64_t until)
{
    for (size_t i = 0; i < metric->live.count; i++)
        end_instance(links, metric, &metric->live.items[i], until);
    metric->live.count = 0;
}

static void finish(struct links *links, struct live_metric *metric, int64_t time)
{
    end_all(links, metric, time);
    if (links->reader->finish)
        links->reader->finish(links->state, metric);
    metric->has_record = false;
    metric->answer = NULL;
}

static struct live_metric *find_metric(struct links *links, const struct slab *slab)
{
    struct live_metric *metric;

    HASH_FIND_STR(links->metrics, slab->desc->name, metric);
    if (metric && metric_desc_same_series(&metric->desc, slab->desc))
        return metric;

    struct metric_desc desc = metric_desc_copy(slab->desc, &links->arena);
    if (metric) {
        finish(links, metric, slab->time[0]);
    } else {
        metric = metric_arena_alloc(&links->arena, 1, sizeof *metric);
        HASH_ADD_KEYPTR(hh, links->metrics, desc.name, strlen(desc.name), metric);
    }
    metric->desc = desc;
    return metric;
}

/* Cuts a run to the wanted rows. False if nothing is left. */
static bool cut_run(const struct linked_rows *rows, const struct slab_run *whole, struct linked_run *run)
{
    size_t first = whole->first > rows->begin ? whole->first : rows->begin;
    size_t end = whole->first + whole->count < rows->end ? whole->first + whole->count : rows->end;
    const struct metric_desc *desc = rows->slab->desc;

    *run = (struct linked_run){{desc, desc->indom ? &whole->instance : NULL}, first, end - first};
    return first < end;
}

/* Finds the highest id before each row, and leaves the metric with the highest of all. */
static void find_newest(struct links *links, const struct linked_rows *rows)
{
    const struct slab *slab = rows->slab;
    struct linked_run run;

    links->newest.items = metric_grow(links->newest.items, &links->newest.capacity, slab->rows + 1, sizeof(uint64_t));

    uint64_t *newest = memset(links->newest.items, 0, (slab->rows + 1) * sizeof *newest);
    newest[rows->begin] = rows->linked ? rows->metric->newest : 0;
    for (const struct slab_run *whole = slab->runs; whole && whole < slab->runs + slab->run_count; whole++)
        if (cut_run(rows, whole, &run))
            newest[run.first + 1] = whole->instance.id;
    for (size_t row = rows->begin + 1; row <= rows->end; row++)
        if (newest[row - 1] > newest[row])
            newest[row] = newest[row - 1];
    rows->metric->newest = newest[rows->end];
}

/* Ends the instances that the first row does not carry on. That comes first, since a new one may take an old name. */
static void end_departed(struct links *links, const struct linked_rows *rows)
{
    struct live_metric *metric = rows->metric;
    const struct slab *slab = rows->slab;
    size_t at = 0;

    for (size_t i = 0; i < metric->live.count; i++) {
        struct live_instance *instance = &metric->live.items[i];
        bool stays = false;

        for (; at < slab->run_count && slab->runs[at].instance.id <= instance->id; at++) {
            const struct slab_run *run = &slab->runs[at];

            if (run->instance.id == instance->id && run->first <= rows->begin && run->first + run->count > rows->begin)
                stays = rows->linked;
        }
        if (!stays)
            end_instance(links, metric, instance, slab->time[rows->begin]);
    }
}

/* Says what leads to the run's first value. `instance` is as it was before the run. */
static void link_run(const struct links *links, const struct linked_rows *rows, struct linked_run *run,
                     const struct live_instance *instance, bool counts_from_zero)
{
    const struct slab *slab = rows->slab;

    if (instance->is_known && !instance->is_absent) {
        run->has_before = true;
        run->before = instance->value;
    } else if (instance->is_known) {
        int64_t absence = slab->monotonic[run->first] - instance->monotonic;

        if (instance->epoch == slab->epoch && absence > 0 && absence <= LONGEST_ABSENCE)
            run->returns_from = instance;
    } else if (counts_from_zero && (run->first > rows->begin || rows->linked)) {
        run->has_before = is_new_process(slab->desc, instance->id, links->newest.items[run->first]);
    }
}

/* Leaves the instance as it is after the run. */
static void give_run(struct links *links, const struct linked_rows *rows, const struct slab_run *whole,
                     struct linked_run *run, struct live_instance *instance)
{
    const struct slab *slab = rows->slab;
    size_t last = run->first + run->count - 1;
    void *answer = links->reader->find(links->state, rows, run, instance->answer);

    if (answer) {
        instance->answer = answer;
        run->values = slab->load(slab, whole, &run->constant);
    }
    if (!run->values) {
        end_instance(links, rows->metric, instance, instance->time);
        instance->is_known = false;
        return;
    }
    if (!run->constant)
        run->values += run->first - whole->first;
    links->reader->run(links->state, rows, run, answer);
    *instance = (struct live_instance){
        .id = instance->id,
        .value = run_value(run, run->count - 1),
        .time = slab->time[last],
        .monotonic = slab->monotonic[last],
        .epoch = slab->epoch,
        .is_known = true,
        .answer = answer,
    };
    if (last + 1 < rows->end)
        end_instance(links, rows->metric, instance, slab->time[last + 1]);
}

static void remember(struct links *links, const struct linked_rows *rows, struct live_instance instance,
                     struct metric_arena *histograms)
{
    int64_t absence = rows->slab->monotonic[rows->end - 1] - instance.monotonic;

    if (!instance.is_known || (instance.is_absent && (absence < 0 || absence > LONGEST_ABSENCE)))
        return;
    if (rows->slab->desc->type == METRIC_HISTOGRAM)
        instance.value.h = metric_histogram_copy(instance.value.h, histograms);
    METRIC_PUSH(links->next_live, instance);
}

static void give_runs(struct links *links, const struct linked_rows *rows, struct metric_arena *histograms)
{
    const struct slab *slab = rows->slab;
    const struct live_metric *metric = rows->metric;
    bool counts_from_zero = slab->desc->semantics == METRIC_COUNTER && has_transient_instances(slab->desc);
    size_t at = 0;

    if (counts_from_zero)
        find_newest(links, rows);
    links->next_live.count = 0;
    for (size_t i = 0; i < slab->run_count;) {
        struct live_instance instance = {slab->runs[i].instance.id};
        struct linked_run run;

        while (at < metric->live.count && metric->live.items[at].id < instance.id)
            remember(links, rows, metric->live.items[at++], histograms);
        if (at < metric->live.count && metric->live.items[at].id == instance.id)
            instance = metric->live.items[at++];
        for (; i < slab->run_count && slab->runs[i].instance.id == instance.id; i++) {
            if (!cut_run(rows, &slab->runs[i], &run))
                continue;
            link_run(links, rows, &run, &instance, counts_from_zero);
            give_run(links, rows, &slab->runs[i], &run, &instance);
        }
        remember(links, rows, instance, histograms);
    }
    while (at < metric->live.count)
        remember(links, rows, metric->live.items[at++], histograms);
}

static void add_rows(struct links *links, const struct slab *slab)
{
    struct live_metric *metric = find_metric(links, slab);
    struct linked_rows rows = {metric, slab, 0, slab->rows};
    struct metric_arena histograms = {0};

    rows.linked = metric->has_record && !metric->failed && !slab->failed && metric->epoch == slab->epoch &&
                  slab->monotonic[0] > metric->monotonic;
    links->reader->rows(links->state, &rows);
    assert(rows.end <= slab->rows && (rows.begin == 0 || !rows.linked));
    if (rows.begin >= rows.end)
        return;
    end_departed(links, &rows);
    give_runs(links, &rows, &histograms);

    metric->live.count = 0;
    for (size_t i = 0; i < links->next_live.count; i++)
        METRIC_PUSH(metric->live, links->next_live.items[i]);
    metric_arena_free(&metric->histograms);
    metric->histograms = histograms;
    metric->has_record = true;
    metric->time = slab->time[rows.end - 1];
    metric->monotonic = slab->monotonic[rows.end - 1];
    metric->epoch = slab->epoch;
    metric->failed = slab->failed;
}

void links_add(struct links *links, const struct slab *slab)
{
    if (slab->desc) {
        add_rows(links, slab);
        return;
    }
    for (struct live_metric *metric = links->metrics; metric; metric = metric->hh.next) {
        end_all(links, metric, slab->time[0]);
        metric->has_record = false;
    }
}

void links_close(struct links *links, int64_t time)
{
    for (struct live_metric *metric = links->metrics; metric; metric = metric->hh.next) {
        finish(links, metric, time);
        free(metric->live.items);
        metric_arena_free(&metric->histograms);
    }
    HASH_CLEAR(hh, links->metrics);
    free(links->next_live.items);
    free(links->newest.items);
    metric_arena_free(&links->arena);
}
